"""Splits, scores on rows that a fit did not see, and the prior's strength chosen by them."""

import math

import numpy as np
import pytest
from pytest import approx

from engine.cpd.options import Prior
from engine.data import Batch, concatenate
from engine.learn.complete import fit_complete
from engine.learn.experiments import Planners
from engine.learn.strength import FOLDS, STRENGTHS, with_chosen_strength
from engine.learn.validation.evaluation import Evaluation, validate
from engine.learn.validation.folds import Split, sample_rows
from engine.network import Network
from engine.steps import finish
from engine.variables import Variable
from tests.engine.inference.plain_inference import (
    BYTES,
    cells_of,
    diamond,
    joint,
    posterior,
    table,
)
from tests.engine.learn.plain_learning import (
    codes,
    diamond_rows,
    diamond_task,
    family_counts,
    in_parts,
    plain_log_likelihood,
    proportions,
    refused,
)
from tests.engine.networks import discrete

PLACE, LABEL = Variable("place"), discrete("label", 3)


def numbered(rows, weights=None):
    labels = np.random.default_rng(0).choice([-1, 0, 1, 2], rows, p=[0.1, 0.6, 0.2, 0.1])
    return Batch.of([PLACE, LABEL], {"place": np.arange(float(rows)), "label": labels}, weights)


def places(source):
    return concatenate(source).column("place").astype(int).tolist()


def test_each_row_is_held_out_once_and_each_state_is_spread_evenly():
    folds = Split(4, target="label").of(in_parts(numbered(103), 5), 0)
    assert sorted(place for _, held in folds for place in places(held)) == list(range(103))
    for training, held in folds:
        assert sorted(places(training) + places(held)) == list(range(103))
    sizes = np.array([np.bincount(concatenate(held).column("label") + 1) for _, held in folds])
    assert np.ptp(sizes, 0).max() == np.ptp(sizes.sum(1)) == 1


@pytest.mark.parametrize(("share", "held_rows"), [(0.3, 30), (0.001, 1), (0.999, 99)])
def test_a_holdout_takes_its_share_of_each_state_and_leaves_no_side_empty(share, held_rows):
    batch = numbered(100)
    [(training, held)] = Split(None, share, "label").of(in_parts(batch), 0)
    assert len(places(held)) == held_rows
    assert sorted(places(training) + places(held)) == list(range(100))
    own, every = (np.bincount(b.column("label") + 1, None, 4) for b in (concatenate(held), batch))
    assert own == approx(every * held_rows / 100, abs=1)


def test_a_split_follows_from_its_seed_and_needs_a_row_for_each_fold():
    first, again, other = (places(Split(2).of([numbered(40)], seed)[0][1]) for seed in (1, 1, 2))
    assert first == again != other
    with refused("too_few_rows"):
        Split(5).of([numbered(4)], 0)


def test_a_sample_of_rows_is_even_over_those_that_have_weight():
    source = in_parts(numbered(3000, np.arange(3000.0) % 2), 7)
    assert places([sample_rows(source, 0, 1500)]) == list(range(1, 3000, 2))
    found = places([sample_rows(source, 0, 900)])
    assert len(set(found)) == 900 and all(place % 2 for place in found)
    assert np.histogram(found, 3, (0, 3000))[0] == approx(300, abs=30)


def evaluated(network, batch, target=None):
    found = Evaluation(target)
    for part in in_parts(batch):
        found.add(network, Planners(network, BYTES), part)
    return found


def test_each_nodes_share_of_the_likelihood_follows_the_chain_rule():
    network, batch = diamond(), diamond_rows(40, gaps=0.3)
    expected = dict.fromkeys(network.order, 0.0)
    for row, weight in enumerate(batch.weights):
        cells, earlier = cells_of(batch, row), {}
        for name in (name for name in network.order if name in cells):
            expected[name] += weight * math.log(posterior(network, name, earlier)[cells[name]])
            earlier[name] = cells[name]
    found = evaluated(network, batch)
    assert found.by_node == approx(expected)
    assert found.log_likelihood == approx(plain_log_likelihood(network, batch))
    assert found.weight == batch.weights.sum()


def test_a_target_is_predicted_from_the_other_cells_of_the_rows_that_show_it():
    network, batch = diamond(), diamond_rows(40, gaps=0.3)
    labelled, losses = batch.take(~batch.missing("b")), []
    for row in range(labelled.rows):
        cells = cells_of(labelled, row)
        truth = cells.pop("b")
        losses.append(-math.log(posterior(network, "b", cells)[truth]))
    card = evaluated(network, batch, "b").card
    assert card.log_loss == approx(np.average(losses, weights=labelled.weights))


def test_an_evaluation_counts_the_rows_that_the_model_rules_out():
    network = Network.of([table(LABEL, (), [0.5, 0.5, 0])])
    found = evaluated(network, Batch.of([LABEL], {"label": np.array([2, 0, 2, 1])}))
    assert (found.impossible_rows, found.log_likelihood) == (2, -math.inf)
    assert codes(found.notices()) == {"impossible_rows"}


def counted(batch, virtual):
    return Network.of(
        table(node.variable, node.parents, *proportions(family_counts(batch, node) + virtual))
        for node in diamond_task().nodes
    )


def test_leaving_one_out_scores_each_row_by_the_counts_of_the_others():
    batch, task = diamond_rows(12).weighted(None), diamond_task(Prior("uniform", 1.0))
    found = finish(validate(fit_complete, task, in_parts(batch), Split(12)))
    chances = [
        joint(counted(batch.take(np.arange(12) != row), 1), "", cells_of(batch, row))
        for row in range(12)
    ]
    assert (found.rows, found.log_likelihood) == (12, approx(np.log(chances).sum()))


@pytest.mark.parametrize("noise", [False, True])
def test_the_chosen_strength_predicts_held_out_rows_best(noise):
    batch, task = diamond_rows(60).weighted(None), diamond_task(Prior("uniform", 7.0))
    if noise:
        batch.codes[:] = np.random.default_rng(0).integers([[2], [3], [2], [3], [2]], size=(5, 60))
    folds = [tuple(map(concatenate, fold)) for fold in Split(FOLDS).of([batch], task.seed)]

    def held_out(strength):
        return sum(plain_log_likelihood(counted(own, strength), held) for own, held in folds)

    best = max(STRENGTHS, key=held_out)
    fitted = finish(with_chosen_strength(fit_complete)(task, [batch]))
    assert fitted.prior.strength == best
    assert fitted.network.cpds["d"].p == approx(counted(batch, best).cpds["d"].p)
