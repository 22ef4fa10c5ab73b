"""Netica's DNET text format.

`probs` lists the child's state fastest, and then the last parent's. `functable` lists a
deterministic node's state for each configuration.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

import numpy as np
from lark import Token

from engine.cpd.base import Node
from engine.errors import Notice, listing, quoted
from engine.formats.assembly import check_states
from engine.formats.dialects.intervals import level, of_intervals
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    Text,
    Unsupported,
    refuse_unsupported,
    stale_table,
)
from engine.formats.syntax.grammar import Fields, Parsed, parsed
from engine.formats.syntax.numbers import certain_rows, listed_rows, numbers, whole
from engine.labels import is_number, label_of

SIGN = re.compile(r"(?:\s++|//.*+|/\*(?s:.*?)\*/)*+bnet\b")

_GRAMMAR = r"""
start: _item+
_item: (block | field) ";"
block: WORD+ list? "{" _item* "}"
field: WORD "=" (STRING | list | RUN | struct)
struct: RUN? "{" _item* "}"
list: "(" (STRING | RUN | list | "{" _item* "}")* ")"

WORD: /\w+/
STRING: /"(?:[^"\\]|\\(?s:.))*+"/
RUN: /[^\s(){};="\/][^(){};="\/]*+/
%ignore /\s+/
%ignore /\/\/.*/
%ignore /\/\*(?s:.*?)\*\//
"""


def read(text: str, limits: FileLimits) -> Draft:
    first, *others = parsed(_GRAMMAR, text, "DNE")
    if others:
        raise FileFault(others[0].children[0].line, "A file may hold only one network.")
    draft, unsupported, constants = Draft(limits), [], []
    nodes = list(_nodes(first))
    parents = {parent.text for _, fields, _ in nodes for parent in fields.words("parents")}
    for name, fields, line in nodes:
        kind, tabled = fields.word("kind", "NATURE").lower(), "probs" in fields
        tabled |= "functable" in fields
        if kind == "constant" and name not in parents:
            constants.append(name)
        elif kind != "nature":
            unsupported.append(Unsupported(kind[:20], name, line))
        elif any(delay.text != "0" for delay in fields.words("delays")):
            unsupported.append(Unsupported("time-delayed", name, line))
        elif "equation" in fields and not tabled:
            unsupported.append(Unsupported("equation", name, line))
        else:
            draft.notices += [stale_table(name)] if "equation" in fields else []
            draft.declarations.append(_declaration(name, fields, line, draft))
            given = [parent.text for parent in fields.words("parents")]
            draft.definitions.append(Definition(name, given, line, partial(_rows, fields, line)))
    refuse_unsupported(unsupported)
    if constants:
        message = f"The notes and constants {listing(constants)} were passed over."
        draft.notices.append(Notice("nodes_ignored", message, node=constants[0]))
    return draft


def _nodes(network: Parsed) -> Iterator[tuple[str, Fields, int]]:
    """`define node A {...}` is a class, whose fields `node B (A) {...}` inherits."""
    classes: dict[str, Fields] = {}
    for block in network.children:
        if isinstance(block, Token) or block.data != "block":
            continue
        *kind, name = (child for child in block.children if isinstance(child, Token))
        if kind not in (["node"], ["define", "node"]):
            continue
        line, after = name.line or 1, block.children[len(kind) + 1 :][:1]
        bases = re.findall(r"\w+", " ".join(map(str, after[0].children))) if _listed(after) else []
        if unknown := [base for base in bases if base not in classes]:
            raise FileFault(
                line, f"{quoted(name)} inherits from the unknown {listing(unknown)}.", node=name
            )
        fields = Fields(block.children, [classes[base] for base in bases])
        if kind == ["node"]:
            yield name.value, fields, line
        else:
            classes[name.value] = fields


def _listed(children: list[Parsed]) -> bool:
    return bool(children) and children[0].data == "list"


def _declaration(name: str, fields: Fields, line: int, draft: Draft) -> Declaration:
    states = [state.text for state in fields.words("states") or fields.words("statetitles")]
    levels = [level(value, name) for value in fields.words("levels")]
    if fields.word("discrete", "TRUE").upper() == "FALSE":
        if not levels:
            refuse_unsupported([Unsupported("undiscretised continuous", name, line)])
        return of_intervals(name, states, levels, line, draft.notices)
    if not states and not levels and (size := fields.optional("numstates")):
        check_states(name, count := whole(size, "`numstates`"), line, draft.limits)
        states = [f"state{position}" for position in range(count)]
    return Declaration(name, states or [label_of(value) for value in levels], line)


def _rows(fields: Fields, line: int, node: Node) -> DraftRows:
    if "probs" in fields:
        rows = listed_rows(fields.runs("probs"), fields.line("probs"), node)
    elif "functable" in fields:
        levels = [level(value, node.name) for value in fields.words("levels")]
        outcomes = [_outcome(word, node, levels) for word in fields.words("functable")]
        return certain_rows(outcomes, fields.line("functable"), node)
    else:
        raise FileFault(line, f"{quoted(node.name)} has no `probs`. Give it a table in Netica.")
    if not (cases := fields.words("numcases")):
        return rows
    known = [case._replace(text="0") if case.text in ("*", "@undef") else case for case in cases]
    what, needed = f"`numcases` of {quoted(node.name)}", len(rows.p) if len(cases) > 1 else 1
    totals = numbers(known, needed, what, fields.line("numcases"))
    return rows._replace(experience=np.broadcast_to(totals, len(rows.p)))


def _outcome(word: Text, node: Node, levels: list[float]) -> int:
    """A state is given by its name, as `#position`, or by a value."""
    variable = node.variable
    if (position := variable.matcher.exact(word.text)) is not None:
        return position
    if re.fullmatch(r"#[0-9]{1,9}", word.text) and int(word.text[1:]) < variable.size:
        return int(word.text[1:])
    if variable.cuts:
        return bisect_left(variable.cuts, level(word, node.name))
    if len(levels) == variable.size and is_number(word.text) and float(word.text) in levels:
        return levels.index(float(word.text))
    raise FileFault(word.line, f"{quoted(word.text)} is not a state of {quoted(node.name)}.")
