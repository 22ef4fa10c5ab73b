"""The Bayesian Interchange Format, as bnlearn, pyAgrum and JavaBayes write it.

A `table` lists the child's state slowest and the last parent's fastest. `(states) values` gives
one row, and `default` every row that is not given.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import product

from lark import Token

from engine.cpd.base import Node
from engine.errors import counted, quoted
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
)
from engine.formats.notes import KEY, assigned
from engine.formats.syntax.grammar import Parsed, located, names_among, parsed
from engine.formats.syntax.numbers import whole, written_rows
from engine.formats.syntax.properties import network_annotation, node_annotation, node_properties
from engine.formats.syntax.rows import KeyedRows, child_slowest, row_of_labels
from engine.formats.writing.annotating import AnnotationSupport
from engine.formats.writing.outgoing import Dialect, Outgoing, writer
from engine.formats.writing.spelling import Spelling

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
            name, before, size, states, after = block.children
            draft.declarations.append(own := _declaration(name.children, size, states))
            properties = _properties(before.children + after.children)
            draft.annotations[own.name] = node_annotation(properties, in_quotes=True)
        elif block.data == "network":
            draft.about = network_annotation(_properties(block.children[1:]), in_quotes=True)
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


def _properties(tokens: Sequence[Token]) -> list[str]:
    return [token.removeprefix("property").removesuffix(";") for token in tokens]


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
    rows = KeyedRows(node)
    for entry in entries:
        runs = [located(token) for token in entry.children]
        here = runs[0].line
        if entry.data == "row":
            labels = _labels(runs[0].text, len(node.parents))
            rows.add(row_of_labels(labels, here, node), runs[1:], here)
        elif entry.data == "default":
            rows.add_default(runs)
        elif any(other is not entry and other.data != "default" for other in entries):
            raise FileFault(here, f"{quoted(node.name)} has a whole table and other rows too.")
        else:
            return child_slowest(runs, here, node)
    return rows.finished(line)


def _lines(network: Outgoing) -> Iterator[str]:
    yield from (f"// {comment}" for comment in network.comments)
    yield f"network {network.title} {{"
    if network.notes:
        yield f'  property {KEY} = "{network.notes}";'
    yield "}"
    for table in network.tables:
        states = table.variable.states
        yield f"variable {table.name} {{"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};"
        properties = node_properties(network.annotations.of(table.name), '"')
        yield from (f"  property {each};" for each in properties)
        yield "}"
    for table in network.tables:
        rows = written_rows(table.p, ", ")
        if table.parents:
            yield f"probability ( {table.name} | {', '.join(table.parent_names)} ) {{"
            givens = product(*(parent.states for parent in table.parents))
            yield from (f"  ({', '.join(g)}) {row};" for g, row in zip(givens, rows, strict=True))
        else:
            yield f"probability ( {table.name} ) {{\n  table {next(rows)};"
        yield "}"


_KEYWORDS = frozenset(
    {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
)
_NAME = r"[A-Za-z_][A-Za-z0-9_.-]*"
_NAMES = Spelling(re.compile(_NAME), _KEYWORDS)
_STATES = Spelling(re.compile(rf"{_NAME}|-?[0-9]+"), _KEYWORDS)
# Other readers end a property at these even in quotes, and pgmpy looks for blocks in the network's.
_UNSAFE = str.maketrans('";{}=\n\t', "',()\N{FULLWIDTH EQUALS SIGN}  ")
_ANNOTATIONS = AnnotationSupport(
    ("title", "comment", "position"), (), lambda text: text.translate(_UNSAFE)
)

write = writer(Dialect("BIF", _NAMES, _STATES, _ANNOTATIONS, row_keys="labels"), _lines)
