"""What a row would say without one of its cells: explanations and surprising cells."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.analyses import on_scores
from engine.inference.analyses.conditionals import (
    Blanket,
    Conditionals,
    conditionals_cost,
    exact_conditionals,
    table_cost,
)
from engine.inference.analyses.peaks import FLAT, LogDensity, highest_peak, sd_around
from engine.inference.answers import (
    Answers,
    Method,
    Routes,
    advice_for,
    infer,
    infer_distributions,
    inference_cost,
    without,
)
from engine.inference.distributions import quantiles_cost
from engine.inference.exact.planning import Planner
from engine.inference.overflow import numbered
from engine.inference.patterns import as_if_observed
from engine.inference.prediction import typical_components
from engine.inference.rates import NS, US, densities_cost, over, row_bytes, walk_cost
from engine.inference.sampling import sample
from engine.network import Network

_CELLS_AT_ONCE = 2**22
_LEVELS = (np.arange(32) + 0.5) / 32
_MOST_POINTS = 64
_TYPICAL_ROWS = 1024
_DISTRIBUTIONS_AT_ONCE = 1024
_COMPONENTS = 128
_FEW_SAMPLES = 1000
_NOISE = 0.01
_CALLS, _POINTS = 20, 170
"""That the search for a number's peak and sd usually takes."""


class LeavingOut:
    """Answers questions about rows with one cell at a time left out.

    sampled: some figure so far was not exact.
    """

    def __init__(self, network: Network, planner: Planner, method: Method) -> None:
        self._network, self._planner, self._method = network, planner, method
        self._advice, self.sampled = advice_for(method), False

    def surprises(self, batch: Batch, logs: Floats, exact: Flags) -> Conditionals:
        """Of every observed cell. logs: each row's log-likelihood. exact: where that is exact."""
        afford(self.surprises_cost(batch), f"Send fewer rows, or set `cells` to 0. {self._advice}")
        names = [name for name in self._network.order if name not in batch.absent]
        found = self._exact(batch, logs, names)
        for name in names:
            if not len(rows := found.pending_rows(name)):
                continue
            if batch.layout.by_name[name].transform:
                self._on_scores(name, batch, rows, found)
            elif batch.layout.by_name[name].discrete:
                answers = self._inferred(self._rest(batch.take(rows), name), [name])
                with np.errstate(divide="ignore"):
                    found.set_label(name, rows, np.log(answers.posteriors[name]))
            elif not (blanket := Blanket(self._network, name)).linear:
                local = (batch.observed(blanket.layout.by_name) & (logs > -np.inf))[rows]
                near = batch.select(blanket.layout)
                self._along(name, near, rows[local], blanket.log_density, found)
                self._along(name, batch, rows[~local & exact[rows]], self._log_evidence, found)
        left = found.pending.copy()
        for name in compress(found.positions, np.ravel(left.any(1))):
            self._modes_of_posteriors(name, batch, found)
        self._against_modes(batch, logs, left, found)
        return found

    def contributions(self, batch: Batch, target: str, labels: Ints) -> dict[str, Floats]:
        """By column, (N,): the log-odds of each row's label, less what they are without that cell.

        NaN where the cell is missing; not finite where it leaves no doubt.
        """
        advice = f"Send fewer rows, or leave out `explain`. {self._advice}"
        afford(self.contributions_cost(batch, target), advice)
        size = batch.layout.by_name[target].size
        names = [name for name in self._network.nodes if name not in batch.absent]
        found = {name: np.full(batch.rows, np.nan) for name in names}
        at_once = max(_CELLS_AT_ONCE // (size * len(self._network.nodes)), 1)
        for start in range(0, batch.rows, at_once):
            rows = np.arange(start, min(start + at_once, batch.rows))
            # In logarithms of the joint, thousands of columns cannot round the odds to certainty.
            each = batch.take(np.tile(rows, size))
            each.column(target)[:] = np.arange(size).repeat(len(rows))
            logs = self._log_evidence(each)
            whole, cells = _log_odds(logs, labels[rows]), self._exact(each, logs, names)
            for name in names:
                left = cells.log_rest[cells.positions[name]]
                if len(rest := cells.pending_rows(name)):
                    left[rest] = self._log_evidence(without(each.take(rest), [name]))
                with np.errstate(invalid="ignore"):
                    change = whole - _log_odds(left, labels[rows])
                # Certain with the cell and without it: the others decide.
                found[name][rows] = np.where(np.isnan(change), 0.0, change)
        return {name: np.where(batch.missing(name), np.nan, own) for name, own in found.items()}

    def surprises_cost(self, batch: Batch) -> Cost:
        network, names = self._network, [n for n in batch.layout.by_name if n not in batch.absent]
        cost, left = conditionals_cost(network, self._exact_planner, batch, names)

        def of_label(name: str) -> Cost:
            return self._cost(self._rest(batch.take(left[name]), name), [name])

        def of_number(name: str) -> Cost:
            blanket, own = Blanket(network, name), batch.take(left[name])
            if batch.layout.by_name[name].transform:
                components = typical_components(network, rest := self._rest(own, name), name)
                return self._cost(rest, [name]).then(quantiles_cost(2 * own.rows, components))
            local = own.observed(blanket.layout.by_name) & (not blanket.linear)
            at_once = min(own.rows * _MOST_POINTS, _CELLS_AT_ONCE // len(blanket.layout.variables))
            found = Cost(memory=at_once * (2 * row_bytes(blanket.layout) + 80))
            if local.any():
                points = local.sum() * _POINTS / _CALLS
                call = densities_cost(blanket.cpds, points) + Cost(100 * US + points * 60 * NS)
                found += Cost(call.seconds * _CALLS)
            if (rest := own.take(~local)).rows:
                found = found.then(self._number_cost(name, rest, blanket.linear))
            return found

        labels = [name for name in left if batch.layout.by_name[name].discrete]
        numbers = [name for name in left if not batch.layout.by_name[name].discrete]
        typical = walk_cost(network, _TYPICAL_ROWS) if numbers else Cost()
        cost = cost.then(over(labels, of_label)).then(over(numbers, of_number))
        return cost + typical + table_cost(batch, 1)

    def _number_cost(self, name: str, batch: Batch, linear: bool) -> Cost:
        """Of a number whose neighbours do not settle it."""
        network, planner = self._network, self._planner
        rows = Routes(network, planner, batch, method=self._method)
        if not (rows.approximate or linear):
            own = batch.take(slice(max(_CELLS_AT_ONCE // (_MOST_POINTS * len(batch.variables)), 1)))
            widest = self._cost(own, copies=_MOST_POINTS).repeated(0)
            usual = self._cost(own, copies=_POINTS // _CALLS).repeated(_CALLS)
            return usual.then(widest).repeated(batch.rows / own.rows)
        own = without(batch.take(slice(_DISTRIBUTIONS_AT_ONCE)), [name])
        modes = Routes(network, planner, own, [name], None, self._for_modes, _COMPONENTS).cost
        kept = own.rows * (_FEW_SAMPLES if rows.approximate else _COMPONENTS)
        modes += Cost(
            own.rows * 5000 * US + kept * _POINTS * 40 * NS, 24 * kept + 100 * min(16 * kept, 2**20)
        )
        return modes.repeated(batch.rows / own.rows).then(rows.cost)

    def contributions_cost(self, batch: Batch, target: str) -> Cost:
        size, nodes = batch.layout.by_name[target].size, len(self._network.nodes)
        names = [name for name in self._network.nodes if name not in batch.absent]
        own = as_if_observed(batch.take(slice(max(_CELLS_AT_ONCE // (size * nodes), 1))), [target])
        cost, left = conditionals_cost(self._network, self._exact_planner, own, names, size)

        def of_cell(name: str) -> Cost:
            return self._cost(without(own.take(left[name]), [name]), copies=size)

        cost = cost.then(self._cost(own, copies=size)).then(over(list(left), of_cell))
        cost += table_cost(own, size)
        rows = own.rows * size
        cost += Cost(len(names) * (40 * US + rows * 40 * NS), rows * row_bytes(own.layout))
        results = Cost(memory=16 * len(names) * batch.rows)
        return cost.repeated(batch.rows / max(own.rows, 1)) + results

    def _cost(self, batch: Batch, targets: Sequence[str] = (), copies: int = 1) -> Cost:
        """Of `_inferred`, with a plan of its own."""
        network, planner = self._network, self._planner
        cost = inference_cost(network, planner, batch, targets, None, self._method, copies)
        return cost + planner.planning_cost if copies == 1 else cost

    @property
    def _exact_planner(self) -> Planner | None:
        return None if self._method.kind == "likelihood_weighting" else self._planner

    @property
    def _for_modes(self) -> Method:
        """An error in the mode changes a surprise only by its square, so few draws will do."""
        samples = self._method.samples
        return replace(self._method, samples=min(samples, max(samples // 10, _FEW_SAMPLES)))

    def _exact(self, batch: Batch, logs: Floats, names: list[str]) -> Conditionals:
        return exact_conditionals(self._network, self._exact_planner, batch, logs, names)

    def _rest(self, batch: Batch, name: str) -> Batch:
        """A mixture's body is judged without its head, which keeps that exact and quick."""
        head = self._planner.mixture.head if self._planner.mixture else ()
        return without(batch, [name] if name in head else [name, *head])

    def _on_scores(self, name: str, batch: Batch, rows: Ints, found: Conditionals) -> None:
        transform, network = batch.layout.by_name[name].transform, self._network
        assert transform is not None
        for start in range(0, len(rows), _DISTRIBUTIONS_AT_ONCE):
            own = batch.take(some := rows[start : start + _DISTRIBUTIONS_AT_ONCE])
            with numbered(range(0)):
                answers = infer_distributions(
                    network, self._planner, self._rest(own, name), [name], None, self._for_modes
                )
            self.sampled |= bool(answers.sampled)
            figures = on_scores.surprises(answers.distributions[name], transform, own.column(name))
            found.set(name, some, *figures, answers.posteriors[name][1])

    def _inferred(self, batch: Batch, targets: list[str]) -> Answers:
        with numbered(range(0)):  # These are not the user's rows, so a refusal names none.
            answers = infer(self._network, self._planner, batch, targets, None, self._method)
        self.sampled |= bool(answers.sampled)
        return answers

    def _log_evidence(self, batch: Batch) -> Floats:
        return self._inferred(batch, []).log_evidence

    @cached_property
    def _typical(self) -> Batch:
        return sample(self._network, _TYPICAL_ROWS, np.random.default_rng(0))

    def _along(
        self,
        name: str,
        batch: Batch,
        rows: Ints,
        log_likelihood: Callable[[Batch], Floats],
        found: Conditionals,
    ) -> None:
        """A row's likelihood, as a function of one number, is that number's conditional density."""
        at_once = max(_CELLS_AT_ONCE // (_MOST_POINTS * len(batch.variables)), 1)
        for start in range(0, len(rows), at_once):
            own = batch.take(some := rows[start : start + at_once])
            typical = np.quantile(self._typical.column(name), _LEVELS)[:, None].repeat(own.rows, 1)
            log_density = _as_function_of(name, own, log_likelihood)
            peak = highest_peak(log_density, np.vstack([own.column(name), typical]))
            with np.errstate(invalid="ignore"):
                surprise = peak.log_density - log_likelihood(own)
            found.set(name, some, surprise, peak.mode, sd_around(log_density, peak))

    def _modes_of_posteriors(self, name: str, batch: Batch, found: Conditionals) -> None:
        rows, method = found.pending_rows(name), self._for_modes
        for start in range(0, len(rows), _DISTRIBUTIONS_AT_ONCE):
            rest = without(batch.take(some := rows[start : start + _DISTRIBUTIONS_AT_ONCE]), [name])
            with numbered(range(0)):
                answers = infer_distributions(
                    self._network, self._planner, rest, [name], None, method, _COMPONENTS
                )
            self.sampled |= bool(answers.sampled)
            posterior = answers.distributions[name]
            starts = posterior.quantiles(_LEVELS[1::2])
            flat = np.full(len(some), FLAT)
            flat[list(answers.sampled)] = _NOISE
            mode = highest_peak(posterior.log_density, starts, flat).mode
            found.set(name, some, np.full(len(some), np.nan), mode, posterior.sd)

    def _against_modes(self, batch: Batch, logs: Floats, cells: Flags, found: Conditionals) -> None:
        """Draws say little of the density at a far value, but the rows' likelihoods do."""
        rows, columns = np.nonzero((cells & np.isfinite(found.expected)).T)
        slots, at_once = batch.layout.slots_of(batch.variables), _CELLS_AT_ONCE // len(cells) + 1
        for start in range(0, len(rows), at_once):
            at = columns[start : start + at_once], rows[start : start + at_once]
            mended = batch.take(at[1])
            mended.values[slots[at[0]], np.arange(mended.rows)] = found.expected[at]
            with np.errstate(invalid="ignore"):
                found.surprise[at] = self._log_evidence(mended) - logs[at[1]]


def _as_function_of(
    name: str, batch: Batch, log_likelihood: Callable[[Batch], Floats]
) -> LogDensity:
    def at(points: Floats) -> Floats:
        copies = batch.take(np.tile(np.arange(batch.rows), len(points)))
        copies.column(name)[:] = points.ravel()
        return log_likelihood(copies).reshape(points.shape)

    return at


def _log_odds(logs: Floats, labels: Ints) -> Floats:
    """logs: ln P(state, evidence), for all the rows under each state in turn."""
    by_state, own = logs.reshape(-1, len(labels)).copy(), (labels, np.arange(len(labels)))
    of_label = by_state[own]
    by_state[own] = -np.inf
    with np.errstate(invalid="ignore"):
        return of_label - np.logaddexp.reduce(by_state)
