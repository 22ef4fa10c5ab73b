"""The regressor and the joint model, from their forms to their results."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.clicks import click, downloaded, go, set_value, settle, shows
from tests.dashboard.test_fitting import fitted
from tests.real_tables.tables import households

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(households(300, missing=0.05).to_csv(index=False))


def tab(page, version, name, query=""):
    go(page, f"/models/{version['model']}/1/{name}{query}")


def test_a_number_is_predicted_with_an_interval_and_its_curves_are_drawn(page, api, dataset):
    go(page, f"/fit?task=regressor&dataset={dataset}")
    set_value(page, "Number to predict", "income")
    version = fitted(page, api)
    tab(page, version, "predict")
    set_value(page, "area", "town")
    [result] = version.ask("predict", rows=[{"area": "town"}])["results"]
    shows(page, f"income ≈ {result['mean']:.4g}")
    shows(page, "90% interval")
    assert len(downloaded(page, "Download predictions")["median"].dropna()) > 0
    tab(page, version, "validation")
    shows(page, "Coverage")
    tab(page, version, "network", "?node=income")
    expect(page.get_by_role("img", name="The curve of age")).to_be_visible()
    tab(page, version, "fit")
    set_value(page, "Dataset", dataset)
    click(page, "Refit")
    shows(page, "Version 2 is ready")


def test_a_joint_model_draws_rows_fills_gaps_and_reports_its_fidelity(page, api, dataset):
    go(page, f"/fit?task=joint&dataset={dataset}")
    version = fitted(page, api)
    tab(page, version, "samples")
    assert downloaded(page, "Download samples").shape == (1000, 6)
    assert downloaded(page, "Download filled rows")["income"].notna().all()
    click(page, "Compare")
    shows(page, "no privacy guarantee")
    tab(page, version, "fit")
    shows(page, "Graph of labels")
    tab(page, version, "network", "?node=income")
    shows(page, "The score of income = ")
    settle(page)
    expect(page.locator(".notice.bad")).to_have_count(0)
