"""How likely a model is to give a row no likelier than this one, with the same cells present."""

import threading
import weakref
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from engine.arrays import Flags, Floats, Ints
from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference.analyses.reference_rows import ReferenceDesign, ReferenceRows
from engine.inference.analyses.score_distribution import ScoreDistribution
from engine.inference.answers import Answers, Method, infer, inference_cost
from engine.inference.exact.plan import Plan
from engine.inference.exact.planning import Planner
from engine.inference.overflow import numbered
from engine.inference.patterns import probes
from engine.inference.rates import NS, US, row_bytes
from engine.network import Network

ADVICE = (
    "Each pattern of missing cells is compared with rows drawn for it: send fewer patterns, or "
    "lower `tail_samples`."
)

_CELLS_AT_ONCE = 2**22
_MOST_CELLS, _MOST_WORK = 2**25, 10**11
_ROWS_WORTH_OF_SAMPLES, _FEWEST_SAMPLES = 8, 200
_FEW_EFFECTIVE_SAMPLES = 10


class Tails(NamedTuple):
    """Each row's tail probability.

    (N,) each. standard_error: of the probability itself; NaN where that is exact.
    """

    log_probability: Floats
    standard_error: Floats


class _Reference(NamedTuple):
    """draws: that its precision rests on, or 0 if it is exact."""

    scores: ScoreDistribution
    draws: int
    doubtful: bool


# Most requests repeat a few patterns. A model that is gone leaves its entries to age out.
_references: LRUCache[Hashable, _Reference] = LRUCache(
    16 * 2**20, getsizeof=lambda own: 4000 + 32 * len(own.scores.scores)
)
_lock = threading.Lock()


class TailProbabilities:
    """Finds the tail probabilities of rows, exactly or from reference rows that are drawn.

    given: labels that tell whether another cell is present, and so are part of the pattern.

    samples: the reference rows to draw for each pattern. By default that depends on their cost.
    doubtful: the likelihoods of some pattern's reference rows rested on too few effective draws.
    """

    def __init__(
        self,
        network: Network,
        planner: Planner,
        method: Method,
        given: Collection[str] = (),
        samples: int | None = None,
    ) -> None:
        self._network, self._planner, self._samples = network, planner, samples
        self._method, self.doubtful = replace(method, kind="auto"), False
        self._given = sorted(network.layout.slots[name] for name in given)
        self._reference_rows = ReferenceRows(network, planner, method, given, samples)
        self._key = weakref.ref(network), weakref.ref(planner), self._method, samples, *self._given

    def of(self, batch: Batch, logs: Floats) -> Tails:
        """logs: each row's log-likelihood."""
        found = Tails(np.full(batch.rows, -np.inf), np.full(batch.rows, np.nan))
        shown = _shown(batch)

        def fill(rows: Ints, reference: _Reference) -> None:
            tails = reference.scores.log_tail(-logs[rows])
            if not shown[len(batch.codes) :, rows[0]].any():
                tails = np.maximum(tails, logs[rows].clip(max=0))  # The row is in its own tail.
            found.log_probability[rows] = tails
            self.doubtful |= reference.doubtful
            if draws := reference.draws:
                p = np.exp(tails)
                found.standard_error[rows] = np.sqrt(p * np.maximum(1 - p, 1 / draws) / draws)

        unknown = []
        for pattern, rows in self._patterns(batch, shown, np.flatnonzero(logs > -np.inf)):
            with _lock:
                reference = _references.get((self._key, pattern))
            if reference:
                fill(rows, reference)
            else:
                unknown.append((pattern, rows))
        afford(self._cost(batch, shown, [rows for _, rows in unknown]), ADVICE)
        designs = [self._design(batch, shown, rows[0]) for _, rows in unknown]
        self._require_affordable(designs, len(designs))
        for together in self._batched(designs):
            references = self._references([designs[at] for at in together])
            for at, reference in zip(together, references, strict=True):
                pattern, rows = unknown[at]
                fill(rows, reference)
                with _lock:
                    _references[self._key, pattern] = reference
        return found

    def cost(self, batch: Batch) -> Cost:
        """Of `of`, if no pattern is known yet: what is cached differs from process to process."""
        shown = _shown(batch)
        patterns = [rows for _, rows in self._patterns(batch, shown, np.arange(batch.rows))]
        rows = Cost(
            batch.rows * (2 * US + len(shown) * 5 * NS), batch.rows * (100 + 2 * len(shown))
        )
        return self._cost(batch, shown, patterns) + rows

    def _cost(self, batch: Batch, shown: Flags, patterns: Sequence[Ints]) -> Cost:
        network, planner, reference_rows = self._network, self._planner, self._reference_rows
        cost, pool, together = Cost(), Cost(), 0.0
        for rows, count in probes([own[:1] for own in patterns]):
            design, row = self._design(batch, shown, rows[0]), batch.take(rows)
            self._require_affordable([design], len(patterns))
            pool = max(pool, reference_rows.pool_cost(design), key=lambda own: own.memory)
            own = reference_rows.cost(design) + Cost(
                (300 + 1500 * design.normal.any()) * US + design.rows * 150 * NS,
                design.rows * (2 * row_bytes(batch.layout) + 80),
            )
            if design.shared and len(patterns) > 1:
                together += count * design.rows
                typical = row
            else:
                method = self._for_reference_rows(design)
                own += inference_cost(network, planner, row, (), None, method, design.rows)
                own += planner.planning_cost
            cost = cost.then(own.repeated(count))
        if together:
            plan = reference_rows.shared_plan()
            assert isinstance(plan, Plan)
            at_once = int(min(together, 2 * _CELLS_AT_ONCE // len(network.nodes) + 1))
            own = plan.cost_of(typical, at_once) + planner.planning_cost
            own += Cost(memory=at_once * (3 * row_bytes(batch.layout) + 60))
            cost += own.repeated(together / at_once)
        return cost + pool

    def _design(self, batch: Batch, shown: Flags, row: int) -> ReferenceDesign:
        checkpoint()
        return self._reference_rows.design(shown[:, row], batch.codes[:, row])

    def _for_reference_rows(self, design: ReferenceDesign) -> Method:
        """Errors in their likelihoods average out, so they share a few rows' samples."""
        samples = self._method.samples
        inner = max(_ROWS_WORTH_OF_SAMPLES * samples // design.rows, _FEWEST_SAMPLES)
        return replace(self._method, samples=min(inner, samples))

    def _patterns(self, batch: Batch, shown: Flags, rows: Ints) -> Iterator[tuple[bytes, Ints]]:
        states = np.ascontiguousarray(batch.codes[self._given].T).view(np.uint8)
        marks = np.hstack([np.packbits(shown, 0).T, states])[rows]
        order = np.lexsort(marks.T)
        changes = np.flatnonzero(np.diff(marks[order], axis=0).any(1)) + 1
        for members in np.split(order, changes) if len(rows) else ():
            yield marks[members[0]].tobytes(), rows[members]

    def _require_affordable(self, designs: Sequence[ReferenceDesign], patterns: int) -> None:
        if self._samples is None or not designs:
            return
        cells = max(design.rows for design in designs) * len(self._network.nodes)
        if cells > _MOST_CELLS or sum(design.rows * design.work for design in designs) > _MOST_WORK:
            raise InvalidInput(
                "too_much_sampling",
                f"Drawing {self._samples:,} rows of this model for each pattern of missing cells, "
                f"of which there are {patterns:,}, is too much for one request. Lower "
                "`tail_samples`, or leave it out.",
                option="tail_samples",
            )

    def _batched(self, designs: Sequence[ReferenceDesign]) -> Iterator[list[int]]:
        together, cells = list[int](), 0
        for at, design in enumerate(designs):
            if not design.shared:
                yield [at]
                continue
            together.append(at)
            if (cells := cells + design.rows * len(self._network.nodes)) >= _CELLS_AT_ONCE:
                yield together
                together, cells = [], 0
        if together:
            yield together

    def _references(self, designs: Sequence[ReferenceDesign]) -> Iterator[_Reference]:
        # A pattern that is not exact is never batched with another.
        batch, method = self._reference_rows.rows(designs), self._for_reference_rows(designs[0])

        def inferred(rows: Batch) -> Answers:
            with numbered(range(0)):  # A refusal must not name one of these as the user's row.
                return infer(self._network, self._planner, rows, method=method)

        logs = (answers := inferred(batch)).log_evidence
        thin = sum(
            p.effective_sample_size < _FEW_EFFECTIVE_SAMPLES for p in answers.sampled.values()
        )
        counts, of_labels = [design.rows for design in designs], logs.copy()
        if (weighed := np.repeat([d.listed and d.normal.any() for d in designs], counts)).any():
            labels = batch.take(weighed)
            labels.values[:] = np.nan
            of_labels[weighed] = inferred(labels).log_evidence
        for design, end in zip(designs, np.cumsum(counts), strict=True):
            span = slice(end - design.rows, end)
            weights, draws = None, design.rows
            if design.listed:
                weights = np.exp(of_labels[span] - np.nan_to_num(of_labels[span].max()))
                draws = 0 if design.exact else method.samples
            scores = ScoreDistribution.of(-logs[span], weights, int(design.normal.sum()))
            yield _Reference(scores, draws, thin > batch.rows / 20)


def _shown(batch: Batch) -> Flags:
    return np.vstack([batch.codes >= 0, ~np.isnan(batch.values)])
