"""What reading a network's file costs, from counts of its characters."""

import sys
from typing import NamedTuple

from engine.cost import Cost, afford

MOST_PARTS = 2_000_000
"""Of tokens or XML elements. A run of numbers is one token."""

ADVICE = "The file holds too much to be read at once. XMLBIF and UAI take the least to read."


class Syntax(NamedTuple):
    """The cost model of a parser.

    marks: characters whose count approximates its tokens or elements. part: the cost of one.
    """

    marks: str
    part: Cost


GRAMMAR = Syntax(";(){}=", Cost(1.2e-5, 300))
MARKUP = Syntax("<=", Cost(3e-6, 300))
COUNTS = Syntax("", Cost())


def afford_bytes(size: int) -> None:
    """Check the cost of decoding a file of `size` bytes."""
    afford(Cost(1e-8 * size, 3 * size), ADVICE)


def text_cost(text: str, syntax: Syntax) -> Cost:
    """The text, the parser's copies of its pieces, and its numbers as arrays."""
    parts = min(sum(map(text.count, syntax.marks)), MOST_PARTS)
    numbers = max(text.count(" "), text.count(","))
    own = Cost(6e-8 * len(text) + 1e-7 * numbers, 4 * sys.getsizeof(text))
    return own + Cost(syntax.part.seconds * parts, syntax.part.memory * parts)


def afford_contents(characters: int, states: int = 0, cells: int = 0) -> None:
    """Check the cost of the declared states and cells, which can exceed the file's `characters`."""
    cost = Cost(2e-6 * states + 1e-7 * cells, 2 * characters + 200 * states + 8 * cells)
    afford(cost, f"The file declares {states:,} states and {cells:,} cells. Use fewer.")
