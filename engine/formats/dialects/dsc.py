"""Microsoft's DSC, as MSBN, GeNIe and bnlearn write it.

`(0, 2) : values;` gives the row in which the parents have their states 0 and 2, and `default`
every row that is not given.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from lark import Token

from engine.annotations import NetworkAnnotation, NodeAnnotation
from engine.cpd.base import Node
from engine.errors import Notice, counted, quoted
from engine.formats.assembly import check_states
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    Text,
    Unsupported,
    numbered_states,
    refuse_unsupported,
)
from engine.formats.notes import KEY, assigned
from engine.formats.syntax.grammar import Parsed, leaves, located, parsed, unquoted
from engine.formats.syntax.numbers import point, whole, words, written_rows
from engine.formats.syntax.rows import KeyedRows, check_key_length, uniform_rows, uniform_where
from engine.formats.writing.annotating import AnnotationSupport
from engine.formats.writing.outgoing import Dialect, Outgoing, writer
from engine.formats.writing.spelling import Spelling
from engine.variables import configurations

_BANNER = r"(?i:(?:belief|diagnostic|trouble|decision)\s++network)\b"
SIGN = re.compile(r"(?:\s++|//.*+|/\*(?s:.*?)\*/)*+" + _BANNER)

# Programs add blocks and statements of their own, so the grammar knows only their outline.
_GRAMMAR = rf"""
start: BANNER body? block*
block: TEXT body ";"?
body: "{{" (statement? ";")* statement? "}}"
statement: (STRING | TEXT | body)+

BANNER: /{_BANNER}(?:\s*+"(?:[^"\\\n]|\\.)*+"|[ \t]*+\w*+);?/
STRING: /"(?:[^"\\\n]|\\.)*+"/
TEXT: /[^\s{{}};"\/](?:[^{{}};"\/]|\/(?![\/*]))*+/
%ignore /\s+/
%ignore /\/\/.*/
%ignore /\/\*(?s:.*?)\*\//
"""
_HEADING = re.compile(r"node\s++(?P<node>.+)|probability\s*+\((?P<family>.*)\)", re.DOTALL)
_ATTRIBUTE = re.compile(r"([A-Za-z]++)\s*+(?:[:=]|is\b)?\s*+(.*+)", re.DOTALL)
_DISCRETE = re.compile(r"discrete\s*+\[\s*+([0-9]++)\s*+\]")
_KEY = re.compile(r"\(([^()]*+)\)\s*+[:=]?|(default)\s*+[:=]?")
_NOTES = re.compile(rf"^// ({KEY} =.*)", re.MULTILINE)
_UNTITLED = "unknown"


class _Attribute(NamedTuple):
    """`name : value rest`. rest: the strings and braces."""

    value: Text
    rest: list[Parsed]


class _Row(NamedTuple):
    """key: the parents' states by position, if the row has them."""

    key: list[str] | None
    runs: list[Text]
    default: bool


def read(text: str, limits: FileLimits) -> Draft:
    draft, unsupported = Draft(limits), []
    banner, *blocks = parsed(_GRAMMAR, text, "DSC")
    own = _attributes(blocks.pop(0)) if blocks and blocks[0].data == "body" else {}
    title = unquoted(found[0]).strip() if (found := re.search(r'".*"', banner)) else ""
    draft.about = NetworkAnnotation(
        title=None if title in ("", _UNTITLED) else title,
        comment=_string(own, "description", "comment"),
    )
    for heading, body in (block.children for block in blocks):
        if not (found := _HEADING.fullmatch(heading.strip())):
            continue
        line, attributes = heading.line, _attributes(body)
        if name := found["node"]:
            if "type" in attributes and attributes["type"].value.text.startswith("continuous"):
                unsupported.append(Unsupported("continuous", name, line))
                continue
            draft.declarations.append(
                Declaration(name, _states(name, attributes, line, draft), line)
            )
            draft.annotations[name] = _annotation(attributes)
        else:
            child, _, given = found["family"].partition("|")
            name, parents = child.strip(), [each.strip() for each in given.split(",")]
            rows = partial(_rows, body.children, line, draft.notices)
            draft.definitions.append(Definition(name, list(filter(None, parents)), line, rows))
        # Its rows are those of single causes, and programs differ on whether they hold the leak.
        if function := attributes.get("function"):
            kind = f"`function: {function.value.text.strip()[:20]}`"
            unsupported.append(Unsupported(kind, name, function.value.line))
    refuse_unsupported(unsupported)
    if found := _NOTES.search(text):
        draft.notes = assigned(found[1], text.count("\n", 0, found.start()) + 1)
    return draft


def _attributes(body: Parsed) -> dict[str, _Attribute]:
    attributes = {}
    for first, *rest in (statement.children for statement in body.children):
        if isinstance(first, Token) and (found := _ATTRIBUTE.match(first)):
            attributes[found[1].lower()] = _Attribute(Text(found[2], located(first).line), rest)
    return attributes


def _strings(values: Sequence[Parsed]) -> Iterator[str]:
    for token in (token for value in values for token in leaves(value)):
        if token.type == "STRING":
            yield unquoted(token).strip()
        else:
            yield from (word.text for word in words([located(token)]))


def _string(attributes: dict[str, _Attribute], *names: str) -> str | None:
    given = (attributes[name].rest for name in names if name in attributes)
    return " ".join(_strings(next(given, []))).strip() or None


def _states(name: str, attributes: dict[str, _Attribute], line: int, draft: Draft) -> list[str]:
    kind = attributes.get("type")
    if kind is None or not (found := _DISCRETE.match(kind.value.text)):
        message = f"{quoted(name)} needs `type : discrete [ 2 ] = {{ ... }};` with its states."
        raise FileFault(kind.value.line if kind else line, message, node=name)
    line = kind.value.line
    check_states(name, count := whole(Text(found[1], line), "A size"), line, draft.limits)
    labels = list(_strings([each for each in kind.rest if not isinstance(each, Token)]))
    if len(labels) != count:
        message = f"{quoted(name)} declares {counted(count, 'state')} but lists {len(labels):,}."
        raise FileFault(line, message, node=name)
    return numbered_states(labels)


def _annotation(attributes: dict[str, _Attribute]) -> NodeAnnotation:
    position = attributes.get("position")
    return NodeAnnotation(
        title=_string(attributes, "name"),
        comment=_string(attributes, "description", "comment"),
        position=point(position.value.text) if position else None,
    )


def _row(statement: Parsed) -> _Row:
    first, *others = [located(token) for token in leaves(statement)] or [Text("", 1)]
    if not (found := _KEY.match(first.text)):
        return _Row(None, [first, *others], False)
    key = None if found[2] else found[1].replace(",", " ").split()
    return _Row(key, [first._replace(text=first.text[found.end() :]), *others], bool(found[2]))


def _rows(statements: Sequence[Parsed], line: int, notices: list[Notice], node: Node) -> DraftRows:
    if not statements:
        return uniform_rows(line, notices, node)
    given, table = [_row(statement) for statement in statements], KeyedRows(node)
    # GeNIe numbers every row with zeros, and lists them with the last parent fastest.
    in_order = len(given) == configurations(node.parents) and not any(
        row.default or set(row.key or ()) - {"0"} for row in given
    )
    if in_order and sum(parent.size > 1 for parent in node.parents) > 1:
        message = f"The rows of {quoted(node.name)} are not numbered. They were read as GeNIe "
        message += "lists them, with the last parent fastest."
        notices.append(Notice("dsc_order", message, node=node.name, line=line))
    for at, (key, runs, default) in enumerate(given):
        if default:
            table.add_default(runs)
        else:
            here = runs[0].line
            table.add(at if in_order else _position(key or [], here, node), runs, here)
    rows = table.finished(line)
    return uniform_where(np.flatnonzero(~rows.p.any(1)).tolist(), rows, "of zeros", notices, node)


def _position(key: Sequence[str], line: int, node: Node) -> int:
    check_key_length(key, line, node)
    row = 0
    for parent, word in zip(node.parents, key, strict=True):
        what = f"In a row of {quoted(node.name)}, the state of {quoted(parent.name)}"
        if (state := whole(Text(word, line), what)) >= parent.size:
            raise FileFault(line, f"{what} is {state}, but they run from 0 to {parent.size - 1}.")
        row = row * parent.size + state
    return row


def _lines(network: Outgoing) -> Iterator[str]:
    yield f'belief network "{network.annotations.network.title or _UNTITLED}"'
    yield from (f"// {comment}" for comment in network.comments)
    if network.notes:
        yield f"// {KEY} = {network.notes}"
    for table in network.tables:
        states = ", ".join(f'"{state}"' for state in table.variable.states)
        yield f"node {table.name} {{"
        if (caption := network.caption(table.name)) != table.name:
            yield f'  name : "{caption}";'
        yield f"  type : discrete [ {table.variable.size} ] = {{ {states} }};"
        if position := network.annotations.of(table.name).position:
            yield f"  position : {position};"
        yield "}"
    for table in network.tables:
        rows = written_rows(table.p, ", ")
        if table.parents:
            yield f"probability ( {table.name} | {', '.join(table.parent_names)} ) {{"
            keys = product(*(map(str, range(parent.size)) for parent in table.parents))
            yield from (f"  ({', '.join(k)}) : {row};" for k, row in zip(keys, rows, strict=True))
        else:
            yield f"probability ( {table.name} ) {{\n   {next(rows)};"
        yield "}"


# bnlearn reads by lines and braces, and takes `//` for a comment even in a string.
_UNSAFE = str.maketrans('"\\{}\n\t', "'/()  ")
_STATES = Spelling(re.compile(r'(?:[^\s"\\{}/\x00-\x1f\x7f-\x9f]| |/(?!/))+'))
_NAMES = Spelling(re.compile(r"[A-Za-z_][A-Za-z0-9_]*"), frozenset({"node", "probability"}))
_ANNOTATIONS = AnnotationSupport(
    ("title", "position"), ("title",), lambda text: re.sub("/(?=/)", "/ ", text.translate(_UNSAFE))
)

write = writer(Dialect("DSC", _NAMES, _STATES, _ANNOTATIONS, row_keys="positions"), _lines)
