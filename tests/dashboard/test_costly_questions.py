"""Questions that are refused, broken off, or no longer needed."""

import pytest
from playwright.sync_api import expect

from tests.app.examples import STUDENT
from tests.app.service import until
from tests.dashboard.clicks import click, go, shows, state

pytestmark = pytest.mark.browser


@pytest.fixture
def network(page, api):
    go(page, "/models/{model}/{version}/network".format(**api.imported(STUDENT)))
    return page


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (413, "too_costly", "That is too much for one request."),
        (503, "busy", "The service is busy."),
        (504, "deadline_passed", "That took too long."),
    ],
)
def test_a_refusal_is_shown_and_the_page_goes_on(network, status, code, words):
    problem = {"status": status, "code": code, "detail": "Its words.", "option": "a_setting"}
    network.route("**/query", lambda route: route.fulfill(status=status, json=problem))
    state(network, "S", "high").click()
    shows(network, f"{words} Its words.")
    network.unroute("**/query")
    click(network, "Clear S")
    expect(state(network, "I", "high")).to_contain_text("30.0%")


def test_half_an_answer_is_named_as_such(network):
    network.route("**/query", lambda route: route.fulfill(body='{"marginals": {'))
    state(network, "S", "high").click()
    shows(network, "The answer was broken off")


def test_a_question_is_given_up_when_it_is_replaced_or_left(network):
    asked, given_up = [], []
    network.on("requestfailed", lambda request: given_up.append(request))
    for route in ("query", "information"):
        network.route(f"**/{route}", lambda held: asked.append(held.request))  # Never answered.

    def left_open(*routes):
        def found():
            network.wait_for_timeout(20)  # Events arrive only during a call.
            still = (request for request in asked if request not in given_up)
            return {request.url.rpartition("/")[2] for request in still} == set(routes)

        until(found)

    state(network, "S", "high").click()
    left_open("query")
    first = asked[0]
    network.get_by_role("group", name="G").get_by_role("button", name="G", exact=True).click()
    unfold = network.get_by_text("What to observe next").click
    for leave in (unfold, lambda: click(network, "Close")):
        unfold()
        left_open("query", "information")
        leave()
        left_open("query")
    assert first in given_up
    click(network, "Jobs")
    left_open()
    expect(network.locator("h1")).to_have_text("Jobs")
