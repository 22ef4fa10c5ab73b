"""What a reader finds in a file: nodes and tables with their lines, not yet checked."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.annotations import NetworkAnnotation, NodeAnnotation
from engine.arrays import Floats
from engine.cpd.base import CPD, Node
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.variables import MOST_STATES

BAD_FILE = "bad_network_file"


class FileLimits(NamedTuple):
    cells: int = 2**24
    states: int = MOST_STATES
    nodes: int = 2**20


class FileFault(InvalidInput):
    """A refusal that names its line."""

    def __init__(
        self,
        line: int,
        message: str,
        code: str = BAD_FILE,
        *,
        node: str | None = None,
        option: str | None = None,
    ) -> None:
        super().__init__(code, f"At line {line}: {message}", line=line, node=node, option=option)


@contextmanager
def at(line: int) -> Iterator[None]:
    """Gives this line to any refusal that has none."""
    try:
        yield
    except FileFault:
        raise
    except InvalidInput as error:
        raise FileFault(
            line, error.message, error.code, node=error.node, option=error.option
        ) from None


class Text(NamedTuple):
    text: str
    line: int


class Declaration(NamedTuple):
    name: str
    states: Sequence[str]
    line: int
    cuts: tuple[float, ...] = ()
    continuous: bool = False


class DraftRows(NamedTuple):
    """A table's rows as the file lists them.

    p: (configurations, states). experience: (configurations,), each row's Dirichlet total.
    """

    p: Floats
    line_of: Callable[[int], int]
    experience: Floats | None = None


class Definition(NamedTuple):
    """A node's parents and CPD in a file.

    rows: called only after the table's size has passed the limits.
    compact: tried first, for a CPD that is not a table.
    """

    name: str
    parents: Sequence[str]
    line: int
    rows: Callable[[Node], DraftRows]
    compact: Callable[[Node], CPD | None] | None = None


@dataclass
class Draft:
    """A parsed file, before validation.

    annotations: the nodes', by name. about: the network's own.
    notes: the `dagfit` property of an export, which restores what the format cannot represent.
    """

    limits: FileLimits
    declarations: list[Declaration] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    notes: Text | None = None
    notices: list[Notice] = field(default_factory=list)
    annotations: dict[str, NodeAnnotation] = field(default_factory=dict)
    about: NetworkAnnotation = field(default_factory=NetworkAnnotation)


def numbered_states(labels: Sequence[str]) -> list[str]:
    """A state that has no label is called by its position, as Netica calls it."""
    return [label or f"state{position}" for position, label in enumerate(labels)]


class Unsupported(NamedTuple):
    kind: str
    name: str
    line: int


def refuse_unsupported(nodes: Sequence[Unsupported]) -> None:
    """Refuse unsupported nodes, naming all of them so that one upload reveals every one."""
    by_kind: dict[str, list[str]] = {}
    for node in nodes:
        by_kind.setdefault(node.kind, []).append(node.name)
    if by_kind:
        found = "; ".join(f"{kind} nodes ({listing(names)})" for kind, names in by_kind.items())
        raise FileFault(
            nodes[0].line,
            f"The file has {found}. dagfit reads Bayesian networks of chance nodes: remove those "
            "nodes, or turn them into chance nodes with tables.",
            "unsupported_node",
            node=nodes[0].name,
        )


def equation_ignored(name: str) -> Notice:
    message = f"{quoted(name)} has an equation. The table saved with it was read in its place."
    return Notice("equation_ignored", message, node=name)


def pyagrum_order(format: str) -> Notice:
    message = (
        "This file looks as if pyAgrum wrote it. pyAgrum 3.3 lists the first parent fastest, but "
        f"the file was read as {format.upper()} is defined, with the last parent fastest, so "
        "tables with several parents may be wrong. Save it from pyAgrum as BIF."
    )
    return Notice(f"{format}_order", message)
