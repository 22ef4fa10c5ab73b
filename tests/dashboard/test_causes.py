"""Questions about causes, from an upload to a check of the graph."""

import random

import pytest
from playwright.sync_api import expect

from tests.dashboard.clicks import click, drop, go, set_value, shows

pytestmark = pytest.mark.browser

AGE = "<b>Age</b>"


def patients():
    """Age confounds the drug. It also acts on sleep, which the graph leaves out."""
    draw, lines = random.Random(0), [f"{AGE},Drug,Pain,Sleep"]
    for _ in range(400):
        old = draw.random() < 0.5
        treated = draw.random() < 0.3 + 0.4 * old
        pain = 5 + 3 * old - 2 * treated + draw.gauss(0, 1)
        sleep = 9 - 0.5 * pain - 2 * old + draw.gauss(0, 1)
        lines.append(f"{('young', 'old')[old]},{('no', 'yes')[treated]},{pain:.2f},{sleep:.2f}")
    return "\n".join(lines)


def test_effects_a_counterfactual_and_a_check_of_the_graph(page, api):
    go(page, "/")
    drop(page, "patients.csv", patients())
    page.wait_for_url("**/datasets/*")
    dataset = page.url.rsplit("/", 1)[1]
    edges = [[AGE, "Drug"], [AGE, "Pain"], ["Drug", "Pain"], ["Pain", "Sleep"]]
    version = api.fit(dataset, "bayesian", graph={"edges": edges})
    without_age = api.upload("\n".join(line.split(",", 1)[1] for line in patients().splitlines()))
    go(page, f"/models/{version['model']}/1/causes")
    effect, counterfactual, check = (
        page.get_by_role("region", name=name)
        for name in ("Effect", "Counterfactual", "Check the graph")
    )

    set_value(page, "Treatment", "Drug")
    set_value(page, "Outcome", "Pain")
    set_value(page, "Estimate from", dataset)
    click(page, "Estimate the effect")
    answer = version.ask("effect", treatment="Drug", outcome="Pain", dataset=dataset)
    shown = effect.get_by_role("status").inner_text().removeprefix("Effect: ")
    assert float(shown.replace("−", "-")) == pytest.approx(answer["effect"], rel=1e-3)
    expect(effect).to_contain_text(f"Adjusted for{AGE}")
    shows(page, "To explain the effect away")

    set_value(page, "Estimate from", without_age)
    click(page, "Estimate the effect")
    expect(effect.get_by_role("status")).to_have_text("Not identified")
    page.reload()
    expect(effect).to_contain_text(f"Open pathDrug − {AGE} − Pain")

    seen = {AGE: "old", "Drug": "no", "Pain": "9"}
    for name, value in seen.items():
        set_value(page, name, value)
    set_value(page, "Node to set", "Drug")
    set_value(page, "Set to", "yes")
    click(page, "Ask what would have been")
    would = version.ask("counterfactual", evidence=seen, do={"Drug": "yes"})["moments"]["Pain"]
    shown = counterfactual.get_by_role("row", name="Pain").get_by_role("cell").last.inner_text()
    assert float(shown) == pytest.approx(would["mean"], rel=1e-3)

    click(page, "Check the graph")
    expect(check.locator("tbody tr").first).to_contain_text(AGE)
    expect(check.locator("tbody tr").first).to_contain_text("Sleep")
