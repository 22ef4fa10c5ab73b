"""A model's versions: aliases, notes, refits, edits, warnings and deletion."""

import pytest
from playwright.sync_api import expect

from tests.app.examples import A_TO_B, AB, STUDENT
from tests.app.service import new_name, ok
from tests.dashboard.clicks import click, control, error_beside, set_value, settle, shows
from tests.dashboard.life import GRAPH, as_csv, card, open_tab, passengers, upload_as

pytestmark = pytest.mark.browser


def imported_versions(api, count):
    name = new_name()
    return name, [api.imported(STUDENT, name) for _ in range(count)]


def point(api, name, version):
    ok(api.put(f"/models/{name}/aliases/production", json={"version": version}))


def agree(page, consequence):
    expect(page.get_by_role("dialog")).to_contain_text(consequence)
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()


def test_a_rollback_stays_and_does_not_undo_a_colleagues_move(page, api):
    name, versions = imported_versions(api, 3)
    point(api, name, 2)
    open_tab(page, versions[1], "versions")
    set_value(page, "Points to", "1")
    click(page, "Set the alias")
    shows(page, "Moved from version 2 to 1")
    for before_pressing in (settle, lambda page: page.reload()):
        before_pressing(page)
        with page.expect_response("**/aliases/production"):
            click(page, "Set the alias")
        assert ok(api.get(f"/models/{name}"))["aliases"] == {"production": 1}

    settle(page)
    point(api, name, 3)
    set_value(page, "Points to", "2")
    click(page, "Set the alias")
    expect(error_beside(page, "Points to")).to_contain_text("Someone changed this alias")
    shows(page, "production points to version 3.")
    assert ok(api.get(f"/models/{name}"))["aliases"] == {"production": 3}


def test_deleting_says_beforehand_what_will_happen(page, api):
    name, versions = imported_versions(api, 2)
    point(api, name, 2)
    open_tab(page, versions[1], "versions?from=1&to=2")
    click(page, "Delete version 2")
    shows(page, "Version 2 is in use as production.")
    expect(page.get_by_role("dialog")).to_have_count(0)
    click(page, "Delete version 1")
    agree(page, "cannot be undone")
    shows(page, "Version 1 has been deleted, so there is nothing to compare.")
    expect(page.get_by_text("graphs are the same")).to_have_count(0)
    card(page, "About the model").get_by_label("Description").fill("Never saved")
    click(page, "Delete the model")
    agree(page, "Clients that ask for production will get an error.")
    shows(page, f"Deleted {name}.")
    assert api.get(f"/models/{name}").status_code == 404

    open_tab(page, api.imported(STUDENT, name), "versions")
    expect(card(page, "About the model").get_by_label("Description")).to_have_value("")
    click(page, "Delete version 3")
    agree(page, f"the model {name} goes too")
    shows(page, f"Deleted {name}.")


def test_notes_are_saved_and_a_phone_shows_the_figures(visit, service, api):
    name, [version] = imported_versions(api, 1)
    with visit(service, viewport={"width": 390, "height": 800}) as page:
        open_tab(page, version, "versions")
        expect(card(page, "Versions").get_by_role("cell", name="Parameters 15")).to_be_visible()
        for subject, route in (("the model", f"/models/{name}"), ("version 1", version.path)):
            notes = card(page, f"About {subject}")
            notes.get_by_label("Description").fill(f"Of {subject}")
            page.reload()
            notes.get_by_label("Tags").fill("a, b\n<c>")
            notes.get_by_role("button", name="Save").click()
            shows(page, f"Saved the description and tags of {subject}.")
            stored = ok(api.get(route))
            assert (stored["description"], stored["tags"]) == (f"Of {subject}", ["a, b", "<c>"])
        expect(card(page, "Versions")).to_contain_text("Of version 1")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_edit_is_told_and_refitted_on_two_datasets_whose_bic_is_not_compared(page, api):
    dataset, name = api.upload(AB), new_name()
    first, second = (api.fit(dataset, how, model=name, graph=A_TO_B) for how in ("mle", "bayesian"))
    changes = [{"op": "set_row", "node": "B", "given": {"A": "a"}, "p": {"x": 0.25}}]
    edited = ok(second.post("edit", changes=changes), 201)
    open_tab(page, edited, "fit")
    expect(card(page, "Changes to version 2")).to_contain_text("Set B where A = a: x 25.0%")

    set_value(page, "Dataset", dataset)
    click(page, "Add a dataset")
    mistaken = upload_as(page, "Followed by", "mistaken.csv", "A,B\na,y\nb,y\n")
    assert api.delete(f"/datasets/{mistaken}").status_code == 204
    page.reload()
    click(page, "Refit")
    expect(error_beside(page, "Followed by")).to_have_text("Choose a dataset.")
    more = upload_as(page, "Followed by", "more.csv", "A,B\na,x\nb,y\n")
    page.reload()
    expect(control(page, "Followed by")).to_have_value(more)
    click(page, "Refit")
    shows(page, "Version 4 is ready")
    assert ok(api.get(f"/models/{name}/versions/4"))["lineage"]["datasets"] == [dataset, more]

    open_tab(page, first, "versions?from=1&to=4")
    shows(page, "Their BICs cannot be compared")
    set_value(page, "To", "2")
    old, new = (f"{own['metrics']['bic']:.4g}".replace("-", "−") for own in (first, second))
    shows(page, f"BIC goes from {old} to {new}.")


def test_warnings_of_a_version_and_of_an_export_stay_until_they_are_dismissed(page, api):
    rows = passengers(0, 40)
    rows.loc[0, "Sex"] = None
    graph = {"edges": GRAPH["edges"][:1]}
    version = api.fit(api.upload(as_csv(rows)), "mle", graph=graph, missing="drop")
    assert version["warnings"]
    warned = page.locator(".version-top").get_by_label("Warnings").get_by_role("listitem")
    open_tab(page, version, "versions")
    for left in range(len(version["warnings"]), 0, -1):
        expect(warned).to_have_count(left)
        warned.first.get_by_role("button", name="Dismiss").click()
    open_tab(page, version, "fit")
    expect(warned).to_have_count(0)
    shows(page, f"Its {len(version['warnings'])} warning")

    click(page, "Export")
    with page.expect_download():
        page.get_by_role("button", name="UAI").click()
    expect(warned.first).to_contain_text(f"{version['model']}-1.uai: ")
