"""What a fit found out about the posterior of one CPD's parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats


@dataclass(frozen=True, eq=False)
class JointShare:
    """One CPD's part of a normal posterior over the steps of several charts.

    loadings: (its steps, R). Its steps are loadings · z, for R standard normals that all share.
    conditional_variances: (its steps,), of each if all others were known.
    unidentified: how many of the R, from the first, the observed cells say next to nothing about.
    """

    loadings: NDArray[np.float32]
    conditional_variances: Floats
    unidentified: int = 0

    @cached_property
    def root(self) -> Floats:
        return self.loadings.astype(np.float64)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """It replaces the posterior that a CPD's own statistics and prior would give.

    statistics: without `joint`, those whose conjugate posterior is the CPD's. With it, those of
        the chart. None if the posterior is not known.
    expected: the CPD's own statistics hold expectations, so they overstate what was seen.
    conservative: rows that show only a part of the family were given no credit.
    stated: the intervals of an imported CPD whose posterior did not come with it.
    """

    statistics: Any = None
    joint: JointShare | None = None
    expected: bool = True
    conservative: bool = False
    stated: Floats | None = None

    @property
    def known(self) -> bool:
        return self.statistics is not None

    @property
    def conjugate(self) -> bool:
        return self.known and self.joint is None
