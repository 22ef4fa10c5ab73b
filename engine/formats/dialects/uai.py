"""The format of the UAI inference competitions: counts, scopes and tables, with no names.

A scope ends with the child, and a table lists the last variable of its scope fastest. Variables
and states are named by their positions, from 0.
"""

import re
from collections.abc import Iterator
from functools import partial

from engine.errors import quoted
from engine.formats.assembly import check_nodes, check_states
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    FileFault,
    FileLimits,
    Text,
    pyagrum_order,
)
from engine.formats.notes import KEY, assigned
from engine.formats.reading_cost import afford_contents
from engine.formats.syntax.grammar import check_extent
from engine.formats.syntax.numbers import listed_rows, whole, written_rows
from engine.formats.writing.outgoing import Dialect, Outgoing, writer
from engine.formats.writing.spelling import Spelling

SIGN = re.compile(r"(?:\s++|#.*+)*+(?i:BAYES|MARKOV)\b")

_NOTES = re.compile(rf"^# ({KEY} =.*)", re.MULTILINE)
# pyAgrum puts the variable's name after each scope.
_PYAGRUM_SCOPE = re.compile(r"^[0-9]++(?: [0-9]++){3,}+   # ", re.MULTILINE)


class _Stream:
    """Reads the file's numbers in order. The format is length-prefixed, so no grammar fits it."""

    def __init__(self, text: str) -> None:
        self._text, self._position, self._line = re.sub(r"#.*", "", text).rstrip(), 0, 1
        self._taken, self.last_line = 0, 1

    def take(self, count: int, what: str) -> Text:
        pattern = rf"(\s*+)((?:\S++\s*+){{{min(count, len(self._text))}}}+)"
        if not (found := re.compile(pattern).match(self._text, self._position)):
            line = self._text.count("\n") + 1
            raise FileFault(line, f"The UAI file ends before {what} does. Check that it is whole.")
        start = self._line + found[1].count("\n")
        self._position, self._line = found.end(), start + found[2].count("\n")
        self._taken += 1
        check_extent(self._taken, 0, start)
        return Text(found[2].rstrip(), start)

    def count(self, what: str) -> int:
        word = self.take(1, what)
        self.last_line = word.line
        return whole(word, what.capitalize())

    def finish(self) -> None:
        if rest := self._text[self._position :][:40].split():
            raise FileFault(
                self._line, f"The file goes on after its last table: {quoted(rest[0])}."
            )


def read(text: str, limits: FileLimits) -> Draft:
    draft, stream = Draft(limits), _Stream(text)
    if (kind := stream.take(1, "its heading")).text.upper() != "BAYES":
        message = "This is a Markov network (MARKOV). dagfit reads Bayesian networks (BAYES)."
        raise FileFault(kind.line, message, "unsupported_network")
    check_nodes(count := stream.count("the number of variables"), stream.last_line, limits)
    sizes, room = [], len(text)
    for name in map(str, range(count)):
        sizes.append((size := stream.count(f"the size of variable {name}"), stream.last_line))
        check_states(name, size, stream.last_line, limits)
        if (room := room - size) < 0:
            raise FileFault(stream.last_line, "The file is too short for variables of these sizes.")
    afford_contents(len(text), states=len(text) - room)
    for at, (size, line) in enumerate(sizes):
        draft.declarations.append(Declaration(str(at), [*map(str, range(size))], line))
    check_nodes(tables := stream.count("the number of tables"), stream.last_line, limits)
    scopes = [_scope(stream) for _ in range(tables)]
    for (*parents, name), line in scopes:
        cells = stream.count(f"the size of the table of variable {name}")
        run = stream.take(cells, f"the table of variable {name}")
        rows = partial(listed_rows, [run], stream.last_line)
        draft.definitions.append(Definition(name, parents, line, rows))
    stream.finish()
    if found := _NOTES.search(text):
        draft.notes = assigned(found[1], text.count("\n", 0, found.start()) + 1)
    if _PYAGRUM_SCOPE.search(text):
        draft.notices.append(pyagrum_order("uai"))
    return draft


def _scope(stream: _Stream) -> tuple[list[str], int]:
    size, line = stream.count("the size of a scope"), stream.last_line
    if not size:
        raise FileFault(line, "A scope has no variables.")
    return [str(stream.count("a variable of a scope")) for _ in range(size)], line


def _lines(network: Outgoing) -> Iterator[str]:
    tables = network.tables
    yield f"BAYES\n{len(tables)}\n{' '.join(str(t.variable.size) for t in tables)}\n{len(tables)}"
    yield from (f"{len(table.members)} {' '.join(table.member_names)}" for table in tables)
    for table in tables:
        yield f"\n{table.p.size}"
        yield from written_rows(table.p)
    # The specification has no comments. They come last, where a reader that counts has stopped.
    yield ""
    yield from (f"# {comment}" for comment in network.comments)
    if network.notes:
        yield f"# {KEY} = {network.notes}"


write = writer(Dialect("UAI", Spelling(None), Spelling(None)), _lines)
