"""What a search is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.errors import Notice
from engine.graph.dag import Parents
from engine.graph.pag import ARROW, TAIL, Mark

Edge = tuple[str, str]
"""(parent, child)."""


@dataclass(frozen=True)
class SearchOptions:
    """The algorithm, the score and the constraints of a search, by the variables' names."""

    algorithm: str = "order"
    score: str = "bic"
    ess: float = 1.0
    """BDeu's equivalent sample size."""
    penalty: float = 1.0
    """A factor on what BIC, MDL and AIC charge for a parameter."""
    seed: int = 0
    required: Sequence[Edge] = ()
    forbidden: Sequence[Edge] = ()
    tiers: Sequence[Sequence[str]] = ()
    """No edge runs from a later tier to an earlier one. A variable in no tier is free."""
    derived: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns that only repeat their sources, or are constant and have none. `Screen` sets it."""
    roots: Sequence[str] = ()
    """Columns that take no parents, such as the past of a series."""
    max_parents: int | None = None
    start: Parents | None = None
    """The graph to start from. The required edges are added to it."""
    restarts: int = 1
    """The number of runs in all, for the local searches."""
    effort: float = 1.0
    """Scales how long a search goes on without finding a better graph."""
    max_table_cells: int = 1_000_000
    """No family's table may be larger."""
    max_plan_bytes: int = 512 * 2**20
    """The memory that inference over missing cells may take."""
    test: str | None = None
    """pc's test of independence. By default G², Fisher's z for numbers, or the mixed one."""
    alpha: float = 0.05
    """pc parts two nodes when a test's p is above this."""
    max_conditioning: int | None = None
    """The most variables that one of pc's tests is given."""
    chains: int = 4
    samples: int = 2_000
    """The graphs that mcmc draws from each chain."""
    edge_odds: float = 1.0
    """mcmc's prior: each edge multiplies a graph's probability by this."""
    kept_graphs: int = 10
    """How many of mcmc's draws are returned."""


@dataclass(frozen=True)
class GraphPosterior:
    """What a sample of graphs says."""

    edges: dict[Edge, float]
    """The share of the graphs that have each edge, where that is not zero."""
    graphs: list[list[Edge]]
    """A few draws, evenly spaced."""
    chains: int
    samples: int
    """From each chain."""
    r_hat: float
    standard_error: float
    converged: bool


class MarkedEdge(NamedTuple):
    """An edge of a partial ancestral graph, with the mark at each of its ends."""

    a: str
    b: str
    at_a: Mark
    at_b: Mark

    @classmethod
    def of(cls, a: str, b: str, at_a: Mark, at_b: Mark) -> "MarkedEdge":
        """An arrowhead points forward, and else the names are in order."""
        forward = (at_a == ARROW, at_b == TAIL, a) < (at_b == ARROW, at_a == TAIL, b)
        return cls(a, b, at_a, at_b) if forward else cls(b, a, at_b, at_a)


@dataclass(frozen=True)
class SearchResult:
    """The graph that a search returns, and how the search ended."""

    parents: dict[str, tuple[str, ...]]
    score: float
    stopped: str
    """`converged`, `max_iterations` or `time_limit`."""
    trace: list[float]
    """The score before the first step, and then each better one."""
    notices: tuple[Notice, ...] = ()
    posterior: GraphPosterior | None = None
    pag: tuple[MarkedEdge, ...] | None = None
