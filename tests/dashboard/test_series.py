"""A dynamic model, from its upload to its forecast."""

import random
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.app.service import ok
from tests.dashboard.clicks import click, control, drop, go, set_value, shows
from tests.dashboard.test_fitting import fitted

pytestmark = pytest.mark.browser

SHOP = "<b>south</b>"


def sales():
    """Two shops, the latest day first. Each lacks the sales of one day."""
    draw, lines = random.Random(0), []
    for shop in ("north", SHOP):
        sold = price = 0.0
        for day in range(60):
            sold = 10 + 0.7 * sold - 2 * price + draw.gauss(0, 1)
            price = draw.gauss(3, 1)
            cell = "" if day == 40 else f"{sold:.2f}"
            lines.append(f"{date(2024, 1, 1) + timedelta(day)},{shop},{price:.2f},{cell}")
    return "\n".join(["Day,Shop,Price,Sold", *reversed(lines)])


def test_a_series_is_fitted_read_and_forecast(page, api):
    refused = []
    page.on("response", lambda answer: answer.status >= 400 and refused.append(answer.url))
    go(page, "/")
    drop(page, "sales.csv", sales())
    click(page, "Fit a model")
    page.get_by_role("radio", name="Draw a graph").check()
    set_value(page, "The rows are", "column")
    set_value(page, "Time column", "Day")
    set_value(page, "Series column", "Shop")
    set_value(page, "Lag", "1")
    for parent in ("Sold", "Price"):
        set_value(page, "Parent", parent)
        set_value(page, "Child", "Sold")
        click(page, "Add edge")
    version = fitted(page, api)
    assert sorted(version["network"]["lagged_edges"]) == [["Price", "Sold", 1], ["Sold", "Sold", 1]]

    click(page, "Open the model")
    expect(page.locator(".edge.lagged text")).to_have_text("t−1")
    page.locator(".node .badge").click()
    shows(page, "slope × Price[t-1]")
    shows(page, "At the start of a series")
    expect(page.get_by_role("link", name="Predict")).to_have_count(0)

    click(page, "Series")
    set_value(page, "Node", "Sold")
    set_value(page, "Steps ahead", "3")
    control(page, "Series").select_option(SHOP)
    asked = {"dataset": version["lineage"]["dataset"], "steps": 3}
    results = version.ask("forecast", **asked)["results"]
    means = [own["moments"]["Sold"]["mean"] for own in results if own["sequence"] == SHOP]
    expect(page.locator("tbody tr")).to_have_count(3)
    shown = page.locator("tbody td:nth-child(3)").all_inner_texts()
    assert [float(text) for text in shown] == pytest.approx(means, rel=1e-3)
    expect(page.locator(".series.s2 circle")).to_have_count(1)  # The day that is filled in.
    with page.expect_download() as saved:
        click(page, "Forecast")
    assert saved.value.path().read_text() == version.csv("forecast", **asked)
    later = api.upload(sales().replace("2024-01", "2024-03").replace("2024-02", "2024-04"))
    api.ended(ok(version.post("refit", dataset=[asked["dataset"], later]), 202))
    go(page, f"/models/{version['model']}/2/series")
    expect(control(page, "Node")).to_have_value("Sold")
    expect(page.locator("tbody tr").first).to_contain_text("2024-04-30")
    assert refused == []
