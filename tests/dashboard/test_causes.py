"""Questions about causes, from an upload to a check of the graph."""

import random
from itertools import product

import pytest
from playwright.sync_api import expect

from tests.app.service import ok
from tests.dashboard.clicks import click, control, downloaded, drop, go, set_value, shows

pytestmark = pytest.mark.browser

AGE = "<b>Age</b>"
OLD = "<b>Old</b>"


def patients():
    """Age confounds the drug. It also acts on sleep, which the graph leaves out."""
    draw, lines = random.Random(0), [f"{AGE},Drug,Pain,Sleep"]
    for _ in range(400):
        old = draw.random() < 0.5
        treated = draw.random() < 0.3 + 0.4 * old
        pain = 5 + 3 * old - 2 * treated + draw.gauss(0, 1)
        sleep = 9 - 0.5 * pain - 2 * old + draw.gauss(0, 1)
        lines.append(f"{('young', 'old')[old]},{('no', 'yes')[treated]},{pain:.2f},{sleep:.2f}")
    return "\n".join(lines)


def test_effects_a_counterfactual_and_a_check_of_the_graph(page, api):
    go(page, "/")
    drop(page, "patients.csv", patients())
    page.wait_for_url("**/datasets/*")
    dataset = page.url.rsplit("/", 1)[1]
    edges = [[AGE, "Drug"], [AGE, "Pain"], ["Drug", "Pain"], ["Pain", "Sleep"]]
    version = api.fit(dataset, "bayesian", graph={"edges": edges})
    without_age = api.upload("\n".join(line.split(",", 1)[1] for line in patients().splitlines()))
    go(page, f"/models/{version['model']}/1/causes")
    effect, counterfactual, check = (
        page.get_by_role("region", name=name)
        for name in ("Effect", "Counterfactual", "Check the graph")
    )

    set_value(page, "Treatment", "Drug")
    set_value(page, "Outcome", "Pain")
    set_value(page, "Estimate from", dataset)
    click(page, "Estimate the effect")
    answer = version.ask("effect", treatment="Drug", outcome="Pain", dataset=dataset)
    shown = effect.locator(".verdict").inner_text().removeprefix("Effect: ")
    assert float(shown.replace("−", "-")) == pytest.approx(answer["effect"], rel=1e-3)
    expect(effect).to_contain_text(f"Adjusted for{AGE}")
    shows(page, "To explain the effect away")

    set_value(page, "Estimate from", without_age)
    click(page, "Estimate the effect")
    expect(effect.locator(".verdict")).to_have_text("Not identified")
    page.reload()
    expect(effect).to_contain_text(f"Open pathDrug − {AGE} − Pain")

    seen = {AGE: "old", "Drug": "no", "Pain": "9"}
    for name, value in seen.items():
        set_value(page, name, value)
    set_value(page, "Node to set", "Drug")
    set_value(page, "Set to", "yes")
    click(page, "Ask what would have been")
    would = version.ask("counterfactual", evidence=seen, do={"Drug": "yes"})["moments"]["Pain"]
    shown = counterfactual.get_by_role("row", name="Pain").get_by_role("cell").last.inner_text()
    assert float(shown) == pytest.approx(would["mean"], rel=1e-3)

    click(page, "Check the graph")
    expect(check.locator("tbody tr").first).to_contain_text(AGE)
    expect(check.locator("tbody tr").first).to_contain_text("Sleep")


def label(name, parents=(), **more):
    """A coin, whatever its parents are."""
    rows = [
        {"given": dict(zip(parents, states, strict=True)), "p": {"no": 0.5, "yes": 0.5}}
        for states in product(["no", "yes"], repeat=len(parents))
    ]
    return {"name": name, "cpd": {"parents": list(parents), "rows": rows}, **more}


def test_the_graph_says_whether_and_how_an_effect_can_be_known(page, api):
    parents = {
        "Hidden": [],
        "Tax": [],
        "Smoke": ["Hidden", "Tax"],
        "Tar": ["Smoke"],
        "Cancer": ["Hidden", "Tar"],
        "Cough": ["Hidden", "Smoke"],
    }
    nodes = [label(name, own, latent=name == "Hidden") for name, own in parents.items()]
    edges = [[parent, name] for name, own in parents.items() for parent in own]
    version = api.imported({"nodes": nodes, "edges": edges})
    go(page, f"/models/{version['model']}/1/causes")
    effect = page.get_by_role("region", name="Effect")

    def identify(treatment, outcome):
        set_value(page, "Treatment", treatment)
        set_value(page, "Outcome", outcome)
        click(page, "Can it be known?")

    identify("Tar", "Cancer")
    expect(effect).to_contain_text("RuleBack doorEfficient adjustment setSmoke")
    expect(effect.get_by_role("cell")).to_have_text(["Smoke"])
    expect(effect.locator("code")).to_have_text("Σ[Smoke] (P(Cancer | Tar, Smoke) P(Smoke))")
    set_value(page, "Subgroup", "Smoke")
    click(page, "Can it be known?")
    expect(effect.get_by_role("cell")).to_have_text(["Nothing"])
    click(page, "Remove Smoke")

    identify("Smoke", "Cancer")
    expect(effect).to_contain_text("RuleFront doorMediatorsTar")

    identify("Smoke", "Cough")
    expect(effect.locator(".verdict")).to_have_text("Not identified")
    assert "ask=identify" in page.url
    expect(effect).to_contain_text("Open pathSmoke − Hidden − CoughInstrumentsTax")
    expect(effect).to_contain_text("cannot be known")

    # A search cannot tell which way the only edge runs.
    rows = "A,B\n" + "no,no\nyes,yes\n" * 40 + "no,yes\nyes,no\n" * 5
    version = api.fit(api.upload(rows), "structure")
    page.goto(f"/#/models/{version['model']}/1/causes?treatment=A&outcome=B&ask=identify")
    cells = effect.get_by_role("cell")
    expect(cells).to_have_count(2)
    assert set(cells.all_inner_texts()) == {"Nothing", "Such that it has no effect"}


def trial(api):
    """The drug takes 1 from the pain of the young, and 3 from that of the old."""
    means = {("no", "no"): 5, ("no", "yes"): 4, ("yes", "no"): 9, ("yes", "yes"): 6}
    rows = [
        {"given": {OLD: old, "Drug": drug}, "intercept": mean, "sd": 0.1}
        for (old, drug), mean in means.items()
    ]
    weights = [
        {"given": {OLD: old}, "intercept": mean, "sd": 1} for old, mean in (("no", 60), ("yes", 80))
    ]
    nodes = [
        label(OLD),
        label("Drug", [OLD]),
        {"name": "Weight", "cpd": {"family": "gaussian", "parents": [OLD], "rows": weights}},
        {"name": "Pain", "cpd": {"family": "gaussian", "parents": [OLD, "Drug"], "rows": rows}},
    ]
    edges = [[OLD, "Drug"], [OLD, "Weight"], [OLD, "Pain"], ["Drug", "Pain"]]
    return f"/models/{api.imported({'nodes': nodes, 'edges': edges})['model']}/1"


def test_a_subgroup_samples_under_an_intervention_and_a_stored_graph(page, api):
    go(page, f"{trial(api)}/causes?treatment=Drug&outcome=Pain")
    effect = page.get_by_role("region", name="Effect")
    expect(effect.locator(".verdict")).to_have_text("Effect: −2")

    set_value(page, "Subgroup", OLD)
    click(page, "Estimate the effect")
    shows(page, f"Say which values of {OLD} count")
    control(page, "yes").check()
    click(page, "Estimate the effect")
    expect(effect.locator(".verdict")).to_have_text("Effect: −3")
    page.reload()
    expect(effect).to_contain_text(f"where {OLD} is yes.")

    click(page, f"Remove {OLD}")
    set_value(page, "Subgroup", "Weight")
    set_value(page, "Weight up to", "70")
    click(page, "Estimate the effect")
    expect(effect).to_contain_text("where Weight is at most 70.")
    expect(effect.locator(".verdict")).to_have_text("Effect: −1")

    click(page, "Samples")
    shows(page, "Synthetic rows")
    for name, value in (("Drug", "yes"), ("Weight", "80")):
        set_value(page, "Intervene on", name)
        set_value(page, f"Set {name} to", value)
    rows = downloaded(page, "Download samples")
    assert set(rows["Drug"]) == {"yes"} and set(rows["Weight"]) == {80}
    # Had that weight been seen and not set, all would be old, with a pain of 6.
    assert rows["Pain"].mean() == pytest.approx(5, abs=0.15)

    edges = [["Drug", OLD], [OLD, "Pain"], ["Drug", "Pain"], ["Pain", "Sleep"]]
    graph = ok(api.post("/graphs", json={"title": "<i>Belief</i>", "edges": edges}), 201)["id"]
    click(page, "Versions")
    expect(control(page, "From")).to_contain_text("<i>Belief</i> (4 nodes")
    set_value(page, "From", f"graph:{graph}")
    changes = page.get_by_role("list", name="Changes").get_by_role("listitem")
    expected = [
        "Added: Weight",
        f"Added: {OLD} → Weight",
        "Removed: Sleep",
        "Removed: Pain → Sleep",
        f"Reversed: {OLD} → Drug",
    ]
    expect(changes).to_have_text(expected)
    assert f"from=graph%3A{graph}" in page.url
    shows(page, "Hamming distance2")
