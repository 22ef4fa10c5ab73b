import math
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from engine import threads
from engine.cpd.noisy_or import NoisyOr
from engine.cpd.table import Table
from engine.inference.answers import Method, infer, without
from engine.inference.exact import planning
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.planning import Planner
from engine.inference.sampling import sample
from engine.learn.task import Task
from engine.network import Network
from engine.variables import Variable
from tests.engine.networks import (
    BYTES,
    discrete,
    enumerated,
    random_cpd,
    random_network,
    with_gaps,
)

KINDS = {
    "tables": {"nodes": 7},
    "zeros": {"nodes": 7, "zeros": True},
    "compact": {"nodes": 6, "compact": True},
    "gaussian": {"nodes": 0, "gaussians": 5},
    "mixed": {"nodes": 3, "gaussians": 4, "compact": True},
}


def case(kind, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, **KINDS[kind])
    batch = sample(network, 9, rng)
    for variable in network.layout.discrete:  # Rows that the network may rule out.
        batch.column(variable.name)[:4] = rng.integers(variable.size, size=4)
    absent = [name for name in network.order if rng.random() < 0.15]
    return network, with_gaps(batch, rng.choice([0.05, 0.4]), rng, absent), rng


def ask(network, batch, targets=(), soft=None, most_bytes=BYTES):
    return infer(network, Planner(network, most_bytes), batch, targets, soft, Method("exact"))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_evidence_and_posteriors_agree_with_enumeration(kind, seed, monkeypatch):
    if seed % 2:  # Makes one plan for each pattern of gaps the cheaper way.
        monkeypatch.setattr(planning, "PLANNING_COST", 0)
    network, batch, rng = case(kind, seed)
    targets = [str(name) for name in rng.permutation(network.order)[:3]]
    answers, alone = ask(network, batch, targets), ask(network, batch)
    for row in range(batch.rows):
        total, worlds = enumerated(network, batch, row)
        assert answers.log_evidence[row] == approx(total, abs=1e-9)
        assert alone.log_evidence[row] == approx(total, abs=1e-9)
        for name in targets if worlds else ():
            variable, at = network.layout.by_name[name], network.layout.slots[name]
            if variable.discrete:
                expected = np.zeros(variable.size)
                for states, p, _, _ in worlds:
                    expected[states[name]] += p
            else:
                mean = sum(p * m[at] for _, p, m, _ in worlds)
                variance = sum(p * (c[at, at] + (m[at] - mean) ** 2) for _, p, m, c in worlds)
                expected = [mean, math.sqrt(max(variance, 0))]
            assert answers.posteriors[name][:, row] == approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["tables", "zeros"])
def test_expected_counts_agree_with_enumeration(kind, seed):
    network, batch, rng = case(kind, seed)
    batch = batch.take(ask(network, batch).log_evidence > -np.inf)
    batch = batch.weighted(rng.uniform(0.5, 3, batch.rows))
    groups = Planner(network, BYTES).groups(batch, learning=True)
    families = Task(list(network.nodes.values())).families
    _, counts = planning.expectations(network, batch, groups, families)
    expected = {name: np.zeros([m.size for m in cpd.members]) for name, cpd in network.cpds.items()}
    for row in range(batch.rows):
        for states, p, _, _ in enumerated(network, batch, row)[1]:
            for name, cpd in network.cpds.items():
                cell = tuple(states[member] for member in cpd.member_names)
                expected[name][cell] += p * batch.weights[row]
    for name in network.cpds:
        assert counts[name].ravel() == approx(expected[name].ravel(), abs=1e-9)


def test_soft_evidence_is_a_likelihood():
    network, _, _ = case("tables", 3)
    blank, name = network.layout.blank(1), network.order[-1]
    weights = np.arange(1.0, network.layout.by_name[name].size + 1)
    worlds = enumerated(network, blank, 0)[1]
    total = sum(p * weights[states[name]] for states, p, _, _ in worlds)
    first = sum(p * weights[s[name]] for s, p, _, _ in worlds if s[network.order[0]] == 0)
    answers = ask(network, blank, network.order[:1], {name: weights})
    assert answers.log_evidence[0] == approx(math.log(total))
    assert answers.posteriors[network.order[0]][0, 0] == approx(first / total)


def test_thousands_of_observations_do_not_underflow():
    cause, signs = discrete("cause"), 3000
    p = np.array([[0.9, 0.1], [0.9 - 1e-4, 0.1 + 1e-4]])
    cpds = [Table(discrete(f"s{at}"), (cause,), p) for at in range(signs)]
    network = Network.of([Table(cause, (), np.array([[0.5, 0.5]])), *cpds])
    batch = network.layout.blank(2)
    batch.codes[1:, 0], batch.codes[1:, 1] = 1, 0
    answers = ask(network, batch, ["cause"])
    logs = math.log(0.5) + signs * np.log(p[:, ::-1])
    assert answers.log_evidence == approx(np.logaddexp(*logs))
    assert answers.posteriors["cause"] == approx(np.exp(logs - np.logaddexp(*logs)))
    groups = Planner(network, BYTES).groups(batch, learning=True)
    families = Task(list(network.nodes.values())).families
    counts = planning.expectations(network, batch, groups, families)[1]
    assert counts["s7"] == approx(answers.posteriors["cause"][:, ::-1])


def test_a_long_hidden_chain_agrees_with_the_forward_algorithm():
    rng, length = np.random.default_rng(0), 1500
    step, emit = rng.dirichlet([1, 1], 2), rng.dirichlet([1, 1, 1], 2)
    hidden = [discrete(f"h{at}") for at in range(length)]
    cpds = [Table(hidden[0], (), step[:1])]
    cpds += [Table(b, (a,), step) for a, b in pairwise(hidden)]
    cpds += [Table(discrete(f"o{at}", 3), (h,), emit) for at, h in enumerate(hidden)]
    network = Network.of(cpds)
    batch = network.layout.blank(1)
    batch.codes[length:, 0] = seen = rng.integers(3, size=length)
    belief, total = np.array([1.0, 0.0]), 0.0
    for symbol in seen:
        belief = belief @ step * emit[:, symbol]
        total, belief = total + math.log(belief.sum()), belief / belief.sum()
    answers = ask(network, batch, [hidden[-1].name])
    assert total < -1000
    assert answers.log_evidence[0] == approx(total)
    assert answers.posteriors[hidden[-1].name][:, 0] == approx(belief)


def test_a_noisy_or_of_forty_hidden_parents_is_exact():
    rng = np.random.default_rng(0)
    causes = [random_cpd("table", discrete(f"c{at}"), (), rng) for at in range(40)]
    strengths = rng.uniform(0, 0.1, 40)
    p = np.append(0.01, np.column_stack([np.zeros(40), strengths]))
    effect = NoisyOr(discrete("effect"), tuple(c.variable for c in causes), p, (0,) * 41)
    network = Network.of([*causes, effect])
    off = 0.99 * np.prod([1 - c.p[0, 1] * s for c, s in zip(causes, strengths, strict=True)])
    batch = network.layout.blank(1)
    batch.column("effect")[:] = 1
    answers = ask(network, batch, ["c0"])
    present = causes[0].p[0, 1]
    off_given_cause = off / (1 - present * strengths[0]) * (1 - strengths[0])
    assert answers.log_evidence[0] == approx(math.log(1 - off))
    assert answers.posteriors["c0"][1, 0] == approx(present * (1 - off_given_cause) / (1 - off))


def test_a_wide_logistic_node_is_exact_with_a_few_parents_missing():
    rng = np.random.default_rng(1)
    causes = [random_cpd("table", discrete(f"c{at}"), (), rng) for at in range(40)]
    effect = random_cpd("logistic", discrete("effect", 3), [c.variable for c in causes], rng)
    network = Network.of([*causes, effect])
    batch = with_gaps(sample(network, 30, rng), 0.06, rng)
    expected = [enumerated(network, batch, row)[0] for row in range(batch.rows)]
    assert ask(network, batch).log_evidence == approx(expected)


def grid(side):
    rng = np.random.default_rng(0)
    cells = {(i, j): discrete(f"g{i}_{j}") for i in range(side) for j in range(side)}
    return Network.of(
        random_cpd("table", own, [cells[k] for k in [(i - 1, j), (i, j - 1)] if k in cells], rng)
        for (i, j), own in cells.items()
    )


def test_a_network_too_wide_is_refused_before_anything_is_allocated():
    network = grid(28)
    tracemalloc.start()
    with pytest.raises(NotExact, match="max_inference_bytes"):
        ask(network, network.layout.blank(1), ["g27_27"])
    assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    tracemalloc.stop()


def test_sampled_answers_lie_within_their_standard_errors():
    network = grid(6)
    batch = network.layout.blank(1)
    batch.column("g5_5")[:] = batch.column("g2_3")[:] = 1
    right = ask(network, batch, ["g4_4"])
    drawn = infer(network, Planner(network, 1000), batch, ["g4_4"], method=Method(seed=3))
    precision = drawn.sampled[0]
    assert "max_inference_bytes" in drawn.reason
    assert 1000 < precision.effective_sample_size < 10_000
    error = abs(drawn.posteriors["g4_4"] - right.posteriors["g4_4"])[:, 0]
    assert (error < 4 * precision.posteriors["g4_4"]).all()
    assert (precision.posteriors["g4_4"] < 0.02).all()
    assert abs(drawn.log_evidence - right.log_evidence)[0] < 4 * precision.log_evidence < 0.1


def test_a_discrete_child_of_a_missing_number_is_sampled():
    rng = np.random.default_rng(0)
    x = random_cpd("gaussian", Variable("x"), (), rng)
    y = random_cpd("logistic", discrete("y"), [x.variable], rng)
    network = Network.of([x, y])
    batch = without(sample(network, 2, rng), ["y"])
    batch.column("x")[1] = np.nan
    answers = infer(network, Planner(network, BYTES), batch, ["y"])
    assert list(answers.sampled) == [1]
    points = x.intercept[0] + x.sd[0] * (z := np.linspace(-8, 8, 2001))
    slope, intercept = (y.layers[0][:, 1] - y.layers[0][:, 0])[::-1]
    chance = np.average(1 / (1 + np.exp(-intercept - slope * points)), weights=np.exp(-(z**2) / 2))
    assert answers.posteriors["y"][1, 1] == approx(chance, abs=0.02)


def test_answers_do_not_depend_on_the_number_of_threads():
    network, _, rng = case("mixed", 1)
    batch = with_gaps(sample(network, 70_000, rng), 0.2, rng)
    found = []
    for count in (1, 2):
        threads.set_threads(count)
        found.append(ask(network, batch).log_evidence.tolist())
    threads.set_threads(threads.CORES)
    assert found[0] == found[1]
