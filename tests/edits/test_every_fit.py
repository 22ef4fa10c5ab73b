"""What holds of an edit, however its base was fitted."""

import json
import re

import numpy as np
import pytest

import dagfit
from engine.errors import InvalidInput
from engine.inference.sampling import sample
from tests.edits.editing import change, edge, edited, log_density, quietly, refusal
from tests.laws.fits import WAYS, codes, graph_with, or_refused, table

FRAME = table().drop(columns="n")
NAMES = {name: f"new {name}" for name in "abcxy"}
STATES = {"none": "zero", "very": "much"}
RENAMES = [
    *(change("rename_state", "b", state=old, to=new) for old, new in STATES.items()),
    *(change("rename_node", old, to=new) for old, new in NAMES.items()),
]
RENAMED = FRAME.replace({"b": STATES}).rename(columns=NAMES)
# Methods and searches that differ only in how they reach a network are left out.
KINDS = [
    name
    for name in WAYS
    if not re.match("(mle|em|sgd|update|structure|classifier)-", name)
    or re.search("latent|counted|fci|mcmc|transformed|tan|table", name)
]


def reloaded(model, folder):
    model.save(folder / "model.json")
    return quietly(dagfit.load, folder / "model.json")


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_can_be_edited(kind, tmp_path):
    model = WAYS[kind].fit(FRAME)
    after = reloaded(edited(model, *RENAMES), tmp_path)
    before = quietly(model.evaluate, FRAME)["log_likelihood"]
    assert quietly(after.evaluate, RENAMED)["log_likelihood"] == pytest.approx(before)
    told = after.document | {"lineage": None}
    assert told["metrics"]["log_likelihood"] == model.metrics["log_likelihood"]
    assert not re.search(r'"[abcxy]"|"very"', json.dumps(told))

    network, new = model.engine_model.network, change("add_node", "w", states=["l", "r"])
    wider = edited(model, new, *(edge("add", "w", name) for name in NAMES if name in model.nodes))
    wider = reloaded(wider, tmp_path)
    drawn = sample(wider.engine_model.network, 50, np.random.default_rng(0))
    assert log_density(wider, drawn) == pytest.approx(log_density(model, drawn) + np.log(0.5))
    assert bool(wider.engine_model.planner.mixture) == bool(model.engine_model.planner.mixture)
    assert wider.engine_model.report.has_causes == model.engine_model.report.has_causes
    back = model.diff(edited(wider, change("remove_node", "w")))
    assert all(own["largest_difference"] < 1e-12 for own in back["cpds"])

    others = [edge("remove", *own) for own in model.edges[:8]]
    others += [change("remove_node", name) for name in network.nodes]
    others += [change("remove_state", "b", state="none", into=own) for own in (None, "some")]
    others += [change("add_state", "b", state="all", like="very", p=0.1)]
    for one in others:
        try:
            done = edited(model, one)
        except InvalidInput as error:
            assert error.code == "cannot_edit", one
        else:
            assert done.metrics["log_likelihood"] is None
            assert len(quietly(done.sample, 3)) == 3


@pytest.mark.parametrize(
    "kind", ["bayesian-noisy_or", "additive labels", "bins-mdl", "classifier-tan"]
)
def test_a_renamed_model_is_refitted_and_updated_in_its_new_names(kind):
    model = WAYS[kind].fit(FRAME)
    after = edited(model, *RENAMES)
    expected = model.metrics["log_likelihood"]
    assert quietly(after.refit, RENAMED).metrics["log_likelihood"] == pytest.approx(expected)
    if not isinstance(updated := or_refused(quietly, model.update, FRAME), str):
        assert quietly(after.update, RENAMED).metrics == updated.metrics


def test_an_update_never_undoes_an_edit():
    model = WAYS["bayesian-table"].fit(FRAME)
    after = edited(model, change("set_row", "b", given={"a": "no"}, p={"none": 0.9}))
    updated = quietly(after.update, FRAME)
    assert updated.cpd("b") == after.cpd("b")
    assert updated.cpd("a") == quietly(model.update, FRAME).cpd("a")
    assert updated.metrics["total_rows"] == 2 * len(FRAME)

    linked = edited(model, edge("add", "b", "x"))
    assert or_refused(linked.update, FRAME) == "cannot_update"
    held = edited(linked, change("set_fixed", "x"))
    assert quietly(held.update, FRAME).cpd("x") == linked.cpd("x")
    learned = quietly(linked.refit, FRAME)
    assert learned.edges == linked.edges and "count" in learned.cpd("x")["rows"][0]
    assert quietly(after.refit, FRAME).cpd("b") == after.cpd("b")

    mixture = edited(WAYS["joint"].fit(FRAME), change("set_row", "a", p={"no": 0.9}))
    assert or_refused(mixture.update, FRAME) == "cannot_update"


def test_untouched_nodes_keep_their_intervals_after_missing_cells():
    frame = table(200, missing=0.15).drop(columns="n")
    model = quietly(dagfit.fit, frame, "em", graph=graph_with("table"), intervals=True)
    after = edited(model, change("set_row", "b", p={"none": 0.5}))
    assert "interval" in model.cpd("c")["rows"][0]
    assert after.cpd("c") == model.cpd("c")
    answer = quietly(after.query, "b", {"a": "no"}, intervals=True)
    assert answer["intervals"]["b"]["none"] == pytest.approx([0.5, 0.5])


def test_an_added_edge_is_oriented_and_a_search_s_figures_go():
    model = quietly(dagfit.fit, table(300)[["a", "b"]], "structure", validate={"folds": 2})
    [(parent, child)] = model.engine_model.unoriented
    described = edited(model, change("describe", parent, title="First"))
    assert described.metrics == model.metrics
    assert described.document["fit"] == model.document["fit"] | {"method": "edit"}

    assert edited(model, change("set_row", "a", p={"no": 0.5})).engine_model.unoriented
    for ends in ((parent, child), (child, parent)):
        after = edited(model, edge("remove", parent, child), edge("add", *ends))
        assert after.engine_model.unoriented == []
        assert "edge_strength" not in after.document["fit"]
        assert (after.metrics["validation"], after.metrics["scores"]) == (None, {})


def test_an_added_edge_is_a_cause_in_an_ancestral_graph():
    model = quietly(dagfit.fit, table(300)[["a", "b"]], "structure", algorithm="fci")
    assert not quietly(model.identify, "a", "b")["identified"]
    after = edited(model, edge("remove", *model.edges[0]), edge("add", "a", "b"))
    assert after.document["fit"]["pag"] == [{"edge": ["a", "b"], "marks": ["tail", "arrow"]}]


def test_annotations_are_set_kept_and_cleared():
    model = edited(
        WAYS["mle-table"].fit(FRAME),
        change("describe", title="Study", comment="Draft"),
        change("describe", "b", title="Dose", position=[10, 20]),
        change("describe", "b", state="none", title="Nothing"),
        change("describe", "b", state="very", comment="Rare"),
    )
    after = edited(model, change("describe", comment=None), *RENAMES).network
    assert (after["title"], after.get("comment")) == ("Study", None)
    assert (
        after["nodes"][1].items()
        >= {
            "title": "Dose",
            "position": [10, 20],
            "state_titles": {"zero": "Nothing"},
            "state_comments": {"much": "Rare"},
        }.items()
    )


def test_a_target_keeps_its_type_and_its_experiments_their_targets():
    frame = FRAME.assign(c=FRAME["c"] == "yes")
    model = quietly(dagfit.fit, frame, "classifier", target="c", algorithm="tan")
    after = edited(model, change("rename_node", "c", to="sick"))
    found = after.predict(frame.drop(columns="c"))
    assert (found.name, found.dtype) == ("sick", bool)
    assert found.tolist() == model.predict(frame).tolist()
    after = edited(model, change("rename_state", "c", state="true", to="ill"))
    assert (after.predict(frame.drop(columns="c")) == "ill").tolist() == found.tolist()
    assert "target_removed" in codes(
        edited(WAYS["regressor"].fit(FRAME), change("remove_node", "y"))
    )

    frame = FRAME.assign(arm=np.arange(len(FRAME)) % 2)
    asked = {
        "graph": graph_with("table"),
        "interventions": {"column": "arm", "targets": {"1": "b"}},
    }
    model = quietly(dagfit.fit, frame, "mle", **asked)
    after, renamed = edited(model, *RENAMES), RENAMED.assign(arm=frame["arm"])
    for verb in ("update", "refit"):
        expected = quietly(getattr(model, verb), frame).metrics["log_likelihood"]
        assert quietly(getattr(after, verb), renamed).metrics["log_likelihood"] == expected
    assert refusal(model, change("rename_node", "a", to="arm")).code == "duplicate_node"
