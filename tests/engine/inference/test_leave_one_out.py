import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logsumexp
from scipy.stats import norm

from engine.cpd.logistic import Logistic
from engine.inference.analyses import conditionals
from engine.inference.analyses.leave_one_out import LeavingOut
from engine.inference.answers import Method, infer, without
from engine.inference.exact.compiler import Elimination
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import (
    cells_of,
    diamond,
    planned,
    posterior,
    row_of,
    table,
)
from tests.engine.inference.small_networks import chain, normal
from tests.engine.networks import discrete, enumerated, random_network, with_gaps


def surprises(network, batch, kind="auto"):
    method = Method(kind)
    answers = infer(*planned(network), batch, method=method)
    exact = ~np.isin(np.arange(batch.rows), list(answers.sampled))
    leaving_out = LeavingOut(*planned(network), method)
    found = leaving_out.surprises(batch, answers.log_evidence, exact)
    assert not found.pending.any()
    return found


def figures(found, name, row=0):
    at = found.positions[name], row
    return found.surprise[at], found.expected[at], found.spread[at]


def others(batch, row, name):
    return {other: code for other, code in cells_of(batch, row).items() if other != name}


@pytest.fixture(params=["one plan", "a plan for each pattern", "a plan for each cell"])
def plans(request, monkeypatch):
    if request.param != "one plan":
        slowdown = 1e9 if request.param == "a plan for each pattern" else 0
        monkeypatch.setattr(conditionals, "_MOST_SLOWDOWN", slowdown)


@pytest.mark.parametrize("seed", range(4))
def test_a_states_surprise_is_its_odds_against_the_likeliest_given_the_other_cells(seed, plans):
    rng = np.random.default_rng(seed)
    network = random_network(rng, nodes=5, gaussians=seed % 3, compact=seed % 2)
    batch = with_gaps(sample(network, 20, rng), 0.3, rng)
    found = surprises(network, batch)
    for variable in network.layout.discrete:
        name = variable.name
        for row in np.flatnonzero(~batch.missing(name))[:4]:
            p, own = np.zeros(variable.size), batch.column(name)[row]
            log_rest, completions = enumerated(network, without(batch, [name]), row)
            for states, weight, *_ in completions:
                p[states[name]] += weight
            assert figures(found, name, row) == approx(
                (math.log(p.max() / p[own]), p.argmax(), p[own])
            )
            assert found.log_rest[found.positions[name], row] == approx(log_rest)


@pytest.mark.parametrize("labels, seed", [(0, 1), (2, 2), (3, 3), (3, 4)])
def test_a_numbers_surprise_is_by_its_whole_mixture_given_the_other_cells(labels, seed, plans):
    rng = np.random.default_rng(seed)
    network = random_network(rng, nodes=labels, gaussians=4)
    batch = with_gaps(sample(network, 6, rng), 0.3, rng, ["d0"] if labels else [])
    batch.values[0, :2] += 12
    found = surprises(network, batch)
    for slot, variable in enumerate(network.layout.continuous):
        for row in np.flatnonzero(~batch.missing(variable.name)):
            _, parts = enumerated(network, without(batch, [variable.name]), row)
            w, mean, variance = np.array([(w, m[slot], c[slot, slot]) for _, w, m, c in parts]).T

            def log_density(x, w=w, mean=mean, sd=variance**0.5):
                return logsumexp(norm.logpdf(np.reshape(x, (-1, 1)), mean, sd), 1, w)

            surprise, expected, sd = figures(found, variable.name, row)
            at_expected, at_value = log_density([expected, batch.values[slot, row]])
            assert surprise == approx(at_expected - at_value)
            assert at_expected >= log_density(np.linspace(mean.min(), mean.max(), 400)).max() - 1e-9
            assert sd**2 == approx(w @ (variance + (mean - w @ mean) ** 2))


def test_only_a_cell_whose_removal_makes_an_impossible_row_possible_is_to_blame():
    a, b, c, d, e = map(discrete, "abcde")
    copy, fair = [[1, 0], [0, 1]], [0.5, 0.5]
    cpds = [table(a, [], fair), table(b, [a], *copy), table(c, [b], *copy)]
    network = Network.of([*cpds, table(d, [], fair), table(e, [d], *copy)])
    found = surprises(network, row_of(network, a=0, c=1, d=1, e=1))
    assert (figures(found, "a"), figures(found, "c")) == ((math.inf, 1, 0), (math.inf, 0, 0))
    assert found.log_rest[found.positions["a"], 0] == approx(math.log(0.25))
    assert math.isnan(figures(found, "d")[0])
    assert np.isnan(surprises(network, row_of(network, a=0, c=1, d=1, e=0)).surprise).all()


@pytest.mark.parametrize("value", [60.0, 1e12])
def test_a_state_that_the_number_itself_rules_out_still_counts_without_it(value):
    h, x, y = discrete("h"), Variable("x"), Variable("y")
    cpds = [
        table(h, [], [0.5, 0.5]),
        normal(x, [h], [0, 5], [1, 3]),
        normal(y, [h], [0, 20], [1, 1]),
    ]
    network = Network.of(cpds)
    _, expected, sd = figures(surprises(network, row_of(network, x=value, y=0.0)), "x")
    assert (expected, sd) == approx((0, 1), abs=1e-3)


def test_a_precise_measurement_of_a_missing_number_loses_no_digits():
    x, m = Variable("x"), Variable("m")
    network = Network.of([normal(x, [], [0], [1]), normal(m, [x], [0], [1e-9], [1])])
    assert figures(surprises(network, row_of(network, m=3.0)), "m") == approx((4.5, 0, 1), abs=1e-6)


@pytest.mark.parametrize("cells", [{"h": 1}, {}])
@pytest.mark.parametrize("kind, error", [("exact", 1e-3), ("likelihood_weighting", 0.3)])
def test_a_number_above_a_logistic_node_is_judged_by_its_true_density(cells, kind, error):
    h, x, c = discrete("h"), Variable("x"), discrete("c")
    above = [table(h, [], [0.4, 0.6]), normal(x, [h], [-2, 2], [1, 1])]
    network = Network.of([*above, Logistic(c, (x,), (np.array([[0.0, -4.0], [0.0, 2.0]]),))])
    grid = np.linspace(-10, 10, 20_001)
    p = (0.6 * norm.pdf(grid, 2) + 0.4 * norm.pdf(grid, -2) * (not cells)) * expit(2 * grid - 4)
    sd = np.cov(grid, aweights=p, bias=True) ** 0.5
    found = surprises(network, row_of(network, x=-3.0, c=1, **cells), kind)
    right = math.log(p.max() / p[7000]), grid[p.argmax()], sd
    assert figures(found, "x") == approx(right, abs=error)


@pytest.mark.parametrize("numbers", [False, True])
def test_all_the_cells_of_half_observed_rows_take_one_reverse_pass(numbers, monkeypatch):
    network, rng, passes = chain(200, numbers), np.random.default_rng(0), []
    batch = with_gaps(sample(network, 3, rng), 0.5, rng)
    logs = infer(*planned(network), batch).log_evidence
    for name in ("run", "run_in_logs"):
        run = getattr(Elimination, name)
        monkeypatch.setattr(
            Elimination, name, lambda *a, run=run, **k: passes.append(1) or run(*a, **k)
        )
    found = LeavingOut(*planned(network), Method()).surprises(batch, logs, np.ones(3, bool))
    assert len(passes) == 1
    name = next(name for name in network.order[100:] if not batch.missing(name)[0])
    rest = infer(*planned(network), without(batch, [name])).log_evidence[0]
    assert found.log_rest[found.positions[name], 0] == approx(rest)


@pytest.mark.parametrize("gaps", [0.0, 0.3])
def test_a_contribution_is_the_log_odds_that_the_label_loses_without_the_cell(gaps):
    network, rng = diamond(), np.random.default_rng(0)
    batch, labels = with_gaps(sample(network, 15, rng), gaps, rng, ["b"]), rng.integers(3, size=15)
    found = LeavingOut(*planned(network), Method()).contributions(batch, "b", labels)

    def log_odds(row, evidence):
        p = posterior(network, "b", evidence)[labels[row]]
        return math.log(p / (1 - p))

    assert set(found) == set("acde")
    for name, own in found.items():
        expected = [
            log_odds(row, cells_of(batch, row)) - log_odds(row, others(batch, row, name))
            for row in range(batch.rows)
        ]
        expected = np.where(batch.missing(name), np.nan, expected)
        assert own == approx(expected, abs=1e-9, nan_ok=True)
