"""Runs of numbers in a file, read in bulk. Lines are counted only when something is wrong."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from engine.annotations import MOST_PIXELS, Point
from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.sizes import NUMBER_BYTES
from engine.errors import counted, quoted
from engine.formats.draft import DraftRows, FileFault, Text
from engine.parts import row_slices
from engine.variables import configurations

DECIMAL = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"

_NUMBER = re.compile(rf"[-+]?{DECIMAL}")
_FOREIGN = re.compile(r"[^-+.0-9eE\s]")
_WORD = re.compile(r"[^\s,]+")


def words(runs: Sequence[Text]) -> Iterator[Text]:
    """What white space and commas separate."""
    for text, line in runs:
        counted_to = 0
        for word in _WORD.finditer(text):
            line += text.count("\n", counted_to, word.start())
            counted_to = word.start()
            yield Text(word[0], line)


def numbers(runs: Sequence[Text], needed: int, what: str, line: int) -> Floats:
    """Parse exactly `needed` numbers. what: starts an error's sentence. line: its default line."""
    text = " ".join(run.text for run in runs).replace(",", " ")
    found = text.split(None, needed)
    if len(found) == needed and not _FOREIGN.search(text):
        try:
            return np.array(found, np.float64)
        except ValueError:
            pass
    for word in islice(words(runs), needed):
        if not _NUMBER.fullmatch(word.text):
            raise FileFault(word.line, f"{what} holds {quoted(word.text)}, which is not a number.")
    has = f"only {len(found):,}" if len(found) < needed else "more"
    message = f"{what} needs {counted(needed, 'number')}, but has {has}."
    if len(found) > needed and re.search(r"[0-9],[0-9]", runs[0].text):
        message += " Write decimals with a point."
    raise FileFault(line, message)


def line_of(runs: Sequence[Text], position: int) -> int:
    return next(islice(words(runs), position, None)).line


def listed_rows(runs: Sequence[Text], line: int, node: Node) -> DraftRows:
    """A whole table, with the node's state changing fastest and then the last parent's."""
    size = node.variable.size
    p = numbers(runs, configurations(node.members), f"The table of {quoted(node.name)}", line)
    return DraftRows(p.reshape(-1, size), lambda row: line_of(runs, row * size))


def certain_rows(outcomes: Sequence[int], line: int, node: Node) -> DraftRows:
    """A deterministic node, from the position of its state in each configuration."""
    needed = configurations(node.parents)
    if len(outcomes) != needed:
        message = f"{quoted(node.name)} needs {counted(needed, 'resulting state')}, "
        raise FileFault(line, message + f"but has {len(outcomes):,}.")
    p = np.zeros((needed, node.variable.size))
    p[np.arange(needed), outcomes] = 1
    return DraftRows(p, lambda _: line)


def whole(word: Text, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word.text):
        raise FileFault(word.line, f"{what} is {quoted(word.text)}, but must be a whole number.")
    return int(word.text)


def pixels(text: str, count: int) -> list[int] | None:
    """Parse `count` coordinates, or None: an invalid drawing is no reason to refuse a network."""
    found = re.sub(r"[(),]", " ", text).split(None, count)
    if len(found) != count or not all(map(_NUMBER.fullmatch, found)):
        return None
    values = [float(word) for word in found]
    return [round(value) for value in values] if max(map(abs, values)) < MOST_PIXELS / 4 else None


def point(text: str) -> Point | None:
    found = pixels(text, 2)
    return (found[0], found[1]) if found else None


def box_size(text: str) -> Point | None:
    return found if (found := point(text)) and min(found) >= 0 else None


def written_rows(p: Floats, separator: str = " ") -> Iterator[str]:
    """Each row as text, with the fewest digits that read back to the same bits."""
    for part in row_slices(len(p), NUMBER_BYTES * p.shape[1]):
        yield from (separator.join(map(repr, row)) for row in (p[part] + 0.0).tolist())


def written_table(opening: str, p: Floats, end: str) -> Iterator[str]:
    """The pieces of one line that holds all the rows."""
    yield opening
    yield from (" " + row if at else row for at, row in enumerate(written_rows(p)))
    yield end
