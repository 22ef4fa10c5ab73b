"""How far an approximate answer may be from the exact one."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.errors import Notice
from engine.inference.distributions import Distribution

ROUNDING = 1e-9
"""The least error that is ever stated."""
_FEW_SAMPLES = 100
"""Below this effective sample size, the errors themselves cannot be trusted."""


@dataclass(frozen=True, eq=False)
class Precision:
    """The standard errors of one row's approximate answer.

    effective_sample_size: by quadrature, the `samples` whose precision it had to reach.
    posteriors: (states,) for a discrete target's probabilities, (1,) for another's mean.
    stream: rows that share it err together. Those of a fixed grid all have 0.
    """

    samples: int
    effective_sample_size: float
    log_evidence: float
    posteriors: dict[str, Floats] = field(default_factory=dict)
    stream: int = 0
    quadrature: bool = False


class Estimate(NamedTuple):
    """One row's answer. posteriors: (states,) probabilities, or a number's mean and sd."""

    log_evidence: float
    posteriors: dict[str, Floats]
    precision: Precision
    distributions: dict[str, Distribution]


class SumError:
    """The standard error of a weighted sum of rows' log-likelihoods."""

    def __init__(self) -> None:
        self._by_stream: dict[int, float] = defaultdict(float)

    def add(self, rows: Iterable[tuple[float, Precision]]) -> None:
        for weight, precision in rows:
            self._by_stream[precision.stream] += weight * precision.log_evidence

    @property
    def total(self) -> float:
        return math.hypot(*self._by_stream.values())


def too_few_samples(size: float) -> list[Notice]:
    """A warning, if an answer with this effective sample size cannot be trusted."""
    if size >= _FEW_SAMPLES:
        return []
    message = (
        f"The effective sample size is as low as {size:.1f}, so the estimate and its "
        "standard error may both be far off. Raise `samples`."
    )
    if not size:
        message += " A row that no sample fits is marked impossible, but may only be rare."
    return [Notice("few_effective_samples", message, option="samples")]


def streams(batch: Batch) -> list[int]:
    """A number for each row, from its cells alone, to seed its draws.

    Its place among other rows then changes nothing, and different rows err independently.
    """
    values = np.where(np.isnan(batch.values), np.inf, batch.values + 0.0)
    cells = np.vstack([batch.codes, values]).T.astype("<f8", order="C")
    digests = (hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in cells)
    return [int.from_bytes(digest, "little") for digest in digests]
