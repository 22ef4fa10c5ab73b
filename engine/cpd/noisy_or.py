"""Noisy-OR: P(X is off | parents) = (1 − leak) Π (1 − p[parent's state]).

Each parent has an off state, whose p is 0. In θ = −ln(1 − p) the log-likelihood is concave.
Inference sees a chain of small tables, one for each parent, so any number of them stays exact.
"""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field

from engine.arrays import Codes, Floats, Ints
from engine.cost import Cost, afford
from engine.cpd.base import CPD, Conditional, Factor, Node, require_discrete
from engine.cpd.checks import invalid_cpd, require_array
from engine.cpd.documents import (
    CpdDocument,
    Json,
    Label,
    Probability,
    by_state,
    by_variable,
    state_position,
)
from engine.cpd.forms import NoisyOrForm
from engine.cpd.gradient import GradientFamily, GradientOptions
from engine.cpd.optimising.examples import (
    Examples,
    ParentInputs,
    StreamedExamples,
    input_count,
    starts,
)
from engine.cpd.parameters import Parameter
from engine.cpd.reshaping import Sources, moved_inputs
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing, quoted, suggestion
from engine.kernels.families import noisy_or
from engine.variables import Variable

_OFF_LABELS = ("no", "false", "0", "absent", "off", "none", "negative", "n", "f")
_LEAST_LEAK, _MOST_STRENGTH = 1e-12, 30.0


class NoisyOrDocument(CpdDocument):
    family: Literal["noisy_or"]
    leak: Probability = Field(0.0, description="The chance that it is on with no cause.")
    causes: dict[Label, dict[Label, Probability]] = Field(
        {}, description="By parent and state: the chance that this alone turns the node on."
    )
    off: dict[Label, Label] = Field({}, description="The off state of the node and its parents.")


class NoisyOrOptions(GradientOptions):
    off: dict[Label, Label] | None = Field(
        None, description="the state that means absent, for the node and its parents."
    )


def _usual_off(variable: Variable) -> int | None:
    folded = [state.casefold() for state in variable.states]
    return next((folded.index(label) for label in _OFF_LABELS if label in folded), None)


def _off_states(node: Conditional, stated: Mapping[str, str]) -> tuple[int, ...]:
    """The off state of each parent and then of the node: stated, usual, or else the first."""
    where = f"`off` of {quoted(node.name)}"
    members = set(node.member_names)
    for name in stated:
        if name not in members:
            message = f"{where} names {quoted(name)}. {suggestion(name, node.member_names)}"
            raise InvalidInput("unknown_parent", message, node=node.name, option="off")
    return tuple(
        state_position(v, stated[v.name], where) if v.name in stated else _usual_off(v) or 0
        for v in node.members
    )


def _guessed_off(members: Sequence[Variable], name: str, stated: Mapping[str, str]) -> list[Notice]:
    guessed = [v.name for v in members if v.name not in stated and _usual_off(v) is None]
    message = (
        f"For the noisy-OR {quoted(name)}, the first state of {listing(guessed)} was taken to "
        "mean off. Name the off states in `off`."
    )
    return [Notice("off_state_guessed", message, node=name, option="off")] if guessed else []


def link_bytes(node: Conditional) -> int:
    """Of a noisy-OR's chain of small tables. Each link repeats the node's name."""
    states = sum(parent.size for parent in node.parents)
    return len(node.parents) * (1000 + sys.getsizeof(node.name)) + 32 * states


@dataclass(frozen=True, eq=False)
class NoisyOr(CPD):
    """p: (inputs,), the leak and then each parent's states. off: as `_off_states`."""

    family = "noisy_or"

    p: Floats
    off: tuple[int, ...]

    @property
    def parameter_count(self) -> int:
        return len(self.p) - len(self.parents)

    @property
    def noisy_or(self) -> NoisyOrForm:
        return NoisyOrForm(self.p, self.off)

    def check_parameters(self) -> None:
        require_array(self.name, "p", self.p, (input_count(self),), least=0, most=1)
        states = zip(self.off, self.members, strict=False)
        if len(self.off) != len(self.members) or any(at not in range(v.size) for at, v in states):
            raise invalid_cpd(self.name, "needs in `off` a state of each parent and of the node")
        if any(p[off] for p, off in zip(self._by_parent, self.off, strict=False)):
            raise invalid_cpd(self.name, "gives a chance to the off state of a parent")

    def with_parents(self, node: Node, sources: Sources) -> Self | None:
        before, off = dict(zip(self.parent_names, self.off, strict=False)), []
        for parent in node.parents:
            state = before.get(parent.name, _usual_off(parent) or 0)
            states = list(sources.get(parent.name, range(parent.size)))
            if state not in states:
                return None
            off.append(states.index(state))
        p = moved_inputs(self.p, self.parents, node.parents, sources)
        return type(self)(self.variable, node.parents, p, (*off, self.off[-1]))

    def _log_off(self, batch: Batch) -> Floats:
        with np.errstate(divide="ignore"):
            return ParentInputs.of(self, batch).times(np.log1p(-self.p)[:, None])[:, 0]

    def add_log_density(self, batch: Batch, out: Floats) -> None:
        log_off = self._log_off(batch)
        with np.errstate(divide="ignore"):
            log_on = np.log(-np.expm1(log_off))
        out += np.where(batch.column(self.name) == self.off[-1], log_off, log_on)

    def sample(self, batch: Batch, rng: np.random.Generator) -> Codes:
        off = rng.random(batch.rows) < np.exp(self._log_off(batch))
        return np.where(off, self.off[-1], 1 - self.off[-1]).astype(np.int16)

    @property
    def _by_parent(self) -> list[Floats]:
        return np.split(self.p, starts(self))[1:-1]

    @cached_property
    def factors(self) -> Sequence[Factor]:
        """Link i says whether the leak or one of the first i parents has turned the node on."""
        cost = Cost(3e-5 * len(self.parents), link_bytes(self))
        afford(cost, f"Give {quoted(self.name)} a shorter name, or fewer parents.", reusable=True)
        off, on = self.off[-1], 1 - self.off[-1]
        # No name of a user's holds a NUL.
        names = (f"{self.name}\0{at}" for at in range(len(self.parents)))
        links = [*(Variable(name, self.variable.states) for name in names), self.variable]
        leak = np.empty(2)
        leak[off], leak[on] = 1 - self.p[0], self.p[0]
        found = [Factor((links[0],), leak)]
        for at, (parent, p) in enumerate(zip(self.parents, self._by_parent, strict=True)):
            table = np.zeros((2, parent.size, 2))
            table[on, :, on], table[off, :, on], table[off, :, off] = 1, p, 1 - p
            found.append(Factor((links[at], parent, links[at + 1]), table.ravel()))
        return found

    def document(self) -> Json:
        causes = {
            parent.name: {s: float(p[at]) for at, s in enumerate(parent.states) if at != off}
            for parent, p, off in zip(self.parents, self._by_parent, self.off, strict=False)
        }
        off_states = {v.name: v.states[at] for v, at in zip(self.members, self.off, strict=True)}
        return {"leak": float(self.p[0]), "causes": causes, "off": off_states}

    def parameter_rows(self) -> Iterator[Parameter]:
        yield Parameter("leak", float(self.p[0]))
        for parent, causes in self.document()["causes"].items():
            for state, p in causes.items():
                yield Parameter("cause", p, {parent: state}, parent=parent)

    def compared_parameters(self) -> dict[Hashable, float]:
        """The same chances make another distribution if the node's other state means off."""
        off = self.variable.states[self.off[-1]]
        return {(off, key): value for key, value in super().compared_parameters().items()}

    @classmethod
    def from_document(cls, node: Node, document: NoisyOrDocument, notices: list[Notice]) -> Self:
        where = f"The causes of {quoted(node.name)}"
        stated = (NoisyOrFamily.options_of(node).off or {}) | document.off
        p = [document.leak]
        causes = by_variable(node.parents, document.causes, where)
        for parent, chances in zip(node.parents, causes, strict=True):
            own = by_state(parent, chances, where)
            if parent.name not in stated and own.count(0.0) == 1:
                stated[parent.name] = parent.states[own.index(0.0)]
            p += own
        off = _off_states(node, stated)
        for parent, start, state in zip(node.parents, starts(node), off, strict=False):
            if p[start + state]:
                message = f"{where} give a chance to {quoted(parent.states[state])}, the off state "
                raise InvalidInput(
                    "off_state", message + f"of {quoted(parent.name)}. Remove it.", node=node.name
                )
        notices += _guessed_off([node.variable], node.name, stated)
        return cls(node.variable, node.parents, np.array(p), off)


@dataclass(frozen=True, eq=False)
class NoisyOrFamily(GradientFamily[NoisyOr]):
    cpd_type = NoisyOr
    options_type = NoisyOrOptions

    @classmethod
    def check(cls, node: Node, max_cells: int) -> None:
        require_discrete(node, parents_too=True)
        if node.variable.size != 2:
            raise InvalidInput(
                "wrong_family",
                f"A noisy_or node has two states, but {quoted(node.name)} has "
                f"{listing(node.variable.states)}. Declare two, or make it logistic.",
                node=node.name,
                option="family",
            )
        _off_states(node, cls.options_of(node).off or {})

    @cached_property
    def _off(self) -> tuple[int, ...]:
        if self.node.cpd and (form := self.node.cpd.noisy_or):
            return form.off
        return _off_states(self.node, self.options.off or {})

    @cached_property
    def _starts(self) -> Ints:
        return starts(self.node)[:-1]

    @cached_property
    def penalised_entries(self) -> Floats:
        return np.append(0.0, np.ones(input_count(self.node) - 1))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        least = np.append(_LEAST_LEAK, np.zeros(input_count(self.node) - 1))
        most = np.full(len(least), _MOST_STRENGTH)
        most[self._starts + np.array(self._off[:-1], np.int64)] = 0.0
        return least, most

    def vector(self, cpd: NoisyOr | None) -> Floats:
        if cpd is None:
            return np.minimum(1 / (len(self.node.parents) + 1), self.bounds[1])
        return -np.log1p(-np.minimum(cpd.p, 1 - 1e-16))

    def cpd_at(self, theta: Floats) -> NoisyOr:
        return NoisyOr(self.node.variable, self.node.parents, -np.expm1(-theta), self._off)

    def from_counts(self, cpd: NoisyOr, counts: Sequence[Floats]) -> Examples:
        off = self._off[-1]
        still_off = [counts[0][None], *(link.reshape(2, -1, 2)[off] for link in counts[1:])]
        return StreamedExamples(self.node, trials=np.vstack(still_off)[:, [off, 1 - off]])

    def likelihood_and_gradient(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        batch, gradient = examples.batch, np.zeros(len(theta))
        rows = batch.codes, batch.row_weights, self._starts, self._off[-1]
        value = noisy_or.likelihood_and_gradient(*rows, theta, gradient)
        if isinstance(examples.trials, np.ndarray):
            alone, slopes = _bernoulli(theta, *examples.trials.T)
            value, gradient = value + alone, gradient + slopes
        return value, gradient

    def estimate(self, statistics: Examples, start: NoisyOr | None = None) -> NoisyOr:
        if statistics.parts or not isinstance(statistics.trials, np.ndarray):
            return super().estimate(statistics, start)
        # Trials alone are independent, and each one's slope falls, so bisection finds its best.
        least, most = self.bounds
        for _ in range(70):
            middle = (least + most) / 2
            rising = self.objective(middle, statistics)[1] > 0
            least, most = np.where(rising, middle, least), np.where(rising, most, middle)
        return self.cpd_at(most)

    def notices(self, cpd: NoisyOr, statistics: Examples) -> list[Notice]:
        stated = self.options.off or {}
        guessed = [] if self.node.cpd else _guessed_off(cpd.members, cpd.name, stated)
        return guessed + super().notices(cpd, statistics)


def _bernoulli(strength: Floats, failures: Floats, successes: Floats) -> tuple[float, Floats]:
    """Σ successes · ln(1 − e^−strength) − failures · strength, and its slope in each strength."""
    chance = np.maximum(-np.expm1(-strength), noisy_or.LEAST_CHANCE)
    value = successes @ np.log(chance) - failures @ strength
    return float(value), successes * (1 - chance) / chance - failures
