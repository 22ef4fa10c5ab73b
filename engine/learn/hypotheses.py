"""Bayesian learning over a finite set of hypotheses: P(h | rows) ∝ P(h) Π P(row | h)."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from engine.arrays import Floats
from engine.errors import InvalidInput


@dataclass(frozen=True, eq=False)
class Comparison:
    """prior: (H,), summing to 1. row_logs: (H, N), each row's log-likelihood."""

    prior: Floats
    row_logs: Floats

    def __post_init__(self) -> None:
        if (self._log_joint == -np.inf).all():
            alive = compress(self.row_logs, self.prior > 0)
            row = max(int((logs.cumsum() == -np.inf).argmax()) for logs in alive) + 1
            raise InvalidInput(
                "impossible_evidence",
                f"By row {row:,}, every hypothesis with a prior above zero has been ruled out.",
                row=row,
            )

    @cached_property
    def log_likelihood(self) -> Floats:
        return self.row_logs.sum(1)

    @cached_property
    def _log_prior(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.prior)

    @cached_property
    def _log_joint(self) -> Floats:
        return self._log_prior + self.log_likelihood

    @property
    def posterior(self) -> Floats:
        return _normalised(self._log_joint)

    def traces(self, spans: Iterable[slice]) -> Iterator[Floats]:
        """(rows, H): the posterior after each row, for runs of rows that follow one another."""
        sums = np.zeros((len(self.prior), 1))
        for rows in spans:
            sums = np.hstack([sums[:, -1:], self.row_logs[:, rows]]).cumsum(1)
            yield _normalised(self._log_prior[:, None] + sums[:, 1:]).T

    @property
    def bits(self) -> Floats:
        """The description length of each hypothesis and of the rows given it."""
        return 0.0 - self._log_joint / math.log(2)

    @property
    def map(self) -> int:
        return int(self._log_joint.argmax())

    @property
    def ml(self) -> int:
        return int(self.log_likelihood.argmax())

    def predict(self, log_evidence: Floats, probabilities: Floats) -> Floats:
        """Σ P(h | rows, evidence) P(target | evidence, h), from (H,) and (H, states)."""
        logs = self._log_joint + log_evidence
        if (logs == -np.inf).all():
            raise InvalidInput(
                "impossible_evidence",
                "The evidence in `predict` is impossible under every hypothesis the rows leave.",
                option="predict",
            )
        return _normalised(logs) @ probabilities


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(0))
    return weights / weights.sum(0)
