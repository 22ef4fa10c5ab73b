"""What the steps that all inference shares take, on one ordinary core.

`python -m benchmarks costs` sets the estimates that rest on these against measurements.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from engine.cost import Cost
from engine.cpd.base import CPD
from engine.cpd.score_gaussian import ScoreGaussian
from engine.data import Layout
from engine.network import Network
from engine.threads import BYTES_IN_FLIGHT

T = TypeVar("T")

NS, US = 1e-9, 1e-6
_FEW = 3
_LISTED_AT_ONCE = 2**22

ASK_FOR_LESS = "Send fewer rows, or name fewer targets."
DRAW_FEWER = "Lower `samples`, or send fewer rows."
TOO_WIDE = (
    "Send fewer rows, observe more variables, or ask with `method: likelihood_weighting`. "
    "With a lower max_inference_bytes, `auto` samples sooner."
)


def density_seconds(cpd: CPD) -> tuple[float, float]:
    """To evaluate it or to draw from it: for each call, and for each row."""
    members = len(cpd.members)
    if cpd.table is not None:
        return (6 + members) * US, (2 + members) * NS
    if isinstance(cpd, ScoreGaussian):
        width = len(cpd.regressors.plain.members)
        return (40 + 20 * members + 8 * width) * US, (40 + 40 * members + 12 * width) * NS
    if cpd.linear_gaussian:
        return (10 + 2 * members) * US, (6 + 2 * members) * NS
    return (30 + 5 * members) * US, (30 + 10 * cpd.variable.size + 3 * cpd.weights_read) * NS


def listed_states(cpds: Iterable[CPD]) -> int:
    """A compact CPD lists the probabilities of all its states for each row."""
    return max((cpd.variable.size for cpd in cpds if cpd.table is None), default=0)


def listed_bytes(floats: float) -> float:
    """The memory that so many probabilities of states take, a piece at a time."""
    return 24 * min(floats, _LISTED_AT_ONCE)


def densities_cost(cpds: Collection[CPD], rows: float) -> Cost:
    seconds = sum(call + rows * row for call, row in map(density_seconds, cpds))
    return Cost(seconds, 40 * rows + listed_bytes(rows * listed_states(cpds)))


def row_bytes(layout: Layout) -> int:
    return 2 * len(layout.discrete) + 8 * len(layout.continuous)


def walk_cost(network: Network, rows: float) -> Cost:
    """Of drawing every node of so many rows from its parents."""
    cpds, nodes = network.cpds.values(), len(network.nodes)
    tables = [cpd.table.p.size for cpd in cpds if cpd.table is not None]
    return densities_cost(cpds, rows) + Cost(
        nodes * (8 * US + rows * 12 * NS) + sum(tables) * 4 * NS,
        rows * row_bytes(network.layout) + 8 * max(tables, default=0),
    )


def on_threads(piece: Cost, count: float) -> Cost:
    """Pieces that `ordered_map` weighs. It holds however many cores there are."""
    memory = max(piece.memory, min(piece.memory * count, BYTES_IN_FLIGHT))
    return Cost(piece.seconds * count, memory)


def side_by_side(parts: Iterable[tuple[Cost, float]]) -> Cost:
    """As `on_threads`, for pieces of several kinds, each with its count."""
    seconds = largest = held = 0.0
    for piece, count in parts:
        seconds += piece.seconds * count
        largest, held = max(largest, piece.memory), held + piece.memory * count
    return Cost(seconds, max(largest, min(held, BYTES_IN_FLIGHT)))


def a_few(items: Sequence[T]) -> Sequence[T]:
    """About three of the items, evenly spaced."""
    return items[:: -(-len(items) // _FEW) or 1]


def over(items: Sequence[T], cost_of: Callable[[T], Cost]) -> Cost:
    """A loop, from a few of its rounds: to estimate each would take as long as planning it."""
    total = Cost()
    for item in (chosen := a_few(items)):
        total = total.then(cost_of(item).repeated(len(items) / len(chosen)))
    return total
