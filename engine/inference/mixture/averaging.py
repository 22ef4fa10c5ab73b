"""A mixture's head, averaged over the inputs that a row lacks.

A few missing labels are listed, which is exact. Otherwise the body is drawn from its exact
posterior, on one Latin hypercube that every row shares. So a row's answer follows from its own
cells and the seed alone, and two rows that differ in one cell differ by little else.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from engine.arrays import Codes, Flags, Floats, Ints
from engine.cost import Cost, afford, checkpoint
from engine.data import Batch, concatenate
from engine.inference.approximate.precision import ROUNDING, Precision
from engine.inference.distributions import (
    Distribution,
    NormalMixture,
    WeightedDraws,
    first_reaching,
)
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Beliefs, Plan, Purpose, required
from engine.inference.exact.planning import Planner
from engine.inference.listing import completion_counts, completions
from engine.inference.mixture.plan import (
    MOST_COMPONENTS,
    MixturePlan,
    head_purpose,
    inputs_of,
    normalised,
)
from engine.inference.mixture.shape import MixtureShape
from engine.inference.rates import DRAW_FEWER, NS, US, on_threads, row_bytes
from engine.inference.transformed import coarse_scores
from engine.network import Network
from engine.threads import ordered_map
from engine.variables import Variable

MOST_LISTED = 64
STAGES = 128, 1024
"""Draws. A row takes the second only if the first leaves it unsettled."""

DRAWN_ALIKE = "Missing cells were drawn from their exact posterior, alike in every request."

_SETTLED_PROBABILITY, _SETTLED_SAMPLES = 0.01, 100
_DRAWS_AT_ONCE, _CELLS_AT_ONCE = 2**15, 2**21
_SHARE_UNSETTLED = 0.5
_NEVER_FEWER = 2**31
"""Stated as a row's `samples`, since other rows never take draws from it."""


@dataclass(frozen=True, eq=False)
class Averaged(Beliefs):
    """Beliefs that are averaged over the missing inputs of a mixture's head.

    precisions: of each row, unless they were listed. draws: posteriors that are no mixtures.
    """

    precisions: Sequence[Precision] = ()
    draws: dict[str, Distribution] = field(default_factory=dict)


def rows_to_average(
    network: Network, shape: MixtureShape, batch: Batch, asked: Sequence[str]
) -> Flags:
    """The rows that lack an input of a head which is observed in them, or is asked for."""
    shown = [name for name in shape.head if name not in batch.absent]
    inputs = inputs_of(network, shape, frozenset([*shown, *asked]))
    rows = ~batch.observed(inputs)
    if shape.head.isdisjoint(asked):
        rows &= np.any([~batch.missing(name) for name in shown], 0)
    return rows


@dataclass(eq=False)
class Averaging:
    """Averages the beliefs of a mixture's head over the posterior of its missing inputs.

    stages: as `STAGES`. shapes: whole distributions are wanted. exact: refuse to draw.
    """

    network: Network
    planner: Planner
    targets: Sequence[str]
    soft: Mapping[str, Floats]
    stages: Sequence[int]
    seed: int
    shapes: bool
    exact: bool

    @cached_property
    def _shape(self) -> MixtureShape:
        assert self.planner.mixture is not None
        return self.planner.mixture

    @cached_property
    def _inputs(self) -> frozenset[str]:
        return inputs_of(self.network, self._shape, self._shape.head)

    def _purpose(self, hidden: frozenset[str], absent: frozenset[str]) -> Purpose:
        hidden = hidden.union(self._discrete_targets, self.soft)
        return Purpose(hidden, absent, tuple(self.targets), (*self.soft,))

    def _plan(self, purpose: Purpose) -> MixturePlan:
        plan = required(self.planner.plan(purpose))
        assert isinstance(plan, MixturePlan)
        return plan

    def _body_plan(self, targets: Sequence[str] = ()) -> MixturePlan:
        return self._plan(Purpose(frozenset(self.network.nodes), self._shape.head, (*targets,)))

    def _head_plan(self, batch: Batch) -> Plan:
        head, network = self._shape.head, self.network
        purpose = head_purpose(self._purpose(batch.incomplete, batch.absent), head)
        most = self.planner.most_bytes
        return self.planner.remembered(
            ("head", purpose), lambda _: Plan(network, purpose, most, among=head)
        )

    def _counts(self, batch: Batch) -> Ints:
        """How many completions each row is listed as, or 0 if it is drawn."""
        counts = completion_counts(batch, self._input_labels)
        numbers_shown = batch.observed(self._inputs - {label.name for label in self._input_labels})
        most = MOST_LISTED * (64 if self.exact else 1)
        return np.where(numbers_shown & (counts <= most), counts, 0)

    def _draws_at_once(self) -> int:
        return min(_DRAWS_AT_ONCE, _CELLS_AT_ONCE // len(self.network.nodes))

    def cost(self, batch: Batch, copies: int = 1) -> Cost:
        counts, body, head = self._counts(batch), self._body_plan(), self._head_plan(batch)
        listed, drawn = copies * int(counts.sum()), copies * int((counts == 0).sum())
        some = batch.take(slice(None, None, batch.rows // 64 + 1))
        whole = (
            completions(some.take(self._counts(some) > 0), self._input_labels)[0]
            if listed
            else some
        )
        seconds = body.pass_cost(whole, listed).seconds + head.pass_cost(some, listed).seconds
        share = 1.0
        for stage in self.stages if drawn else ():
            rows, share = max(round(drawn * share), 1), _SHARE_UNSETTLED
            seconds += body.pass_cost(some, rows, Pass.DRAWS, rows * stage).seconds
            seconds += head.pass_cost(some, rows * stage, mixtures=self.shapes).seconds
            seconds += rows * (20 * US + stage * len(self.targets) * 100 * NS)
        if drawn and (
            targets := [name for name in self._body_targets if name in self._discrete_targets]
        ):
            seconds += self._body_plan(targets).pass_cost(some, drawn).seconds
        at_once = max(min(self._draws_at_once(), listed + drawn * self.stages[-1]), self.stages[-1])
        floats = at_once * (body.floats_per_draw + head.floats_per_row + 4 * len(self.targets))
        piece = Cost(0, 8 * floats + 3 * at_once * row_bytes(batch.layout) + 2**25)
        return Cost(seconds, on_threads(piece, (listed + drawn * self.stages[-1]) / at_once).memory)

    @cached_property
    def _input_labels(self) -> list[Variable]:
        return [v for v in self.network.layout.discrete if v.name in self._inputs]

    @cached_property
    def _body_targets(self) -> list[str]:
        return [name for name in self.targets if name not in self._shape.head]

    def beliefs(self, batch: Batch) -> Iterator[tuple[Ints, Averaged]]:
        """The companions must be filled in."""
        afford(self.cost(batch), DRAW_FEWER)
        counts = self._counts(batch)
        if self.exact and not counts.all():
            self._plan(self._purpose(batch.incomplete, batch.absent))
        for count in np.unique(counts[counts > 0]).tolist():
            pieces = self._pieces(np.flatnonzero(counts == count), count * 8)
            yield from ordered_map(lambda own: (own, self._listed(batch.take(own))), pieces)
        left = np.flatnonzero(counts == 0)
        for draws in self.stages:
            unsettled = [left[:0]]

            def run(own: Ints, draws: int = draws) -> tuple[Ints, Averaged]:
                return own, self._drawn(batch.take(own), draws)

            for rows, found in ordered_map(run, self._pieces(left, draws)):
                again = np.array(
                    [not _settled(own, self._discrete_targets) for own in found.precisions]
                )
                again &= draws != self.stages[-1]
                unsettled.append(rows[again])
                if not again.all():
                    yield rows[~again], _taken(found, np.flatnonzero(~again))
            left = np.concatenate(unsettled)

    @cached_property
    def _discrete_targets(self) -> list[str]:
        return [name for name in self.targets if self.network.layout.by_name[name].discrete]

    def _pieces(self, rows: Ints, each: int) -> list[Ints]:
        at_once = max(self._draws_at_once() // each, 1)
        return [rows[start : start + at_once] for start in range(0, len(rows), at_once)]

    def _listed(self, batch: Batch) -> Averaged:
        rows, _ = completions(batch, self._input_labels)
        inner = [name for name in self.targets if name not in self._inputs]
        plan = self._plan(
            Purpose(
                (
                    rows.incomplete.union(n for n in inner if n in self._discrete_targets)
                    | {*self.soft}
                )
                - self._inputs,
                rows.absent,
                tuple(inner),
                tuple(name for name in self.soft if name not in self._inputs),
            )
        )
        found = plan.beliefs(self.network, plan.tables(self.network), rows, self.soft, self.shapes)
        logs = found.log_evidence + self._soft_logs(rows, self._inputs)
        total, shares = normalised(logs.reshape(batch.rows, -1))
        posteriors, mixtures = self._pooled(batch, found, shares)
        for name in (name for name in self.targets if name in self._inputs):
            variable, cells = rows.layout.by_name[name], batch.column(name)
            if variable.discrete:
                posteriors[name] = _by_state(rows.column(name), shares, variable.size)
            else:
                posteriors[name] = np.stack([cells, np.zeros(batch.rows)]) * (total > -np.inf)
                mixtures |= {name: NormalMixture.certain(cells)} if self.shapes else {}
        return Averaged(total, posteriors, mixtures=mixtures)

    def _soft_logs(self, rows: Batch, among: Collection[str]) -> Floats | float:
        with np.errstate(divide="ignore"):
            return sum(
                (np.log(own)[rows.column(n)] for n, own in self.soft.items() if n in among), 0.0
            )

    def _pooled(
        self, batch: Batch, found: Beliefs, shares: Floats
    ) -> tuple[dict[str, Floats], dict[str, NormalMixture]]:
        """Of the (N, C) completions in `found`."""
        posteriors, mixtures = {}, {}
        for name, own in found.posteriors.items():
            variable, own = batch.layout.by_name[name], own.reshape(-1, *shares.shape)
            if variable.discrete:
                posteriors[name] = (own * shares).sum(2)
                continue
            origin = own[0, :, :1]
            mean = origin + ((own[0] - origin) * shares).sum(1, keepdims=True)
            variance = ((own[1] ** 2 + (own[0] - mean) ** 2) * shares).sum(1)
            posteriors[name] = np.stack([mean[:, 0], np.sqrt(variance)])
            if self.shapes:
                parts = found.mixtures[name]
                arrays = parts.weights * shares.ravel(), parts.means, parts.sds
                whole = NormalMixture(*(each.T.reshape(batch.rows, -1).T for each in arrays))
                mixtures[name] = coarse_scores(variable.transform, whole, MOST_COMPONENTS)
        return posteriors, mixtures

    def weighted_draws(self, batch: Batch, draws: int) -> tuple[Floats, Batch, Beliefs, Floats]:
        """The body's log-probability, its draws, the head's beliefs in each, and their weights."""
        origins, cube = np.arange(batch.rows).repeat(draws), _Hypercube(draws, self.seed)
        logs, drawn = self._body_plan().body_draws(self.network, batch, origins, cube)
        head = self._head_plan(batch)
        found = head.beliefs(self.network, head.tables(self.network), drawn, self.soft, self.shapes)
        body = self.network.nodes.keys() - self._shape.head
        weights = found.log_evidence + self._soft_logs(drawn, body)
        return logs, drawn, found, np.where(logs[origins] > -np.inf, weights, -np.inf)

    def resampled(self, batch: Batch, count: int, rng: np.random.Generator) -> Batch:
        """Each row `count` times over, with its body drawn given its head."""
        afford(self.cost(batch), DRAW_FEWER)
        draws, parts = self.stages[-1], []
        for rows in self._pieces(np.arange(batch.rows), draws):
            _, drawn, _, weights = self.weighted_draws(batch.take(rows), draws)
            shares = normalised(weights.reshape(len(rows), draws))[1]
            picks = first_reaching(shares.T, 1 - rng.random((count, len(rows))))
            parts.append(drawn.take((picks + draws * np.arange(len(rows))).T.ravel()))
        return concatenate(parts)

    def _drawn(self, batch: Batch, draws: int) -> Averaged:
        checkpoint()
        logs, drawn, head, weights = self.weighted_draws(batch, draws)
        total, shares = normalised(weights.reshape(batch.rows, draws))
        posteriors, mixtures = self._pooled(batch, head, shares)
        errors = {
            name: _errors(
                own.reshape(-1, *shares.shape)[: len(own) if name in self._discrete_targets else 1],
                shares,
            )
            for name, own in head.posteriors.items()
        }
        whole: dict[str, Distribution] = {}
        if labels := [name for name in self._body_targets if name in self._discrete_targets]:
            plan = self._body_plan(labels)
            before = plan.beliefs(self.network, plan.tables(self.network), batch, {})
        for name in self._body_targets:
            cells = drawn.column(name).reshape(shares.shape)
            if size := batch.layout.by_name[name].size:
                # A state's exact prior times its draws' mean weight, so no rare one is lost.
                counts = _by_state(cells.ravel(), np.ones(shares.shape), size)
                ratio = (_by_state(cells.ravel(), shares, size) + 1 / draws) / (counts + 1)
                ratio *= self.soft.get(name, np.ones(size))[:, None] > 0
                joint = before.posteriors[name] * ratio
                posteriors[name] = p = joint / np.maximum(joint.sum(0), 1e-300)
                excess = np.maximum((shares**2).sum(1) - 1 / draws, 0.0)
                errors[name] = np.sqrt(p * (1 - p).clip(0) * excess)
            else:
                masses = batch.layout.by_name[name].masses
                own = whole[name] = WeightedDraws.of(cells.T, shares.T, masses)
                posteriors[name] = np.stack([own.mean, own.sd])
                errors[name] = _errors(cells[None], shares)
        squares = (shares**2).sum(1)
        sizes = np.where(squares > 0, 1 / np.maximum(squares, 1e-300), 0.0).round(6)
        of_logs = np.sqrt(np.maximum(squares - 1 / draws, 0.0)) + ROUNDING
        precisions = [
            Precision(
                _NEVER_FEWER, size, error, {n: own[:, at] + ROUNDING for n, own in errors.items()}
            )
            for at, (size, error) in enumerate(zip(sizes.tolist(), of_logs.tolist(), strict=True))
        ]
        logs = logs + total - np.log(draws)
        for own_posterior in posteriors.values():
            own_posterior[:, logs == -np.inf] = 0
        return Averaged(
            logs, posteriors, precisions, whole if self.shapes else {}, mixtures=mixtures
        )


class _Hypercube:
    """Each call is a new dimension: one number in each c-th of (0, 1), in an order of its own."""

    def __init__(self, draws: int, seed: int) -> None:
        self._draws, self._seed, self._dimension = draws, seed, 0

    def __call__(self, places: Ints) -> Floats:
        self._dimension += 1
        points = _points if self._draws <= STAGES[-1] else _points.__wrapped__
        return points(self._draws, self._seed, self._dimension)[places % self._draws]


@lru_cache(maxsize=512)
def _points(draws: int, seed: int, dimension: int) -> Floats:
    rng = np.random.default_rng([seed, draws, dimension])
    return ((rng.permutation(draws) + rng.random(draws)) / draws).clip(1e-16, 1 - 1e-15)


def _by_state(codes: Codes, shares: Floats, size: int) -> Floats:
    """(states, N): the sum of each row's (N, C) shares in each state."""
    rows = len(shares)
    cells = np.maximum(codes, 0).astype(np.int64) * rows + np.arange(rows).repeat(shares.shape[1])
    return np.bincount(cells, shares.ravel(), size * rows).astype(np.float64).reshape(size, rows)


def _errors(values: Floats, shares: Floats) -> Floats:
    """(V, N): of the weighted means of (V, N, C) values, as if the draws were independent."""
    gaps = values - (values * shares).sum(2, keepdims=True)
    return np.sqrt(((gaps * shares) ** 2).sum(2))


def _settled(precision: Precision, labels: Sequence[str]) -> bool:
    worst = max((precision.posteriors[name].max() for name in labels), default=0.0)
    return worst <= _SETTLED_PROBABILITY and precision.effective_sample_size >= _SETTLED_SAMPLES


def _taken(found: Averaged, rows: Ints) -> Averaged:
    draws: dict[str, Distribution] = {
        name: WeightedDraws(own.values[:, rows], own.weights[:, rows], own.point_masses)
        for name, own in found.draws.items()
        if isinstance(own, WeightedDraws)
    }
    return Averaged(
        found.log_evidence[rows],
        {name: own[:, rows] for name, own in found.posteriors.items()},
        [found.precisions[row] for row in rows.tolist()],
        draws,
        mixtures={name: own.take(rows) for name, own in found.mixtures.items()},
    )
