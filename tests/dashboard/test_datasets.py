"""A dataset's page keeps nothing to itself: its corrections and readings are the service's."""

import pytest
from playwright.sync_api import expect

from tests.app.service import ok, table
from tests.dashboard.clicks import click, go, set_value, shows

pytestmark = pytest.mark.browser

GAPS = table("N,Y 10,no 20,yes 30,? 20,none")


def test_a_correction_and_a_second_reading_survive_a_reload(page, api):
    go(page, f"/datasets/{(id := api.upload(GAPS, name='gaps', delimiter='comma'))}")
    expect(page.get_by_label("Kind of Y").locator("[value=continuous]")).to_be_disabled()
    set_value(page, "Kind of N", "continuous")
    shows(page, "Corrected from categorical")
    page.reload()
    shows(page, "Corrected from categorical")
    page.get_by_text("Read it differently").click()
    markers = page.get_by_label("Missing markers")
    markers.fill(markers.input_value() + ", none")
    click(page, "Read again as a new dataset")
    shows(page, "gaps (reading 2)")
    again = ok(api.get("/datasets/" + page.url.rpartition("/")[2]))
    assert (again["reread_from"], again["kinds"]) == (id, {"N": "continuous"})
    assert (again["columns"][1]["missing"], again["options"]["delimiter"]) == (2, ",")
    page.get_by_text("Rename").click()
    set_value(page, "New name", "cleaned")
    click(page, "Save the name")
    expect(page.get_by_role("heading", level=1)).to_have_text("cleaned")


def test_corrections_that_a_browser_kept_move_to_the_service(page, api):
    go(page, "/")
    key = f"dagfit.kinds.{(id := api.upload(GAPS))}"
    keep = """async (key) => {
      const { packed } = await import("./static/js/links.js");
      localStorage.setItem(key, packed(new Map([["N", "ignored"]])));
    }"""
    page.evaluate(keep, key)
    go(page, f"/datasets/{id}")
    shows(page, "Corrected from categorical")
    assert ok(api.get(f"/datasets/{id}"))["kinds"] == {"N": "ignored"}
    assert page.evaluate("(key) => localStorage.getItem(key)", key) is None
