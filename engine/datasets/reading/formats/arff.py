"""Weka's ARFF, dense or sparse.

Split here, because scipy reads neither sparse rows nor strings, and liac-arff refuses dates and
ranges, and cuts the fractions off an `integer` attribute without a word.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from engine.datasets.reading.declarations import Declared
from engine.datasets.reading.input_file import HEAD_BYTES, InputFile
from engine.datasets.reading.raw_table import RawTable, batched, check_filled, check_width, named
from engine.errors import InvalidInput, counted, listing, quoted
from engine.labels import Matcher, is_number

_OPENING = re.compile(r"\s*+(?:%[^\n]*+\s*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
# A quoted value, a bare one, a comment, or a lone brace or quote. Commas and spaces separate.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'(?![^\s,{}%])|"(?:[^"\\]|\\.)*+"(?![^\s,{}%])"""
    r"""|[^\s,{}%'"][^\s,{}]*+|%.*|[{}]|['"].*"""
)
_CLOSED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_ESCAPE = re.compile(r"\\(u(?!0000|[dD][89a-fA-F])[0-9a-fA-F]{4}|[0-3](?!00)[0-7]{2}|.)")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r"} | {mark: mark for mark in "\\'\"%"}
# Not from an escaped quote: each would start a search to the end of the line.
_QUOTED = re.compile(r"""(?<!\\)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_EMPTY_VALUE = re.compile(r",\s*+,")
_NUMERIC = ("numeric", "real", "integer")
_WEIGHT = "instance_weight"
_SECONDS_PER_LINE = 2e-6
_SECONDS_PER_TOKEN = 3e-7
_SPELLINGS_PER_STATE = 4

_Line = tuple[int, str]


class _Attribute(NamedTuple):
    name: str
    kind: str
    states: list[str]
    weight: float

    @property
    def declared(self) -> Declared:
        if self.states:
            return Declared("states", self.states, closed=True)
        return Declared("numbers" if self.kind in _NUMERIC else "text")


def recognises(source: InputFile) -> bool:
    return source.opening.startswith(("%", "@")) and bool(_OPENING.match(source.text(HEAD_BYTES)))


def read(source: InputFile) -> RawTable:
    attributes, above = _header(source)
    names, unnamed = named([attribute.name for attribute in attributes], source)
    declared = {at: one.declared for at, one in enumerate(attributes)}
    left_out = {at: "dates or times" for at, one in enumerate(attributes) if one.kind == "date"}
    weighted = any(
        "{" in text[1:] and _weight(_tokens(n, text)) for n, text in _data(source, above)
    )
    if weighted:
        left_out[len(names)], declared[len(names)] = "row weights", Declared("numbers")
        names.append(_WEIGHT + "_" * max(len(n) for n in names) * (_WEIGHT in names))
        source.warn(
            "row_weights",
            f"The rows' weights are in the column {quoted(names[-1])}. A job uses them unless its "
            "`weights` says otherwise.",
            column=names[-1],
            option="weights",
        )
    if heavy := [names[at] for at, one in enumerate(attributes) if one.weight != 1]:
        source.warn(
            "attribute_weights",
            f"The file gives {listing(heavy)} a weight. Models weigh no columns, so it was passed "
            "over.",
            column=heavy[0],
        )
    states = {state for one in attributes for state in one.states}
    if kept := [marker for marker in source.options.markers if marker in states]:
        source.warn(
            "declared_marker",
            f"The file declares {listing(kept)} as a state, so there it is not a missing value.",
        )
    rows = _Rows(attributes, weighted).of(_data(source, above), source)
    read = {"encoding": source.encoding, "weights": names[-1] if weighted else None}
    batches, lines = batched(rows, len(names), source), source.expected_lines
    return RawTable(names, batches, read, ".", unnamed, declared, left_out, expected_rows=lines)


def _lines(source: InputFile) -> Iterator[_Line]:
    for block in source.blocks(HEAD_BYTES):
        content = block.content
        tokens = sum(map(content.count, (b",", b" ", b"\t", b"{", b"}")))
        source.effort.spend(block.lines * _SECONDS_PER_LINE + tokens * _SECONDS_PER_TOKEN)
        source.effort.need(30 * tokens + 8 * block.size, "parsed text")
        for line, text in enumerate(content.decode().split("\n"), block.first_line):
            if (text := text.strip()) and text[0] != "%":
                yield line, text


def _data(source: InputFile, above: int) -> Iterator[_Line]:
    return islice(_lines(source), above, None)


def _tokens(line: int, text: str) -> list[str]:
    tokens: list[str] = _TOKEN.findall(text)
    if tokens and tokens[-1][0] == "%":
        tokens.pop()
    if tokens and tokens[-1][0] in "'\"" and not _CLOSED.fullmatch(tokens[-1]):
        raise _invalid(line, text, "has a quote that is not closed at the end of its value")
    return tokens


def _unquoted(token: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        code = found[1]
        if len(code) == 1:
            return _ESCAPED.get(code, found[0])
        return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))

    return _ESCAPE.sub(unescaped, token[1:-1]).strip() if token[0] in "'\"" else token


def _header(source: InputFile) -> tuple[list[_Attribute], int]:
    """The attributes, and how many of the `_lines` come before the rows."""
    attributes: list[_Attribute] = []
    lines = enumerate(_lines(source), 1)
    for above, (line, text) in lines:
        keyword = text.split(None, 1)[0].lower()
        if keyword == "@attribute":
            tokens = _tokens(line, text)
            source.expect_states(len(tokens), len(text))
            while "{" in tokens[:3] and tokens[-1] != "}":  # The states go on in the next line.
                more = next(lines, (0, (0, "@")))[1]
                if more[1][0] == "@":
                    raise _invalid(line, text, "does not close its list of states with }")
                tokens += (states := _tokens(*more))
                source.expect_states(len(states), len(more[1]))
            attributes.append(_attribute(tokens, line, text))
            check_width(len(attributes), source)
        elif keyword == "@data" and attributes and len(_tokens(line, text)) == 1:
            return attributes, above
        elif keyword != "@relation":
            raise _invalid(line, text, "is not @relation, @attribute, or @data below attributes")
    raise InvalidInput("invalid_arff", "The ARFF file has no @data line. Add it above the rows.")


def _attribute(tokens: list[str], line: int, text: str) -> _Attribute:
    kind = tokens[2].lower() if len(tokens) > 2 else ""
    # Braces right after the name hold states, even if that is one number.
    if weight := _weight(tokens[2:]):
        tokens = tokens[:-3]
    states = list(map(_unquoted, tokens[3:-1])) if kind == "{" else []
    if kind == "relational":
        raise _invalid(line, text, "nests a table in each row. Give each of its rows a line")
    if (weight and not is_number(weight)) or (states and {"{", "}"} & set(tokens[3:-1])):
        raise _invalid(line, text, "has braces that hold neither its states nor a {weight}")
    if kind not in (*_NUMERIC, "string", "date") and not states:
        raise _invalid(line, text, "needs a name and then numeric, string, date or {states}")
    if "" in states:
        raise _invalid(line, text, "declares an empty state, which would be a missing value")
    return _Attribute(_unquoted(tokens[1]), kind, list(dict.fromkeys(states)), float(weight or 1))


def _weight(tokens: list[str]) -> str | None:
    return tokens[-2] if len(tokens) > 3 and tokens[-3::2] == ["{", "}"] else None


class _Rows:
    def __init__(self, attributes: list[_Attribute], weighted: bool) -> None:
        self._attributes, self._weighted = attributes, weighted
        self._matchers = [Matcher(attribute.states) for attribute in attributes]
        self._known = [{"?": ""} for _ in attributes]
        # What a sparse row leaves out is zero, which among states is the first.
        self._zeros = [
            one.states[0] if one.states else "0" if one.kind in _NUMERIC else None
            for one in attributes
        ]

    def of(self, lines: Iterator[_Line], source: InputFile) -> Iterator[list[str]]:
        given = cells = 0
        for line, text in lines:
            tokens = _tokens(line, text)
            if weight := _weight(tokens):
                del tokens[-3:]
            given, cells = given + len(text), cells + len(self._attributes)
            if text[0] == "{":
                check_filled(given, cells)
                source.check_size(cells)
                row = self._sparse(tokens, line, text)
            elif len(tokens) == len(self._known) and "{" not in tokens and "}" not in tokens:
                if _EMPTY_VALUE.search(text) and _EMPTY_VALUE.search(_QUOTED.sub("x", text)):
                    raise self._misfit(tokens, line, text)
                row = [
                    known.get(token) or self._label(at, token, line)
                    for at, (known, token) in enumerate(zip(self._known, tokens, strict=True))
                ]
            else:
                raise self._misfit(tokens, line, text)
            yield [*row, weight or "1"] if self._weighted else row

    def _misfit(self, tokens: list[str], line: int, text: str) -> InvalidInput:
        return _invalid(
            line,
            text,
            f"has {counted(len(tokens), 'value')} for {counted(len(self._known), 'attribute')}. "
            "Write ? for a missing value, and quote one that holds a space, a comma or a brace",
        )

    def _sparse(self, tokens: list[str], line: int, text: str) -> list[str]:
        width, indices = len(self._known), tokens[1:-1:2]
        places = [int(at) for at in indices if at.isdecimal() and len(at) < 10 and int(at) < width]
        if tokens[-1] != "}" or len(tokens) % 2 or len(set(places)) < len(indices):
            form = f"{{index value, …}}, with each index from 0 to {width - 1} at most once"
            raise _invalid(line, text, f"is not of the form {form}")
        row = [zero or "" for zero in self._zeros]
        for at, token in zip(places, tokens[2:-1:2], strict=True):
            row[at] = self._label(at, token, line)
        return row

    def _label(self, at: int, token: str, line: int) -> str:
        if token == "?":
            return ""
        label, (name, _, states, _) = _unquoted(token), self._attributes[at]
        if not states:
            return label
        if (state := self._matchers[at].exact(label)) is None:
            if label in ("", "?"):
                return ""
            raise InvalidInput(
                "undeclared_state",
                f"Line {line:,} has {quoted(label)} in {quoted(name)}, which declares "
                f"{listing(states)}. Declare it, or write ? for a missing value.",
                column=name,
                line=line,
            )
        if len(self._known[at]) <= _SPELLINGS_PER_STATE * len(states):
            self._known[at][token] = states[state]
        return states[state]


def _invalid(line: int, text: str, fault: str) -> InvalidInput:
    return InvalidInput(
        "invalid_arff", f"Line {line:,} of the ARFF file ({quoted(text)}) {fault}.", line=line
    )
