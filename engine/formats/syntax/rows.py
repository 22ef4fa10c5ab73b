"""Tables that a file gives row by row, with the child's state slowest, or not at all."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from engine.cpd.base import Node
from engine.cpd.documents import row_name, state_position
from engine.errors import Notice, counted, quoted
from engine.formats.draft import DraftRows, FileFault, Text, at
from engine.formats.syntax.numbers import line_of, numbers
from engine.variables import configurations


class KeyedRows:
    """Collects rows that come in any order, and a default for those that do not come."""

    def __init__(self, node: Node) -> None:
        self._node, self._name, self._size = node, quoted(node.name), node.variable.size
        count = configurations(node.parents)
        self._p, self._lines = np.empty((count, self._size)), np.zeros(count, np.int64)
        self._default: Sequence[Text] = ()

    def add(self, row: int, runs: Sequence[Text], line: int) -> None:
        if self._lines[row]:
            message = f"{self._name} has a second row {row_name(self._node.parents, row)}."
            raise FileFault(line, message)
        self._p[row] = numbers(runs, self._size, f"The row of {self._name}", line)
        self._lines[row] = line

    def add_default(self, runs: Sequence[Text]) -> None:
        if self._default:
            raise FileFault(runs[0].line, f"{self._name} has a second default.")
        self._default = runs

    def finished(self, line: int) -> DraftRows:
        lacking = np.flatnonzero(self._lines == 0)
        if self._default:
            self._lines[lacking] = here = self._default[0].line
            what = f"The default of {self._name}"
            self._p[lacking] = numbers(self._default, self._size, what, here)
        elif len(lacking):
            message = f"The table of {self._name} is incomplete: it has no row "
            raise FileFault(line, message + f"{row_name(self._node.parents, int(lacking[0]))}.")
        return DraftRows(self._p, lambda row: int(self._lines[row]))


def check_key_length(key: Sequence[object], line: int, node: Node) -> None:
    if len(key) != len(node.parents):
        message = f"A row of {quoted(node.name)} names {counted(len(key), 'state')} "
        raise FileFault(line, message + f"for {counted(len(node.parents), 'parent')}.")


def row_of_labels(labels: Sequence[str], line: int, node: Node) -> int:
    check_key_length(labels, line, node)
    row, where = 0, f"A row of {quoted(node.name)}"
    with at(line):
        for parent, label in zip(node.parents, labels, strict=True):
            row = row * parent.size + state_position(parent, label, where)
    return row


def child_slowest(runs: Sequence[Text], line: int, node: Node) -> DraftRows:
    """A whole table as JavaBayes lists it: the node's state slowest, the last parent's fastest."""
    p = numbers(runs, configurations(node.members), f"The table of {quoted(node.name)}", line)
    return DraftRows(p.reshape(node.variable.size, -1).T, partial(line_of, runs))


def uniform_rows(line: int, notices: list[Notice], node: Node) -> DraftRows:
    """For a node whose author has not given it a table yet."""
    message = f"{quoted(node.name)} has no table, so its states were made equally likely."
    notices.append(Notice("table_missing", message, node=node.name, line=line))
    size = node.variable.size
    return DraftRows(np.full((configurations(node.parents), size), 1 / size), lambda _: line)


def uniform_where(
    unset: Sequence[int], rows: DraftRows, why: str, notices: list[Notice], node: Node
) -> DraftRows:
    """`rows`, with those at `unset` uniform. why: what the file has there, as `marked x`."""
    if not unset:
        return rows
    rows.p[list(unset)] = 1 / node.variable.size
    message = (
        f"{quoted(node.name)} has {counted(len(unset), 'row')} {why}, first the row "
        f"{row_name(node.parents, unset[0])}. There its states were made equally likely."
    )
    notices.append(Notice("rows_missing", message, node=node.name, line=rows.line_of(unset[0])))
    return rows
