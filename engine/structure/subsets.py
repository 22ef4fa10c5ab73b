"""Sets of nodes as bit masks, and arrays with one entry for each such set."""

from typing import TypeVar

import numpy as np

from engine.arrays import Floats, Ints

Masks = TypeVar("Masks", int, Ints)


def members_of(mask: int) -> tuple[int, ...]:
    return tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def with_gap(masks: Masks, node: int) -> Masks:
    """From sets of the nodes other than `node`, numbered without it, to sets of all nodes."""
    return (masks >> node << (node + 1)) | (masks & ((1 << node) - 1))


def without_gap(masks: Masks, node: int) -> Masks:
    """The inverse of `with_gap`. Bit `node` is dropped."""
    return (masks >> (node + 1) << node) | (masks & ((1 << node) - 1))


def products(factors: Ints) -> Floats:
    """(2ᵏ,): the product over each subset of k factors."""
    table = np.ones(1)
    for factor in factors:
        table = np.concatenate([table, table * factor])
    return table
