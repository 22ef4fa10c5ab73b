"""The Bayesian Interchange Format, as bnlearn, pyAgrum and JavaBayes write it.

A `table` lists the child's state slowest and the last parent's fastest. `(states) values` gives
one row, and `default` every row that is not given.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
from lark import Token

from engine.cpd.base import Node
from engine.cpd.documents import row_name, state_position
from engine.errors import counted, quoted
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    Text,
    at,
)
from engine.formats.notes import KEY, assigned
from engine.formats.syntax.grammar import Parsed, located, names_among, parsed
from engine.formats.syntax.numbers import line_of, numbers, whole, written_rows
from engine.formats.writing.outgoing import Dialect, Outgoing, writer
from engine.formats.writing.spelling import Spelling
from engine.variables import configurations

SIGN = re.compile(r"(?:\s++|//.*+|/\*(?s:.*?)\*/)*+(?:network|variable|probability)\b")

# Lists of labels are single tokens: bnlearn writes spaces and brackets in them without quotes.
_GRAMMAR = r"""
start: (network | variable | probability)+
network: "network" title "{" PROPERTY* "}"
title: WORD*
variable: "variable" name "{" properties "type" "discrete" "[" SIZE "]" STATES ";"? properties "}"
name: WORD+
properties: PROPERTY*
probability: "probability" FAMILY "{" (table | default | row | PROPERTY)* "}"
table: "table" _numbers
default: "default" _numbers
row: GIVEN _numbers
_numbers: NUMBERS+ ";"

WORD: /"[^"\n]*"|(?:[^\s;{}"\/]|\/(?![\/*]))++/
SIZE: /[0-9]+/
STATES: /\{(?:"[^"\n]*"|\/\/.*|\/\*(?s:.*?)\*\/|\/(?!\*)|[^{};"\/])*+\}/
FAMILY: /\((?>"[^"\n]*"|\/\/.*|\/\*(?s:.*?)\*\/|\/(?!\*)|[^{};"\/])*?\)(?=\s*+(?:\{|\/[\/*]))/
GIVEN: /\((?>"[^"\n]*"|\/\*(?s:.*?)\*\/|\/(?!\*)|[^{};"\/])*?\)(?=\s*+(?:[-+.0-9]|\/[\/*]))/
NUMBERS: /[-+.0-9][^;{}()\/]*+/
PROPERTY: /property\b(?:[^;\n"{}]*+"[^"]*+"\s*+;|(?:"[^"\n]*"|\{[^{}\n]*\}|[^;\n}])*+;?)/
%ignore /\s+/
%ignore /\/\/.*/
%ignore /\/\*(?s:.*?)\*\//
"""
_PIECE = re.compile(r'"([^"\n]*)"|//.*|/\*(?s:.*?)\*/|(,)|((?:[^\s,"/]|/(?![/*]))+)')
_FAMILY_BAR = re.compile(r'("[^"\n]*")|\|')


def read(text: str, limits: FileLimits) -> Draft:
    draft = Draft(limits)
    blocks = parsed(_GRAMMAR, text, "BIF")
    for block in blocks:
        if block.data == "variable":
            name, _, size, states, _ = block.children
            draft.declarations.append(_declaration(name.children, size, states))
        elif block.data == "network":
            for each in block.children[1:]:
                draft.notes = assigned(each.removeprefix("property"), each.line) or draft.notes
    declared = {each.name for each in draft.declarations}
    for block in blocks:
        if block.data == "probability":
            family, *entries = block.children
            name, *parents = _family(family, declared)
            rows = partial(_rows, [e for e in entries if not isinstance(e, Token)], family.line)
            draft.definitions.append(Definition(name, parents, family.line, rows))
    return draft


def _groups(bracketed: str) -> list[list[str]]:
    """The words between each pair of commas."""
    groups: list[list[str]] = [[]]
    for piece in _PIECE.finditer(bracketed, 1, len(bracketed) - 1):
        if piece[2]:
            groups.append([])
        elif piece.lastindex:
            groups[-1].append(piece[piece.lastindex].strip())
    return [group for group in groups if group]


def _labels(bracketed: str, expected: int) -> list[str]:
    """Commas separate labels, or else spaces do: only one reading can give the right count."""
    groups = _groups(bracketed)
    by_word = [word for group in groups for word in group]
    if len(by_word) == expected or (len(groups) == 1 and expected != 1):
        return by_word
    return [" ".join(group) for group in groups]


def _declaration(words: Sequence[Token], size: Token, listed: Token) -> Declaration:
    name = " ".join(word.strip('"').strip() for word in words)
    count = whole(located(size), f"The size of {quoted(name)}")
    if len(states := _labels(listed, count)) != count:
        message = f"{quoted(name)} declares {counted(count, 'state')} but lists {len(states):,}."
        raise FileFault(located(listed).line, message)
    return Declaration(name, states, located(words[0]).line)


def _family(family: Token, declared: Collection[str]) -> list[str]:
    names, line = [], located(family).line
    for group in _groups(_FAMILY_BAR.sub(lambda found: found[1] or ",", family)):
        joined = " ".join(group)
        one_name = joined in declared and '"' not in family
        names += [joined] if one_name else names_among(group, declared, line)
    if not names:
        raise FileFault(line, "A probability block names no variable.")
    return names


def _rows(entries: Sequence[Parsed], line: int, node: Node) -> DraftRows:
    name, size, count = quoted(node.name), node.variable.size, configurations(node.parents)
    p, lines = np.empty((count, size)), np.zeros(count, np.int64)
    default: list[Text] = []
    for entry in entries:
        runs = [located(token) for token in entry.children]
        here = runs[0].line
        if entry.data == "row":
            row = _row(runs[0], node)
            if lines[row]:
                raise FileFault(here, f"{name} has a second row {row_name(node.parents, row)}.")
            p[row], lines[row] = numbers(runs[1:], size, f"The row of {name}", here), here
        elif entry.data == "default":
            if default:
                raise FileFault(here, f"{name} has a second default.")
            default = runs
        elif any(other is not entry and other.data != "default" for other in entries):
            raise FileFault(here, f"{name} has a whole table and other rows too.")
        else:
            table = numbers(runs, p.size, f"The table of {name}", here)
            return DraftRows(table.reshape(size, count).T, partial(line_of, runs))
    lacking = np.flatnonzero(lines == 0)
    if default:
        here = default[0].line
        p[lacking], lines[lacking] = numbers(default, size, f"The default of {name}", here), here
    elif len(lacking):
        message = f"The table of {name} is incomplete: it has no row "
        raise FileFault(line, message + f"{row_name(node.parents, int(lacking[0]))}.")
    return DraftRows(p, lambda row: int(lines[row]))


def _row(given: Text, node: Node) -> int:
    labels, where = _labels(given.text, len(node.parents)), f"A row of {quoted(node.name)}"
    if len(labels) != len(node.parents):
        message = f"{where} names {counted(len(labels), 'state')} "
        raise FileFault(given.line, message + f"for {counted(len(node.parents), 'parent')}.")
    row = 0
    with at(given.line):
        for parent, label in zip(node.parents, labels, strict=True):
            row = row * parent.size + state_position(parent, label, where)
    return row


def _lines(network: Outgoing) -> Iterator[str]:
    yield from (f"// {comment}" for comment in network.comments)
    yield f"network {network.title} {{"
    if network.notes:
        yield f'  property {KEY} = "{network.notes}";'
    yield "}"
    for table in network.tables:
        states = table.variable.states
        yield f"variable {table.name} {{"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n}}"
    for table in network.tables:
        rows = written_rows(table.p, ", ")
        if table.parents:
            yield f"probability ( {table.name} | {', '.join(table.parent_names)} ) {{"
            givens = product(*(parent.states for parent in table.parents))
            yield from (f"  ({', '.join(g)}) {row};" for g, row in zip(givens, rows, strict=True))
        else:
            yield f"probability ( {table.name} ) {{\n  table {rows[0]};"
        yield "}"


_KEYWORDS = frozenset(
    {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
)
_NAME = r"[A-Za-z_][A-Za-z0-9_.-]*"
_NAMES = Spelling(re.compile(_NAME), _KEYWORDS)
_STATES = Spelling(re.compile(rf"{_NAME}|-?[0-9]+"), _KEYWORDS)

write = writer(Dialect("BIF", _NAMES, _STATES), _lines)
