"""P(X = k | parents) = softmax(scores)[k], from layers of affine maps with tanh between.

A layer is (1 + inputs, outputs), its intercepts first. The first layer takes a one-hot column for
each state of each discrete parent, and then the continuous parents in their own units. They are
standardised while fitting, so that the penalty does not depend on those units.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from pydantic import Field

from engine.arrays import Codes, Floats, Ints
from engine.cpd.base import CPD, Conditional, Factor, Node, require_discrete, require_size
from engine.cpd.checks import require_array
from engine.cpd.documents import Document, Json, Label, Number, by_state, by_variable
from engine.cpd.expansion import expanded
from engine.cpd.gradient import GradientFamily
from engine.cpd.optimising.examples import Examples, ParentInputs, input_count, starts
from engine.cpd.parameters import Parameter
from engine.cpd.reshaping import Sources, moved_inputs
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, label_bytes
from engine.data import Batch
from engine.errors import InvalidInput, quoted
from engine.kernels import counting
from engine.kernels.families import softmax
from engine.variables import Variable, configurations

_FLOATS_AT_ONCE = 2**22
_SMALL_TABLE = 4096


class Unit(Document):
    """One output of the first layer."""

    intercept: Number = 0.0
    coefficients: dict[Label, Number | dict[Label, Number]] = Field(
        {}, description="A number for a continuous parent; numbers by state for a discrete one."
    )


def unit_document(node: Conditional, column: Floats) -> Json:
    values = iter(column.tolist())
    intercept = next(values)
    found: Json = {p.name: {s: next(values) for s in p.states} for p in node.discrete_parents}
    found |= {parent.name: next(values) for parent in node.continuous_parents}
    return {"intercept": intercept, "coefficients": found}


def unit_column(node: Conditional, unit: Unit) -> list[float]:
    where = f"The coefficients of {quoted(node.name)}"
    parents = (*node.discrete_parents, *node.continuous_parents)
    column = [unit.intercept]
    for parent, value in zip(parents, by_variable(parents, unit.coefficients, where), strict=True):
        if isinstance(value, Mapping) != parent.discrete:
            wanted = "numbers by state" if parent.discrete else "one number"
            raise InvalidInput(
                "wrong_parents", f"{where} need {wanted} for {quoted(parent.name)}.", node=node.name
            )
        column += by_state(parent, value, where) if isinstance(value, Mapping) else [value]
    return column


@dataclass(frozen=True, eq=False)
class Softmax(CPD):
    layers: tuple[Floats, ...]

    @property
    def parameter_count(self) -> int:
        """One state of each parent, and one of the node, adds no freedom."""
        inputs = [len(layer) for layer in self.layers]
        inputs[0] -= len(self.discrete_parents)
        outputs = [layer.shape[1] for layer in self.layers]
        outputs[-1] -= 1
        return sum(i * o for i, o in zip(inputs, outputs, strict=True))

    def check_parameters(self) -> None:
        inputs = input_count(self)
        for at, layer in enumerate(self.layers):
            last = at == len(self.layers) - 1
            outputs = self.variable.size if last else np.atleast_2d(layer).shape[1]
            require_array(self.name, f"layers[{at}]", layer, (inputs, outputs))
            inputs = 1 + outputs

    @cached_property
    def document_size(self) -> DocumentSize:
        """Each unit of the first layer repeats the parents' labels."""
        numbers, units = sum(layer.size for layer in self.layers), self.layers[0].shape[1]
        labels = (units + 1) * (label_bytes(self.parents) + 30) + self.variable.state_bytes
        values = numbers + units * (8 + 3 * len(self.discrete_parents))
        return DocumentSize(labels + NUMBER_BYTES * numbers, values)

    def with_parents(self, node: Node, sources: Sources) -> Self:
        first = moved_inputs(self.layers[0], self.parents, node.parents, sources)
        return type(self)(self.variable, node.parents, (first, *self.layers[1:]))

    def given_states(self, variable: Variable, kept: Sequence[int]) -> Self:
        last = np.ascontiguousarray(self.layers[-1][:, list(kept)])
        return type(self)(variable, self.parents, (*self.layers[:-1], last))

    def parameter_rows(self) -> Iterator[Parameter]:
        for depth, layer in enumerate(self.layers, 1):
            last = depth == len(self.layers)
            for unit, (intercept, *weights) in enumerate(layer.T.tolist()):
                prefix = "" if last else f"layer{depth}.unit{unit + 1}."
                state = self.variable.states[unit] if last else None
                yield Parameter(f"{prefix}intercept", intercept, state=state)
                if depth == 1:
                    for (parent, given), weight in zip(self._inputs, weights, strict=True):
                        yield Parameter(f"{prefix}coefficient", weight, given, state, parent)
                else:
                    for number, weight in enumerate(weights, 1):
                        yield Parameter(f"{prefix}weight{number}", weight, state=state)

    @cached_property
    def _inputs(self) -> list[tuple[str, dict[str, str]]]:
        """The parent behind each input of the first layer, and its state if it has any."""
        indicators = [(p.name, {p.name: s}) for p in self.discrete_parents for s in p.states]
        return indicators + [(parent.name, {}) for parent in self.continuous_parents]

    def log_probabilities(self, batch: Batch) -> Floats:
        scores = ParentInputs.of(self, batch).times(self.layers[0])
        for layer in self.layers[1:]:
            scores = np.tanh(scores, out=scores) @ layer[1:] + layer[0]
        # numpy reduces a short axis quickly only when it is not the contiguous one.
        scores = np.asfortranarray(scores)
        scores -= scores.max(1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(1, keepdims=True))

    def add_log_density(self, batch: Batch, out: Floats) -> None:
        start = 0
        for rows in batch.chunks(self._rows_at_once):
            logs = self.log_probabilities(rows)[np.arange(rows.rows), rows.column(self.name)]
            out[start : start + rows.rows] += logs
            start += rows.rows

    def sample(self, batch: Batch, rng: np.random.Generator) -> Codes:
        pieces = batch.chunks(self._rows_at_once)
        return np.concatenate([self._sample(rows, rng) for rows in pieces])

    @property
    def _rows_at_once(self) -> int:
        return max(_FLOATS_AT_ONCE // max(layer.shape[1] for layer in self.layers), 1)

    def _sample(self, batch: Batch, rng: np.random.Generator) -> Codes:
        cumulative = np.ascontiguousarray(np.exp(self.log_probabilities(batch)).cumsum(1))
        rows = np.arange(batch.rows, dtype=np.int32)
        return counting.draw(cumulative, rows, rng.random(batch.rows))

    @cached_property
    def logit_slopes(self) -> Floats:
        """Twice a unit's own: tanh x is a sigmoid of 2x, and two scores may part both ways."""
        slopes = self.layers[0][starts(self)[-1] :].T
        return 2 * (slopes if len(self.layers) > 1 else slopes - slopes.mean(0))

    @cached_property
    def factors(self) -> Sequence[Factor] | None:
        if self.continuous_parents or configurations(self.members) > _SMALL_TABLE:
            return None
        return [Factor(self.members, expanded(self).ravel())]


C = TypeVar("C", bound=Softmax)


@dataclass(frozen=True, eq=False)
class SoftmaxFamily(GradientFamily[C]):
    """standard: (2, continuous parents), their means and standard deviations."""

    symmetric_in_states = True

    standard: Floats | None = None

    @classmethod
    def hidden_widths(cls, node: Node) -> Sequence[int]:
        return ()

    @classmethod
    def shapes(cls, node: Node) -> list[tuple[int, int]]:
        hidden = cls.hidden_widths(node)
        inputs = [input_count(node), *(1 + width for width in hidden)]
        return list(zip(inputs, [*hidden, node.variable.size], strict=True))

    @classmethod
    def check(cls, node: Node, max_cells: int) -> None:
        require_discrete(node, parents_too=False)
        cells = sum(inputs * outputs for inputs, outputs in cls.shapes(node))
        require_size(node, cells, max_cells, "Remove parents that have many states.")

    def for_iteration(self, statistics: Examples) -> Self:
        if self.standard is not None:
            return self
        total, zeros = statistics.weight or 1.0, np.zeros(len(self.node.continuous_parents))

        def mean(of: Callable[[Floats], Floats]) -> Floats:
            def share(block: Examples) -> Floats:
                return of(block.batch.values) @ (block.batch.row_weights / total)

            return sum(statistics.by_block(share), zeros)

        centre = mean(lambda values: values)
        spread = np.sqrt(mean(lambda values: (values - centre[:, None]) ** 2))
        varying = spread > 1e-12 * np.abs(centre)
        return replace(
            self, standard=np.stack([centre, np.where(varying, spread, abs(centre) + 1)])
        )

    @cached_property
    def _shapes(self) -> list[tuple[int, int]]:
        return self.shapes(self.node)

    @cached_property
    def _form(self) -> tuple[Ints, Floats, Ints]:
        """As the kernel takes it."""
        assert self.standard is not None
        return starts(self.node)[:-1], self.standard, np.array(self._shapes, np.int64)

    @cached_property
    def penalised_entries(self) -> Floats:
        entries = np.ones(sum(inputs * outputs for inputs, outputs in self._shapes))
        for layer in self._layers(entries):
            layer[0] = 0
        return entries

    def _layers(self, theta: Floats) -> list[Floats]:
        ends = np.cumsum([inputs * outputs for inputs, outputs in self._shapes])
        parts = np.split(theta, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def vector(self, cpd: C | None) -> Floats:
        if cpd is None:
            return np.zeros(len(self.penalised_entries))
        assert self.standard is not None
        centre, spread = self.standard
        theta = np.concatenate([layer.ravel() for layer in cpd.layers])
        first = self._layers(theta)[0]
        slopes = first[starts(self.node)[-1] :]
        first[0] += centre @ slopes
        slopes *= spread[:, None]
        return theta

    def layers_at(self, theta: Floats) -> tuple[Floats, ...]:
        """The layers in the parents' own units."""
        assert self.standard is not None
        centre, spread = self.standard
        layers = self._layers(theta.copy())
        slopes = layers[0][starts(self.node)[-1] :]
        slopes /= spread[:, None]
        layers[0][0] -= centre @ slopes
        return tuple(layers)

    def likelihood_and_gradient(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        batch, gradient = examples.batch, np.empty(len(theta))
        rows = batch.codes, batch.values, batch.row_weights
        return softmax.likelihood_and_gradient(*rows, *self._form, theta, gradient), gradient
