"""Synthetic and filled-in rows, regimes and fans, and effects, from upload to picture."""

import random
import re
from datetime import date, timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.dashboard.clicks import click, control, error_beside, go, set_value, settle
from tests.dashboard.test_causes import AGE, patients

pytestmark = pytest.mark.browser

PHONE = {"viewport": {"width": 390, "height": 800}}
EDGES = [[AGE, "Drug"], [AGE, "Pain"], ["Drug", "Pain"], ["Pain", "Sleep"]]


@pytest.fixture(scope="module")
def trial(api):
    """Its second version has no Drug."""
    dataset = api.upload(patients())
    first = api.fit(dataset, "bayesian", graph={"edges": EDGES})
    api.fit(dataset, "bayesian", model=first["model"], graph={"edges": [EDGES[1], EDGES[3]]})
    return first


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def upload(within, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    within.locator("input[type=file]").set_input_files(file)
    expect(within.locator("option:checked", has_text=name)).to_have_count(1)
    return within.locator("[data-field=dataset] select").input_value()


def saved(page, button):
    with page.expect_download() as coming:
        click(page, button)
    return coming.value.suggested_filename, pd.read_csv(coming.value.path())


def figures(place):
    found = re.findall(r"−?\d+\.?\d*", " ".join(place.all_inner_texts()))
    return [float(text.replace("−", "-")) for text in found]


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_rows_are_drawn_filled_in_and_compared_with_real_ones(visit, service, trial):
    model = trial["model"]
    with visit(service, **PHONE) as page:
        go(page, f"/models/{model}/1/samples")
        drawing, filling = card(page, "Synthetic rows"), card(page, "Fill in missing cells")
        set_value(drawing, "Rows", "50")
        set_value(drawing, "Only rows with", AGE)
        set_value(drawing, f"{AGE} is", "young")
        set_value(drawing, "Only rows with", "Pain")
        set_value(drawing, "Pain is", "4.5")

        gappy = f"Ref,{AGE},Drug,Pain,Sleep\na,old,no,,3\nb,young,maybe,5,6"
        dataset = upload(filling, "new ward.csv", gappy)
        click(page, "Download filled rows")
        expect(error_beside(filling, "Unknown values")).to_contain_text("maybe")
        set_value(filling, "Unknown values", "ignore")
        name, rows = saved(page, "Download filled rows")
        assert name == f"{model}-v1-filled-new-ward.csv"
        first = trial.ask("impute", dataset=dataset, on_unknown="ignore")["results"][0]["row"]
        assert list(rows["Ref"]) == ["a", "b"] and rows["Pain"][0] == pytest.approx(first["Pain"])
        expect(filling.get_by_label("Warnings")).to_contain_text("maybe")

        click(page, "Compare")
        drug = card(page, "Drug").locator(".figure")
        expect(drug).to_have_count(4)
        page.reload()
        expect(drug).to_have_count(4)
        columns = trial.ask("fidelity", dataset=trial["lineage"]["dataset"])["columns"]
        columns = {own["name"]: own for own in columns}
        pairs = zip(columns["Drug"]["real"], columns["Drug"]["sampled"], strict=True)
        assert figures(drug) == pytest.approx([100 * p for own in pairs for p in own], abs=0.06)
        bars = card(page, "Pain").locator(".cells .p1")
        heights = bars.evaluate_all("all => all.map(bar => +bar.style.getPropertyValue('--share'))")
        assert [own / sum(heights) for own in heights] == pytest.approx(columns["Pain"]["sampled"])
        assert fits_the_screen(page)

        expect(filling.get_by_label("Warnings")).to_contain_text("maybe")
        expect(control(filling, "Unknown values")).to_have_value("ignore")
        set_value(page, "Version", "2")
        page.wait_for_url("**/2/samples*")
        expect(filling.get_by_label("Warnings")).to_have_count(0)
        name, rows = saved(page, "Download samples")
        assert name == f"{model}-v2-samples.csv"
        assert len(rows) == 50 and set(rows[AGE]) == {"young"} and set(rows["Pain"]) == {4.5}


def switching():
    """Sales are 10 in a slump and 20 in a boom, and either tends to last."""
    states = ["slump", "boom"]
    stays = [
        {"given": {"Mood[t-1]": own}, "p": {to: 0.9 if to == own else 0.1 for to in states}}
        for own in states
    ]
    levels = [{"given": {"Mood": states[at]}, "intercept": 10 + 10 * at, "sd": 1} for at in (0, 1)]
    mood = {"name": "Mood", "states": states, "latent": True, "cpd": {"rows": stays}}
    mood["initial"] = {"rows": [{"p": dict.fromkeys(states, 0.5)}]}
    sold = {"name": "Sold", "cpd": {"family": "gaussian", "parents": ["Mood"], "rows": levels}}
    edges = {"edges": [["Mood", "Sold"]], "lagged_edges": [["Mood", "Mood", 1]]}
    return {"nodes": [mood, sold], **edges}


def shops():
    """The south booms from its eleventh day to its twenty-fifth, and lacks one day's sales."""
    draw, lines = random.Random(0), ["Day,Shop,Sold"]
    for shop in ("north", "south"):
        for day in range(40):
            sold = draw.gauss(20 if shop == "south" and 10 <= day < 25 else 10, 1)
            cell = "" if (shop, day) == ("south", 15) else f"{sold:.2f}"
            lines.append(f"{date(2024, 1, 1) + timedelta(day)},{shop},{cell}")
    return "\n".join(lines)


def test_a_series_shows_its_regimes_a_filled_gap_and_a_fan(visit, service, api):
    version = api.imported(switching())
    with visit(service, **PHONE) as page:
        go(page, f"/models/{version['model']}/1/series")
        dataset = upload(card(page, "History and forecast"), "shops.csv", shops())
        page.get_by_text("More options").click()
        set_value(page, "Time column", "Day")
        expect(error_beside(page, "Series column")).to_contain_text("2024-01-01")
        set_value(page, "Series column", "Shop")
        set_value(page, "Series", "south")
        set_value(page, "Interval", "0.95")
        set_value(page, "Steps ahead", "2")
        page.reload()

        expect(page.locator(".span title")).to_have_text(["slump", "boom", "slump"])
        expect(card(page, "Regimes in figures").locator("td:nth-child(2)")).to_have_text(
            ["25", "15"]
        )
        [filled] = page.locator(".series.s2 circle title").all_text_contents()
        assert float(filled.removeprefix("Filled in: ")) == pytest.approx(19.88, abs=0.01)
        fan = page.locator(".series.s1 polygon")
        heights = fan.evaluate_all("all => all.map(band => band.getBBox().height)")
        assert len(heights) == 3 and heights[0] < heights[1] < heights[2]
        asked = {"dataset": dataset, "time": "Day", "sequence": "Shop", "steps": 2, "level": 0.95}
        ahead = version.ask("forecast", **asked)["results"][2:]
        ends = [end for step in ahead for end in step["intervals"]["Sold"]]
        shown = figures(card(page, "Steps ahead in figures").locator("td:last-child"))
        assert shown == pytest.approx(ends, rel=1e-3)
        assert fits_the_screen(page)

        name, rows = saved(page, "Most probable path")
        assert name == f"{version['model']}-v1-path-shops.csv"
        assert (rows["Mood"] == "boom").sum() == 15


def test_an_effect_is_drawn_with_what_it_rests_on_or_what_hides_it(page, trial):
    go(page, f"/models/{trial['model']}/1/causes?treatment=Drug&outcome=Pain&ask=later")
    effect = card(page, "Effect")
    header, *lines = patients().splitlines()
    weighted = [f"{header},w", *(f"{line},{1.5 + at % 2}" for at, line in enumerate(lines))]
    dataset = upload(effect, "survey.csv", "\n".join(weighted))
    effect.get_by_text("More options").click()
    set_value(effect, "Weights", "w")
    set_value(effect, "Interval", "0.8")
    page.reload()
    click(page, "Estimate the effect")
    click(effect.get_by_label("Warnings"), "Go to “The weights are”")
    expect(control(effect, "The weights are")).to_be_focused()
    set_value(effect, "The weights are", "sampling")
    expect(effect.locator(".outdated")).to_be_visible()

    page.route("**/effect", lambda _: None, times=1)  # The first is never answered.
    click(page, "Estimate the effect")
    expect(effect.locator(".answer")).to_have_attribute("aria-busy", "true")
    click(page, "Estimate the effect")  # It need not wait for the first.
    settle(page)
    asked = {"dataset": dataset, "weights": "w", "weight_kind": "sampling", "level": 0.8}
    answer = trial.ask("effect", treatment="Drug", outcome="Pain", **asked)
    expected = [answer["effect"], *answer["interval"]]
    assert figures(effect.locator(".intervals .figure")) == pytest.approx(expected, rel=1e-3)
    zero = effect.locator(".scale").evaluate("scale => scale.style.getPropertyValue('--zero')")
    assert float(zero) == 1  # The effect is negative, so the scale ends at zero.
    expect(effect.locator(".node", has_text="Adjusted for")).to_have_attribute("data-node", AGE)
    expect(effect.locator(".overlay .cells > span")).to_have_count(20)

    upload(effect, "no age.csv", "\n".join(line.split(",", 1)[1] for line in [header, *lines]))
    set_value(effect, "The weights are", "")
    click(page, "Estimate the effect")
    expect(effect.locator(".node", has_text="On the open path")).to_have_attribute("data-node", AGE)
    expect(effect.locator(".edge.stressed")).to_have_count(2)
    click(page, "Go to “Least possible outcome”")
    page.keyboard.type("4")
    set_value(effect, "Greatest possible outcome", "15")
    click(page, "Estimate the effect")
    expect(error_beside(effect, "Least possible outcome")).to_contain_text("outside")
    set_value(effect, "Least possible outcome", "-5")
    click(page, "Estimate the effect")
    expect(effect.locator(".reach.bounds")).to_be_visible()
    low, high = figures(effect.locator(".intervals .figure"))
    assert high - low == pytest.approx(20, abs=0.02)  # Manski's are as wide as the range.

    would = card(page, "Counterfactual")
    set_value(would, "Node to set", "Pain")
    set_value(would, "Set to", "2.5")
    click(page, "Ask what would have been")
    set_value(page, "Version", "2")
    expect(effect.get_by_label("Warnings")).to_contain_text("“Drug” of the last question")
    expect(effect.locator(".verdict")).to_have_count(0)
    expect(control(would, "Set to")).to_have_value("2.5")
    expect(would.get_by_role("row", name="Sleep")).to_be_visible()
