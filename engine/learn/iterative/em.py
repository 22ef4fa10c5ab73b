"""Expectation maximisation, with restarts.

The objective is the log-likelihood of the observed cells plus each family's `log_prior`.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from engine.cluster import each
from engine.data import Source
from engine.errors import InvalidInput, Notice, counted
from engine.inference.exact.planning import Statistics
from engine.learn.iterative.expectation import Expectation
from engine.learn.iterative.floors import iterating_families
from engine.learn.iterative.starts import sample_of, start
from engine.learn.iterative.symmetry import tie_notice, tied_latents
from engine.learn.task import Families, Filling, Fitted, Task, assumptions
from engine.network import Network
from engine.steps import Progress, Steps, in_phase

RESTARTS_WITH_LATENT = 8
_RANKING_TOLERANCE = 1e-6
"""Runs are compared at this tolerance, and only the best goes on to the one asked for."""
_LIFT = 1e-3


@dataclass(frozen=True)
class EmOptions:
    """tolerance: stop when a step gains less than this for each row. restarts: runs in all."""

    max_iterations: int = 1000
    tolerance: float | None = None
    restarts: int | None = None


class Expecting(Protocol):
    """An E-step over so many `rows`, of this `weight`."""

    rows: int
    weight: float

    def __call__(self, network: Network, families: Families) -> tuple[float, Statistics]: ...


class EmProblem(NamedTuple):
    """first: run 0's start. start: any other run's. tied: the latent nodes at a saddle."""

    expect: Expecting
    families: Families
    first: Network
    start: Callable[[int], Network]
    tied: Callable[[Network], list[str]]
    parts: int = 1


class _Run:
    """It holds no rows, so that it can come back from another process."""

    def __init__(self, expect: Expecting, families: Families, network: Network) -> None:
        self._families = families
        self.trace: list[float] = []
        self.stopped = "max_iterations"
        self._move_to(expect, network)
        self.fitted_on: Statistics = {}

    def _move_to(self, expect: Expecting, network: Network) -> None:
        self.network = network
        self.log_likelihood, self._statistics = expect(network, self._families)
        priors = (
            family.log_prior(network.cpds[name], self._statistics[name])
            for name, family in self._families.items()
        )
        self.trace.append(self.log_likelihood + sum(priors))

    def climb(self, expect: Expecting, steps: int, tolerance: float) -> Steps[None]:
        """Step until the gain is below `tolerance`, or `steps` have been taken since the start."""
        while True:
            taken = len(self.trace) - 1
            gain = abs(self.trace[-1] - self.trace[-2]) if taken else math.inf
            out_of_time = yield Progress(taken, self.trace[-1])
            if gain < tolerance * expect.weight:
                self.stopped = "converged"
                return
            if taken >= steps or (taken and out_of_time):
                self.stopped = "max_iterations" if taken >= steps else "time_limit"
                return
            self.fitted_on, cpds = self._statistics, self.network.cpds
            better = {n: f.estimate(self.fitted_on[n], cpds[n]) for n, f in self._families.items()}
            self._move_to(expect, self.network.with_cpds(better))

    def fork(self) -> "_Run":
        forked = copy.copy(self)
        forked.trace = list(self.trace)
        return forked

    def notices(self) -> list[Notice]:
        return assumptions(self._families, self.network, self.fitted_on)

    def rank(self) -> tuple[bool, float]:
        """A component that shrank onto a few equal values has a high likelihood and no use."""
        return all(notice.code != "variance_floor" for notice in self.notices()), self.trace[-1]


def fit_em(task: Task, source: Source, options: EmOptions | None = None) -> Steps[Fitted]:
    sample = sample_of(source, task.seed)
    network, guessed = start(task, sample, 0)
    families = iterating_families(task, source, guessed)
    problem = EmProblem(
        Expectation(task, source, network),
        families,
        network,
        lambda run: start(task, sample, run)[0],
        lambda reached: tied_latents(task, reached, sample),
        len(source),
    )
    return (yield from run_em(task, problem, options or EmOptions()))


def run_em(task: Task, problem: EmProblem, options: EmOptions) -> Steps[Fitted]:
    expect, families, network, start_of, tied_at, parts = problem
    steps, tolerance = options.max_iterations, options.tolerance
    if tolerance is None:
        tolerance = 1e-11 if expect.rows <= 1000 else 1e-8
    unstarted = any(family.node.cpd is None for family in task.families.values())
    restarts = options.restarts or (RESTARTS_WITH_LATENT if task.latent and unstarted else 1)

    notices: list[Notice] = []
    first = _first_run(expect, families, network, notices)
    reached: list[float] = []

    def run_up_to(count: int, best: _Run | None) -> Steps[tuple[_Run, bool]]:
        """The best run, and whether time ran out."""
        done = len(reached)

        def restart(number: int) -> Steps[_Run]:
            number += done
            run = _Run(expect, families, start_of(number)) if number else first.fork()
            yield from run.climb(expect, steps, max(tolerance, _RANKING_TOLERANCE * (count > 1)))
            return run

        for number, climbing in enumerate(each(restart, count - done, parts), done + 1):
            run = yield from in_phase(climbing, f"run {number} of {count}")
            reached.append(run.trace[-1])
            best = max(best or run, run, key=_Run.rank)
            if run.stopped == "time_limit":
                return best, True
        assert best is not None
        return best, False

    best, out_of_time = yield from run_up_to(restarts, None)
    if restarts == 1 and not out_of_time and (tied := tied_at(best.network)):
        notices.append(tie_notice(tied))
        best, out_of_time = yield from run_up_to(RESTARTS_WITH_LATENT, best)
    if not out_of_time:
        at = reached.index(best.trace[-1])
        yield from in_phase(best.climb(expect, steps, tolerance), "best run")
        reached[at] = best.trace[-1]
    stopped = "time_limit" if out_of_time else best.stopped

    maximum = best.log_likelihood
    if any(family.penalised for family in families.values()):
        plain = _Run(expect, {n: f.unpenalised() for n, f in families.items()}, best.network)
        yield from in_phase(plain.climb(expect, steps, tolerance), "scoring")
        maximum = max(maximum, plain.log_likelihood)
    notices += [*best.notices(), *_stop_notices(stopped, len(best.trace) - 1)]
    return Fitted(
        best.network,
        best.log_likelihood,
        maximum,
        expect.rows,
        expect.weight,
        task.prior,
        best.trace,
        stopped,
        reached,
        notices,
        filling=Filling(len(best.trace) * len(reached), stopped == "converged"),
    )


def _first_run(
    expect: Expecting, families: Families, network: Network, notices: list[Notice]
) -> _Run:
    """EM keeps a zero for ever, so rows that the start rules out would never be counted."""
    run = _Run(expect, families, network)
    if run.log_likelihood > -math.inf:
        return run
    lifted = {
        name: cpd.with_table((1 - _LIFT) * cpd.table.p + _LIFT / cpd.variable.size)
        for name, cpd in network.cpds.items()
        if name in families and cpd.table
    }
    run = _Run(expect, families, network.with_cpds(lifted))
    if run.log_likelihood == -math.inf:
        raise _ruled_out()
    message = (
        f"The graph's CPDs give some rows no chance, so EM started from tables mixed with "
        f"{_LIFT:g} of a uniform distribution."
    )
    notices.append(Notice("start_smoothed", message))
    return run


def _ruled_out() -> InvalidInput:
    return InvalidInput(
        "impossible_rows",
        "The graph's fixed or compact CPDs give some rows no chance, whatever the other nodes "
        "say. Remove their zeros, or those rows: the `likelihood` route marks them.",
    )


def _stop_notices(stopped: str, steps: int) -> list[Notice]:
    if stopped == "converged":
        return []
    message = (
        f"EM reached its `{stopped}` after {counted(steps, 'step')}, before it had converged. "
        "Raise that limit for a closer fit."
    )
    return [
        Notice("not_converged" if stopped == "max_iterations" else stopped, message, option=stopped)
    ]
