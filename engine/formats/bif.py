"""Reads the Bayesian Interchange Format, as bnlearn, pyAgrum and JavaBayes write it.

A `table` lists the child's state slowest and the last parent's fastest. `(states) values` gives
one row, and `default` every row that is not given.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.documents import row_name, state_position
from engine.cpd.table import ROUNDING, Table, TableFamily, normalised
from engine.errors import InvalidInput, Notice, listing, quoted, suggestion
from engine.network import Network
from engine.variables import Variable, configurations

_GRAMMAR = r"""
start: (_network | variable | probability)+
_network: "network" title "{" _PROPERTY* "}"
title: _word*
variable: "variable" _word "{" _PROPERTY* "type" "discrete" "[" _word "]" states _PROPERTY* "}"
states: "{" (_word ","?)+ "}" ";"?
probability: "probability" family "{" (table | default | row | _PROPERTY)* "}"
family: "(" _word "|"? (_word ","?)* ")"
table: "table" NUMBERS+ ";"
default: "default" NUMBERS+ ";"
row: given NUMBERS+ ";"
given: "(" (_word ","?)+ ")"
_word: WORD | QUOTED

WORD: /(?:[^\s,;|(){}\[\]"\/\x00]|\/(?![\/*]))+/
QUOTED: /"[^"\n\x00]*"/
NUMBERS: /[-+.0-9][-+.0-9eE,\s]*/
_PROPERTY.2: /property\b(?:"[^"\n]*"|[^;\n}])*;?/
%ignore /\s+/
%ignore /\/\/[^\n]*/
%ignore /\/\*.*?\*\//s
"""


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def read(text: str, max_cells: int = 2**24, notices: list[Notice] | None = None) -> Network:
    try:
        blocks: list[Any] = _parser().parse(text).children
    except UnexpectedInput as error:
        found = text[error.pos_in_stream or 0 :][:40].partition("\n")[0].strip()
        raise InvalidInput(
            "bad_network_file",
            f"Line {max(error.line, 1)} of the BIF file cannot be read at {quoted(found)}. "
            "Check that the file is whole, and quote names that hold spaces or brackets.",
        ) from None

    variables: dict[str, Variable] = {}
    for block in blocks:
        if block.data == "variable":
            with _at(block.children[0]):
                variable = _variable(*block.children)
                if variables.setdefault(variable.name, variable) is not variable:
                    raise _fault(f"{quoted(variable.name)} is declared twice.")
    tables: dict[str, Table] = {}
    for block in blocks:
        if block.data == "probability":
            family, *entries = block.children
            with _at(family.children[0]):
                node = _node(family.children, variables)
                if node.name in tables:
                    raise _fault(f"{quoted(node.name)} has a second probability block.")
                TableFamily.check(node, max_cells)
                p = _probabilities(node, entries)
                p = normalised(node.variable, node.parents, p, [] if notices is None else notices)
                tables[node.name] = Table(node.variable, node.parents, p)
    if not variables:
        raise _fault("The BIF file declares no variables.")
    if lacking := [name for name in variables if name not in tables]:
        raise _fault(f"The BIF file has no probability block for {listing(lacking)}.")
    return Network.of(tables[name] for name in variables)


def _fault(message: str) -> InvalidInput:
    return InvalidInput("bad_network_file", message)


@contextmanager
def _at(token: Token) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(error.code, f"Line {token.line} of the BIF file: {error}") from None


def _text(token: object) -> str:
    if text := str(token).strip('"').strip():
        return text
    raise _fault("A name or a state is empty.")


def _variable(name: Token, size: Token, states: Tree[Token]) -> Variable:
    variable = Variable(_text(name), tuple(map(_text, states.children)))
    if _text(size) != str(variable.size):
        raise _fault(f"{quoted(variable.name)} declares {size} states but lists {variable.size}.")
    return variable


def _node(tokens: Sequence[Token], variables: dict[str, Variable]) -> Node:
    names = [_text(token) for token in tokens]
    for name in names:
        if name not in variables:
            raise _fault(f"{quoted(name)} is not declared. {suggestion(name, variables)}")
    if len(set(names)) < len(names):
        raise _fault(f"The family of {quoted(names[0])} names a variable twice.")
    return Node(variables[names[0]], tuple(variables[name] for name in names[1:]))


def _numbers(node: Node, tokens: Sequence[Token], needed: int) -> Floats:
    where = f"The entry for {quoted(node.name)} on line {tokens[0].line}"
    try:
        numbers = np.array(" ".join(tokens).replace(",", " ").split(), np.float64)
    except ValueError:
        raise _fault(f"{where} holds something that is not a number.") from None
    if len(numbers) != needed:
        raise _fault(f"{where} has {len(numbers):,} numbers, but needs {needed:,}.")
    if not ((numbers >= 0) & (numbers <= 1 + ROUNDING)).all():
        raise _fault(f"{where} holds a number that is not between 0 and 1.")
    return numbers


def _probabilities(node: Node, entries: Sequence[Any]) -> Floats:
    p = np.full((configurations(node.parents), node.variable.size), np.nan)
    default = None
    for entry in entries:
        if entry.data == "default":
            default = _numbers(node, entry.children, node.variable.size)
            continue
        if entry.data == "table":
            rows = slice(None)
            values = _numbers(node, entry.children, p.size).reshape(node.variable.size, -1).T
        else:
            given, *numbers = entry.children
            row = _row(node, given.children)
            rows, values = slice(row, row + 1), _numbers(node, numbers, node.variable.size)
        if not np.isnan(p[rows]).all():
            raise _fault(f"Line {entry.children[-1].line} repeats a row of {quoted(node.name)}.")
        p[rows] = values
    lacking = np.flatnonzero(np.isnan(p[:, 0]))
    if len(lacking) and default is None:
        raise _fault(f"{quoted(node.name)} has no row {row_name(node.parents, int(lacking[0]))}.")
    p[lacking] = default
    return p


def _row(node: Node, states: Sequence[Token]) -> int:
    where = f"The row of {quoted(node.name)} on line {states[0].line}"
    if len(states) != len(node.parents):
        raise _fault(f"{where} names {len(states)} states for {len(node.parents)} parents.")
    row = 0
    for parent, state in zip(node.parents, states, strict=True):
        row = row * parent.size + state_position(parent, _text(state), where)
    return row
