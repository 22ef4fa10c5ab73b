import os
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from engine import threads
from engine.data import MISSING, Layout
from engine.graph.dag import topological_order
from engine.steps import finish
from engine.structure import bootstrap
from engine.structure.bootstrap import Confidence
from engine.structure.constraints import Constraints
from engine.structure.discover import Bootstrap, discover
from engine.structure.equivalence import EquivalenceClass
from engine.structure.resampling import Cases
from engine.structure.scores import score_graph
from engine.structure.search import SearchOptions
from engine.variables import Variable
from tests.engine.structure.small_tables import edge_set, labelled, tangled
from tests.public_data import ROOT


def collider_and_pair(rows=400):
    """a → c ← b, d − e, and f alone."""
    a, b, c, d, e, f = np.random.default_rng(0).normal(size=(6, rows))
    return labelled({"a": a, "b": b, "c": a + b + c, "d": d, "e": d + e, "f": f}, "abcdef")


def gappy():
    batch = tangled(2, 150, sizes=(2, 3, 2), continuous=2)
    batch.column("d0")[::5], batch.column("x1")[::4] = MISSING, np.nan
    return batch


def everything(batch):
    intervened = {"d1": np.arange(batch.rows) < 30, "x0": np.arange(batch.rows) > 120}
    return discover(batch, SearchOptions(algorithm="hill_climb"), intervened, Bootstrap(2))


def test_unoriented_edges_and_what_each_edge_is_worth():
    batch = collider_and_pair()
    result = finish(discover(batch, SearchOptions()))
    parents = result.found.parents
    assert [set(edge) for edge in result.unoriented] == [{"d", "e"}]
    assert result.strengths.keys() == edge_set(parents)
    for (parent, child), worth in result.strengths.items():
        without = parents | {child: [p for p in parents[child] if p != parent]}
        assert worth == approx(result.found.score - score_graph(batch, without).total)
    assert not finish(discover(batch, SearchOptions(tiers=[["e"], ["d"]]))).unoriented


@pytest.mark.parametrize("algorithm", ["order", "pc"])
def test_bootstrap_tells_sure_edges_from_sure_directions(algorithm):
    options = SearchOptions(algorithm=algorithm, effort=0.1, alpha=0.001)
    result = finish(discover(collider_and_pair(), options, resampling=Bootstrap(15)))
    by_pair = {"".join(sorted(entry.edge)): entry for entry in result.confidence}
    assert {pair for pair, entry in by_pair.items() if entry.p > 0.5} == {"ac", "bc", "de"}
    assert (by_pair["ac"].edge, by_pair["ac"].p) == (("a", "c"), 1.0)
    assert by_pair["ac"].direction > 0.85
    assert by_pair["de"].direction < 0.7
    assert edge_set(result.averaged) - {("d", "e"), ("e", "d")} == {("a", "c"), ("b", "c")}


def test_the_averaged_graph_can_be_the_result():
    batch, resampling = collider_and_pair(60), Bootstrap(10, min_confidence=0.1, use_averaged=True)
    result = finish(discover(batch, SearchOptions(algorithm="hill_climb"), resampling=resampling))
    assert result.found.parents == result.averaged
    assert result.found.score == approx(score_graph(batch, result.averaged).total)
    assert result.found.score < result.found.trace[-1]


def test_an_unoriented_edge_counts_half_each_way():
    ab, ba = ("a", "b"), ("b", "a")
    classes = [([ba], []), ([ba], []), ([], [ab]), ([], [])]
    shares = bootstrap.edge_shares([EquivalenceClass(*map(tuple, each)) for each in classes])
    assert bootstrap.confidences(shares) == [(ba, 0.75, approx(5 / 6))]


def test_an_average_is_acyclic_and_obeys_the_constraints():
    names, rng = "abcdefg", np.random.default_rng(0)
    variables = [Variable(name, ("no", "yes")) for name in names]
    options = SearchOptions(required=[("a", "b")], forbidden=[("c", "d")], max_parents=2)
    for _ in range(30):
        shares = {(a, b): rng.random() / 2 for a in names for b in names if a != b}
        shares["c", "d"] = 0.0
        entries = bootstrap.confidences(shares)
        parents, left_out = bootstrap.averaged_graph(entries, Constraints(variables, options), 0.4)
        assert len(topological_order(parents)) == len(names)
        assert max(map(len, parents.values())) <= 2
        assert ("c", "d") not in edge_set(parents) >= {("a", "b")}
        sure = {frozenset(entry.edge) for entry in entries if entry.p >= 0.4} | {frozenset("ab")}
        assert set(map(frozenset, [*edge_set(parents), *left_out])) == sure


def test_even_directions_make_no_false_collider():
    entries = [Confidence(("a", "b"), 1.0, 0.52), Confidence(("c", "b"), 1.0, 0.51)]
    constraints = Constraints([Variable(name) for name in "abc"], SearchOptions())
    assert max(map(len, bootstrap.averaged_graph(entries, constraints, 0.5)[0].values())) == 1


def test_counts_are_resampled_as_the_rows_that_they_stand_for():
    batch, rng = labelled({"a": "xy"}).weighted(np.array([900.0, 100.0])), np.random.default_rng(0)
    cases = Cases(batch, {})
    drawn = np.sort([cases.sample(rng).weights for _ in range(400)])
    assert set(drawn.sum(1)) == {1000}
    assert drawn[:, 1].std() == approx(np.sqrt(90), rel=0.15)


def test_rows_without_weight_change_nothing():
    batch = collider_and_pair()
    batch.column("a")[:50] = np.nan
    weighted, unused = batch.weighted(1.0 * (np.arange(400) >= 50)), {"d": np.arange(400) < 50}
    result = finish(discover(weighted, SearchOptions(), unused))
    assert result == finish(discover(batch.take(slice(50, None)), SearchOptions()))


def test_column_order_threads_and_hash_seed_change_nothing(monkeypatch):
    batch = gappy()
    monkeypatch.setattr(threads, "_threads", 1)
    expected = finish(everything(batch))
    monkeypatch.setattr(threads, "_threads", 4)
    assert finish(everything(batch.select(Layout(batch.variables[::-1])))) == expected
    program = f"from {__name__} import *; print(finish(everything(gappy())))"
    other = os.environ | {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=other, cwd=ROOT, text=True
    )
    assert printed == f"{expected}\n"


def test_time_may_run_out_at_any_step():
    batch, whole = gappy(), []
    assert finish(everything(batch), whole.append).replicates == 2
    assert [progress.step for progress in whole] == list(range(1, len(whole) + 1))
    for last in [*range(1, 12), *range(12, len(whole), len(whole) // 8)]:
        seen = []

        def out_of_time(progress, seen=seen, last=last):
            seen.append(progress.objective)
            return len(seen) >= last

        result = finish(everything(batch), out_of_time)
        assert len(seen) == last
        assert (result.found.stopped, result.replicates < 2) == ("time_limit", True)
        assert "bootstrap_incomplete" in [notice.code for notice in result.found.notices]
        assert all(result.found.score >= score for score in seen if score is not None)
