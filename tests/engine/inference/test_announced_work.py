"""No large work starts unannounced, and what is held does not grow with patterns or cores."""

import gc
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from engine import threads
from engine.cost import Interrupted, within
from engine.cpd.optimising import softmax
from engine.inference import completion
from engine.inference.analyses.influence import influences
from engine.inference.answers import Method, Routes, infer, inference_cost
from engine.inference.completion import most_probable
from engine.inference.exact import planning
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.exact.planning import Planner
from engine.inference.posterior_sampling import exact_draws
from engine.inference.sampling import sample, weighted_completions
from engine.network import Network
from tests.engine.inference.small_networks import chain
from tests.engine.networks import BYTES, discrete, random_cpd, random_network, with_gaps
from tests.engine.stated_costs import stated

RNG = np.random.default_rng


class Brief:
    """It ends work that states over 20 ms, or that asks more than `most` times."""

    def __init__(self, most=10**9):
        self.left, self.reusable = most, []

    def afford(self, cost, advice, reusable):
        self.reusable.append(reusable)
        if cost.seconds > 0.02 and not reusable:
            raise Interrupted
        self.checkpoint()

    def checkpoint(self):
        self.left -= 1
        if self.left < 0:
            raise Interrupted


def gappy(network, rows, share=0.5):
    return with_gaps(sample(network, rows, RNG(0)), share, RNG(1))


LARGE_WORK = {
    "exact": lambda n, p, rows: infer(n, p, rows, ["n0"]),
    "sampled": lambda n, p, rows: infer(
        n, p, rows.take(slice(1)), method=Method("likelihood_weighting", 10**6)
    ),
    "best": most_probable,
    "draws": lambda n, p, rows: exact_draws(n, p, rows.take(slice(1)), np.array([10**6]), RNG()),
    "forward": lambda n, p, rows: sample(n, 10**6, RNG()),
    "weighted": lambda n, p, rows: weighted_completions(n, rows, 100, RNG(), n.nodes),
    "influences": lambda n, p, rows: influences(chain(1000)),
}


@pytest.mark.parametrize("work", LARGE_WORK.values(), ids=LARGE_WORK)
def test_large_work_can_be_ended_before_it_starts(work):
    network = chain(40)
    planner, rows = Planner(network, BYTES, lasting=True), gappy(network, 100_000)
    with stated() as found, within(Brief()), pytest.raises(Interrupted):
        work(network, planner, rows)
    assert not found.working


def test_a_loop_of_small_passes_can_be_ended():
    network = chain(5)
    planner, row = Planner(network, BYTES), gappy(network, 1)
    infer(network, planner, row)
    with within(Brief(50)), pytest.raises(Interrupted):
        for _ in range(51):
            infer(network, planner, row)


def test_planning_can_be_ended_midway_and_leaves_nothing_behind():
    network = chain(300)
    planner, everything = Planner(network, BYTES, lasting=True), Purpose(frozenset(network.nodes))
    with within(counted := Brief()):
        Planner(network, BYTES, lasting=True).plan(everything)
    asked = Brief().left - counted.left
    assert asked >= 3
    for most in range(asked):
        with within(Brief(most)), pytest.raises(Interrupted):
            planner.plan(everything)
        assert planner.nbytes == 0
    assert isinstance(planner.plan(everything), Plan)


@pytest.mark.parametrize("lasting", [False, True])
def test_only_the_plans_of_a_lasting_planner_are_reusable(lasting):
    network = chain(5)
    with within(allowance := Brief()):
        Planner(network, BYTES, lasting).plan(Purpose(frozenset(network.nodes)))
    assert set(allowance.reusable) == {lasting}


@pytest.mark.parametrize("method", [Method(), Method("likelihood_weighting")])
def test_an_estimate_does_not_depend_on_what_is_cached(method):
    network = random_network(RNG(3), 8, 3, compact=True)
    rows, used = gappy(network, 30), Planner(network, BYTES)
    infer(network, used, rows.take(slice(10)), method=method)
    costs = [
        inference_cost(network, p, rows, method=method) for p in (used, Planner(network, BYTES))
    ]
    assert costs[0] == costs[1]


def test_the_rows_said_to_be_approximated_are_those_that_are():
    network = chain(12)
    rows, planner = gappy(network, 20, 0.2), Planner(network, 600)
    sampled = infer(network, planner, rows, method=Method(samples=100)).sampled
    assert 0 < len(sampled) < rows.rows
    assert Routes(network, planner, rows).approximate_rows().tolist() == sorted(sampled)


def test_a_planner_knows_what_its_plans_hold():
    network = random_network(RNG(0), 30, 5)
    rows, planner = gappy(network, 20), Planner(network, BYTES)
    missing = [rows.take(slice(at, at + 1)).absent for at in range(rows.rows)]
    Planner(network, BYTES).plan(Purpose(frozenset(network.nodes)))
    tracemalloc.start()
    for own in missing:
        planner.plan(Purpose(own, own))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held <= planner.nbytes <= 4 * held


def test_the_plans_of_many_patterns_are_not_all_held_at_once(monkeypatch):
    monkeypatch.setattr(planning, "PLAN_CACHE_BYTES", 2)
    monkeypatch.setattr(planning, "PLANNING_COST", 0)
    monkeypatch.setattr(threads, "_threads", 2)
    network, alive, counts, beliefs = chain(30), weakref.WeakSet(), [], Plan.beliefs

    def counted(plan, *arguments):
        alive.add(plan)
        counts.append(len(alive))
        return beliefs(plan, *arguments)

    monkeypatch.setattr(Plan, "beliefs", counted)
    infer(network, Planner(network, BYTES), gappy(network, 60))
    assert len(counts) == 60 and max(counts) < 10


@pytest.mark.parametrize(("share", "at_once"), [(0.6, 1), (0.4, 2)])
def test_heavy_pieces_take_turns(monkeypatch, share, at_once):
    monkeypatch.setattr(threads, "_threads", 8)
    monkeypatch.setattr(threads, "_pool", ThreadPoolExecutor(8))
    running, counts, together = set(), [], threading.Barrier(at_once, timeout=30)

    def work(item):
        running.add(item)
        together.wait()
        time.sleep(0.01)
        counts.append(len(running))
        running.remove(item)
        return item

    found = threads.ordered_map(work, range(6), lambda _: share * threads.BYTES_IN_FLIGHT)
    assert list(found) == list(range(6))
    assert max(counts) == at_once


def test_the_best_completion_is_the_same_in_pieces(monkeypatch):
    network = random_network(RNG(5), 12)
    rows, planner = gappy(network, 30, 0.8), Planner(network, BYTES)
    logs, whole = most_probable(network, planner, rows)
    monkeypatch.setattr(completion, "_FLOATS_AT_ONCE", 5)
    same_logs, in_pieces = most_probable(network, planner, rows)
    assert (logs == same_logs).all() and (whole.codes == in_pieces.codes).all()


@pytest.mark.parametrize("family", ["logistic", "neural"])
def test_a_compact_density_is_the_same_in_pieces(monkeypatch, family):
    network = random_network(RNG(0), 3)
    cpd = random_cpd(family, discrete("y", 4), network.layout.variables, RNG(0))
    rows = sample(Network.of([*network.cpds.values(), cpd]), 50, RNG(0))
    whole = cpd.log_probabilities(rows)[np.arange(50), rows.column("y")]
    monkeypatch.setattr(softmax, "_FLOATS_AT_ONCE", 28)
    assert cpd.log_density(rows) == pytest.approx(whole, rel=1e-12)


def test_only_rows_with_evidence_enough_to_underflow_are_charged_for_logarithms():
    network = chain(1600)
    plan = Plan(network, Purpose(frozenset(network.nodes)), BYTES)
    full = sample(network, 8, RNG(0))
    sparse = with_gaps(full, 0.9, RNG(1))
    assert plan.cost_of(full, 10_000).seconds > 5 * plan.cost_of(sparse, 10_000).seconds
