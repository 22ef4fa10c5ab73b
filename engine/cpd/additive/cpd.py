"""An additive CPD, and its JSON form.

A class: P(X = k) ∝ exp(sum_k). An ordered class: P(X ≤ k) = σ(thresholds[k] − sum).
A number: its score is Normal(sum, exp(another sum)²).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from engine.arrays import CodedColumn, Floats
from engine.cpd.additive.design import Axis, Design, Sums, Term
from engine.cpd.additive.likelihoods import LEAST_LOG_SD, class_logs, ordered_logs
from engine.cpd.base import CPD, Factor, Node
from engine.cpd.checks import invalid_cpd, require_array
from engine.cpd.documents import CpdDocument, Document, Json, Label, Number, state_position
from engine.cpd.expansion import expanded
from engine.cpd.parameters import Parameter
from engine.cpd.regression.scores import at_masses, own_scores
from engine.cpd.reshaping import Sources
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, label_bytes
from engine.data import Batch
from engine.errors import Notice, quoted
from engine.kernels import counting
from engine.labels import label_of
from engine.variables import Variable, configurations

_SMALL_TABLE = 4096
_FLOATS_AT_ONCE = 2**22

Point = Annotated[Number | Label, Field(union_mode="left_to_right")]
Points = Annotated[list[Point], Field(min_length=1)]


class Curve(Document):
    x: Points = Field(description="Rising knots, joined by straight lines; or a label's states.")
    y: list[Number]


class Pair(Document):
    parents: tuple[Label, Label]
    x: tuple[Points, Points]
    y: list[list[Number]] = Field(description="By the first parent's points, then the second's.")


class Sum(Document):
    intercept: Number = 0.0
    curves: dict[Label, Curve] = Field({}, description="By parent.")
    pairs: list[Pair] = []


class AdditiveDocument(CpdDocument):
    family: Literal["additive"]
    scores: dict[Label, Sum] | None = Field(None, description="By state. One left out scores 0.")
    mean: Sum | None = Field(None, description="Of a number's score, or of an ordered class.")
    log_sd: Sum | None = Field(None, description="Of a number's score.")
    thresholds: list[Number] | None = Field(None, description="Of an ordered class, rising.")


@dataclass(frozen=True, eq=False)
class Additive(CPD):
    """scored: the states of a class that `sums` are for. spread: a number's ln sd."""

    family = "additive"

    sums: Sums
    scored: tuple[int, ...] = ()
    spread: Sums | None = None
    thresholds: Floats = field(default_factory=lambda: np.empty(0))

    @cached_property
    def _parts(self) -> Sequence[tuple[str, Sums, Sequence[str | None]]]:
        """The prefix of each one's parameters, and the state of each of its sums."""
        if self.scored:
            return [("", self.sums, [self.variable.states[state] for state in self.scored])]
        return [("", self.sums, [None])] + (
            [("log_sd.", self.spread, [None])] if self.spread else []
        )

    @property
    def parameter_count(self) -> int:
        """Its stored values. Smoothing leaves far fewer of them free."""
        return len(self.thresholds) + sum(
            len(sums.values) * (sums.design.columns - len(sums.design.terms))
            for _, sums, _ in self._parts
        )

    @property
    def weights_read(self) -> float:
        return sum((4 + len(sums.values)) * sums.design.width for _, sums, _ in self._parts) / 2

    @property
    def has_normal_scores(self) -> bool:
        return self.spread is not None

    def normal_scores(self, batch: Batch) -> tuple[Floats, Floats]:
        assert self.spread is not None
        sd = np.exp(self.spread.at(batch)[0].clip(LEAST_LOG_SD, -LEAST_LOG_SD))
        return at_masses(self, batch, self.sums.at(batch)[0], sd)

    def log_probabilities(self, batch: Batch) -> Floats:
        if self.scored or not len(self.thresholds):
            return class_logs(self.sums.at(batch), self.scored, self.variable.size).T
        return ordered_logs(self.sums.at(batch)[0], self.thresholds).T

    def _pieces(self, batch: Batch) -> Iterator[Batch]:
        return batch.chunks(max(_FLOATS_AT_ONCE // self.variable.size, 1))

    def add_log_density(self, batch: Batch, out: Floats) -> None:
        if self.variable.discrete:
            out += np.concatenate(
                [
                    self.log_probabilities(own)[np.arange(own.rows), own.column(self.name)]
                    for own in self._pieces(batch)
                ]
            )
            return
        (z, logs), (mean, sd) = own_scores(self, batch), self.normal_scores(batch)
        out += logs - ((z - mean) / sd) ** 2 / 2 - np.log(sd * np.sqrt(2 * np.pi))

    def sample(self, batch: Batch, rng: np.random.Generator) -> CodedColumn:
        if not self.variable.discrete:
            return self.value_at(batch, rng.normal(size=batch.rows))
        drawn = []
        for own in self._pieces(batch):
            sums = np.ascontiguousarray(np.exp(self.log_probabilities(own)).cumsum(1))
            drawn.append(
                counting.draw(sums, np.arange(own.rows, dtype=np.int32), rng.random(own.rows))
            )
        return np.concatenate(drawn)

    @cached_property
    def factors(self) -> Sequence[Factor] | None:
        small = configurations(self.members) <= _SMALL_TABLE
        if small and all(member.discrete for member in self.members):
            return [Factor(self.members, expanded(self).ravel())]
        return None

    def check_parameters(self) -> None:
        if self.variable.discrete == (self.spread is not None):
            raise invalid_cpd(self.name, "needs `log_sd` if it is a number, and only then")
        for prefix, sums, states in self._parts:
            require_array(
                self.name, prefix + "values", sums.values, (len(states), sums.design.columns)
            )
            for axis in (axis for term in sums.design.terms for axis in term):
                if axis.parent.name not in self.parent_names:
                    raise invalid_cpd(
                        self.name, f"has a curve for {quoted(axis.parent.name)}, which is no parent"
                    )
                if not axis.parent.discrete and not (
                    len(axis.knots) > 1 and (np.diff(axis.knots) > 1e-150).all()
                ):
                    raise invalid_cpd(
                        self.name, f"needs two or more rising knots for {quoted(axis.parent.name)}"
                    )
        if self.variable.discrete and not self.scored:
            require_array(self.name, "thresholds", self.thresholds, (self.variable.size - 1,))
            if (np.diff(self.thresholds) <= 0).any():
                raise invalid_cpd(self.name, "needs rising `thresholds`")

    def relabelled(self, variable: Variable, parents: tuple[Variable, ...]) -> Self:
        moved = self._over(dict(zip(self.parent_names, parents, strict=True)), {})
        return replace(moved, variable=variable)

    def with_parents(self, node: Node, sources: Sources) -> Self:
        moved = self._over({parent.name: parent for parent in node.parents}, sources)
        return replace(moved, uncertainty=None)

    def _over(self, parents: Mapping[str, Variable], sources: Sources) -> Self:
        sums = _moved(self.sums, parents, sources)
        spread = _moved(self.spread, parents, sources) if self.spread else None
        return replace(self, parents=tuple(parents.values()), sums=sums, spread=spread)

    def given_states(self, variable: Variable, kept: Sequence[int]) -> Self | None:
        if not (rows := [at for at, state in enumerate(self.scored) if state in kept]):
            return None
        sums = Sums(self.sums.design, self.sums.values[rows])
        scored = tuple(kept.index(self.scored[at]) for at in rows)
        return type(self)(variable, self.parents, sums, scored)

    def document(self) -> Json:
        if self.scored:
            [(_, sums, states)] = self._parts
            return {"scores": dict(zip(states, _documents(sums), strict=True))}
        if self.spread is None:
            return {"mean": _documents(self.sums)[0], "thresholds": self.thresholds.tolist()}
        return {"mean": _documents(self.sums)[0], "log_sd": _documents(self.spread)[0]}

    @cached_property
    def document_size(self) -> DocumentSize:
        size = DocumentSize(100 + self.variable.state_bytes, 20 + len(self.thresholds))
        for _, sums, states in self._parts:
            for term in sums.design.terms:
                points = [len(axis.knots) for axis in term]
                numbers = sum(points) + int(np.prod(points))
                text = 40 + NUMBER_BYTES * numbers + label_bytes([axis.parent for axis in term])
                size += DocumentSize(len(states) * text, len(states) * (numbers + 12))
        return size

    def parameter_rows(self) -> Iterator[Parameter]:
        for below, threshold in zip(self.variable.states, self.thresholds.tolist(), strict=False):
            yield Parameter("threshold", threshold, state=below)
        for prefix, sums, states in self._parts:
            for state, intercept in zip(states, sums.values[:, 0].tolist(), strict=True):
                yield Parameter(prefix + "intercept", intercept, state=state)
            for at, term in enumerate(sums.design.terms):
                names = [axis.parent.name for axis in term]
                name, parent = ("curve", names[0]) if len(term) == 1 else ("pair", None)
                points = product(*([label_of(point) for point in _points(axis)] for axis in term))
                for point, values in zip(
                    points, sums.of_term(at).reshape(len(states), -1).T.tolist(), strict=True
                ):
                    given = dict(zip(names, point, strict=True))
                    for state, value in zip(states, values, strict=True):
                        yield Parameter(prefix + name, value, given, state, parent)

    @classmethod
    def from_document(cls, node: Node, document: AdditiveDocument, notices: list[Notice]) -> Self:
        stated = {
            name
            for name in ("scores", "mean", "log_sd", "thresholds")
            if getattr(document, name) is not None
        }
        forms = (
            [{"scores"}, {"mean", "thresholds"}] if node.variable.discrete else [{"mean", "log_sd"}]
        )
        if stated not in forms or document.scores == {}:
            wanted = (
                "`scores`, or `mean` and `thresholds`"
                if node.variable.discrete
                else "`mean` and `log_sd`"
            )
            raise invalid_cpd(node.name, f"needs {wanted}, and no other of them")
        if document.scores:
            where = f"The CPD of {quoted(node.name)}"
            scored = tuple(state_position(node.variable, state, where) for state in document.scores)
            if len(set(scored)) < len(scored):
                raise invalid_cpd(node.name, "scores one state twice")
            return cls(
                node.variable, node.parents, _sums(node, list(document.scores.values())), scored
            )
        assert document.mean is not None
        spread = _sums(node, [document.log_sd]) if document.log_sd else None
        thresholds = np.array(document.thresholds or (), np.float64)
        return cls(
            node.variable, node.parents, _sums(node, [document.mean]), (), spread, thresholds
        )


def _moved(sums: Sums, parents: Mapping[str, Variable], sources: Sources) -> Sums:
    """parents: by their old names. The terms of any other are dropped."""
    terms, parts = [], [sums.values[:, :1]]
    for at, term in enumerate(sums.design.terms):
        if any(axis.parent.name not in parents for axis in term):
            continue
        values, axes = sums.of_term(at), []
        for place, axis in enumerate(term, 1):
            parent = parents[axis.parent.name]
            if axis.parent.name in sources:
                values = values.take(list(sources[axis.parent.name]), place)
            axes.append(Axis.of_label(parent) if parent.discrete else Axis(parent, axis.knots))
        terms.append(tuple(axes))
        parts.append(values.reshape(len(values), -1))
    return Sums(Design(terms), np.hstack(parts))


def _points(axis: Axis) -> list[str] | list[float]:
    return list(axis.parent.states) or axis.knots.tolist()


def _documents(sums: Sums) -> list[Json]:
    found: list[Json] = [
        {"intercept": own, "curves": {}, "pairs": []} for own in sums.values[:, 0].tolist()
    ]
    for at, term in enumerate(sums.design.terms):
        names, points = [axis.parent.name for axis in term], [_points(axis) for axis in term]
        for document, y in zip(found, sums.of_term(at).tolist(), strict=True):
            if len(term) == 1:
                document["curves"][names[0]] = {"x": points[0], "y": y}
            else:
                document["pairs"].append({"parents": names, "x": points, "y": y})
    return found


def _sums(node: Node, documents: Sequence[Sum]) -> Sums:
    """The states of a class share their knots."""
    by_name, parts, terms = {parent.name: parent for parent in node.parents}, [], None
    for document in documents:
        listed: list[tuple[Sequence[str], Sequence[Points], object]]
        listed = [((name,), (own.x,), own.y) for name, own in document.curves.items()]
        listed += [(pair.parents, pair.x, pair.y) for pair in document.pairs]
        own_terms, values = [], [np.array([document.intercept])]
        for names, points, y in listed:
            if unknown := [name for name in names if name not in by_name]:
                raise invalid_cpd(
                    node.name, f"has a curve for {quoted(unknown[0])}, which is no parent"
                )
            axes, places = zip(
                *(_axis(node, by_name[n], x) for n, x in zip(names, points, strict=True)),
                strict=True,
            )
            own_terms.append(axes)
            values.append(_values(node, axes, places, y))
        if terms is not None and _outline(terms) != _outline(own_terms):
            raise invalid_cpd(node.name, "needs the same curves, pairs and knots for each state")
        terms = terms or own_terms
        parts.append(np.concatenate(values))
    return Sums(Design(terms or ()), np.array(parts))


def _outline(terms: Sequence[Term]) -> list[list[tuple[str, list[float]]]]:
    return [[(axis.parent.name, axis.knots.tolist()) for axis in term] for term in terms]


def _axis(node: Node, parent: Variable, points: Points) -> tuple[Axis, list[int]]:
    """And the place of each point. A state that is left out has the value 0."""
    if parent.discrete:
        where = f"A curve of {quoted(node.name)}"
        places = [state_position(parent, label_of(point), where) for point in points]
        if len(set(places)) < len(places):
            raise invalid_cpd(node.name, f"lists a state of {quoted(parent.name)} twice")
        return Axis.of_label(parent), places
    if any(isinstance(point, str) for point in points):
        raise invalid_cpd(node.name, f"needs numbers as the knots of {quoted(parent.name)}")
    return Axis(parent, np.array(points, np.float64)), list(range(len(points)))


def _values(node: Node, term: Term, places: Sequence[list[int]], y: Any) -> Floats:
    lengths = [len(y)] + ([*{*map(len, y)}] if len(term) > 1 else [])
    if lengths != [*map(len, places)]:
        raise invalid_cpd(node.name, f"needs one `y` for each `x` of {quoted(term[0].parent.name)}")
    found = np.zeros([axis.size for axis in term])
    found[np.ix_(*places)] = y
    return found.ravel()
