"""The forms in which a CPD may offer itself, beyond a density and draws.

Inference, learning, scores and file formats go by these, and never by a CPD's class or family.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cpd.regression.moments import Moments
from engine.variables import Variable


class Factor(NamedTuple):
    """P(last variable | the others), flat, with the last variable changing fastest."""

    variables: tuple[Variable, ...]
    p: Floats


class TableForm(NamedTuple):
    """One table whose entries are the CPD's free parameters. Arrays are (configurations, states).

    counts: the rows that it was fitted on. alpha: the Dirichlet posterior's counts.
    """

    p: Floats
    counts: Floats | None = None
    alpha: Floats | None = None


class LinearGaussianForm(NamedTuple):
    """X | j, x ~ Normal(intercept[j] + coefficients[j] · x, sd[j]²), for Q configurations j.

    parameters: (Q, continuous parents + 2), C-contiguous: the intercept, the coefficients and sd.
    moments: of the rows that it was fitted on.
    """

    parameters: Floats
    moments: Moments | None = None

    @classmethod
    def of(
        cls, intercept: Floats, coefficients: Floats, sd: Floats, moments: Moments | None = None
    ) -> "LinearGaussianForm":
        columns = np.column_stack([intercept, coefficients, sd])
        return cls(np.ascontiguousarray(columns, np.float64), moments)


class NoisyOrForm(NamedTuple):
    """P(X is off | parents) = (1 − leak) Π (1 − p[parent's state]).

    p: the leak, and then each parent's states. off: each parent's off state, and then the node's.
    """

    p: Floats
    off: tuple[int, ...]
