"""From a numbered network to the factors of one question's elimination."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Ints
from engine.kernels import kernel
from engine.kernels.exact.elimination_program import PLAIN, SHARED, WATCHED, Factors
from engine.kernels.inner import inner

_UNNUMBERED = -1


class Scopes(NamedTuple):
    """Scope s is over `members[starts[s]:starts[s + 1]]`."""

    starts: Ints
    members: Ints


@kernel
def relevant_families(
    starts: Ints, members: Ints, hidden: Flags, absent: Flags, asked: Ints
) -> tuple[Ints, Ints]:
    """The nodes whose family is observed, and those with a `hidden` member, parents first.

    A barren node sums to 1 and is in neither: it and all below it are `absent`, and not `asked`.
    starts, members: each node's family, as `Scopes`. Parents have lower numbers than children.
    """
    nodes = len(hidden)
    needed, is_open = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    for at in range(len(asked)):
        needed[asked[at]] = 1
    relevant = opened = 0
    for node in range(nodes - 1, -1, -1):
        if needed[node] or not absent[node]:
            for at in range(starts[node], starts[node + 1]):
                needed[members[at]] = 1
                if hidden[members[at]]:
                    is_open[node] = 1
            relevant, opened = relevant + 1, opened + is_open[node]

    observed, open_nodes = np.zeros(relevant - opened, np.int64), np.zeros(opened, np.int64)
    for node in range(nodes - 1, -1, -1):
        if needed[node]:
            relevant, opened = relevant - 1, opened - is_open[node]
            if is_open[node]:
                open_nodes[opened] = node
            else:
                observed[relevant - opened] = node
    return observed, open_nodes


@inner
def _number(variable: int, numbers: Ints, variables: Ints, count: int) -> int:
    """Give it the next number unless it has one. Returns how many have one now."""
    if numbers[variable] != _UNNUMBERED:
        return count
    numbers[variable], variables[count] = count, variable
    return count + 1


@inner
def _append(
    scope: Ints, begin: int, end: int, factor: int, starts: Ints, members: Ints, sizes: Ints
) -> int:
    """Make `scope[begin:end]` the members of `factor`, and return its cells."""
    cells = 1
    for at in range(begin, end):
        members[starts[factor] + at - begin] = scope[at]
        cells *= sizes[scope[at]]
    starts[factor + 1] = starts[factor] + end - begin
    return cells


@kernel
def question_factors(
    firsts: Ints,
    tables: Scopes,
    sizes: Ints,
    slots: Ints,
    hidden: Flags,
    open_nodes: Ints,
    tabled: Ints,
    given: Scopes,
    watch_given: bool,
    targets: Ints,
) -> tuple[Factors, Ints, Ints, int]:
    """The given factors, then each summed variable's evidence, then the tables of `tabled`.

    The hidden discrete ones of `open_nodes` are summed, and then the helpers of those tables.
    firsts: (nodes + 1,), where each node's `tables` start.
    sizes, slots: of the nodes, and then of the helpers. A number has the size 0.

    Also returns the network's number of each of the factors' variables; the watched cells, which
    are the given ones if `watch_given` and then the targets' states; and the cells of the tables.
    """
    numbers, variables = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), np.int64)
    for variable in range(len(sizes)):
        numbers[variable] = _UNNUMBERED
    summed = 0
    for at in range(len(open_nodes)):
        if hidden[open_nodes[at]] and sizes[open_nodes[at]]:
            summed = _number(open_nodes[at], numbers, variables, summed)
    evidence = len(given.starts) - 1
    count, length = evidence, len(given.members)
    for at in range(len(tabled)):
        first, last = firsts[tabled[at]], firsts[tabled[at] + 1]
        count, length = count + last - first, length + tables.starts[last] - tables.starts[first]
        for member in range(tables.starts[first], tables.starts[last]):
            if tables.members[member] >= len(hidden):
                summed = _number(tables.members[member], numbers, variables, summed)

    starts, members = np.zeros(count + summed + 1, np.int64), np.zeros(length + summed, np.int64)
    addresses, kinds = np.zeros(count + summed, np.int64), np.zeros(count + summed, np.int64)
    cells = given_cells = table_cells = 0
    for factor in range(evidence):
        addresses[factor], kinds[factor] = cells, WATCHED if watch_given else PLAIN
        begin, end = given.starts[factor], given.starts[factor + 1]
        cells += _append(given.members, begin, end, factor, starts, members, sizes)
        given_cells = cells if watch_given else 0
    for at in range(summed):
        addresses[evidence + at], kinds[evidence + at] = cells, PLAIN
        cells += _append(variables, at, at + 1, evidence + at, starts, members, sizes)
    factor = evidence + summed
    for at in range(len(tabled)):
        for table in range(firsts[tabled[at]], firsts[tabled[at] + 1]):
            addresses[factor], kinds[factor] = table_cells, SHARED
            begin, end = tables.starts[table], tables.starts[table + 1]
            table_cells += _append(tables.members, begin, end, factor, starts, members, sizes)
            factor += 1

    watching = given_cells
    for at in range(len(targets)):
        if numbers[targets[at]] == _UNNUMBERED:
            raise ValueError("A target must be hidden.")
        watching += sizes[targets[at]]
    watched = np.zeros(watching, np.int64)
    for cell in range(given_cells):
        watched[cell] = cell
    watching = given_cells
    for at in range(len(targets)):
        kinds[evidence + numbers[targets[at]]] = WATCHED
        for state in range(sizes[targets[at]]):
            watched[watching] = addresses[evidence + numbers[targets[at]]] + state
            watching += 1

    used = summed
    for at in range(len(members)):
        used = _number(members[at], numbers, variables, used)
        members[at] = numbers[members[at]]
    own_sizes, own_slots = np.zeros(used, np.int64), np.zeros(used, np.int64)
    for at in range(used):
        own_sizes[at], own_slots[at] = sizes[variables[at]], slots[variables[at]]
    factors = Factors(
        starts, members, addresses, kinds, own_sizes, own_slots, summed, evidence, cells
    )
    return factors, variables, watched, table_cells
