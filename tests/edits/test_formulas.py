"""Each change against the plain formula."""

import numpy as np
import pandas as pd
import pytest

import dagfit
from engine.inference.sampling import sample
from tests.edits.editing import change, edge, edited, joint, log_density, quietly, refusal
from tests.laws.fits import codes, table

FAMILIES = ["table", "logistic", "noisy_or", "neural", "additive"]


def labels(family="table", edges=("ab", "ac", "bc")):
    graph = {"nodes": [{"name": "a"}, {"name": "b"}, {"name": "c", "family": family}]}
    graph["edges"] = [list(own) for own in edges]
    return quietly(dagfit.fit, table(300)[list("abc")], "bayesian", graph=graph)


def given_the_rest(p):
    return p / p.sum(-1, keepdims=True)


def rows(model, node):
    return np.array([list(row["p"].values()) for row in model.cpd(node)["rows"]])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_removed_parent_is_averaged_out_given_the_others(family):
    model = labels(family)
    p = joint(model)
    expected = p.sum(2, keepdims=True) * given_the_rest(p.sum(0))
    assert joint(edited(model, edge("remove", "a", "c"))) == pytest.approx(expected)


def test_an_independent_cause_joins_the_leak():
    model = labels("noisy_or", ["ac", "bc"])
    after = edited(model, edge("remove", "b", "c"))
    assert after.cpd("c")["family"] == "noisy_or"
    assert joint(after).sum(1) == pytest.approx(joint(model).sum(1))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_removed_node_with_one_child_is_summed_out(family):
    model = labels(family)
    assert joint(edited(model, change("remove_node", "b"))) == pytest.approx(joint(model).sum(1))
    assert "dependence_lost" in codes(edited(model, change("remove_node", "a")))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("at", [0, 2])
def test_states_are_merged_removed_and_added(family, at):
    model, state = labels(family), ["none", "some", "very"][at]
    p = joint(model)
    merged = p.copy()
    merged[:, 1] += p[:, at]
    after = edited(model, change("remove_state", "b", state=state, into="some"))
    assert joint(after) == pytest.approx(np.delete(merged, at, 1))

    left = np.delete(p, at, 1)
    left *= (p.sum((1, 2)) / left.sum((1, 2)))[:, None, None]
    assert joint(edited(model, change("remove_state", "b", state=state))) == pytest.approx(left)

    new = 0.1 * p.sum((1, 2))[:, None] * given_the_rest(p[:, at])
    added = change("add_state", "b", state="all", p=0.1, like=state, before="none")
    assert joint(edited(model, added)) == pytest.approx(np.hstack([new[:, None], 0.9 * p]))


def test_children_take_their_average_for_a_new_state():
    p = joint(model := labels())
    after = edited(model, change("add_state", "b", state="all", p=0.1))
    assert joint(after) == pytest.approx(np.hstack([0.9 * p, 0.1 * p.sum(1, keepdims=True)]))


@pytest.mark.parametrize("family", ["table", "logistic", "neural", "additive"])
@pytest.mark.parametrize("at", [0, 1])
def test_a_node_without_a_state_is_conditioned_on_the_others(family, at):
    graph = {"nodes": [{"name": "a"}, {"name": "b", "family": family}], "edges": [["a", "b"]]}
    model = quietly(dagfit.fit, table(300)[["a", "b"]], "bayesian", graph=graph)
    after = edited(model, change("remove_state", "b", state=["none", "some"][at]))
    assert given_the_rest(joint(after)) == pytest.approx(
        given_the_rest(np.delete(joint(model), at, 1))
    )


def test_a_partial_row_scales_the_other_states_in_every_row_that_matches():
    model = labels(edges=["ab", "cb"])
    after = edited(model, change("set_row", "b", given={"c": "yes"}, p={"some": 0.5}))
    expected = rows(model, "b")
    expected[1::2] *= 0.5 / (1 - expected[1::2, 1:2])
    expected[1::2, 1] = 0.5
    assert rows(after, "b") == pytest.approx(expected)
    assert all(row.keys() == {"given", "p"} for row in after.cpd("b")["rows"])
    assert after.cpd("a") == model.cpd("a")
    assert [own["node"] for own in model.diff(after)["cpds"]] == ["b"]


def numbers(edges, **y):
    frame = table(400).drop(columns="n")
    frame["z"] = frame["x"] + 0.5 * frame["y"] + np.random.default_rng(1).normal(size=400)
    graph = {"nodes": [{"name": "z", **y}], "edges": [list(own) for own in edges]}
    return quietly(dagfit.fit, frame, "mle", graph=graph)


def test_a_number_is_integrated_out_exactly():
    model = numbers(["ax", "xy", "ay", "xz", "yz", "az"])
    after = edited(model, change("remove_node", "y"))
    assert not codes(after)
    for evidence in ({"a": "no", "x": 2.0}, {"a": "yes", "x": -1.0}, {}):
        expected = model.query("z", evidence)["moments"]["z"]
        found = after.query("z", evidence)["moments"]["z"]
        assert (found["mean"], found["sd"]) == pytest.approx((expected["mean"], expected["sd"]))


@pytest.mark.parametrize("options", [{}, {"additive_labels": True}])
@pytest.mark.parametrize(
    "one",
    [edge("remove", "b", "z"), change("remove_state", "b", state="none", into="very")],
    ids=["edge", "merge"],
)
def test_a_mixture_of_normals_becomes_the_least_squares_regression(one, options):
    model = numbers(["ab", "ax", "bx", "xz", "bz", "az"], **options)
    after = edited(model, one)
    assert "moments_matched" in codes(after)
    drawn = model.sample(200_000, seed=1)
    drawn["b"] = drawn["b"].astype(str).replace({"none": "very"} if "into" in one else {})
    fitted = quietly(dagfit.fit, drawn, "mle", graph=after.document["network"])
    changed = {own["node"]: own["largest_difference"] for own in after.diff(fitted)["cpds"]}
    assert changed["z"] < 0.03


def test_the_first_state_of_an_additive_label_can_go():
    model = numbers(["bz", "xz"], additive_labels=True)
    after = edited(model, change("remove_state", "b", state="none"))
    for state in ("some", "very"):
        asked = "z", {"b": state, "x": 1.0}
        mean = model.query(*asked)["moments"]["z"]["mean"]
        assert after.query(*asked)["moments"]["z"]["mean"] == pytest.approx(mean)


def test_a_gaussian_row_keeps_what_is_not_stated():
    model = numbers(["az", "xz"])
    one = change("set_row", "z", given={"a": "yes"}, coefficients={"x": 2}, sd=3)
    (no, yes), (new_no, new_yes) = (own.cpd("z")["rows"] for own in (model, edited(model, one)))
    assert new_no == {name: no[name] for name in ("given", "intercept", "coefficients", "sd")}
    assert new_yes == {"given": {"a": "yes"}, "intercept": yes["intercept"]} | {
        "coefficients": {"x": 2},
        "sd": 3,
    }


def test_neighbouring_bins_merge():
    graph, cuts = {"edges": [["x", "c"]]}, {"cuts": {"x": [0, 1, 2]}}
    model = quietly(dagfit.fit, table(300)[["x", "c"]], "mle", graph=graph, discretize=cuts)
    after = edited(model, change("remove_state", "x", state="(0, 1]", into="(1, 2]"))
    assert after.cpd("x")["states"] == ["(-inf, 0]", "(0, 2]", "(2, inf)"]
    assert joint(after) == pytest.approx(np.add.reduceat(joint(model), [0, 1, 3]))
    within = after.network["nodes"][0]["within_bins"][1]
    assert within == sorted(within) and 0 < within[0] < 1 < within[-1] <= 2
    far = change("remove_state", "x", state="(0, 1]", into="(2, inf)")
    assert refusal(model, far).option == "changes.0.into"


def test_a_number_and_its_point_masses_go_together():
    frame = table(400).drop(columns="n")
    frame["y"] = np.where(frame["y"] > 0, np.exp(frame["y"]), 0.0)
    graph = {"nodes": [{"name": "y", "transform": "log"}], "edges": [["a", "y"], ["y", "x"]]}
    model = quietly(dagfit.fit, frame, "mle", graph=graph)
    [gate] = [own["name"] for own in model.network["nodes"] if "mass_of" in own]
    assert refusal(model, change("remove_node", gate)).code == "cannot_edit"

    after = edited(model, edge("remove", "a", "y"))
    assert not any(parent == "a" for parent, _ in after.edges)
    assert {*edited(model, change("remove_node", "y")).nodes} == {"a", "x"}
    before, now = (
        own.query("x")["moments"]["x"] for own in (model, edited(model, change("remove_node", "y")))
    )
    assert (now["mean"], now["sd"]) == pytest.approx((before["mean"], before["sd"]))
    renamed = edited(model, change("rename_node", "y", to="rain"))
    assert renamed.query("rain")["moments"]["rain"] == model.query("y")["moments"]["y"]


def test_a_new_node_takes_a_node_s_fields():
    cpd = {"family": "gaussian", "parents": ["a"]}
    cpd["rows"] = [{"given": {"a": s}, "intercept": m, "sd": 1} for s, m in [("no", 0), ("yes", 2)]]
    model = labels()
    after = edited(
        model,
        change("add_node", "w", cpd=cpd, title="Weight"),
        change("add_node", "u", states=["l", "r"], latent=True),
        change("add_node", "seen", missingness_of="c"),
        edge("add", "u", "w"),
        change("set_row", "w", given={"u": "r"}, intercept=10),
    )
    mean = after.query("w")["moments"]["w"]["mean"]
    assert mean == pytest.approx(5 + joint(model)[1].sum())
    assert after.network["nodes"][3]["title"] == "Weight"
    assert "seen" in refusal(after, change("remove_node", "c")).message
    assert edited(after, change("rename_node", "c", to="d")).network["nodes"][5][
        "missingness_of"
    ] == ("d")


def test_a_given_cpd_is_the_way_out_of_a_refusal():
    graph = {"nodes": [{"name": "c"}], "edges": [["x", "c"]]}
    model = quietly(dagfit.fit, table(200)[["x", "c"]], "mle", graph=graph)
    assert "set_cpd" in refusal(model, edge("remove", "x", "c")).message
    cpd = {"parents": [], "rows": [{"p": {"no": 0.25, "yes": 0.75}, "count": 8}]}
    after = edited(model, change("set_cpd", "c", cpd=cpd))
    assert after.edges == []
    assert after.cpd("c")["rows"] == [{"given": {}, "p": {"no": 0.25, "yes": 0.75}}]

    added = change("add_state", "c", state="maybe")
    assert "cpds" in refusal(model, added).message
    cpd = {"family": "logistic", "scores": {"maybe": {"coefficients": {"x": 0}}}}
    after = edited(model, added | {"cpds": {"c": cpd}})
    assert after.query("c", {"x": 1})["marginals"]["c"]["maybe"] == pytest.approx(1 / 3)


def test_a_dynamic_network_keeps_its_likelihood():
    frame = table(120)[["a", "b", "x"]].assign(t=pd.RangeIndex(120))
    graph = {"edges": [["a", "x"]], "lagged_edges": [["a", "a", 1], ["b", "b", 1]]}
    model = quietly(dagfit.fit, frame, "bayesian", graph=graph, time="t")
    lag = edge("add", "x", "x", lag=2)
    names = change("rename_node", "a", to="A"), change("rename_state", "A", state="no", to="off")
    after = edited(model, lag, edge("add", "a", "b", lag=1), edge("add", "b", "x"), *names)
    renamed = frame.rename(columns={"a": "A"}).replace({"A": {"no": "off"}})
    expected = model.evaluate(frame)["log_likelihood"]
    assert after.evaluate(renamed)["log_likelihood"] == pytest.approx(expected)
    assert ("A", "b", 1) in after.lagged_edges
    assert not model.diff(edited(model, lag, edge("remove", "x", "x", lag=2)))["cpds"]

    after = edited(
        model,
        change("remove_state", "b", state="very"),
        change("add_state", "a", state="maybe", like="no"),
        change("set_row", "a", initial=True, p={"yes": 1}),
    )
    assert after.cpd("a")["initial"]["rows"][0]["p"] == {"no": 0, "yes": 1, "maybe": 0}
    assert len(after.cpd("b")["rows"]) == 2
    assert "set_cpd" in refusal(model, edge("remove", "a", "a", lag=1)).message
    still = {"parents": [], "rows": [{"p": {"no": 0.5, "yes": 0.5}}]}
    assert edited(model, change("set_cpd", "a", cpd=still)).lagged_edges == [("b", "b", 1)]


def test_a_gaussian_s_own_prior_follows_a_rename():
    model = numbers(["xz"], prior={"coefficients": {"x": 1.0}})
    after = edited(model, change("rename_node", "x", to="w"))
    assert after.cpd("z")["prior"]["coefficients"] == {"w": 1.0}
    drawn = sample(model.engine_model.network, 5, np.random.default_rng(0))
    renamed = after.engine_model.network.layout.blank(5)
    renamed.values[:] = drawn.values
    assert log_density(after, renamed) == pytest.approx(log_density(model, drawn))


@pytest.mark.parametrize(
    ("one", "code", "field", "node"),
    [
        ({"op": "set_rows"}, "unknown_op", ".op", None),
        (3, "unknown_op", ".op", None),
        (change("set_row", "b", p={"none": 0.7, "some": 0.7}), "row_sum", ".p", "b"),
        (change("set_row", "b", p={"none": 2}), "invalid_request", ".p.none", "b"),
        (change("set_row", "b", p={"lots": 1}), "unknown_state", ".p", "b"),
        (change("set_row", "b", given={"c": "no"}, p={"none": 1}), "unknown_parent", ".given", "b"),
        (change("set_row", "b", sd=1), "invalid_request", ".sd", "b"),
        (change("set_cpd", "a", cpd={"rows": [{"p": {"no": 0.2}}]}), "row_sum", ".cpd", "a"),
        (change("remove_node", "q"), "unknown_node", ".node", "q"),
        (edge("add", "a", "b"), "duplicate_edge", ".parent", "b"),
        (edge("add", "a", "b", lag=1), "static_model", ".lag", "b"),
        (edge("add", "a", "a"), "cycle", "", "a"),
        (edge("remove", "c", "a"), "unknown_edge", ".parent", "a"),
        (change("rename_node", "a", to="b"), "duplicate_node", ".to", "a"),
        (change("rename_state", "a", state="no", to="yes"), "duplicate_state", ".to", "a"),
        (change("add_state", "a", state="no"), "duplicate_state", ".state", "a"),
        (change("add_node", "a", states=["1"]), "duplicate_node", ".node", "a"),
        (change("describe", position=[1, 2]), "invalid_request", ".position", None),
    ],
)
def test_a_refusal_names_the_change(one, code, field, node):
    error = refusal(labels(), change("describe", title="Fine"), one)
    assert (error.code, error.option, error.node) == (code, f"changes.1{field}", node)
