"""The kernels that only a wide additive node reaches, on a tiny one."""

import numpy as np

from engine.cpd.additive.block_diagonal import BlockDiagonal
from engine.cpd.additive.curvature import RowCurvature
from engine.cpd.additive.design import Axis, Design, Pieces
from engine.data import Batch
from engine.variables import Variable


def warm() -> None:
    label = Variable("a", ("no", "yes"))
    pieces = Pieces(Design([(Axis.of_label(label),)]), Batch.of([label], {"a": np.arange(2)}))
    curvature = RowCurvature(pieces, np.ones(2), np.zeros((3, 3)))
    curvature.times(np.ones(3))
    curvature.weighed(BlockDiagonal([np.eye(1), np.eye(2)]), None)
