"""The guide's steps by clicks, and a real file from its upload to an explained prediction."""

import pytest

from tests.dashboard.clicks import click, drop, go, set_value, shows
from tests.dashboard.guide import follow_the_steps
from tests.public_data import DATA

pytestmark = pytest.mark.browser


def test_the_guides_network_is_drawn_fitted_and_asked(page):
    follow_the_steps(page)
    shows(page, "79.8%")  # Of the CPD: (94 + 1) / (117 + 2) leave after a complaint, if monthly.


@pytest.mark.public_data
def test_titanic_from_a_file_to_an_explained_prediction(page):
    go(page, "/")
    drop(page, "titanic.csv", (DATA / "tables/titanic_train.csv").read_text())
    shows(page, "How it was read")
    click(page, "Fit a model")
    set_value(page, "Column to predict", "Survived")
    click(page, "Start the fit")
    shows(page, "Version 1 is ready")
    click(page, "Open the model")
    click(page, "Validation")
    for title in ("Confusion matrix", "ROC", "Calibration"):
        shows(page, title)
    click(page, "Predict")
    set_value(page, "Sex", "female")
    set_value(page, "Pclass", "1")
    shows(page, "Survived = 1")
    shows(page, "Pclass = 1")
    assert "Sex = female" in page.locator(".reasons").inner_text()
