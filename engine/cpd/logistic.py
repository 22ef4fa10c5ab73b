"""Logistic regression: P(X = k | x) ∝ exp(intercept[k] + coefficients[k] · x)."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.checks import invalid_cpd
from engine.cpd.documents import CpdDocument, Json, Label, state_position
from engine.cpd.optimising.examples import Examples, input_count
from engine.cpd.optimising.softmax import Softmax, SoftmaxFamily, Unit, unit_column, unit_document
from engine.errors import Notice, quoted

_CERTAIN = -15.0


class LogisticDocument(CpdDocument):
    family: Literal["logistic"]
    scores: dict[Label, Unit] = Field(description="By state. One that is left out scores 0.")

    def states(self) -> list[str]:
        return list(self.scores)


@dataclass(frozen=True, eq=False)
class Logistic(Softmax):
    family = "logistic"

    def check_parameters(self) -> None:
        if len(self.layers) != 1:
            raise invalid_cpd(self.name, f"needs one layer, not {len(self.layers)}")
        super().check_parameters()

    def document(self) -> Json:
        columns = zip(self.variable.states, self.layers[0].T, strict=True)
        return {"scores": {state: unit_document(self, column) for state, column in columns}}

    @classmethod
    def from_document(cls, node: Node, document: LogisticDocument, notices: list[Notice]) -> Self:
        layer = np.zeros((input_count(node), node.variable.size))
        for state, unit in document.scores.items():
            at = state_position(node.variable, state, f"The CPD of {quoted(node.name)}")
            layer[:, at] = unit_column(node, unit)
        return cls(node.variable, node.parents, (layer,))


@dataclass(frozen=True, eq=False)
class LogisticFamily(SoftmaxFamily[Logistic]):
    cpd_type = Logistic

    def cpd_at(self, theta: Floats) -> Logistic:
        return Logistic(self.node.variable, self.node.parents, self.layers_at(theta))

    def notices(self, cpd: Logistic, statistics: Examples) -> list[Notice]:
        def least_log(block: Examples) -> float:
            return float(cpd.log_probabilities(block.batch).min(initial=0))

        found = super().notices(cpd, statistics)
        if not self.l2 and min(statistics.by_block(least_log)) < _CERTAIN:
            message = (
                f"The parents of {quoted(cpd.name)} all but rule out some of its states, so its "
                "unpenalised coefficients may be arbitrarily large. Set `l2` on the node."
            )
            found.append(Notice("separation", message, node=cpd.name, option="l2"))
        return found
