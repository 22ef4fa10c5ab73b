"""A Netica node's table.

`probs` lists the child's state fastest, and then the last parent's. `functable` lists a
deterministic node's state for each configuration. In both, `#1` is the state at position 1,
`@imposs` marks what cannot happen, and `@undef` or `*` what was never filled in.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from engine.cpd.base import Node
from engine.errors import Notice, quoted
from engine.formats.dialects.intervals import level
from engine.formats.draft import DraftRows, FileFault, Text
from engine.formats.syntax.grammar import Fields
from engine.formats.syntax.numbers import certain_rows, listed_rows, numbers, words
from engine.formats.syntax.rows import uniform_rows, uniform_where
from engine.labels import is_number
from engine.variables import configurations

_IMPOSSIBLE = "@imposs"
_UNSET = frozenset({_IMPOSSIBLE, "@undef", "*"})
_MARKED = "marked impossible or undefined"
_SIGN = re.compile(r"[@#*]")


def rows(fields: Fields, line: int, notices: list[Notice], node: Node) -> DraftRows:
    if any(words(runs := fields.runs("probs"))):
        found = _probabilities(runs, fields.line("probs"), notices, node)
    elif any(words(fields.runs("functable"))):
        return _function(fields, notices, node)
    else:
        return uniform_rows(line, notices, node)
    if not (cases := fields.words("numcases")):
        return found
    known = [case._replace(text="0") if case.text in _UNSET else case for case in cases]
    what, needed = f"`numcases` of {quoted(node.name)}", len(found.p) if len(cases) > 1 else 1
    totals = numbers(known, needed, what, fields.line("numcases"))
    return found._replace(experience=np.broadcast_to(totals, len(found.p)))


def _probabilities(runs: Sequence[Text], line: int, notices: list[Notice], node: Node) -> DraftRows:
    if not any(_SIGN.search(run.text) for run in runs):
        return listed_rows(runs, line, node)
    size, needed = node.variable.size, configurations(node.members)
    cells = list(islice(_cells(runs, node, lone_marks_are_rows=False), needed + 1))
    if len(cells) < needed:
        cells = list(islice(_cells(runs, node, lone_marks_are_rows=True), needed + 1))
    unset = []
    for start in range(0, len(cells), size):
        row = cells[start : start + size]
        if wholly := all(cell.text in _UNSET for cell in row):
            unset.append(start // size)
        cells[start : start + size] = [
            cell._replace(text="0") if wholly or cell.text == _IMPOSSIBLE else cell for cell in row
        ]
    return uniform_where(unset, listed_rows(cells, line, node), _MARKED, notices, node)


def _cells(runs: Sequence[Text], node: Node, lone_marks_are_rows: bool) -> Iterator[Text]:
    """With each word that stands for a whole row written out."""
    size, count = node.variable.size, 0
    for run in runs:
        lone = lone_marks_are_rows and run.text.strip(", \t\n") in _UNSET
        for word in words([run]):
            if count % size == 0 and lone:
                yield from [word] * size
            elif count % size == 0 and word.text.startswith("#"):
                certain = _position(word, node)
                yield from (word._replace(text=str(int(at == certain))) for at in range(size))
            else:
                count += 1
                yield word


def _function(fields: Fields, notices: list[Notice], node: Node) -> DraftRows:
    levels = [level(value, node.name) for value in fields.words("levels")]
    by_level = {value: at for at, value in reversed(list(enumerate(levels)))}
    by_level = by_level if len(levels) == node.variable.size else {}
    results = fields.words("functable")
    outcomes = [0 if word.text in _UNSET else _outcome(word, node, by_level) for word in results]
    unset = [row for row, word in enumerate(results) if word.text in _UNSET]
    found = certain_rows(outcomes, fields.line("functable"), node)
    return uniform_where(unset, found, _MARKED, notices, node)


def _outcome(word: Text, node: Node, by_level: dict[float, int]) -> int:
    """A state is given by its name, as `#position`, or by a value."""
    variable = node.variable
    if word.text.startswith("#"):
        return _position(word, node)
    if (position := variable.matcher.exact(word.text)) is not None:
        return position
    if variable.cuts:
        return bisect_left(variable.cuts, level(word, node.name))
    if is_number(word.text) and float(word.text) in by_level:
        return by_level[float(word.text)]
    raise _no_state(word, node)


def _position(word: Text, node: Node) -> int:
    if re.fullmatch(r"#[0-9]{1,9}", word.text) and int(word.text[1:]) < node.variable.size:
        return int(word.text[1:])
    raise _no_state(word, node)


def _no_state(word: Text, node: Node) -> FileFault:
    return FileFault(word.line, f"{quoted(word.text)} is not a state of {quoted(node.name)}.")
