"""Which rows are answered in which way, joint posteriors, and interventions."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from engine.cpd.gaussian import Gaussian
from engine.errors import InvalidInput
from engine.inference.answers import Method, infer, without
from engine.inference.exact.ordering import NotExact
from engine.inference.intervention import intervened
from engine.inference.joint import joint_table
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import diamond, joint, planned, posterior, row_of
from tests.engine.networks import discrete, enumerated, random_cpd, random_network, with_gaps


def test_listing_the_completions_of_a_wide_node_gives_each_row_its_own_posterior():
    rng = np.random.default_rng(0)
    causes = [random_cpd("table", discrete(f"c{at}", 2 + at % 2), (), rng) for at in range(14)]
    effect = random_cpd("logistic", discrete("effect", 3), [c.variable for c in causes], rng)
    network = Network.of([*causes, effect])
    batch = with_gaps(sample(network, 12, rng), 0.12, rng)
    batch.column("c1")[::2] = -1
    answers = infer(*planned(network), batch, ["c1", "effect"])
    for row in range(batch.rows):
        total, worlds = enumerated(network, batch, row)
        assert answers.log_evidence[row] == approx(total)
        for name, found in answers.posteriors.items():
            expected = [sum(p for states, p, *_ in worlds if states[name] == k) for k in range(3)]
            assert found[:, row] == approx(expected)


def test_an_exact_answer_is_refused_where_only_sampling_fits_the_memory():
    network = diamond()
    with pytest.raises(NotExact):
        infer(*planned(network, 8), row_of(network, e=1), ["a"], method=Method("exact"))
    assert list(infer(*planned(network, 8), row_of(network, e=1), ["a"]).sampled) == [0]


def test_too_much_sampling_is_refused():
    network, method = diamond(), Method("likelihood_weighting", 10**9)
    with pytest.raises(InvalidInput) as refusal:
        infer(*planned(network), network.layout.blank(1), method=method)
    assert refusal.value.code == "too_much_sampling"


def test_leaving_columns_out_changes_no_other_cell_and_not_the_original():
    rng = np.random.default_rng(0)
    batch = sample(random_network(rng, nodes=2, gaussians=2), 5, rng)
    left = without(batch, ["d0", "x2"])
    assert left.absent == {"d0", "x2"} and not batch.incomplete
    assert all((left.column(name) == batch.column(name)).all() for name in ("d1", "x3"))


@pytest.mark.parametrize(
    ("targets", "evidence", "soft"),
    [
        ("db", {}, {}),
        ("bca", {"e": 1}, {}),
        ("ad", {"d": 2, "c": 0}, {}),
        ("cb", {"a": 1}, {"d": np.array([0.1, 0.0, 2.0]), "c": np.array([0.3, 0.6])}),
    ],
)
def test_a_joint_posterior_agrees_with_enumeration(targets, evidence, soft):
    network = diamond()
    variables = [network.layout.by_name[name] for name in targets]
    found = joint_table(*planned(network), row_of(network, **evidence), variables, soft, Method())
    assert found == approx(posterior(network, targets, evidence, soft).ravel())


@pytest.mark.parametrize("state", range(3))
def test_an_intervention_agrees_with_the_back_door_formula(state):
    network = diamond()
    setting = row_of(network, b=state)
    answers = infer(*planned(intervened(network, setting)), setting, ["a", "e"])
    adjusted = sum(
        share * posterior(network, "e", {"a": a, "b": state})
        for a, share in enumerate(joint(network, "a"))
    )
    assert answers.posteriors["e"][:, 0] == approx(adjusted)
    assert answers.posteriors["a"][:, 0] == approx(joint(network, "a"))
    assert answers.log_evidence == approx([0.0])


def test_setting_a_number_moves_its_effects_and_not_its_causes():
    z, x, y = map(Variable, "zxy")
    one = np.ones(1)
    network = Network.of(
        [
            Gaussian(z, (), one, np.empty((1, 0)), 2 * one),
            Gaussian(x, (z,), 0 * one, np.array([[1.0]]), one),
            Gaussian(y, (x, z), 5 * one, np.array([[3.0, -2.0]]), 3 * one),
        ]
    )
    changed = intervened(network, row_of(network, x=4.0))
    answers = infer(*planned(changed), row_of(network, x=4.0), ["z", "y"])
    assert answers.posteriors["z"][:, 0] == approx([1, 2])
    assert answers.posteriors["y"][:, 0] == approx([5 + 3 * 4 - 2 * 1, math.hypot(2 * 2, 3)])
    seen = infer(*planned(changed), row_of(network, x=4.0, y=10.0))
    assert seen.log_evidence == approx([norm.logpdf(10, 15, 5)])
