"""An imported network looks as its author drew it."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.dashboard.clicks import click, control, go, settle, shows, state
from tests.engine.formats.test_annotations import GENIE

pytestmark = pytest.mark.browser

TITLES = "Garden hose", "Sky", "Lawn at noon"


def opened(page, api, text):
    version = api.imported(text)
    go(page, f"/models/{version['model']}/{version['version']}/network")


def boxes(page):
    return [page.get_by_role("group", name=title, exact=True).bounding_box() for title in TITLES]


def test_the_author_s_layout_names_and_comments_are_shown(page, api):
    # The child is drawn above its parents, which no automatic layout does.
    opened(page, api, GENIE.replace("100 160 180 200", "100 -160 180 -120"))
    hose, sky, lawn = boxes(page)
    assert hose["x"] < lawn["x"] < sky["x"] and lawn["y"] < min(hose["y"], sky["y"])
    for text in "My garden", "Drawn in May.", "North":
        shows(page, text)
    state(page, "Garden hose", "Full on").click()
    expect(state(page, "Lawn at noon", "dry")).to_contain_text("28.5%")
    click(page, "Garden hose")
    for text in "Größe <b>", "Or kinked":
        shows(page, text)
    control(page, "Layout").select_option("automatic")
    settle(page)
    hose, sky, lawn = boxes(page)
    assert lawn["y"] > hose["y"] or lawn["x"] > max(hose["x"], sky["x"])


def test_nodes_that_were_drawn_on_one_spot_do_not_cover_each_other(page, api):
    opened(page, api, GENIE.replace("200 20 280 60", "10 20 81 50"))
    for one, other in itertools.combinations(boxes(page), 2):
        assert any(
            one[start] + one[side] <= other[start] or other[start] + other[side] <= one[start]
            for start, side in (("x", "width"), ("y", "height"))
        )
