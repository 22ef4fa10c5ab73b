"""The memory that a network holds, with what its CPDs and its model work out and keep."""

import sys
from typing import Any

from engine.annotations import stated
from engine.cpd.base import CPD
from engine.cpd.noisy_or import link_bytes
from engine.cpd.sizes import array_bytes
from engine.network import Network

_OF_A_MODEL, _OF_A_NODE, _OF_AN_EDGE, _OF_A_STATE = 16_000, 4_000, 100, 250
_OF_AN_ANNOTATION = 800

_COPIES_OF_TEXT = 2
"""A matcher keeps each label again in lower case."""


def network_bytes(network: Network) -> int:
    total = _OF_A_MODEL + plain_bytes(stated(network.annotations.network))
    for name, cpd in network.cpds.items():
        text = sum(map(sys.getsizeof, cpd.variable.states), sys.getsizeof(name))
        total += _OF_A_NODE + _OF_AN_EDGE * len(cpd.parents) + _OF_A_STATE * cpd.variable.size
        total += _COPIES_OF_TEXT * text + _parameter_bytes(cpd)
    total += sum(_OF_A_NODE + _parameter_bytes(cpd) for cpd in network.initials.values())
    for annotation in network.annotations.nodes.values():
        total += _OF_AN_ANNOTATION + plain_bytes(vars(annotation))
    return total


def _parameter_bytes(cpd: CPD) -> int:
    """Questions leave a derived copy: logarithms, a posterior, or loadings in double precision."""
    own = array_bytes(cpd)
    if cpd.table and not cpd.uncertainty:
        return own + cpd.table.p.nbytes
    return 4 * own + (link_bytes(cpd) if cpd.noisy_or else 0)


def plain_bytes(value: Any) -> int:
    """Of parsed JSON. Its parser shares short keys, so they are not counted."""
    if isinstance(value, dict):
        long_keys = (len(key) for key in value if len(key) > 64)
        return sys.getsizeof(value) + sum(long_keys) + sum(map(plain_bytes, value.values()))
    if isinstance(value, list | tuple):
        return sys.getsizeof(value) + sum(map(plain_bytes, value))
    return 0 if value is None else sys.getsizeof(value)
