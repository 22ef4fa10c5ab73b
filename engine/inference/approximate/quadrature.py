"""Missing Gaussian numbers above nonlinear nodes, integrated out on points, many rows at once.

Given the states of their discrete parents, the Gaussian evidence leaves those numbers a normal
posterior, mean + L z. Points z are laid over it, and at each one the rest is exact. One or two
numbers get an even grid, on which the trapezoid rule converges geometrically. More get randomly
shifted Sobol points. Either is refined until it is precise, or else gives the row up to sampling.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.data import Batch, Layout
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.points import RADIUS, Grid, Rule, Sobol
from engine.inference.approximate.precision import ROUNDING, Estimate, Precision
from engine.inference.distributions import Distribution, NormalMixture
from engine.inference.exact.plan import Beliefs, Plan
from engine.inference.exact.terms import LinkedGaussians
from engine.inference.rates import ASK_FOR_LESS, NS, US, on_threads, row_bytes
from engine.threads import ordered_map
from engine.variables import configurations

_FLOATS_AT_ONCE = 2**20
_MOST_FLOATS = 2**24
"""Of one row's points."""
_POINTS = 4096, 2**17
"""The bounds on one row's points, between which `samples` decides."""
_MOST_NUMBERS = 256
_SPARE_CELLS = 2**19
"""What a row's points may hold beyond twice the cells that sampling would draw."""
_WIDEST_STEP = {1: 1 / 16, 2: 1 / 4}
"""Of a grid that is to give a whole distribution."""
_RARE = 0.01
"""Evidence less likely than this may have its causes where no Sobol point lies."""


class _Frames(NamedTuple):
    """For each row and joint state of the parents: mean (R, C, D) and L (R, C, D, D)."""

    means: Floats
    roots: Floats

    def take(self, rows: Ints) -> "_Frames":
        return _Frames(self.means[rows], self.roots[rows])


class PointCosts(NamedTuple):
    """The seconds of each piece of `at_once` rows and of each row, and the bytes of both."""

    piece: float
    row: float
    at_once: int
    row_bytes: float
    piece_bytes: float

    def of(self, rows: int) -> Cost:
        pieces = -(-rows // self.at_once)
        held = min(rows * self.row_bytes, max(self.piece_bytes, self.row_bytes))
        return on_threads(Cost(self.piece + self.row * rows / pieces, held), pieces)


class Quadrature:
    """Integrates out the continuous variables that stand in the way of an exact plan.

    most_components: of each continuous target's distribution, or None if none is wanted.
    """

    def __init__(
        self, problem: Conditioning, samples: int, seed: int, most_components: int | None
    ) -> None:
        self._problem, self._samples, self._seed = problem, samples, seed
        network, self._numbers = problem.network, problem.numbers
        variables = [network.layout.by_name[name] for name in problem.targets]
        self._shapes = [v.name for v in variables if most_components and not v.discrete]
        self._most_components = most_components or 0
        self._targets = variables
        states = (v for term in self._blocks(problem.missing) for v in term.scope)
        self._states = Layout(dict.fromkeys(states))
        self._cells = configurations(self._states.variables)
        self._fixed = frozenset([*self._numbers, *self._states.by_name])
        self._width = len(network.nodes) + 3 * sum(v.size or 2 for v in variables)
        self._levels = list(self._affordable_levels())

    @property
    def least_points(self) -> int:
        """For each row. 0 if quadrature cannot be used."""
        return self._levels[0].size * self._cells if self._levels else 0

    def costs(self, row: Batch) -> PointCosts:
        """Any row with the problem's gaps will do. Most rows settle in the first few levels."""
        plan, count = self._problem.plan(self._fixed, self._problem.targets), len(self._numbers)
        assert isinstance(plan, Plan)
        levels = self._levels
        if self._shapes:
            levels = [own for own in levels if own.step <= _WIDEST_STEP[count]] or levels[-1:]
        usual = levels[: 3 if count == 1 else 2]

        def at(points: int) -> Cost:
            own = Cost(
                points * (40 + count * (30 + count) + 4 * self._width) * NS,
                points * (row_bytes(row.layout) + 40 * count + 16 * self._width + 60),
            )
            return plan.cost_of(row, points, mixtures=bool(self._shapes)) + own

        finest, call = levels[-1].size * self._cells, at(1).seconds + 300 * US
        each_point = (at(_POINTS[0]).seconds - at(1).seconds) / _POINTS[0]
        frames = (count + 1) * len(self._problem.network.nodes)
        return PointCosts(
            len(usual) * call + frames * 20 * US,
            sum(own.size for own in usual) * self._cells * each_point
            + self._cells * frames * (30 + count**2 / 8) * NS
            + (30 + 15 * len(self._targets) + 500 * len(self._shapes)) * US,
            self._rows_at_once,
            at(finest).memory + 8 * self._cells * count**2,
            at(max(finest, _FLOATS_AT_ONCE // self._width)).memory,
        )

    @property
    def _rows_at_once(self) -> int:
        return max(_FLOATS_AT_ONCE // (self.least_points * self._width), 1)

    def _blocks(self, hidden: frozenset[str]) -> Iterator[LinkedGaussians]:
        for term in self._problem.gaussian_terms(hidden):
            held = any(node.name in self._numbers for node in term.nodes)
            if held and isinstance(term, LinkedGaussians):
                yield term

    def _affordable_levels(self) -> Iterator[Grid | Sobol]:
        problem, count = self._problem, len(self._numbers)
        if not 0 < count <= _MOST_NUMBERS:
            return
        if any(problem.network.cpds[name].density_only for name in self._numbers):
            return
        gridded = count in RADIUS
        if not gridded and (self._shapes or any(c.density_only for c in problem.nonlinear)):
            return
        most = min(max(self._samples, _POINTS[0]), _POINTS[1], _MOST_FLOATS // self._width)
        nodes, listed = len(problem.network.nodes), problem.listed_parents(self._fixed)
        cells = nodes + sum((configurations(own) - 1) * len(cpd.members) for cpd, own in listed)
        most = min(most, (2 * max(self._samples, 10_000) * nodes + _SPARE_CELLS) // cells)
        # The first Sobol points often leave a row unsettled, so a second level must be affordable.
        if not gridded and Sobol(count, 1).size * self._cells > most:
            return
        for number in range(32):
            level = Grid(count, number) if gridded else Sobol(count, number)
            if (points := level.size * self._cells) > most:
                return
            if not problem.affords(problem.plan(self._fixed, problem.targets), points // 4):
                return
            yield level

    def estimates(self, rows: Batch, streams: Sequence[int]) -> dict[int, Estimate]:
        """By row. Those that the points could not settle are left out."""
        at_once, costs = self._rows_at_once, self.costs(rows)
        afford(costs.of(rows.rows), ASK_FOR_LESS)

        def of_piece(start: int) -> dict[int, Estimate]:
            own = slice(start, start + at_once)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                found = self._refined(rows.take(own), streams[own])
            return {start + row: estimate for row, estimate in found.items()}

        pieces = ordered_map(of_piece, range(0, rows.rows, at_once), lambda _: costs.piece_bytes)
        return {row: estimate for piece in pieces for row, estimate in piece.items()}

    def _refined(self, rows: Batch, streams: Sequence[int]) -> dict[int, Estimate]:
        cases = rows.take(np.arange(rows.rows).repeat(self._cells))
        states = self._states.every_row()
        for name in self._states.by_name:
            cases.column(name)[:] = np.tile(states.column(name), rows.rows)
        frames = self._frames(cases)
        steepness, least_logs = self._steepness(frames), self._least_log_evidence(rows)
        open_ = (np.einsum("rcii->rci", frames.roots) > 0).all((1, 2))
        open_ &= np.isfinite(frames.roots).all((1, 2, 3)) & np.isfinite(frames.means).all((1, 2))
        found: dict[int, Estimate] = {}
        for level in self._levels:
            last = level is self._levels[-1]
            coarse = level.step > _WIDEST_STEP.get(len(self._numbers), 0)
            if self._shapes and coarse and not last:
                continue
            # Where the steepness is not known, every level is tried.
            due = np.flatnonzero(open_ & (level.resolves(steepness) | np.isnan(steepness) | last))
            at_once = max(_FLOATS_AT_ONCE // (level.size * self._cells * self._width), 1)
            for own in (due[at : at + at_once] for at in range(0, len(due), at_once)):
                rule = level.rule([[self._seed, streams[row]] for row in own])
                beliefs, logs = self._evaluated(cases, own, frames.take(own), rule)
                figures = self._figures(beliefs, logs, rule)
                mendable, lasting = level.errors(figures, steepness[own])
                figures, scales = figures[..., 0], self._scales(figures[..., 0])
                sampling_errors = scales / math.sqrt(self._samples)
                settled = (mendable <= level.tolerance * sampling_errors).all(0) | last
                good = (mendable + lasting <= sampling_errors).all(0)
                good &= figures[0] > least_logs[own]
                open_[own[settled]] = False
                random = isinstance(level, Sobol)
                unseen = 1 / max(self._samples, level.size) if random else ROUNDING
                errors = mendable + lasting + ROUNDING * scales
                for at in np.flatnonzero(settled & good).tolist():
                    stream = streams[own[at]] if random else 0
                    estimate = self._estimate(figures[:, at], errors[:, at], unseen, stream)
                    for name in self._shapes:
                        whole = self._distribution(beliefs, name, logs, at, rule, level.step)
                        estimate.distributions[name] = whole
                    found[int(own[at])] = estimate
        return found

    def _frames(self, cases: Batch) -> _Frames:
        """Column j of L is how far the means move when number j is set one sd above its own."""
        count, cpds = len(self._numbers), self._problem.network.cpds
        means, roots = np.empty((cases.rows, count)), np.zeros((cases.rows, count, count))
        probe, certain = cases.take(slice(None)), np.ones((1, cases.rows))
        for block in self._blocks(self._problem.missing.difference(self._states.by_name)):
            names = [node.name for node in block.nodes if node.name in self._numbers]
            places = [self._numbers.index(name) for name in names]
            before = block.moments(cpds, probe, certain)
            means[:, places] = np.transpose([before[name][0] for name in names])
            for at, (name, place) in enumerate(zip(names, places, strict=True)):
                roots[:, place, place] = before[name][1]
                if later := list(zip(names[at + 1 :], places[at + 1 :], strict=True)):
                    probe.column(name)[:] = before[name].sum(0)
                    after = block.moments(cpds, probe, certain)
                    for other, row in later:
                        roots[:, row, place] = after[other][0] - before[other][0]
                    before = after
        shape = -1, self._cells, count
        return _Frames(means.reshape(shape), roots.reshape(*shape, count))

    def _steepness(self, frames: _Frames) -> Floats:
        """(R,): the most that a nonlinear node's logits change over one sd. NaN if unknown."""
        found = np.zeros(len(frames.means))
        for cpd in self._problem.nonlinear:
            if (slopes := cpd.logit_slopes) is None:
                return np.full(len(found), np.nan)
            along = np.zeros((len(slopes), len(self._numbers)))
            for parent, own in zip(cpd.continuous_parents, slopes.T, strict=True):
                if parent.name in self._numbers:
                    along[:, self._numbers.index(parent.name)] = own
            found = np.maximum(found, np.linalg.norm(along @ frames.roots, axis=3).max((1, 2)))
        return found

    def _least_log_evidence(self, rows: Batch) -> Floats:
        """(R,): at or below it, the points may have missed what explains the row."""
        problem = self._problem
        if isinstance(self._levels[0], Grid) or not problem.stand_ins:
            return np.full(rows.rows, -np.inf)
        if not problem.affords(problem.plan((), relaxed=True), 1):
            return np.full(rows.rows, np.inf)
        most = problem.log_joint(rows, (), relaxed=True)
        return most + math.log(_RARE) + sum(math.log(c.variable.size) for c in problem.stand_ins)

    def _evaluated(
        self, cases: Batch, rows: Ints, frames: _Frames, rule: Rule
    ) -> tuple[Beliefs, Floats]:
        """The exact answer at each point, and (R, C, P) the logarithms of the points' masses."""
        own = (rows[:, None] * self._cells + np.arange(self._cells)).ravel()
        points = cases.take(own.repeat(rule.z.shape[1]))
        values = frames.means[..., None] + frames.roots @ rule.z.transpose(0, 2, 1)[:, None]
        for at, name in enumerate(self._numbers):
            points.column(name)[:] = values[:, :, at].ravel()
        beliefs = self._problem.beliefs(points, self._fixed, bool(self._shapes))
        log_sizes = np.log(np.einsum("rcii->rci", frames.roots)).sum(2, keepdims=True)
        logs = beliefs.log_evidence.reshape(len(rows), self._cells, -1)
        return beliefs, logs + log_sizes + rule.log_volumes[:, None]

    def _figures(self, beliefs: Beliefs, logs: Floats, rule: Rule) -> Floats:
        """(F, R, M): the log-evidence and then each target's posterior, by each of the subsets."""
        largest = logs.max((1, 2), keepdims=True)
        shares = np.exp(logs - largest)
        totals = shares.sum(1) @ rule.subsets

        def mean_of(values: Floats) -> Floats:
            return (values * shares).sum(-2) @ rule.subsets / totals

        figures = [largest[:, 0] + np.log(totals)]
        for target in self._targets:
            posterior = beliefs.posteriors[target.name].reshape(-1, *logs.shape)
            if target.discrete:
                figures += list(mean_of(posterior))
            else:
                mean = mean_of(posterior[0])
                squares = mean_of((posterior[0] - mean[:, :1, None]) ** 2 + posterior[1] ** 2)
                figures += [mean, np.sqrt(squares - (mean - mean[:, :1]) ** 2)]
        return np.array(figures)

    def _spans(self) -> Iterator[tuple[str, bool, slice]]:
        at = 1
        for target in self._targets:
            yield target.name, target.discrete, slice(at, at := at + (target.size or 2))

    def _scales(self, figures: Floats) -> Floats:
        """(F, R): about the error that each figure would have from a single draw."""
        scales = np.full(figures.shape, 2.0)
        for _, discrete, span in self._spans():
            p = figures[span].clip(0, 1)
            scales[span] = 2 * np.sqrt(p * (1 - p)) + 0.01 if discrete else figures[span][1]
        return scales

    def _estimate(self, figures: Floats, errors: Floats, unseen: float, stream: int) -> Estimate:
        """unseen: the probability that may lie between or beyond the points."""
        posteriors, own_errors = {}, {}
        for name, discrete, span in self._spans():
            posteriors[name] = figures[span].clip(0, 1) if discrete else figures[span]
            own_errors[name] = (
                errors[span] + unseen if discrete else errors[span][:1] + unseen * figures[span][1]
            )
        samples, error = self._samples, float(errors[0])
        precision = Precision(samples, float(samples), error, own_errors, stream, quadrature=True)
        return Estimate(float(figures[0]) + self._problem.log_offset, posteriors, precision, {})

    def _distribution(
        self, beliefs: Beliefs, name: str, logs: Floats, row: int, rule: Rule, step: float
    ) -> Distribution:
        """Each point's mixture, widened to meet its neighbours' and drawn in to keep the sd."""
        own = slice(row * logs[row].size, (row + 1) * logs[row].size)
        mixture, shape = beliefs.mixtures[name].take(own), logs[row].shape
        shares = np.exp(logs[row] - logs[row].max())
        within = shares / shares.sum(1, keepdims=True).clip(1e-300)
        means = beliefs.posteriors[name][0, own].reshape(shape)
        gaps = means - (within * means).sum(1, keepdims=True)
        z_variance = (within @ rule.z[0] ** 2 - (within @ rule.z[0]) ** 2).mean(1, keepdims=True)
        blurred = ((0.7 * step) ** 2 / z_variance.clip(1e-300)).clip(0, 1)
        added = np.broadcast_to(blurred * (within * gaps**2).sum(1, keepdims=True), shape)
        moved = NormalMixture(
            mixture.weights,
            mixture.means - ((1 - np.sqrt(1 - blurred)) * gaps).ravel(),
            np.sqrt(mixture.sds**2 + added.ravel()),
        )
        return moved.pooled(shares.ravel() / shares.sum(), self._most_components)
