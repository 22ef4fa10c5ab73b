"""What must not change a search, whatever its algorithm and score."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from engine.data import Batch
from engine.steps import finish
from engine.structure.discover import Bootstrap, discover
from engine.structure.resampling import Cases
from engine.variables import Variable
from tests.engine.structure.small_tables import tangled
from tests.laws.searches import SEARCHES, fitted

_SHAPES = {
    "discrete": {"sizes": (2, 3, 2, 3, 2)},
    "continuous": {"continuous": 5},
    "mixed": {"sizes": (2, 2), "continuous": 3},
}


def weighted_table(kind):
    """Few rows, so that many edges are close calls. The weights are too large to be repeated."""
    weights = np.random.default_rng(0).choice(
        [0.0, 1.0, 2.0, 3.0, 40.0], 60, p=[0.1, *[0.27] * 3, 0.09]
    )
    return tangled(3, 60, **_SHAPES[kind]).weighted(weights)


def written_otherwise(batch):
    """Copies for weights, in another order, with other names, labels, units and origins."""
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.repeat(np.arange(batch.rows), batch.weights.astype(int)))
    names = {name: f"{9 - at}" for at, name in enumerate(sorted(batch.layout.by_name))}
    variables, columns = [], {}
    for at, variable in enumerate(reversed(batch.variables)):
        cells, name = batch.column(variable.name)[rows], names[variable.name]
        variables.append(Variable(name, variable.states))
        if variable.discrete:
            columns[name] = (cells + 1) % variable.size
        else:
            columns[name] = (cells + 100 * at) * [0.001, 1.8, 3e7, 1e-9, 2.54][at]
    return Batch.of(variables, columns), {new: old for old, new in names.items()}


def findings(batch, options, names=None):
    def named(edge):
        return tuple(names[name] if names else name for name in edge)

    replicates = None if options.algorithm == "mcmc" else Bootstrap(2)
    result = finish(discover(batch, options, resampling=replicates))
    shares = {}
    for entry in result.confidence:
        a, b = named(entry.edge)
        shares |= {(a, b): entry.p * entry.direction, (b, a): entry.p * (1 - entry.direction)}
    return {named(edge): lost for edge, lost in result.strengths.items()}, shares


@pytest.mark.parametrize("search", SEARCHES)
def test_how_a_table_is_written_changes_neither_edges_nor_confidences(search):
    kind, options = SEARCHES[search]
    batch = weighted_table(kind)
    other, names = written_otherwise(batch)
    strengths, shares = findings(batch, options)
    assert strengths
    assert findings(other, options, names) == (approx(strengths, abs=1e-6), approx(shares))


@pytest.mark.parametrize("search", SEARCHES)
def test_the_search_and_a_fit_of_its_graph_give_one_score(search):
    kind, options = SEARCHES[search]
    batch = weighted_table(kind)
    intervened = {batch.variables[-1].name: np.arange(batch.rows) < 15}
    found = finish(discover(batch, options, intervened)).found
    scores = fitted(batch, found.parents, intervened)[1]
    assert found.score == approx(scores.get(f"{options.score}_standardised", scores[options.score]))


def test_sampling_weights_are_resampled_with_their_rows():
    """One row has most of the weight. As a count it is in every replicate, but not as a case."""
    batch = tangled(0, 20, continuous=1).weighted(np.array([1000.0] + [1.0] * 19))
    rng = np.random.default_rng(0)
    counts, cases = Cases(batch, {}), Cases(replace(batch, sampling=True), {})
    assert min(counts.sample(rng).weights.max() for _ in range(50)) > 950
    heaviest = np.array([cases.sample(rng).weights.max() for _ in range(400)])
    assert np.mean(heaviest < 1000) == approx(0.95**20, abs=0.07)
    assert not (heaviest[heaviest >= 1000] % 1000).any()
