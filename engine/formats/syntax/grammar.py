"""Runs the grammars of the text formats, within limits."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from engine.errors import quoted
from engine.formats.draft import FileFault, Text
from engine.formats.reading_cost import MOST_PARTS
from engine.formats.syntax.numbers import words

MOST_DEPTH = 100

Parsed = Any
"""A lark tree. Its rule, not its type, says which children are tokens."""

_NESTING = {"(": 1, "{": 1, ")": -1, "}": -1}
_MOST_WORDS_IN_A_NAME = 16


def check_extent(parts: int, depth: int, line: int) -> None:
    if parts > MOST_PARTS:
        message = f"The file has over {MOST_PARTS:,} parts, which is the limit."
        raise FileFault(line, message, "file_too_large")
    if depth > MOST_DEPTH:
        raise FileFault(line, f"The file nests over {MOST_DEPTH} deep, which is the limit.")


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr")


def parsed(grammar: str, text: str, title: str) -> list[Any]:
    """The children of the start rule."""
    run = _parser(grammar).parse_interactive(text)
    depth = 0
    try:
        for count, token in enumerate(run.iter_parse()):
            depth += _NESTING.get(token, 0)
            check_extent(count, depth, token.line or 1)
        return run.feed_token(Token("$END", "")).children
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            line = text.rstrip().count("\n") + 1
            raise FileFault(line, f"The {title} file ends early. Check that it is whole.") from None
        start = error.pos_in_stream or 0
        found = text[start : start + 40].strip().partition("\n")[0]
        message = f"The {title} file cannot be read at {quoted(found)}. Look for a missing "
        raise FileFault(error.line, message + "bracket, quote or semicolon.") from None


def located(token: Token) -> Text:
    return Text(token.value, token.line or 1)


def leaves(value: Parsed) -> Iterator[Token]:
    """The tokens of nested lists, in order."""
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), Token):
            yield item
        else:
            waiting += reversed(item.children)


def unquoted(string: str) -> str:
    """A string in quotes with backslash escapes. One that ends a line joins it to the next."""

    def meaning(escape: re.Match[str]) -> str:
        return {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}.get(escape[1], escape[0])

    return re.sub(r"\\(.)", meaning, re.sub(r"\\\n[ \t]*", "", string[1:-1]))


def names_among(words: Sequence[str], declared: Collection[str], line: int) -> list[str]:
    """The names that `words` spell: bnlearn writes names that hold spaces without quotes.

    Where no reading fits, each word is a name, so that the caller can say which is unknown.
    """
    # readings[i]: how many ways the words from i on can be read, and where the first name ends.
    readings = {len(words): (1, 0)}
    for start in reversed(range(len(words))):
        nearby = range(start + 1, start + 1 + _MOST_WORDS_IN_A_NAME)
        if ends := [e for e in nearby if e in readings and " ".join(words[start:e]) in declared]:
            readings[start] = min(2, sum(readings[end][0] for end in ends)), ends[0]
    if 0 not in readings:
        return list(words)
    if readings[0][0] > 1:
        message = f"{quoted(' '.join(words))} can be split into names in more than one way. "
        raise FileFault(line, message + "Rename the nodes whose names hold spaces.")
    names, start = [], 0
    while start < len(words):
        names.append(" ".join(words[start : (start := readings[start][1])]))
    return names


class Fields:
    """The `name = value;` statements among a block's children, as NET and DNE have them."""

    def __init__(self, children: Iterable[Any], inherited: Iterable["Fields"] = ()) -> None:
        self._found: dict[str, list[Any]] = {}
        for base in inherited:
            self._found |= base._found
        own = [c.children for c in children if not isinstance(c, Token) and c.data == "field"]
        self._found |= {name.value: [name, *values] for name, *values in own}
        uses = Counter(name.value for name, *_ in own)
        self._repeated = {name for name, count in uses.items() if count > 1}

    @cached_property
    def extent(self) -> int:
        """About the characters that its statements take: what inheriting copies."""
        waiting, extent = list(chain.from_iterable(self._found.values())), 8 * len(self._found)
        while waiting:
            if isinstance(item := waiting.pop(), Token):
                extent += len(item) + 1
            else:
                waiting += item.children
                extent += 2
        return extent

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def line(self, name: str) -> int:
        return self._found[name][0].line

    def _tokens(self, name: str) -> Iterator[Token]:
        if name in self._repeated:
            raise FileFault(self.line(name), f"`{name}` is given twice.")
        return chain.from_iterable(map(leaves, self._found.get(name, [])[1:]))

    def runs(self, name: str) -> list[Text]:
        """The text of a value between its brackets and comments. Empty if there is none."""
        return [located(token) for token in self._tokens(name)]

    def words(self, name: str) -> list[Text]:
        """The strings and bare words of a value."""
        found: list[Text] = []
        for run in self.runs(name):
            is_string = run.text.startswith('"')
            found += [Text(unquoted(run.text).strip(), run.line)] if is_string else words([run])
        return found

    def entries(self, name: str) -> list[str]:
        """What commas separate, each in its place. An entry that is left out is empty."""
        slots: list[list[str]] = [[]]
        for run in self.runs(name):
            if run.text.startswith('"'):
                slots[-1].append(unquoted(run.text).strip())
            else:
                first, *others = (piece.split() for piece in run.text.split(","))
                slots[-1] += first
                slots += others
        return [] if slots == [[]] else [entry for slot in slots for entry in slot or [""]]

    def text(self, name: str) -> str:
        """A whole value as text, for annotations: if it is given twice, the last counts."""
        tokens = chain.from_iterable(map(leaves, self._found.get(name, [])[1:]))
        return " ".join(unquoted(t) if t.startswith('"') else t for t in tokens).strip()

    def optional(self, name: str) -> Text | None:
        return next(iter(self.words(name)), None)

    def word(self, name: str, default: str = "") -> str:
        found = self.optional(name)
        return found.text if found else default
