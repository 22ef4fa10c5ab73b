import math

import numpy as np
import pytest
from pytest import approx

from engine.inference.completion import most_probable
from engine.inference.sampling import sample
from engine.network import Network
from tests.engine.inference.plain_inference import cells_of, planned, row_of, table
from tests.engine.networks import completions, discrete, random_network, with_gaps

KINDS = {
    "zeros": {"nodes": 6, "zeros": True},
    "compact": {"nodes": 5, "compact": True},
    "mixed": {"nodes": 3, "gaussians": 3},
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_the_most_probable_completion_agrees_with_enumeration(kind, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, **KINDS[kind])
    batch = with_gaps(sample(network, 6, rng), 0.5, rng)
    log_p, filled = most_probable(*planned(network), batch)
    for row in range(batch.rows):
        worlds = list(completions(network, batch, row))
        [(_, own, means, _)] = [world for world in worlds if world[0] == cells_of(filled, row)]
        assert log_p[row] == approx(own) == max(world[1] for world in worlds)
        assert filled.values[:, row] == approx(means)


def test_the_best_joint_state_need_not_hold_each_best_state():
    a, b = discrete("a"), discrete("b")
    network = Network.of([table(a, (), [0.4, 0.6]), table(b, [a], [1, 0], [0.5, 0.5])])
    log_p, filled = most_probable(*planned(network), row_of(network))
    assert cells_of(filled, 0) == {"a": 0, "b": 0}
    assert log_p == approx([math.log(0.4)])


def test_an_impossible_row_stays_as_it_is():
    a, b = discrete("a"), discrete("b")
    network = Network.of([table(a, (), [0.4, 0.6]), table(b, [a], [1, 0], [1, 0])])
    log_p, filled = most_probable(*planned(network), row_of(network, b=1))
    assert log_p[0] == -math.inf
    assert cells_of(filled, 0) == {"b": 1}
