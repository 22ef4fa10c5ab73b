"""Maximum likelihood by EM, sped up by squared extrapolation (Varadhan and Roland's SQUAREM).

Where a share f of the rows shows a family, a step of EM goes about f of the way. From two steps
θ₀ → θ₁ → θ₂, with r = θ₁ − θ₀ and v = θ₂ − 2θ₁ + θ₀, a cycle jumps to θ₀ + 2αr + α²v with
α = |r| / |v|, and takes one more step. A jump that loses likelihood is taken back.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD
from engine.inference.exact.planning import Statistics
from engine.structure.incomplete.estimators import Estimator

CpdsByNode = Mapping[str, CPD]

_GROWTH = 4.0


class Iterate(NamedTuple):
    """Parameters, with the log-likelihood and the expected statistics under them."""

    cpds: CpdsByNode
    log_likelihood: float
    statistics: Statistics


class Cycle(NamedTuple):
    """What is known after one E-step.

    gain: None in the middle of a cycle, where `point` is the best so far.

    held_back: the jump was cut short or taken back, so a small gain says little.
    """

    point: Iterate
    gain: float | None = None
    held_back: bool = False


def cycles(
    expect: Callable[[CpdsByNode], Iterate], estimators: Mapping[str, Estimator], start: CpdsByNode
) -> Iterator[Cycle]:
    """One for each E-step, without end: the caller knows when the gains are small enough."""

    def maximise(point: Iterate) -> CpdsByNode:
        return {name: own.maximise(point.statistics[name]) for name, own in estimators.items()}

    def coordinates(cpds: CpdsByNode) -> Floats:
        return np.concatenate([own.coordinates(cpds[name]) for name, own in estimators.items()])

    def from_coordinates(numbers: Floats, near: CpdsByNode) -> CpdsByNode:
        parts = np.split(numbers, np.cumsum([own.size for own in estimators.values()])[:-1])
        pairs = zip(estimators.items(), parts, strict=True)
        return {name: own.from_coordinates(part, near[name]) for (name, own), part in pairs}

    def information(point: Iterate) -> Floats:
        cpds, seen = point.cpds, point.statistics
        return np.concatenate([own.information(cpds[n], seen[n]) for n, own in estimators.items()])

    point, longest = expect(start), _GROWTH
    yield Cycle(point)
    while True:
        first = expect(maximise(point))
        yield Cycle(first)
        second = maximise(first)
        at, after, last = map(coordinates, (point.cpds, first.cpds, second))
        step, bend, metric = after - at, last - 2 * after + at, information(first)
        lengths = (metric * step**2).sum(), (metric * bend**2).sum()
        wanted = np.sqrt(lengths[0] / lengths[1]) if lengths[1] > 0 else 1.0
        alpha, reached = min(wanted, longest), None
        if alpha > 1:
            jumped = expect(from_coordinates(at + alpha * (2 * step + alpha * bend), second))
            yield Cycle(first)
            reached = expect(maximise(jumped)) if np.isfinite(jumped.log_likelihood) else None
        if reached is None or not reached.log_likelihood >= first.log_likelihood:
            reached, held_back = expect(second), alpha > 2
            longest = max(alpha / _GROWTH, _GROWTH)
        elif held_back := wanted > longest:
            longest *= _GROWTH
        yield Cycle(reached, reached.log_likelihood - point.log_likelihood, bool(held_back))
        point = reached
