"""A compact CPD over discrete variables as the table that it defines."""

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD
from engine.data import Layout
from engine.parts import row_slices
from engine.variables import configurations, strides


def expanded(cpd: CPD) -> Floats:
    """(configurations, states). Some rows at a time, since hidden layers make a row wide."""
    layout, size = Layout(cpd.members), cpd.variable.size
    p = np.empty((configurations(cpd.parents), size))
    for part in row_slices(len(p), 8 * size + 2 * len(cpd.parents)):
        rows = np.arange(part.start, part.stop)
        batch = layout.blank(len(rows))
        for parent, stride in zip(cpd.parents, strides(cpd.parents), strict=True):
            batch.column(parent.name)[:] = rows // stride % parent.size
        p[part] = np.exp(cpd.log_probabilities(batch))
    return p
