"""Netica's DNET text format: its nodes, their states and their annotations."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

from lark import Token

from engine.annotations import NetworkAnnotation, NodeAnnotation, TextBox
from engine.errors import Notice, listing, quoted
from engine.formats.assembly import check_states, too_many_cells
from engine.formats.dialects import netica_tables
from engine.formats.dialects.intervals import level, of_intervals
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    FileFault,
    FileLimits,
    Unsupported,
    equation_ignored,
    numbered_states,
    refuse_unsupported,
)
from engine.formats.syntax.grammar import Fields, Parsed, parsed
from engine.formats.syntax.numbers import box_size, point, whole, words
from engine.labels import canonical, label_of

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
_MOST_INHERITED = 2**24
"""Characters of statements, which classes copy into every node."""


class _Block(NamedTuple):
    """visual: the fields of how the node is drawn."""

    name: str
    fields: Fields
    visual: Fields
    line: int


def read(text: str, limits: FileLimits) -> Draft:
    first, *others = parsed(_GRAMMAR, text, "DNE")
    if others:
        raise FileFault(others[0].children[0].line, "A file may hold only one network.")
    draft, unsupported, constants = Draft(limits), [], []
    nodes, room = list(_nodes(first, len(text) + _MOST_INHERITED)), len(text) + limits.cells
    parents = {parent.text for node in nodes for parent in node.fields.words("parents")}
    for node in nodes:
        name, fields, _, line = node
        kind, tabled = fields.word("kind", "NATURE").lower(), "probs" in fields
        tabled |= "functable" in fields
        if kind == "constant" and name not in parents:
            constants.append(node)
        elif kind != "nature":
            unsupported.append(Unsupported(kind[:20], name, line))
        elif any(delay.text != "0" for delay in fields.words("delays")):
            unsupported.append(Unsupported("time-delayed", name, line))
        elif "equation" in fields and not tabled:
            unsupported.append(Unsupported("equation", name, line))
        else:
            draft.notices += [equation_ignored(name)] if "equation" in fields else []
            draft.declarations.append(declared := _declaration(name, fields, line, draft))
            if (room := room - len(declared.states)) < 0:
                raise too_many_cells(name, line, limits)
            draft.annotations[name] = _annotation(node, declared.states)
            given = [parent.text for parent in fields.words("parents")]
            rows = partial(netica_tables.rows, fields, line, draft.notices)
            draft.definitions.append(Definition(name, given, line, rows))
    refuse_unsupported(unsupported)
    own = Fields(first.children)
    draft.about = NetworkAnnotation(
        title=own.text("title") or None,
        comment=own.text("comment") or None,
        text_boxes=[box for box in map(_text_box, constants) if box.text] or None,
    )
    if names := [node.name for node in constants]:
        message = f"The notes and constants {listing(names)} are no nodes. Only their text is kept."
        draft.notices.append(Notice("nodes_ignored", message, node=names[0]))
    return draft


def _nodes(network: Parsed, room: int) -> Iterator[_Block]:
    """`define node A {...}` is a class, whose fields `node B (A) {...}` inherits.

    room: how many characters may be inherited in all.
    """
    classes: dict[str, Fields] = {}
    for block in network.children:
        *kind, name = _heading(block) or [Token("WORD", "")]
        if kind not in (["node"], ["define", "node"]):
            continue
        line, after = name.line or 1, block.children[len(kind) + 1 :][:1]
        bases = re.findall(r"\w+", " ".join(map(str, after[0].children))) if _listed(after) else []
        if unknown := [base for base in bases if base not in classes]:
            raise FileFault(
                line, f"{quoted(name)} inherits from the unknown {listing(unknown)}.", node=name
            )
        if (room := room - sum(classes[base].extent for base in bases)) < 0:
            message = f"The nodes inherit over {_MOST_INHERITED:,} characters, which is the limit."
            raise FileFault(line, message, "file_too_large")
        fields = Fields(block.children, [classes[base] for base in bases])
        if kind == ["node"]:
            visuals = (each for each in block.children if _heading(each)[:1] == ["visual"])
            visual: list[Parsed] = next((each.children for each in visuals), [])
            yield _Block(name.value, fields, Fields(visual), line)
        else:
            classes[name.value] = fields


def _heading(item: Parsed) -> list[Token]:
    """The words before a block's braces. Anything else has none."""
    if isinstance(item, Token) or item.data != "block":
        return []
    return [child for child in item.children if isinstance(child, Token)]


def _listed(children: list[Parsed]) -> bool:
    return bool(children) and children[0].data == "list"


def _declaration(name: str, fields: Fields, line: int, draft: Draft) -> Declaration:
    """A state is called by its name, or else by its title, its level or its position."""
    levels = [level(value, name) for value in fields.words("levels")]
    continuous = fields.word("discrete", "TRUE").upper() == "FALSE"
    if continuous and not levels:
        refuse_unsupported([Unsupported("undiscretised continuous", name, line)])
    count = len(levels) - continuous if levels else 0
    if not count and (size := fields.optional("numstates")):
        check_states(name, count := whole(size, "`numstates`"), line, draft.limits)
    labels = _labels(fields, count)
    if continuous:
        return of_intervals(name, labels, levels, line, draft.notices)
    if len(levels) == len(labels):
        labels = [label or label_of(value) for label, value in zip(labels, levels, strict=True)]
    return Declaration(name, numbered_states(labels), line)


def _labels(fields: Fields, count: int) -> list[str]:
    """Empty for a state that has none. count: how many there are, or 0 if no field says."""
    names = fields.entries("states")
    labels = names or fields.entries("statetitles")
    if labels and not labels[-1]:
        # A comma at the end may or may not stand before one more state.
        first_row = islice(words(fields.runs("probs")[:1]), len(labels))
        one_more = count == len(labels) if count else not names
        if not one_more or (not count and len(list(first_row)) == len(labels) - 1):
            labels = labels[:-1]
    if names:
        return labels
    labels += [""] * (count - len(labels))
    given = [canonical(label) for label in labels if label]
    return labels if len(set(given)) == len(given) else [""] * len(labels)


def _annotation(node: _Block, states: Sequence[str]) -> NodeAnnotation:
    def by_state(field: str) -> dict[str, str]:
        return {
            state: text
            for state, text in zip_longest(states, fields.entries(field))
            if state and text
        }

    fields = node.fields
    return NodeAnnotation(
        title=fields.text("title") or None,
        comment=fields.text("comment") or None,
        position=point(node.visual.text("center")),
        box_size=box_size(node.visual.text("size")),
        state_titles=by_state("statetitles"),
        state_comments=by_state("statecomments"),
    )


def _text_box(node: _Block) -> TextBox:
    shown = _annotation(node, ())
    text = "\n\n".join(filter(None, (shown.title, shown.comment)))
    return TextBox(text=text, position=shown.position, box_size=shown.box_size)
