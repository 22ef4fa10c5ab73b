"""Reading a version, asking it, and comparing two."""

import json

import pytest
from playwright.sync_api import expect

from tests.app.examples import A_TO_B, AB, STUDENT, network, node
from tests.app.service import new_name, ok
from tests.dashboard.clicks import click, control, drop, go, set_value, settle, shows, state

pytestmark = pytest.mark.browser


def address(version, tab="network"):
    return f"/models/{version['model']}/{version['version']}/{tab}"


def test_evidence_moves_the_bars_and_the_link_holds_it(page, api):
    go(page, address(api.imported(STUDENT)))
    expect(state(page, "I", "high")).to_contain_text("30.0%")
    state(page, "S", "high").focus()
    page.keyboard.press("Enter")
    posterior = f"{0.3 * 0.8 / (0.3 * 0.8 + 0.7 * 0.05):.1%}"
    expect(state(page, "I", "high")).to_contain_text(posterior)
    go(page, page.url.partition("#")[2])
    expect(state(page, "I", "high")).to_contain_text(posterior)
    click(page, "Force S")
    expect(state(page, "I", "high")).to_contain_text("30.0%")


def test_a_node_shows_its_table_with_counts_and_intervals(page, api):
    go(page, address(api.fit(api.upload(AB), "bayesian", graph=A_TO_B)))
    page.get_by_role("group", name="B").get_by_role("button", name="B", exact=True).click()
    first = page.locator(".heatmap tbody tr").first
    # Two of three, and one virtual count for each state: Beta(3, 2).
    for text in ("60.0%", "n = 2", "19.4–93.2"):
        expect(first).to_contain_text(text)


def test_a_family_without_a_view_of_its_own_lists_its_parameters(page, api):
    version = api.fit(api.upload(AB), "bayesian", graph=A_TO_B)

    def as_another_family(route):
        answer = route.fetch()
        route.fulfill(response=answer, body=answer.text().replace('"table"', '"another"'))

    page.route(f"**{version.path}?*", as_another_family)
    go(page, address(version))
    page.get_by_role("group", name="B").get_by_role("button", name="B", exact=True).click()
    lines = page.locator(".inspector .paged tbody").first.locator("tr")
    expect(lines).to_have_count(4)
    for text in ("A = a", "0.6", "0.194"):
        expect(lines.first).to_contain_text(text)


def test_a_node_is_found_among_four_hundred(page, api):
    rows = [("0", 0.9, 0.1), ("1", 0.2, 0.8)]
    chain = [node(f"n{at}", ["0", "1"], [f"n{at - 1}"], rows) for at in range(1, 400)]
    go(page, address(api.imported(network(node("n0", ["0", "1"], rows=[(0.5, 0.5)]), *chain))))
    control(page, "Find a node").fill("n250")
    page.keyboard.press("Enter")
    set_value(page, "Nodes shown", "1")
    expect(page.locator(".stage .node .title")).to_have_text(["n249", "n250", "n251"])


def test_versions_are_compared_and_an_alias_moves(page, api):
    dataset, name = api.upload(AB), new_name()
    api.fit(dataset, "mle", model=name, graph=A_TO_B)
    go(
        page,
        address(api.fit(dataset, "mle", model=name, graph={"edges": [["B", "A"]]}), "versions"),
    )
    shows(page, "Reversed: B → A")
    set_value(page, "Points to", "1")
    click(page, "Set the alias")
    shows(page, "production now points to version 1.")
    assert ok(api.get(f"/models/{name}/versions/production"))["version"] == 1


def test_a_network_is_imported_and_exported(page, api):
    go(page, "/import")
    set_value(page, "Model name", new_name())
    drop(page, "student.json", json.dumps(STUDENT))
    shows(page, "5 nodes")
    click(page, "Export")
    with page.expect_download() as saving:
        page.get_by_role("button", name="Hugin").click()
    assert api.imported(saving.value.path().read_bytes()).edges == set(map(tuple, STUDENT["edges"]))


def test_markup_in_names_stays_text(page, api):
    name, label = "<script>alert(1)</script>", '"><img src=x onerror=alert(2)>'
    rows = [{name: label, "constructor": "y"}, {name: "b'", "constructor": "n"}] * 10
    dataset = api.upload(json.dumps(rows))
    fields = {"target": "constructor", "algorithm": "naive_bayes", "validate": {"folds": 2}}
    version = api.fit(dataset, "classifier", **fields)
    for place in (f"/datasets/{dataset}", address(version, "predict"), address(version)):
        go(page, place)
        shows(page, name)
        expect(page.locator("main script, main img")).to_have_count(0)
    state(page, name, label).click()
    shows(page, f"{name} = {label}")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_page_fits_the_screen(visit, service, width, scheme):
    [demo] = [job for job in ok(service.api.get("/jobs"))["items"] if job["model"] == "student"]
    places = ["/", "/datasets", f"/datasets/{demo['dataset']}", "/jobs", f"/jobs/{demo['id']}"]
    tabs = ["network", "predict", "causes", "validation", "fit", "versions"]
    places += ["/fit", "/import", *(f"/models/student/1/{tab}" for tab in tabs)]
    with visit(service, viewport={"width": width, "height": 800}, color_scheme=scheme) as page:
        for place in places:
            go(page, place)
            settle(page)
            assert page.title() not in (
                "Not found · dagfit",
                "This page could not be shown · dagfit",
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= width, place
