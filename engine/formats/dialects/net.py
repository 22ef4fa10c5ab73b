"""Hugin's NET language, as Hugin, SamIam, bnlearn and pyAgrum write it.

`data` lists the child's state fastest, and then the last parent's. Its brackets only group.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from lark import Token

from engine.cpd.base import CPD, Node
from engine.errors import quoted
from engine.formats.dialects.intervals import level, of_intervals
from engine.formats.dialects.normals import gaussian, written_normals
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    Unsupported,
    refuse_unsupported,
    stale_table,
)
from engine.formats.notes import KEY
from engine.formats.syntax.grammar import Fields, Parsed, names_among, parsed
from engine.formats.syntax.numbers import listed_rows, numbers, written_rows
from engine.formats.writing.outgoing import Dialect, Outgoing, experience, writer
from engine.formats.writing.placement import positions
from engine.formats.writing.spelling import Spelling
from engine.labels import label_of
from engine.variables import Variable

SIGN = re.compile(
    r"(?:\s++|%.*+|//.*+)*+"
    r"(?:net\s*+[{%]|(?:class|(?:discrete\s++|continuous\s++)?node)\s++[^\s{]++\s*+[{%])"
)

_GRAMMAR = r"""
start: _item*
_item: block | potential | field
block: WORD+ "{" _item* "}"
potential: POTENTIAL "{" field* "}"
field: WORD "=" (STRING | SCALAR list? | list) ";"
list: "(" (STRING | RUN | list)* ")"

POTENTIAL.2: /potential\s*+\([^(){};]*+\)/
WORD: /[^\s(){};="%]+/
STRING: /"(?:[^"\\]|\\(?s:.))*+"/
SCALAR: /[^\s(){};="%][^\n(){};="%]*+/
RUN: /[^\s(){};"%][^(){};"%]*+/
%ignore /\s+/
%ignore /%.*/
%ignore /\/\/.*/
"""
_INSTANCE = re.compile(r"^[ \t]*+instance[ \t]++(\w++)[ \t]*+:", re.MULTILINE)
_KINDS = ("node", "decision", "utility", "function")


def read(text: str, limits: FileLimits) -> Draft:
    _refuse_instances(text)
    draft, items = Draft(limits), parsed(_GRAMMAR, text, "NET")
    if len(items) == 1 and items[0].data == "block" and items[0].children[0] == "class":
        items = [child for child in items[0].children if not isinstance(child, Token)]
    draft.notes = Fields(items).optional(KEY)
    unsupported = []
    for block in (item for item in items if item.data == "block"):
        heading = [child.value for child in block.children if isinstance(child, Token)]
        fields, line = Fields(block.children), block.children[0].line
        kind, *words = heading[heading[0] in ("discrete", "continuous") :] or [""]
        name = " ".join(words)
        if heading == ["net"]:
            draft.notes = fields.optional(KEY)
        elif kind not in _KINDS or not name:
            message = f"{quoted(' '.join(heading))} is not a node. A file may hold one network."
            raise FileFault(line, message)
        elif kind != "node":
            unsupported.append(Unsupported(kind, name, line))
        elif heading[0] == "continuous":
            draft.declarations.append(Declaration(name, (), line, continuous=True))
        else:
            draft.declarations.append(_discrete(name, fields, line, draft))
    declared = {each.name: each for each in draft.declarations}
    for potential in (item for item in items if item.data == "potential"):
        fields, line = Fields(potential.children), potential.children[0].line
        name, parents = _family(potential, declared)
        if "data" not in fields and "model_data" in fields and name in declared:
            unsupported.append(Unsupported("equation", name, line))
        elif "model_data" in fields:
            draft.notices.append(stale_table(name))
        normals = partial(gaussian, fields.runs("data"), line, limits.cells)
        compact = normals if name in declared and declared[name].continuous else None
        rows = partial(_rows, fields, line)
        draft.definitions.append(Definition(name, parents, line, rows, compact))
    refuse_unsupported(unsupported)
    return draft


def _refuse_instances(text: str) -> None:
    if found := _INSTANCE.search(text):
        line = text.count("\n", 0, found.start(1)) + 1
        refuse_unsupported([Unsupported("instance", found[1], line)])


def _discrete(name: str, fields: Fields, line: int, draft: Draft) -> Declaration:
    """Hugin leaves the labels of numbered, interval and boolean nodes empty."""
    states = [state.text for state in fields.words("states")]
    labels, subtype = states if all(states) else [], fields.word("subtype")
    values = [level(value, name) for value in fields.words("state_values")]
    if subtype == "interval":
        return of_intervals(name, labels, values, line, draft.notices)
    if subtype == "number":
        states = labels or [label_of(value) for value in values]
    elif subtype == "boolean":
        states = labels or ["false", "true"]
    return Declaration(name, states, line)


def _family(potential: Parsed, declared: Collection[str]) -> tuple[str, list[str]]:
    heading = potential.children[0]
    child, _, given = re.sub(r"%.*", "", heading).partition("(")[2].rstrip(")").partition("|")
    return " ".join(child.split()), names_among(given.split(), declared, heading.line)


def _rows(fields: Fields, line: int, node: Node) -> DraftRows:
    if "data" not in fields:
        raise FileFault(line, f"The potential of {quoted(node.name)} has no `data`.")
    rows = listed_rows(fields.runs("data"), fields.line("data"), node)
    if "experience" not in fields:
        return rows
    what, runs = f"The experience of {quoted(node.name)}", fields.runs("experience")
    return rows._replace(experience=numbers(runs, len(rows.p), what, fields.line("experience")))


def _lines(network: Outgoing) -> Iterator[str]:
    yield from (f"% {comment}" for comment in network.comments)
    yield "net\n{\n  node_size = (100 50);"
    if network.notes:
        yield f'  {KEY} = "{network.notes}";'
    yield "}"
    places = positions(network.cpds)
    top = max(y for _, y in places.values()) + 40  # Hugin's y axis points up.
    for cpd in network.cpds:
        shown, (x, y) = network.originals[cpd.name], places[cpd.name]
        yield f"{'' if cpd.variable.discrete else 'continuous '}node {cpd.name}\n{{"
        yield f'  label = "{shown if _STRING.fullmatch(shown) else cpd.name}";'
        yield f"  position = ({x} {top - y});"
        if cpd.variable.discrete:
            states = " ".join(f'"{state}"' for state in cpd.variable.states)
            yield f"  states = ({states});"
        yield "}"
    for cpd in network.cpds:
        yield from _potential(cpd)


def _potential(cpd: CPD) -> Iterator[str]:
    # Hugin lists discrete parents before continuous ones.
    given = " ".join(parent.name for parent in (*cpd.discrete_parents, *cpd.continuous_parents))
    yield f"potential ({cpd.name}{' | ' if given else ''}{given})\n{{"
    if form := cpd.linear_gaussian:
        data = _nested(list(written_normals(form, cpd.continuous_parents)), cpd.discrete_parents)
        yield f"  data = {data if cpd.discrete_parents else f'( {data} )'};"
    else:
        assert cpd.table is not None
        rows = [f"({row})" for row in written_rows(cpd.table.p)]
        yield f"  data = {_nested(rows, cpd.parents)};"
        if (totals := experience(cpd.table)) is not None:
            data = _nested(written_rows(totals[:, None]), cpd.parents)
            yield f"  experience = {data if cpd.parents else f'({data})'};"
    yield "}"


def _nested(rows: Sequence[str], parents: Sequence[Variable]) -> str:
    """A pair of brackets around the states of each parent."""
    for parent in reversed(parents):
        groups = range(0, len(rows), parent.size)
        rows = ["(" + "\n    ".join(rows[at : at + parent.size]) + ")" for at in groups]
    return rows[0]


# pyAgrum reads neither escapes nor letters outside ASCII in a string.
_STRING = re.compile(r"[ !#-\[\]-~]+")
_KEYWORDS = {*_KINDS, "net", "class", "instance", "potential", "discrete", "continuous", "temporal"}
_NAMES = Spelling(
    re.compile(r"[A-Za-z_][A-Za-z0-9_]*"), frozenset(_KEYWORDS | {"data", "experience", "normal"})
)

write = writer(
    Dialect("NET", _NAMES, Spelling(_STRING), linear_gaussian=True, experience=True), _lines
)
