"""The joint posterior of several discrete variables."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.data import Batch, Layout
from engine.inference.answers import Method, infer, inference_cost
from engine.inference.exact.planning import Planner
from engine.inference.patterns import as_if_observed
from engine.inference.rates import row_bytes
from engine.network import Network
from engine.variables import Variable, configurations

_CELLS_AT_ONCE = 2**22


def joint_table(
    network: Network,
    planner: Planner,
    row: Batch,
    targets: Sequence[Variable],
    soft: Mapping[str, Floats],
    method: Method,
) -> Floats:
    """P(t | e) ∝ P(t, e) for each joint state t, the last target changing fastest."""
    afford(joint_cost(network, planner, row, targets, soft, method), "Name fewer targets.")
    logs, row = [], row.with_companions()
    for states in Layout(targets).every_row().chunks(_CELLS_AT_ONCE // len(network.nodes) + 1):
        rows, agreeing = row.take(np.zeros(states.rows, np.int64)), np.ones(states.rows, np.bool_)
        for name in states.layout.by_name:
            if name not in row.absent:
                agreeing &= states.column(name) == row.column(name)[0]
            rows.column(name)[:] = states.column(name)
        found = infer(network, planner, rows, (), soft, method).log_evidence
        logs.append(np.where(agreeing, found, -np.inf))
    return softmax(np.concatenate(logs))


def joint_cost(
    network: Network,
    planner: Planner,
    row: Batch,
    targets: Sequence[Variable],
    soft: Mapping[str, Floats],
    method: Method,
) -> Cost:
    states, like = configurations(targets), as_if_observed(row, (target.name for target in targets))
    at_once = min(states, _CELLS_AT_ONCE // len(network.nodes) + 1)
    piece = inference_cost(network, planner, like, (), soft, method, at_once)
    table = Cost(memory=states * (2 * len(targets) + 40) + at_once * row_bytes(row.layout))
    return piece.repeated(states / at_once) + table
