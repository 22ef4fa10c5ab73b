"""Scores of graphs. Each is a sum of local scores, and higher is better."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.arrays import Flags
from engine.data import Batch
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.graph.dag import Parents
from engine.structure.scores.aic import Aic
from engine.structure.scores.base import Score
from engine.structure.scores.bdeu import Bdeu
from engine.structure.scores.bge import Bge
from engine.structure.scores.bic import Bic
from engine.structure.scores.k2 import K2
from engine.structure.scores.mdl import Mdl
from engine.structure.scores.qnml import Qnml
from engine.structure.scores.sample import ScoredRows
from engine.variables import Variable

SCORES: dict[str, type[Score]] = {
    "bic": Bic,
    "mdl": Mdl,
    "aic": Aic,
    "bdeu": Bdeu,
    "k2": K2,
    "qnml": Qnml,
    "bge": Bge,
}

PENALISED = "bic", "mdl", "aic"

_ESS_RANGE = (1e-9, 1e9)
"""Beyond it, differences of log-gamma functions lose their digits."""


@dataclass(frozen=True)
class GraphScore:
    """A graph's score, and each node's local score."""

    total: float
    nodes: dict[str, float]


def suitable_scores(variables: Sequence[Variable]) -> list[str]:
    return [name for name, score in SCORES.items() if not _unsuited(score, variables)]


def check_score(variables: Sequence[Variable], score: str, ess: float) -> None:
    if score not in SCORES:
        raise InvalidInput(
            "unknown_score",
            f"There is no score {quoted(score)}. {suggestion(score, SCORES)}",
            option="score",
        )
    if unsuited := _unsuited(SCORES[score], variables):
        kind = SCORES[score].suits
        raise InvalidInput(
            "unsuitable_score",
            f"The score {quoted(score)} is for {kind} variables only, which rules out "
            f"{listing(unsuited)}. {'Discretize' if kind == 'discrete' else 'Exclude'} those "
            f"columns, or use one of {listing(suitable_scores(variables))}.",
            column=unsuited[0],
            option="score",
        )
    if not _ESS_RANGE[0] <= ess <= _ESS_RANGE[1]:
        raise InvalidInput(
            "invalid_option",
            f"ess must be between {_ESS_RANGE[0]:g} and {_ESS_RANGE[1]:g}, not {ess:g}.",
            option="ess",
        )


def score_graph(
    batch: Batch,
    parents: Parents,
    score: str = "bic",
    ess: float = 1.0,
    intervened: Mapping[str, Flags] | None = None,
    penalty: float = 1.0,
) -> GraphScore:
    """The score of a graph over all of a complete batch's variables; those not named are roots."""
    check_score(batch.variables, score, ess)
    _check_families(batch, parents)
    sample = ScoredRows(batch, intervened)
    local = SCORES[score](sample, ess, penalty)
    number = {name: at for at, name in enumerate(sample.names)}
    nodes = {
        name: local(number[name], tuple(sorted({number[p] for p in parents.get(name, ())})))
        for name in batch.layout.by_name
    }
    return GraphScore(math.fsum(nodes.values()), nodes)


def _unsuited(score: type[Score], variables: Sequence[Variable]) -> list[str]:
    if score.suits == "any":
        return []
    return sorted(v.name for v in variables if v.discrete != (score.suits == "discrete"))


def _check_families(batch: Batch, parents: Parents) -> None:
    variables = batch.layout.by_name
    for child, its in parents.items():
        for name in (child, *its):
            if name not in variables:
                raise InvalidInput(
                    "unknown_node",
                    f"The graph names {quoted(name)}, which is not one of the variables. "
                    + suggestion(name, variables),
                    node=name,
                )
        continuous = [parent for parent in its if not variables[parent].discrete]
        if continuous and variables[child].discrete:
            raise InvalidInput(
                "unsuitable_score",
                f"No score covers a discrete node with a continuous parent, as {quoted(child)} "
                f"has in {listing(continuous)}. Discretize the parent or reverse the edge.",
                node=child,
            )
