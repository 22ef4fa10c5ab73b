"""A small multilayer perceptron: tanh hidden layers, then a softmax over the node's states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.checks import invalid_cpd
from engine.cpd.documents import CpdDocument, Document, Json, Label, Number, state_position
from engine.cpd.gradient import GradientOptions
from engine.cpd.optimising.softmax import Softmax, SoftmaxFamily, Unit, unit_column, unit_document
from engine.errors import InvalidInput, Notice, quoted

DEFAULT_HIDDEN = (16,)


HiddenLayers = Annotated[
    list[Annotated[int, Field(strict=True, ge=1, le=256)]], Field(min_length=1, max_length=3)
]


class NeuralOptions(GradientOptions):
    hidden: HiddenLayers | None = Field(None, description="the hidden layers' widths.")


class InnerUnit(Document):
    intercept: Number = 0.0
    weights: list[Number] = Field(description="One for each unit of the layer before.")


class NeuralDocument(CpdDocument):
    family: Literal["neural"]
    first_layer: list[Unit] = Field(min_length=1, max_length=256)
    more_layers: list[list[InnerUnit]] = Field([], max_length=2)
    scores: dict[Label, InnerUnit] = Field(description="By state. One that is left out scores 0.")

    def states(self) -> list[str]:
        return list(self.scores)


@dataclass(frozen=True, eq=False)
class Neural(Softmax):
    family = "neural"

    def check_parameters(self) -> None:
        if not 2 <= len(self.layers) <= 4:
            raise invalid_cpd(self.name, f"needs two to four layers, not {len(self.layers)}")
        super().check_parameters()

    def document(self) -> Json:
        inner = [
            [{"intercept": column[0], "weights": column[1:]} for column in layer.T.tolist()]
            for layer in self.layers[1:]
        ]
        return {
            "first_layer": [unit_document(self, column) for column in self.layers[0].T],
            "more_layers": inner[:-1],
            "scores": dict(zip(self.variable.states, inner[-1], strict=True)),
        }

    @classmethod
    def from_document(cls, node: Node, document: NeuralDocument, notices: list[Notice]) -> Self:
        where = f"The CPD of {quoted(node.name)}"
        layers = [np.array([unit_column(node, unit) for unit in document.first_layer]).T]
        for units in (*document.more_layers, list(document.scores.values())):
            width = layers[-1].shape[1]
            if {len(unit.weights) for unit in units} != {width}:
                message = f"{where} needs units with {width} weights after a layer of {width}."
                raise InvalidInput("wrong_layer", message, node=node.name)
            layers.append(np.array([[unit.intercept, *unit.weights] for unit in units]).T)
        scores = np.zeros((len(layers[-1]), node.variable.size))
        scores[:, [state_position(node.variable, s, where) for s in document.scores]] = layers[-1]
        return cls(node.variable, node.parents, (*map(np.ascontiguousarray, layers[:-1]), scores))


@dataclass(frozen=True, eq=False)
class NeuralFamily(SoftmaxFamily[Neural]):
    cpd_type = Neural
    options_type = NeuralOptions
    most_steps = 200

    @classmethod
    def hidden_widths(cls, node: Node) -> Sequence[int]:
        if isinstance(node.cpd, Neural):
            return [layer.shape[1] for layer in node.cpd.layers[:-1]]
        return cls.options_of(node).hidden or DEFAULT_HIDDEN

    @property
    def l2(self) -> float:
        return 1.0 if self.options.l2 is None else self.options.l2

    @property
    def penalised(self) -> bool:
        """Its likelihood has no usable maximum without the penalty, so scores take this one."""
        return False

    def unpenalised(self) -> Self:
        return self

    def vector(self, cpd: Neural | None) -> Floats:
        if cpd is not None:
            return super().vector(cpd)
        rng = np.random.default_rng(self.seed)
        draws = [rng.normal(0, (len(self.node.parents) + 1) ** -0.5, self._shapes[0])]
        draws += [rng.normal(0, shape[0] ** -0.5, shape) for shape in self._shapes[1:]]
        return np.concatenate([draw.ravel() for draw in draws])

    def cpd_at(self, theta: Floats) -> Neural:
        return Neural(self.node.variable, self.node.parents, self.layers_at(theta))
