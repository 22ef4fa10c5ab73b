"""Credible intervals, influence, information and sensitivity."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import beta, entropy, norm

from engine.cpd.gaussian import Gaussian
from engine.cpd.table import Table
from engine.errors import InvalidInput
from engine.inference.analyses.credible import credible_intervals
from engine.inference.analyses.influence import influences
from engine.inference.analyses.information import gains
from engine.inference.analyses.sensitivity import Sensitivity
from engine.inference.answers import Method
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import diamond, joint, planned, posterior, row_of, table
from tests.engine.networks import BYTES, discrete

A, B, X = discrete("a"), discrete("b"), Variable("x")


def dirichlet(variable, parents, *rows):
    alpha = np.array(rows, np.float64)
    return Table(variable, parents, alpha / alpha.sum(1, keepdims=True), alpha=alpha)


def intervals(network, target, draws, **evidence):
    row = row_of(network, **evidence)
    found, notices = credible_intervals(*planned(network), row, [target], {}, Method(), draws, 0.8)
    return found[target], [notice.code for notice in notices]


def test_an_interval_given_the_child_is_that_of_the_joint_dirichlet():
    """These counts are one Dirichlet over (a, b), so P(a | b) has a beta distribution."""
    network = Network.of([dirichlet(A, (), [30, 20]), dirichlet(B, (A,), [24, 6], [5, 15])])
    found, notices = intervals(network, "a", 600, b=1)
    expected = [beta(6, 15).interval(0.8), beta(15, 6).interval(0.8)]
    assert found == approx(np.array(expected), abs=0.02)
    assert notices == []


def test_intervals_warn_of_nodes_without_a_posterior_and_need_one_that_has():
    network = Network.of([table(A, (), [0.5, 0.5]), dirichlet(B, (A,), [24, 6], [5, 15])])
    assert intervals(network, "b", 5)[1] == ["parameters_held"]
    with pytest.raises(InvalidInput) as refusal:
        intervals(network, "a", 5)
    assert refusal.value.code == "no_posterior"


def test_an_edges_influence_is_the_expected_total_variation():
    network, expected = diamond(), {}
    for child, cpd in network.cpds.items():
        p = cpd.p.reshape([member.size for member in cpd.members])
        shares = joint(network, cpd.parent_names)
        for axis, parent in enumerate(cpd.parent_names):
            expected[parent, child] = sum(
                chance * (shares * abs(p - p.take([state], axis)).sum(-1) / 2).sum()
                for state, chance in enumerate(joint(network, parent))
            )
    assert influences(network) == approx(expected, abs=0.025)


def shifted(shares, means, sds):
    number = Gaussian(X, (A,), np.array(means), np.empty((2, 0)), np.array(sds))
    return Network.of([table(A, (), shares), number])


def test_the_influence_on_a_number_is_the_distance_between_two_normals():
    found = influences(shifted([0.3, 0.7], [0.0, 3.0], [2.0, 2.0]))
    assert found["a", "x"] == approx(2 * 0.3 * 0.7 * (2 * norm.cdf(3 / 2 / 2) - 1), abs=0.02)


@pytest.mark.parametrize("evidence", [{}, {"e": 1}, {"a": 0}])
def test_the_gain_from_a_state_is_its_mutual_information_with_the_target(evidence):
    network = diamond()
    candidates = [name for name in "acde" if name not in evidence]
    prior, row = posterior(network, "b", evidence), row_of(network, **evidence)
    found = gains(*planned(network), row, "b", prior, candidates, Method())
    assert found.entropy == approx(entropy(prior, base=2))
    for name in candidates:
        p = posterior(network, ["b", name], evidence)
        nats = entropy(p.sum(0)) + entropy(p.sum(1)) - entropy(p.ravel())
        assert found.bits[name] == approx(nats / math.log(2), abs=1e-12)


def test_the_gain_from_a_number_is_the_entropy_of_its_mixture_less_that_of_the_parts():
    shares, means, sds = np.array([0.3, 0.7]), [0.0, 2.0], [0.5, 3.0]
    network = shifted(shares, means, sds)
    points = np.linspace(-30, 30, 20_001)
    density = norm.pdf(points[:, None], means, sds) @ shares
    nats = -np.trapezoid(density * np.log(density), points) - shares @ norm.entropy(means, sds)
    found = gains(*planned(network), row_of(network), "a", shares, ["x"], Method())
    assert found.bits["x"] == approx(nats / math.log(2), abs=1e-3)


def nudged(network, name, cell, step):
    """One entry moved by `step`, the rest of its row giving way in proportion."""
    cpd = network.cpds[name]
    p, old = cpd.p.copy(), cpd.p[cell]
    p[cell[0]] *= (1 - old - step) / (1 - old)
    p[cell] = old + step
    return network.with_cpds({name: replace(cpd, p=p)})


@pytest.mark.parametrize(("target", "evidence"), [("b", {"e": 1}), ("d", {"a": 0}), ("c", {})])
def test_sensitivities_agree_with_finite_differences_even_at_a_zero(target, evidence):
    network, step = diamond(), 1e-7
    network = nudged(network, "b", (0, 2), -network.cpds["b"].p[0, 2])
    found = Sensitivity(network, row_of(network, **evidence), target, BYTES).derivatives(1)
    before = posterior(network, target, evidence)[1]
    for name, cpd in network.cpds.items():
        for cell in np.ndindex(cpd.p.shape):
            after = posterior(nudged(network, name, cell, step), target, evidence)[1]
            slope = found[name][cell] if name in found else 0.0
            assert slope == approx((after - before) / step, abs=1e-4)
