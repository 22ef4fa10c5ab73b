"""A version meets new rows: predictions, evaluation, a comparison and drift."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.service import new_name
from tests.dashboard.clicks import click, control, error_beside, set_value, settle, shows
from tests.dashboard.life import GRAPH, as_csv, card, open_tab, passengers, upload_as

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def versions(api):
    """The first knows the true graph, and the second does not know what Saved depends on."""
    dataset, name = api.upload(as_csv(passengers(0))), new_name()
    blind = {"nodes": [{"name": "Sex"}, {"name": "Saved"}], "edges": [["Age", "Fare"]]}
    return [api.fit(dataset, "bayesian", model=name, graph=graph) for graph in (GRAPH, blind)]


def saved(page):
    with page.expect_download() as coming:
        click(page, "Download predictions")
    return coming.value.suggested_filename, pd.read_csv(coming.value.path())


def test_a_file_of_predictions_names_its_rows_and_its_warnings_stay(page, versions):
    first = versions[0]
    open_tab(page, first, "predict?target=Saved")
    text = 'label,Sex,Age\n"a, ""b""\nc",f,30\n\n=1+1,m,290\nlast,x,41\n'
    upload_as(page, "Dataset", "new rows.csv", text)
    click(page, "Download predictions")
    expect(error_beside(page, "Unknown values")).to_contain_text("set to “Count as missing”")
    set_value(page, "Unknown values", "ignore")
    name, table = saved(page)
    assert name == f"{first['model']}-v1-Saved-predictions-new-rows.csv"
    assert list(table["label (input)"]) == ['a, "b"\nc', "'=1+1", "last"]
    chances = [first.p("Saved", Sex=sex)["yes"] for sex in "fm"]
    assert list(table["p(yes)"][:2]) == pytest.approx(chances)
    shows(page, "column “warnings”: 2 of 3")
    page.reload()
    shows(page, "has '290' in 'Age'")

    renamed = passengers(1, 30).rename(columns={"Sex": "Gender"}).assign(id=range(101, 131))
    upload_as(page, "Dataset", "renamed.csv", as_csv(renamed))
    assert list(saved(page)[1]["id"]) == list(renamed["id"])
    shows(page, "no column 'Sex'")
    shows(page, "no node for 'Gender'")


def test_a_row_is_checked_and_outlives_a_late_answer_and_a_change_of_version(page, versions):
    open_tab(page, versions[0], "predict?target=Saved")
    set_value(page, "Age", "NA")
    expect(error_beside(page, "Age")).to_contain_text("Type a number")
    expect(page.locator(".verdict")).to_have_count(0)

    held = []
    page.route("**/classify", lambda route: held.append(route), times=1)
    with page.expect_request("**/classify"):
        set_value(page, "Age", "290")
    expect(card(page, "Prediction").locator("[aria-busy=true]")).to_be_visible()
    control(page, "Fare").press_sequentially("12")
    held[0].continue_()
    expect(card(page, "Prediction")).to_contain_text("This row has '290' in 'Age', far outside")
    page.keyboard.type(".5")
    expect(control(page, "Fare")).to_have_value("12.5")

    control(page, "Version").focus()
    page.keyboard.press("ArrowUp")
    shows(page, "1 edge")
    expect(control(page, "Version")).to_be_focused()
    expect(control(page, "Fare")).to_have_value("12.5")
    expect(control(page, "Age")).to_have_value("290")


def test_sampled_predictions_are_marked(page, versions):
    def sampled(route):
        route.continue_(post_data=route.request.post_data_json | {"method": "likelihood_weighting"})

    page.route("**/classify", sampled)
    open_tab(page, versions[0], "predict?target=Saved")
    expect(card(page, "Prediction").get_by_label("Warnings")).to_be_visible()
    upload_as(page, "Dataset", "ages.csv", "Age,Fare\n30.5,60\n41.5,80\n")
    saved(page)
    shows(page, "sampled, not exact: 2 of 2")


def test_two_versions_are_compared_and_a_number_is_drawn_against_its_truth(page, api, versions):
    first, rows = versions[0], passengers(2)
    open_tab(page, first, "validation")
    dataset = upload_as(page, "Dataset", "later.csv", as_csv(rows))
    set_value(page, "Column to score", "Saved")
    set_value(page, "Compare with", "2")
    click(page, "Evaluate")
    shows(page, "Version 1 is better in accuracy, log loss")
    found = first.ask("evaluate", dataset=dataset, target="Saved", against=2)
    accuracy = found["difference"]["accuracy"]
    page.reload()
    line = card(page, "Version 1 against version 2").get_by_role("row", name="Accuracy")
    expect(line).to_contain_text(f"+{100 * accuracy['difference']:.3g} points")
    expect(line).to_contain_text(" to ".join(f"+{100 * end:.3g}" for end in accuracy["interval"]))

    set_value(page, "Column to score", "Fare")
    click(page, "Evaluate")
    plot = card(page, "Predicted against observed")
    expect(plot.locator(".series circle")).to_have_count(len(rows))
    expect(plot.locator(".series line")).to_have_count(len(rows))
    coverage = first.ask("evaluate", dataset=dataset, target="Fare")["coverage"]
    expect(plot).to_contain_text(f"{coverage:.1%} of 200 rows")

    assert api.delete(f"/datasets/{dataset}").status_code == 204
    page.reload()
    shows(page, "A dataset of the last question has been deleted.")
    expect(plot).to_have_count(0)

    counts = [
        as_csv(own.assign(n=1 + 8 * (own["Saved"] == "yes"))) for own in (passengers(0), rows)
    ]
    weighted = api.fit(api.upload(counts[0]), "mle", graph=GRAPH, weights="n")
    open_tab(page, weighted, "validation?target=Saved")
    expect(control(page, "Weights")).to_have_value("n")
    set_value(page, "Weights", "")
    dataset = upload_as(page, "Dataset", "counts.csv", counts[1])
    click(page, "Evaluate")
    shows(page, "On counts.csv, weighted by n")
    page.reload()
    found = weighted.ask("evaluate", dataset=dataset, target="Saved", weights="n")
    shows(page, f"{found['baseline']:.1%} by guessing")


def test_drift_is_marked_on_the_graph_and_an_import_takes_a_reference(page, api, versions):
    first, rows = versions[0], passengers(3, saved_women=0.2)
    open_tab(page, first, "drift")
    dataset = upload_as(page, "New rows", "changed.csv", as_csv(rows))
    click(page, "Check for drift")
    shows(page, "The change is in Saved.")
    expect(page.locator(".node.marked")).to_have_text(["Savedmechanism changed"])
    size = first.ask("drift", dataset=dataset)["mechanisms"][0]["size"]
    expect(card(page, "Mechanisms").locator("tbody tr").first).to_contain_text(f"{size:.2f}")
    for table in (rows, passengers(0)):
        share = f"{(table['Saved'] == 'yes').mean():.1%}"
        expect(page.get_by_role("group", name="Saved", exact=True).last).to_contain_text(share)

    imported = api.imported(api.get(f"{first.path}/export").content)
    open_tab(page, imported, f"drift?dataset={dataset}")
    expect(error_beside(page, "Reference")).to_contain_text("needs other rows to compare with")
    upload_as(page, "Reference", "alike.csv", as_csv(passengers(4, saved_women=0.2)))
    click(page, "Check for drift")
    shows(page, "No drift was found")


def test_a_matrix_of_nineteen_classes_shows_every_column(page, api):
    kinds = [f"a disease with a long name, number {at}" for at in range(19)] * 12
    dataset = api.upload(as_csv(pd.DataFrame({"Kind": kinds, "Sign": kinds})))
    version = api.fit(dataset, "mle", graph={"edges": [["Kind", "Sign"]]})
    open_tab(page, version, f"validation?dataset={dataset}&target=Kind")
    settle(page)
    expect(page.locator(".confusion .heat.hot")).to_have_text(["12"] * 19)
    frame = card(page, "Confusion matrix").locator(".scrolling")
    assert frame.evaluate("frame => frame.scrollWidth <= frame.clientWidth")
