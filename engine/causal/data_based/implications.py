"""The independences that a diagram implies among its measured nodes, and their tests."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.causal.identification.diagram import Diagram
from engine.causal.identification.separators import Separators


class Independence(NamedTuple):
    """The statement that `x` and `y` are conditionally independent."""

    x: str
    y: str
    given: tuple[str, ...]


def implied(diagram: Diagram) -> Iterator[Independence]:
    """One for each pair that some measured set separates."""
    for at, y in enumerate(diagram.order):
        pillow = diagram.pillows[y]
        for x in (x for x in diagram.order[:at] if x not in diagram.causes[y]):
            if x not in pillow:
                yield Independence(x, y, (*pillow,))
            elif (given := next(Separators(diagram, y, x, ()).minimal(), None)) is not None:
                yield Independence(x, y, (*sorted(given),))
