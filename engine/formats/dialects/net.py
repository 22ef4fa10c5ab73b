"""Hugin's NET language, as Hugin, SamIam, bnlearn and pyAgrum write it.

`data` lists the child's state fastest, and then the last parent's. Its brackets only group.
The y of a `position` runs upwards.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate
from operator import mul

import numpy as np
from lark import Token

from engine.annotations import NetworkAnnotation, NodeAnnotation
from engine.cpd.base import CPD, Node
from engine.errors import Notice, quoted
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
    equation_ignored,
    refuse_unsupported,
)
from engine.formats.notes import KEY
from engine.formats.syntax.grammar import Fields, Parsed, names_among, parsed
from engine.formats.syntax.numbers import box_size, listed_rows, numbers, point, written_rows
from engine.formats.syntax.rows import uniform_rows, uniform_where
from engine.formats.writing.annotating import AnnotationSupport
from engine.formats.writing.outgoing import Dialect, Line, Outgoing, experience, writer
from engine.formats.writing.placement import USUAL_BOX_SIZE, moved_onto_canvas, y_mirrored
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
    header, nodes, unsupported = Fields(items), {}, []
    for block in (item for item in items if item.data == "block"):
        heading = [child.value for child in block.children if isinstance(child, Token)]
        fields, line = Fields(block.children), block.children[0].line
        kind, *words = heading[heading[0] in ("discrete", "continuous") :] or [""]
        name = " ".join(words)
        if heading == ["net"]:
            header = fields
        elif kind not in _KINDS or not name:
            message = f"{quoted(' '.join(heading))} is not a node. A file may hold one network."
            raise FileFault(line, message)
        elif kind != "node":
            unsupported.append(Unsupported(kind, name, line))
        elif heading[0] == "continuous":
            draft.declarations.append(Declaration(name, (), line, continuous=True))
        else:
            draft.declarations.append(_discrete(name, fields, line, draft))
        nodes[name] = fields
    draft.notes = header.optional(KEY)
    _annotate(draft, header, nodes)
    declared = {each.name: each for each in draft.declarations}
    for potential in (item for item in items if item.data == "potential"):
        fields, line = Fields(potential.children), potential.children[0].line
        name, parents = _family(potential, declared)
        if "data" not in fields and "model_data" in fields and name in declared:
            unsupported.append(Unsupported("equation", name, line))
        elif "model_data" in fields:
            draft.notices.append(equation_ignored(name))
        normals = partial(gaussian, fields.runs("data"), line, limits.cells)
        compact = normals if name in declared and declared[name].continuous else None
        rows = partial(_rows, fields, line, draft.notices)
        draft.definitions.append(Definition(name, parents, line, rows, compact))
    refuse_unsupported(unsupported)
    return draft


def _refuse_instances(text: str) -> None:
    if found := _INSTANCE.search(text):
        line = text.count("\n", 0, found.start(1)) + 1
        refuse_unsupported([Unsupported("instance", found[1], line)])


def _discrete(name: str, fields: Fields, line: int, draft: Draft) -> Declaration:
    """Declare a discrete node. Hugin gives numbered, interval and boolean nodes empty labels."""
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


def _annotate(draft: Draft, header: Fields, nodes: dict[str, Fields]) -> None:
    # A name that is declared again is refused later. Until then it must not be read again.
    declared = {each.name: each.states for each in draft.declarations}
    found = {name: point(nodes[name].text("position")) for name in declared}
    places = moved_onto_canvas(y_mirrored({name: place for name, place in found.items() if place}))
    size = box_size(header.text("node_size"))
    for name, states in declared.items():
        fields = nodes[name]
        comments = {state: fields.text(f"HR_State_{at}") for at, state in enumerate(states)}
        draft.annotations[name] = NodeAnnotation(
            title=fields.text("label") or None,
            comment=fields.text("HR_Desc") or None,
            position=places.get(name),
            box_size=size if name in places else None,
            state_comments={state: text for state, text in comments.items() if state and text},
        )
    draft.about = NetworkAnnotation(
        title=header.text("label") or None, comment=header.text("HR_Desc") or None
    )


def _family(potential: Parsed, declared: Collection[str]) -> tuple[str, list[str]]:
    heading = potential.children[0]
    child, _, given = re.sub(r"%.*", "", heading).partition("(")[2].rstrip(")").partition("|")
    return " ".join(child.split()), names_among(given.split(), declared, heading.line)


def _rows(fields: Fields, line: int, notices: list[Notice], node: Node) -> DraftRows:
    # Hugin's tables hold ones until they are filled in, and so do those that a file leaves out.
    if "data" not in fields:
        return uniform_rows(line, notices, node)
    rows = listed_rows(fields.runs("data"), fields.line("data"), node)
    if node.variable.size > 1:
        unset = np.flatnonzero((rows.p == 1).all(1)).tolist()
        rows = uniform_where(unset, rows, "of ones", notices, node)
    if "experience" not in fields:
        return rows
    what, runs = f"The experience of {quoted(node.name)}", fields.runs("experience")
    return rows._replace(experience=numbers(runs, len(rows.p), what, fields.line("experience")))


def _lines(network: Outgoing) -> Iterator[Line]:
    yield from (f"% {comment}" for comment in network.comments)
    annotations = network.annotations
    width, height = (
        next((own.box_size for own in annotations.nodes.values()), None) or USUAL_BOX_SIZE
    )
    yield f"net\n{{\n  node_size = ({width} {height});"
    yield from _string("label", annotations.network.title)
    yield from _string("HR_Desc", annotations.network.comment)
    yield from _string(KEY, network.notes)
    yield "}"
    places = y_mirrored(network.positions)
    for cpd in network.cpds:
        annotation, (x, y) = annotations.of(cpd.name), places[cpd.name]
        yield f"{'' if cpd.variable.discrete else 'continuous '}node {cpd.name}\n{{"
        yield from _string("label", network.caption(cpd.name))
        yield f"  position = ({x} {y});"
        if cpd.variable.discrete:
            states = " ".join(f'"{state}"' for state in cpd.variable.states)
            yield f"  states = ({states});"
        yield from _string("HR_Desc", annotation.comment)
        for at, state in enumerate(cpd.variable.states):
            yield from _string(f"HR_State_{at}", (annotation.state_comments or {}).get(state))
        yield "}"
    for cpd in network.cpds:
        yield from _potential(cpd)


def _string(name: str, text: str | None) -> Iterator[str]:
    if text:
        escaped = text.replace("\\", "\\\\").replace("\n", "\\n")
        yield f'  {name} = "{escaped}";'


def _potential(cpd: CPD) -> Iterator[Line]:
    # Hugin lists discrete parents before continuous ones.
    given = " ".join(parent.name for parent in (*cpd.discrete_parents, *cpd.continuous_parents))
    yield f"potential ({cpd.name}{' | ' if given else ''}{given})\n{{"
    if form := cpd.linear_gaussian:
        normals = written_normals(form, cpd.continuous_parents)
        yield _field("data", normals, cpd.discrete_parents, alone="( {} )")
    else:
        assert cpd.table is not None
        yield _field("data", (f"({row})" for row in written_rows(cpd.table.p)), cpd.parents)
        if (totals := experience(cpd.table)) is not None:
            yield _field("experience", written_rows(totals[:, None]), cpd.parents, alone="({})")
    yield "}"


def _field(
    name: str, rows: Iterator[str], parents: Sequence[Variable], alone: str = "{}"
) -> Iterator[str]:
    """A pair of brackets around the states of each parent. alone: the form without parents."""
    yield f"  {name} = " + "(" * len(parents)
    yield next(rows) if parents else alone.format(next(rows))
    spans = list(accumulate((parent.size for parent in reversed(parents)), mul))
    for at, row in enumerate(rows, 1):
        ending = next(depth for depth, span in enumerate(spans) if at % span)
        yield ")" * ending + "\n    " + "(" * ending + row
    yield ")" * len(parents) + ";"


# pyAgrum reads neither escapes nor letters outside ASCII in a state, and no quote in any string.
_STRING = re.compile(r"[ !#-\[\]-~]+")
_KEYWORDS = {*_KINDS, "net", "class", "instance", "potential", "discrete", "continuous", "temporal"}
_NAMES = Spelling(
    re.compile(r"[A-Za-z_][A-Za-z0-9_]*"), frozenset(_KEYWORDS | {"data", "experience", "normal"})
)
_ANNOTATIONS = AnnotationSupport(
    ("title", "comment", "position", "state_comments"),
    ("title", "comment"),
    lambda text: text.replace('"', "'"),
    one_box_size=True,
)
_DIALECT = Dialect(
    "NET", _NAMES, Spelling(_STRING), _ANNOTATIONS, linear_gaussian=True, experience=True
)

write = writer(_DIALECT, _lines)
