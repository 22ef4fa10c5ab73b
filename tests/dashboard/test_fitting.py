"""Uploads, the forms of a fit, and jobs."""

import pytest
from playwright.sync_api import expect

from tests.app.examples import ABC, CANDIES, ENDLESS, NUMBERED
from tests.app.service import Version, new_name, ok
from tests.dashboard.clicks import click, drop, error_beside, go, set_value, shows

pytestmark = pytest.mark.browser


def fitted(page, api):
    set_value(page, "Model name", name := new_name())
    click(page, "Start the fit")
    shows(page, "Version 1 is ready")
    return Version(api, ok(api.get(f"/models/{name}/versions/1")))


def test_a_refused_file_says_why(page):
    go(page, "/")
    drop(page, "twice.csv", "A,A\nx,y\n")
    shows(page, "twice.csv was not stored.")
    expect(error_beside(page, "First row")).to_contain_text("'A'")


def test_a_corrected_kind_reaches_the_fit(page, api):
    go(page, "/")
    drop(page, "numbers.csv", NUMBERED.replace(",", ";"))
    shows(page, "semicolon")
    set_value(page, "Kind of N", "continuous")
    shows(page, "Corrected from categorical")
    click(page, "Fit a model")
    page.get_by_role("radio", name="Draw a graph").check()
    assert fitted(page, api).nodes["N"]["family"] == "gaussian"


def test_a_graph_is_drawn_by_clicks_and_a_cycle_is_refused(page, api):
    go(page, f"/fit?task=graph&dataset={api.upload(ABC)}")
    for parent, child in ("AB", "BC", "AC"):
        set_value(page, "Parent", parent)
        set_value(page, "Child", child)
        click(page, "Add edge")
    expect(page.locator(".edge")).to_have_count(3)
    click(page, "C")
    click(page, "A")
    shows(page, "That would make a cycle")
    click(page, "Remove A → C")
    click(page, "Reverse B → C")
    assert fitted(page, api).edges == {("A", "B"), ("C", "B")}


def test_a_search_keeps_its_constraints_and_an_error_stands_by_its_field(page, api):
    go(page, f"/fit?task=structure&dataset={api.upload(ABC)}")
    page.get_by_text("Required and forbidden edges").click()
    set_value(page, "Parent", "C")
    set_value(page, "Child", "A")
    click(page, "Require")
    set_value(page, "Model name", "no spaces")
    click(page, "Start the fit")
    expect(error_beside(page, "Model name")).to_contain_text("“Model name” should be")
    assert ("C", "A") in fitted(page, api).edges


def test_a_running_job_shows_its_curve_and_is_cancelled(page, api):
    job = ok(api.submit(api.upload(CANDIES), "em", **ENDLESS), 202)
    go(page, f"/jobs/{job['id']}")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator("main .plot")).to_be_visible()
    click(page, "Cancel the fit")
    shows(page, "No version was made")
    assert api.ended(job)["state"] == "cancelled"
