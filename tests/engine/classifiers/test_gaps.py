"""The graphs of classifiers where few rows, or none, show two columns together."""

import numpy as np
import pytest

from engine.classifiers.learner import ClassifierLearner
from engine.data import MISSING
from engine.steps import finish
from tests.engine.structure.gappy_tables import binary, pairs_of, task_of, with_gaps

LINKING = ["tan", "kdb", "search"]


def fitted(batch, algorithm):
    return finish(ClassifierLearner("Y", algorithm)(task_of(batch, {}), [batch]))


@pytest.mark.parametrize("algorithm", LINKING)
def test_a_dependence_that_few_rows_show_is_found_and_reaches_the_tables(algorithm):
    a, c, d, y = np.random.default_rng(0).integers(2, size=(4, 8000))
    batch = with_gaps(binary(A=a, B=a, C=c, D=d, Y=y), 0.92)
    batch.column("Y")[:] = y
    network = fitted(batch, algorithm).network
    assert "AB" in pairs_of(network.parents)
    every = network.layout.every_row()
    joint = np.exp(sum(cpd.log_density(every) for cpd in network.cpds.values()))
    assert joint[every.column("A") == every.column("B")].sum() > 0.8


@pytest.mark.parametrize("algorithm", LINKING)
def test_columns_that_never_occur_together_are_named_and_not_linked(algorithm):
    y, first = np.arange(200) % 2, np.arange(200) < 100
    batch = binary(A=np.where(first, y, MISSING), B=np.where(first, MISSING, y), Y=y)
    result = fitted(batch, algorithm)
    assert pairs_of(result.network.parents) == {"AY", "BY"}
    named = [notice.subject for notice in result.notices if notice.code == "never_together"]
    assert named == [{"column": "A", "node": "B"}]
