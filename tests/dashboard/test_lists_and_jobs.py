"""Lists, the pages of jobs and datasets, and imports."""

import json

import pytest
from playwright.sync_api import expect

from tests.app.examples import A_TO_B, ABC, NUMBERED
from tests.app.service import new_name, ok, table
from tests.dashboard.clicks import click, control, drop, error_beside, go, set_value, shows

pytestmark = pytest.mark.browser

GRAPH = {"graph": A_TO_B}
NETWORK = """network coin {}
variable A { type discrete [2] {a, b}; }
probability (A) { table 0.5, 0.5; }
"""


def test_a_list_is_searched_ordered_and_keeps_its_page(page, api):
    stem = new_name()
    for number in range(11):
        api.imported(NETWORK, f"{stem}-{number:02}")
    ok(api.patch(f"/models/{stem}-03", json={"tags": [stem]}))
    go(page, "/")
    set_value(page, "Find a model", stem)
    shows(page, "11 models found")
    set_value(page, "Order", "name")
    names = page.locator("a.name")
    expect(names.first).to_have_text(f"{stem}-00")
    control(page, "Next page").press("Enter")
    expect(names).to_have_text([f"{stem}-10"])
    expect(control(page, "Next page")).to_be_focused()
    names.click()
    expect(page.locator("h1")).to_have_text(f"{stem}-10")
    page.go_back()
    shows(page, "Page 2")
    expect(names).to_have_text([f"{stem}-10"])
    click(page, "Previous page")
    click(page, stem)
    expect(names).to_have_text([f"{stem}-03"])


def test_an_idle_list_shows_a_new_job_with_its_dataset(page, api):
    dataset, model = api.upload(ABC, name=(name := new_name())), new_name()
    go(page, f"/jobs?model={model}")
    shows(page, "Nothing matches.")
    api.fit(dataset, "mle", model=model, **GRAPH)
    expect(page.get_by_role("link", name=name)).to_have_attribute("href", f"#/datasets/{dataset}")
    shows(page, "1 job found")


def test_jobs_are_searched_by_text_and_the_address_keeps_it(page, api):
    dataset, stem = api.upload(ABC), new_name()
    for ending in ("north", "south"):
        api.fit(dataset, "mle", model=f"{stem}-{ending}", **GRAPH)
    go(page, f"/jobs?q={stem}")
    shows(page, "2 jobs found")
    set_value(page, "Find a job", f"{stem}-SOU")
    shows(page, "1 job found")
    page.reload()
    expect(control(page, "Find a job")).to_have_value(f"{stem}-SOU")
    expect(page.locator("a.name").first).to_have_text(f"{stem}-south")
    shows(page, "1 job found")


def test_a_failed_job_says_why_and_its_form_comes_back(page, api):
    dataset = api.upload(table("A,B a,? ?,y b,? ?,x"))
    job = api.ended(ok(api.submit(dataset, "mle", missing="drop", **GRAPH), 202))
    assert job["state"] == "failed", job
    go(page, f"/jobs/{job['id']}")
    shows(page, "No version was made")
    expect(page.get_by_role("alert")).to_contain_text("None of the 4 rows")
    click(page, "Start another fit")
    expect(error_beside(page, "Method")).to_contain_text("The earlier fit failed. None of the 4")
    shows(page, "The method “Expectation maximisation” uses rows with missing cells.")
    expect(control(page, "Dataset")).to_have_value(dataset)
    expect(control(page, "Model name")).to_have_value(job["model"])
    set_value(page, "Method", "em")
    click(page, "Start the fit")
    shows(page, "Version 1 is ready")


def test_the_live_curve_keeps_earlier_runs(page, api):
    job = api.ended(ok(api.submit(api.upload(ABC), "mle", **GRAPH), 202))
    steps = [(1, 1, -9), (1, 5, -7), (2, 1, -10), (2, 4, -6), (3, 2, -8)]
    live = [
        job
        | {"state": "running", "result": None, "seconds": at + 1}
        | {"progress": {"phase": f"run {run} of 3", "step": step, "objective": objective}}
        for at, (run, step, objective) in enumerate(steps)
    ]
    events = "retry: 600000\n" + "".join(f"data: {json.dumps(each)}\n\n" for each in live[1:])
    page.route(f"**/jobs/{job['id']}", lambda route: route.fulfill(json=live[0]))
    page.route("**/events", lambda r: r.fulfill(body=events, content_type="text/event-stream"))
    go(page, f"/jobs/{job['id']}")
    lines = page.locator(".plot polyline")
    expect(lines).to_have_count(3)
    assert [len(line.get_attribute("points").split()) for line in lines.all()] == [2, 2, 1]


def test_a_refusal_names_the_choice_and_a_wide_table_shows_every_column(page):
    go(page, "/datasets")
    drop(page, "wide.csv", "\n".join(",".join([f"{row}.5"] * 30) for row in range(1, 13)))
    expect(error_beside(page, "First row")).to_contain_text("“First row: is data”")
    set_value(page, "First row", "false")
    click(page, "Try again")
    rows = page.get_by_role("region", name="Rows")
    expect(rows.locator("tbody tr")).to_have_count(30)
    assert rows.locator(".scrolling").evaluate("own => own.scrollWidth <= own.clientWidth")
    rows.get_by_label("Next page").click()
    expect(rows.locator("th")).to_have_text(["Column", "Row 11", "Row 12"])
    page.reload()
    expect(rows.locator("tbody tr").first).to_contain_text("11.5")


def test_a_correction_s_badge_covers_nothing(page, api):
    go(page, f"/datasets/{api.upload(NUMBERED)}")
    set_value(page, "Kind of N", "continuous")
    shows(page, "Corrected from categorical")
    badge, missing = page.get_by_role("article", name="N").locator("footer > *").all()
    assert badge.evaluate("own => own.scrollWidth <= own.clientWidth")
    one, other = badge.bounding_box(), missing.bounding_box()
    assert one["x"] + one["width"] <= other["x"] or one["y"] + one["height"] <= other["y"]


def test_an_import_s_warnings_are_seen_at_once(page, api):
    go(page, f"/import?model={(name := new_name())}")
    drop(page, "doubtful.bif", NETWORK.replace("0.5, 0.5", "0.5, 0.495"))
    shows(page, "was imported, with warnings")
    page.reload()
    found = ok(api.get(f"/models/{name}/versions/1"))["warnings"]
    expect(page.get_by_label("Warnings", exact=True).get_by_role("listitem")).to_have_count(
        len(found)
    )
    click(page, "Open the model")
    expect(page.locator("h1")).to_have_text(name)
