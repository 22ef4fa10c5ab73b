"""Setting nodes in the drawn network, and reading what follows."""

import base64
import random
import re
from statistics import NormalDist
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.app.examples import STUDENT, network, node
from tests.app.service import new_name, ok
from tests.dashboard.clicks import click, control, drop, go, set_value, settle, shows, state

pytestmark = pytest.mark.browser

YES_NO = ["yes", "no"]
# Lauritzen and Spiegelhalter's chest clinic, with the visit and the X-ray summed out.
CLINIC = network(
    node("smoke", YES_NO, rows=[(0.5, 0.5)]),
    node("tub", YES_NO, rows=[(0.0104, 0.9896)]),
    node("lung", YES_NO, ["smoke"], [("yes", 0.1, 0.9), ("no", 0.01, 0.99)]),
    node("bronc", YES_NO, ["smoke"], [("yes", 0.6, 0.4), ("no", 0.3, 0.7)]),
    node(
        "dysp",
        YES_NO,
        ["bronc", "lung", "tub"],
        [
            (bronc, lung, tub, p, 1 - p)
            for bronc, ill, well in (("yes", 0.9, 0.8), ("no", 0.7, 0.1))
            for lung in YES_NO
            for tub in YES_NO
            for p in [ill if "yes" in (lung, tub) else well]
        ],
    ),
)
GROWTH = {
    "family": "gaussian",
    "parents": ["Rain"],
    "rows": [
        {"given": {"Rain": "no"}, "intercept": 1, "sd": 0.5},
        {"given": {"Rain": "yes"}, "intercept": 3, "sd": 1},
    ],
}
LAWN = network(node("Rain", YES_NO, rows=[(0.2, 0.8)]), {"name": "Growth", "cpd": GROWTH})


def address(version, query=""):
    return f"/models/{version['model']}/{version['version']}/network?{query}"


def card(page, name):
    return page.get_by_role("group", name=name, exact=True)


def saved(page, kind):
    with page.expect_download() as coming:
        click(page, f"Save as {kind}")
    return coming.value.path().read_bytes()


def test_one_node_is_observed_and_another_forced(page, api):
    version = api.imported(CLINIC)
    go(page, address(version))
    lung, cut = state(page, "lung", "yes"), page.locator(".edge", has_text="smoke → bronc")
    state(page, "dysp", "yes").click()
    page.get_by_role("radio", name="Intervene").check()
    state(page, "bronc", "no").click()
    expect(lung).to_contain_text("27.7%")
    page.reload()
    expect(lung).to_contain_text("27.7%")
    expect(card(page, "bronc")).to_contain_text("forced")
    expect(card(page, "dysp")).to_contain_text("observed")
    expect(page.locator(".edge")).to_have_count(4)
    expect(cut).to_have_count(0)

    click(page, "Force bronc")
    evidence = {"dysp": "yes", "bronc": "no"}
    seen = version.ask("query", evidence=evidence)["marginals"]["lung"]["yes"]
    expect(lung).to_contain_text(f"{seen:.1%}")
    expect(cut).to_have_count(1)

    page.get_by_text("Most probable explanation").click()
    best = version.ask("mpe", evidence=evidence)
    shows(page, f"a probability of {best['probability']:.1%}")
    found = page.get_by_role("region", name="Evidence").locator("tbody tr")
    expect(found).to_have_text(["".join(pair) for pair in best["assignment"].items()])

    click(page, "Clear dysp")
    expect(control(page, "Clear bronc")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Evidence")).to_be_focused()

    go(page, address(version, "mode=do&evidence=" + quote('{"dysp": "yes"}')))
    expect(card(page, "dysp")).to_contain_text("forced")
    expect(lung).to_contain_text("5.5%")


def test_a_number_takes_a_range_and_keeps_what_is_typed(page, api):
    go(page, address(api.imported(LAWN), "node=Growth"))
    expect(card(page, "Growth").locator("path.now")).to_be_visible()
    expect(page.get_by_role("img", name="The density of Growth")).to_be_visible()
    set_value(page, "Value of Growth", "NA")
    shows(page, "“NA” is not a number")
    expect(page.locator(".chip")).to_have_count(0)

    for text, low, high in ("1.5 to 2.5", 1.5, 2.5), ("> 2", 2, 99):
        set_value(page, "Value of Growth", text)
        wet, dry = (
            prior * (normal.cdf(high) - normal.cdf(low))
            for prior, normal in ((0.2, NormalDist(3, 1)), (0.8, NormalDist(1, 0.5)))
        )
        expect(state(page, "Rain", "yes")).to_contain_text(f"{wet / (wet + dry):.1%}")
        shows(page, f"a probability of {wet + dry:.1%}")

    held = []
    page.route("**/query", lambda route: held.append(route))
    click(page, "Clear Growth")
    expect(page.locator(".given [aria-busy=true]")).to_have_count(1)
    said = "view => getComputedStyle(view, '::after').content"
    assert "Working" in page.locator(".viewport").evaluate(said)
    control(page, "Set its value").press_sequentially("12")
    held.pop().continue_()
    expect(state(page, "Rain", "yes")).to_contain_text("20.0%")
    page.keyboard.type(".5")
    expect(control(page, "Set its value")).to_have_value("12.5")


def test_evidence_outlives_a_change_of_tab_and_of_version(page, api):
    name = new_name()
    api.imported(network(*CLINIC["nodes"][:3]), name)
    go(page, address(api.imported(CLINIC, name)))
    state(page, "smoke", "yes").click()
    state(page, "dysp", "no").click()
    click(page, "Fit")
    expect(page.locator(".network")).to_have_count(0)
    click(page, "Network")
    expect(page.locator(".node.observed")).to_have_count(2)
    set_value(page, "Version", "1")
    shows(page, "dysp = no is left out")
    expect(state(page, "lung", "yes")).to_contain_text("10.0%")
    set_value(page, "Version", "2")
    expect(card(page, "dysp")).to_contain_text("observed")


def test_a_table_is_edited_and_saved_as_a_version(page, api):
    version = api.imported(STUDENT)
    go(page, address(version, "node=G"))
    click(page, "Edit")
    first = "Percent A given I = low, D = easy"
    set_value(page, first, "65")
    shows(page, "135%")
    click(page, "Save as a new version")
    shows(page, "G for I = low, D = easy must add up to 100%")
    page.get_by_text("Name and description").click()
    set_value(page, "Name", "Grade")
    set_value(page, "Description", "In the final exam")
    page.reload()
    expect(control(page, first)).to_have_value("65")
    click(page, "Balance")
    click(page, "Save as a new version")
    expect(card(page, "Grade")).to_be_visible()
    expect(page.get_by_role("region", name="Unsaved edits")).to_be_hidden()

    nodes = ok(api.get(f"/models/{version['model']}/versions/2"))["network"]["nodes"]
    [grade] = [each for each in nodes if each["name"] == "Grade"]
    assert grade["comment"] == "In the final exam"
    for row in grade["cpd"]["rows"]:
        edited = row["given"] == {"I": "low", "D": "easy"}
        wanted = {"A": 0.65, "B": 0.2, "C": 0.15} if edited else version.p("G", **row["given"])
        assert row["p"] == pytest.approx(wanted)


def test_curves_and_classes_are_shown_and_sampled_figures_marked(page, api):
    draw = random.Random(0)
    xs = [draw.gauss(10 * (at % 2), 1) for at in range(60)]
    go(page, "/")
    drop(page, "bend.csv", "X,Y\n" + "".join(f"{x},{abs(x - 4) + draw.random()}\n" for x in xs))
    page.wait_for_url(re.compile(r"#/datasets/\w+"))
    dataset = re.search(r"#/datasets/(\w+)", page.url)[1]

    graph = {"nodes": [{"name": "Y", "family": "additive"}], "edges": [["X", "Y"]]}
    additive = api.fit(dataset, "mle", graph=graph)
    go(page, address(additive, "node=Y"))
    knots = additive.nodes["Y"]["cpd"]["mean"]["curves"]["X"]["x"]
    curve = page.get_by_role("img", name="The curve of X").locator("polyline")
    assert len(curve.get_attribute("points").split()) == len(knots)
    expect(card(page, "Y").locator(".moments")).to_contain_text("≈")
    expect(page.get_by_role("region", name="Evidence").get_by_label("Warnings")).to_be_visible()
    set_value(page, "Value of X", "10")
    expect(card(page, "Y").locator(".moments")).not_to_contain_text("≈")

    graph = {"nodes": [{"name": "C", "latent": True, "states": ["a", "b"]}], "edges": [["C", "X"]]}
    mixture = api.fit(dataset, "em", graph=graph)
    go(page, address(mixture, "node=C"))
    for at, profile in enumerate(mixture["fit"]["classes"]["C"]):
        for text in f"{profile['share']:.1%}", f"{abs(profile['traits'][0]['in_class']):.4g}":
            expect(page.locator(".profile").nth(at)).to_contain_text(text)


def test_the_graph_is_saved_as_files_that_stand_alone(page, api):
    name = "A name of many more than <fifteen> & more letters"
    rare = node(name, ["a state with a long label", "other"], rows=[(0.00012, 0.99988)])
    go(page, address(api.imported(network(rare, *LAWN["nodes"]))))
    cut = "all => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    assert page.locator(".node :is(.title, .label)").evaluate_all(cut) == 0
    click(page, "Zoom in")

    text = saved(page, "SVG")
    root = ElementTree.fromstring(text)
    assert {each.tag.partition("}")[2] for each in root.iter()} == {"svg", "rect", "path", "text"}
    assert not re.search(rb"var\(|class=|href|color\(", text)
    written = " ".join(" ".join(root.itertext()).split())
    for words in name, "a state with a long label 0.012%", "Rain yes 20.0%":
        assert words in written

    width, height, has_bars = page.evaluate(
        """async (bytes) => {
            const file = new Blob([Uint8Array.from(atob(bytes), (each) => each.charCodeAt())]);
            const picture = await createImageBitmap(file);
            const { width, height } = picture;
            const pen = new OffscreenCanvas(width, height).getContext("2d");
            pen.drawImage(picture, 0, 0);
            const bar = getComputedStyle(document.querySelector(".node .bar")).backgroundColor;
            const { data } = pen.getImageData(0, 0, width, height);
            const colour = (at) => `rgb(${data[at]}, ${data[at + 1]}, ${data[at + 2]})`;
            return [width, height, data.some((_, at) => at % 4 === 0 && colour(at) === bar)];
        }""",
        base64.b64encode(saved(page, "PNG")).decode(),
    )
    assert (width, height) == (2 * int(root.get("width")), 2 * int(root.get("height")))
    assert has_bars


def test_a_hub_can_be_read_also_on_a_phone(visit, service):
    leaves = [
        node(f"n{at}", YES_NO, ["hub"], [("yes", p, 1 - p), ("no", 0.1, 0.9)])
        for at in range(62)
        for p in [0.2 + at / 100]
    ]
    version = service.api.imported(network(node("hub", YES_NO, rows=[(0.5, 0.5)]), *leaves))
    with visit(service, viewport={"width": 390, "height": 800}) as page:
        go(page, address(version, "around=hub"))
        titles = page.locator(".node .title")
        expect(titles).to_have_text(["hub", *(f"n{at}" for at in range(54, 62))])
        click(page, "Next neighbours")
        expect(titles).to_have_text(["hub", *(f"n{at}" for at in range(46, 54))])
        set_value(page, "Nodes shown", "0")
        settle(page)
        assert card(page, "hub").bounding_box()["height"] > 20
        click(page, "hub")
        expect(page.locator(".inspector .heatmap")).to_be_in_viewport()


def test_rare_close_and_year_like_numbers_can_be_read(page):
    go(page, "/")
    texts = page.evaluate(
        """async () => {
            const { number, percent, range } = await import("./static/js/format.js");
            const shares = [0, 3e-9, 0.00012, 0.277, 0.99988, 1 - 1e-9, 1].map(percent);
            return [number(1990), number(12345), range(1, 1.0001), range(2, 2), ...shares];
        }"""
    )
    assert texts[:4] == ["1990", "12,345", "1 to 1.0001", "2 to 2"]
    assert texts[4:] == ["0%", "3e−7%", "0.012%", "27.7%", "99.99%", ">99.999%", "100%"]
