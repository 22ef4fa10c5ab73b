"""Every algorithm with every score and test, on each kind of table that they suit."""

from dataclasses import replace

import numpy as np

from engine.cpd.base import Node
from engine.cpd.registry import default_family
from engine.data.regimes import Regimes
from engine.errors import InvalidInput
from engine.learn.complete import fit_complete
from engine.learn.task import Task
from engine.steps import finish
from engine.structure.constraint_based.registry import TESTS
from engine.structure.fitted_scores import scores_of
from engine.structure.scores import SCORES
from engine.structure.search import ALGORITHMS, SearchOptions, check
from engine.variables import Variable

_LABEL, _NUMBER = Variable("label", ("no", "yes")), Variable("number")
_KINDS = {"discrete": [_LABEL], "continuous": [_NUMBER], "mixed": [_LABEL, _NUMBER]}


def _searches():
    for name, algorithm in ALGORITHMS.items():
        for field, choices in [
            ("test", TESTS) if "test" in algorithm.options else ("score", SCORES)
        ]:
            for choice in choices:
                options = SearchOptions(name, effort=0.1, chains=2, samples=20, **{field: choice})
                for kind, variables in _KINDS.items():
                    try:
                        check(variables, options)
                    except InvalidInput:
                        continue
                    yield f"{name}-{choice}-{kind}", (kind, options)


SEARCHES = dict(_searches())


def fitted(batch, parents, intervened=None, prior=None):
    """A fit of the graph, and its scores. `intervened` has one node."""
    for name, rows in (intervened or {}).items():
        regimes = Regimes((frozenset(), frozenset([name])), rows.astype(np.int64))
        batch = replace(batch, regimes=regimes)
    by_name = batch.layout.by_name
    nodes = [
        Node(v, tuple(by_name[p] for p in parents.get(v.name, ())), default_family(v))
        for v in batch.variables
    ]
    fit = finish(fit_complete(Task(nodes, prior), [batch]))
    return fit, scores_of(fit)
