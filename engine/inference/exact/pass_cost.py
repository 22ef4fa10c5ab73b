"""What one pass of a plan over some rows takes."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.cost import Cost
from engine.cpd.base import CPD
from engine.data import Batch
from engine.inference.exact.compiler import Elimination
from engine.inference.exact.terms import Completions, LinkedGaussians, Term
from engine.inference.rates import NS, US, density_seconds, listed_bytes, listed_states, row_bytes
from engine.network import Network
from engine.variables import configurations

_FEW_NUMBERS = 16
_TABLES_THAT_UNDERFLOW = 1500
"""With evidence on so many, a row is likely to be run again in logarithms."""


class Pass(Enum):
    """What a pass computes: posteriors, expected counts, leave-one-out conditionals, the most
    probable state, or draws."""

    SUMS = auto()
    COUNTS = auto()
    CONDITIONALS = auto()
    BEST = auto()
    DRAWS = auto()


class PassCost:
    """Estimates the time and memory of one plan's passes.

    observed: the CPDs that need no elimination. with_evidence: the tables that may hold some.
    """

    def __init__(
        self,
        network: Network,
        elimination: Elimination,
        terms: Sequence[Term],
        observed: Sequence[CPD],
        hidden: frozenset[str],
        targets: Sequence[str],
        floats: int,
        table_cells: int,
        with_evidence: int,
    ) -> None:
        self._elimination, self._may_underflow = elimination, with_evidence > _TABLES_THAT_UNDERFLOW
        self._table_cells, program = table_cells, elimination.program
        rates = [*map(density_seconds, observed), *(_of_term(network, term) for term in terms)]
        self._call = sum(call for call, _ in rates) + (60 + 6 * len(targets)) * US
        self._call += len(program.steps) * US + table_cells * NS
        self._row = sum(row for _, row in rates) + (10 + floats + 3 * len(program.watched)) * NS
        self._row_bytes = 8 * (floats + 2 * len(program.watched) + 6) + row_bytes(network.layout)
        completed = [term for term in terms if isinstance(term, Completions)]
        self._listed = listed_states(observed) + max(
            (configurations(term.scope) * term.nodes[0].variable.size for term in completed),
            default=0,
        )
        self._blocks = [
            _Block(term, hidden, targets) for term in terms if isinstance(term, LinkedGaussians)
        ]
        self._large_blocks = any(block.numbers > _FEW_NUMBERS for block in self._blocks)
        self._one_row: Cost | None = None

    def _missing_numbers(self, like: Batch) -> float:
        """In a typical row, as far as that bears on the cost."""
        if not (self._large_blocks and like.rows):
            return _FEW_NUMBERS
        return float(np.isnan(_some_rows(like.values)).sum(0).mean())

    def _share_in_logs(self, like: Batch) -> float:
        if not (self._may_underflow and like.rows):
            return 0.0
        return float(((_some_rows(like.codes) >= 0).sum(0) > _TABLES_THAT_UNDERFLOW).mean())

    def of(self, kind: Pass, like: Batch, rows: int, draws: int = 0) -> Cost:
        """like: rows that lack about as many cells."""
        same_for_all = not (self._large_blocks or self._may_underflow)
        if same_for_all and (kind, rows, draws) == (Pass.SUMS, 1, 0):
            # A query asks for this several times, each of which takes as long as its pass.
            self._one_row = self._one_row or self._estimated(kind, like, rows, draws)
            return self._one_row
        return self._estimated(kind, like, rows, draws)

    def _estimated(self, kind: Pass, like: Batch, rows: int, draws: int) -> Cost:
        elimination, steps = self._elimination, len(self._elimination.program.steps)
        seconds = self._call + rows * self._row
        memory: float = rows * self._row_bytes + 16 * self._table_cells
        memory += listed_bytes(rows * self._listed)
        if kind in (Pass.BEST, Pass.DRAWS):
            traced = rows if kind is Pass.BEST else draws
            seconds += steps * (50 * US + traced * 30 * NS) + elimination.cost * (2 + rows) * NS
            seconds += traced * elimination.terms * 10 * NS
            memory += 8 * elimination.program.cells * rows
            if kind is Pass.BEST:
                memory += 8 * rows * (6 * elimination.longest_sum + steps)
        else:
            in_logs = 1.0 if kind is Pass.CONDITIONALS else self._share_in_logs(like)
            seconds += elimination.seconds(rows, kind is Pass.COUNTS, in_logs)
            memory += elimination.bytes(rows, kind is Pass.COUNTS)
        held, missing_numbers = 0.0, self._missing_numbers(like)
        for block in self._blocks:
            own = block.cost(kind, rows, missing_numbers, draws)
            seconds, held = seconds + own.seconds, max(held, own.memory)
        return Cost(seconds, memory + held)


def _some_rows(cells: NDArray[Any]) -> NDArray[Any]:
    return cells[:, :: cells.shape[1] // 64 + 1]


def _of_term(network: Network, term: Term) -> tuple[float, float]:
    """The seconds for each call and for each row, apart from integrating numbers out."""
    cells = configurations(term.scope)
    if isinstance(term, Completions):
        call, row = density_seconds(network.cpds[term.nodes[0].name])
        return call + (80 + 30 * len(term.scope)) * US, cells * (row + 20 * NS)
    members = sum(len(node.members) for node in term.nodes)
    return len(term.nodes) * 30 * US, cells * (5 * len(term.nodes) + 2 * members) * NS


class _Block:
    """Linked Gaussians: a triangle as wide as a row's missing numbers, for each joint state."""

    def __init__(
        self, term: LinkedGaussians, hidden: frozenset[str], targets: Sequence[str]
    ) -> None:
        self._nodes, self._cells = len(term.nodes), configurations(term.scope)
        self.numbers = sum(node.name in hidden for node in term.nodes)
        self._asked = not {node.name for node in term.nodes}.isdisjoint(targets)
        widths = [len(node.continuous_parents) + 1 for node in term.nodes]
        self._pairs = sum(width**2 for width in widths)
        self._fills_in = sum(widths) >= 2 * self._nodes
        parameters = sum(configurations(node.parents) for node in term.nodes)
        self._bytes = 16 * (self._nodes * self._cells + parameters * (max(widths) + 1))
        self._scatter_bytes = 8 * parameters * max(widths) ** 2

    def cost(self, kind: Pass, rows: int, missing: float, draws: int) -> Cost:
        width = min(self.numbers, missing) + 1
        across = self.numbers + 1 if kind is Pass.CONDITIONALS else width
        rotations = 1 + width / 8 if self._fills_in else 1
        conditioning = (self._nodes * (25 + across * rotations) + width * across) * NS
        moments = conditioning + (width**3 / 5 + self._pairs * (5 + width / 2)) * NS
        seconds, memory = rows * self._cells * conditioning, 8 * width * across + self._bytes
        if kind is Pass.CONDITIONALS:
            seconds += self._nodes * 30 * US + rows * self._cells * (conditioning + across * US / 5)
        elif draws or kind is Pass.COUNTS or self._asked:
            seconds += self._nodes * 40 * US + (draws or rows * self._cells) * moments
            memory += self._scatter_bytes
        return Cost(seconds, memory)
