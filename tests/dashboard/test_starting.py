"""From a goal or a sample table to its answer, and forms that lose nothing on the way."""

import pytest
from playwright.sync_api import expect

from tests.app.examples import ABC
from tests.app.service import new_name, ok, table
from tests.dashboard.clicks import click, control, error_beside, go, set_value, settle, shows
from tests.dashboard.test_fitting import fitted

pytestmark = pytest.mark.browser


def choose_edge(page, parent, child):
    set_value(page, "Parent", parent)
    set_value(page, "Child", child)


def edges(page):
    return page.get_by_role("list", name="Edges").get_by_role("listitem")


def test_a_sample_leads_to_its_known_effect(page, api):
    for _ in range(2):
        go(page, "/")
        click(page, "Weigh a course’s effect")
        expect(control(page, "Treatment")).to_have_value("Course")
    assert ok(api.get("/datasets", params={"q": "sample-courses"}))["total"] == 1
    expect(edges(page)).to_have_count(5)
    fitted(page, api)
    with page.expect_response("**/effect") as answer:
        click(page, "Estimate the effect")
    assert answer.value.json()["effect"] == pytest.approx(4, abs=0.7)


def test_a_sample_leads_to_the_column_that_drifted(page, api):
    go(page, "/datasets")
    click(page, "Notice drift")
    set_value(page, "Algorithm", "hill_climb")
    fitted(page, api)
    with page.expect_response("**/api/v1/**/drift") as answer:
        click(page, "Check for drift")
    assert [own["name"] for own in answer.value.json()["columns"] if own["drifted"]] == ["Bill"]


def test_goals_make_their_requests_and_lead_to_their_tabs(page, api):
    first, second = api.upload(ABC), api.upload(table("C,B,A u,x,b v,y,a"))
    go(page, "/")
    page.get_by_role("link", name="Estimate an effect").click()
    set_value(page, "Dataset", first)
    expect(page.get_by_role("link", name="See its columns")).to_have_attribute(
        "href", f"#/datasets/{first}"
    )
    for label, value in ("Treatment", "A"), ("Outcome", "C"), ("Common causes", "B"):
        set_value(page, label, value)
    expect(edges(page)).to_have_text(["A → C", "B → A", "B → C"])

    page.get_by_role("radio", name="Predict a class").check()
    set_value(page, "More rows from", second)
    for label, value in ("Column to predict", "C"), ("Algorithm", "tan"), ("Validation", "none"):
        set_value(page, label, value)
    version = fitted(page, api)
    assert (version["lineage"]["datasets"], version["metrics"]["rows"]) == ([first, second], 7)
    click(page, "Make predictions")
    expect(page.get_by_role("link", name="Predict", exact=True)).to_have_attribute(
        "aria-current", "page"
    )


def test_a_drawn_graph_is_kept_and_a_lost_answer_fits_once(page, api):
    dataset = api.upload(ABC)
    other = api.fit(dataset, "mle", graph={"edges": [["B", "A"], ["B", "C"]]})
    go(page, f"/fit?task=graph&dataset={dataset}")
    choose_edge(page, "A", "B")
    click(page, "Add edge")
    set_value(page, "Model name", name := new_name())
    page.get_by_text("Hidden nodes", exact=True).click()
    set_value(page, "Hidden node’s name", "H")
    click(page, "Start the fit")
    shows(page, "“H” is typed but not added")
    set_value(page, "Its states", "3")
    control(page, "Its states").press("Enter")
    set_value(page, "Start from", other["model"])
    shows(page, "cycle with your edges: B → A")
    page.reload()
    click(page, "See its columns")
    click(page, "Fit a model")
    expect(edges(page)).to_have_text(["A → B", "B → C"])
    shows(page, "H, 3 states")
    expect(control(page, "Model name")).to_have_value(name)
    expect(control(page, "Method")).to_have_value("em")

    def lose_answer(route):
        route.fetch()
        route.fulfill(status=504, body="")

    page.route("**/api/v1/jobs", lose_answer, times=1)
    click(page, "Start the fit")
    shows(page, "answered 504")
    page.reload()
    click(page, "Start the fit")
    shows(page, "Version 1 is ready")
    [job] = ok(api.get("/jobs", params={"model": name}))["items"]
    hidden = ok(api.get(f"/jobs/{job['id']}/request"))["graph"]["nodes"][-1]
    assert hidden == {"name": "H", "states": ["1", "2", "3"], "latent": True}


def test_no_constraint_is_dropped_unasked(page, api):
    go(page, f"/fit?task=structure&dataset={api.upload(ABC)}")
    page.get_by_text("Required and forbidden edges").click()
    choose_edge(page, "A", "B")
    click(page, "Start the fit")
    shows(page, "A → B is chosen but not added")
    click(page, "Require")
    choose_edge(page, "B", "A")
    click(page, "Forbid")
    click(page, "Reverse B → A")
    shows(page, "A → B is already required")
    expect(edges(page)).to_have_text(["required: A → B", "forbidden: B → A"])


def test_another_fit_repeats_the_whole_request(page, api):
    datasets = [api.upload(ABC), api.upload(table("A,B,C b,x,v"))]
    shown = {
        "algorithm": "hill_climb",
        "seed": 7,
        "required": [["C", "A"]],
        "tiers": [["C"], ["A"]],
    }
    unshown = {"ordered": {"B": ["y", "x"]}, "validate": {"folds": 2}}
    first = api.fit(datasets, "structure", **shown, **unshown)
    api.upload(ABC)
    go(page, f"/jobs/{first['lineage']['job']}")
    click(page, "Start another fit")
    expect(control(page, "Algorithm")).to_have_value("hill_climb")
    page.reload()
    shows(page, 'Ordered: {"B":["y","x"]}')
    again = fitted(page, api)["lineage"]["request"]
    assert again.items() >= (shown | unshown | {"dataset": datasets}).items()

    go(page, f"/fit?model={first['model']}&version=1")
    expect(control(page, "Model name")).to_have_value(first["model"])
    click(page, "Leave out Ordered")
    set_value(page, "Validation", "none")
    changed = fitted(page, api)["lineage"]["request"]
    assert changed["seed"] == 7 and not unshown.keys() & changed.keys()


def test_a_graph_that_left_a_column_out_does_so_again(page, api):
    first = api.fit(api.upload(ABC), "mle", graph={"edges": [["A", "B"]]})
    go(page, f"/fit?model={first['model']}&version=1")
    expect(edges(page)).to_have_text(["A → B"])
    shows(page, "Graph: exactly as it was")
    assert set(fitted(page, api).nodes) == {"A", "B"}


def test_what_a_refusal_names_has_a_control(page, api):
    rows = (f"{'ab'[n % 2]},{n * 1.5},{'drug' if n % 3 else 'none'},same" for n in range(18))
    go(page, f"/fit?task=graph&dataset={api.upload(table('A,X,Arm,Site ' + ' '.join(rows)))}")
    page.get_by_text("Columns: 3 of 4").click()
    set_value(page, "Ignored columns to put back", "Site")
    page.get_by_text("More options").click()
    set_value(page, "Column of interventions", "Arm")
    set_value(page, "Continuous columns", "mdl")
    click(page, "Start the fit")
    targets = page.get_by_role("group", name="What each value set")
    expect(targets).to_contain_text("No value of “Arm” is said to set anything")
    set_value(page, "“drug” set", "A")
    click(page, "Start the fit")
    expect(error_beside(page, "Column of the classes")).to_contain_text("separate the states")
    set_value(page, "Column of the classes", "A")
    page.reload()
    settle(page)
    version = fitted(page, api)
    request = version["lineage"]["request"]
    assert request["interventions"] == {"column": "Arm", "targets": {"drug": "A"}}
    assert request["discretize"] == {"method": "mdl", "target": "A"}
    assert set(version.nodes) == {"A", "X", "Site"}
