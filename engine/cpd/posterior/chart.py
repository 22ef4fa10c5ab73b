"""Coordinates for a CPD's parameters, in which one posterior can span several families."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from engine.arrays import Floats

if TYPE_CHECKING:
    from engine.cpd.base import CPD
    from engine.cpd.posterior.uncertainty import JointShare

S = TypeVar("S")


class Chart(ABC, Generic[S]):
    """Steps from the centre of the posterior that `statistics` would give if they were data.

    That posterior is about standard normal in them. There are W for each of the Q configurations
    of the discrete parents. The prior is `cpd`'s own, or a reference prior if it has none.
    """

    def __init__(self, cpd: Any, statistics: S) -> None:
        self.cpd, self.statistics = cpd, statistics

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(Q, W)."""

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    @abstractmethod
    def prior_rows(self) -> Floats:
        """(Q,): what the prior is worth."""

    @property
    @abstractmethod
    def probe(self) -> Floats:
        """(Q,): a step for forward differences, clear of both rounding and curvature."""

    @abstractmethod
    def at(self, steps: Floats) -> "CPD":
        """The CPD that lies (Q, W) steps from the centre."""

    @abstractmethod
    def scores(self, statistics: Sequence[S]) -> Floats:
        """(T, Q, W): the slope, at the centre, of the log-likelihood of each of T statistics."""

    @abstractmethod
    def pull_of(self, earlier: Self) -> Floats:
        """(Q, W, W): how this score moves when `earlier`'s rows move by one of its steps."""

    @abstractmethod
    def intervals(self, share: "JointShare") -> Floats:
        """(Q, parameters of a configuration, 2), under a joint posterior."""

    @property
    def centre(self) -> "CPD":
        return self.at(np.zeros(self.shape))

    def unbiased(self, share: "JointShare") -> "CPD":
        """The centre, with any spread corrected for the parameters that were fitted beside it."""
        return self.centre

    def small_sample_variances(self, share: "JointShare", level: float) -> tuple[Floats, Floats]:
        """(Q, W) each: what the steps need besides, for too low a spread and for heavy tails."""
        return np.zeros(self.shape), np.zeros(self.shape)

    @staticmethod
    @abstractmethod
    def rows_of(statistics: S) -> Floats:
        """(Q,): their weight."""

    @staticmethod
    @abstractmethod
    def thinned(statistics: S, shares: Floats) -> S:
        """With each configuration's weight times its share."""

    @staticmethod
    @abstractmethod
    def flattened(statistics: S) -> Floats: ...

    @staticmethod
    @abstractmethod
    def restored(cpd: Any, flat: Floats) -> S:
        """The inverse of `flattened`. A `ValueError` if `flat` is not such statistics of `cpd`."""
