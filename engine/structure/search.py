"""Structure search: the way in, and the registry of algorithms."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from engine.arrays import Flags
from engine.data import Batch
from engine.errors import InvalidInput, Notice, counted, quoted, suggestion
from engine.steps import Steps
from engine.structure.chow_liu import check_tree, chow_liu
from engine.structure.constraint_based.fci import fci
from engine.structure.constraint_based.pc import check_tests, pc
from engine.structure.constraints import Constraints
from engine.structure.local.anneal import anneal
from engine.structure.local.hill_climb import hill_climb
from engine.structure.local.tabu import tabu
from engine.structure.options import SearchOptions, SearchResult
from engine.structure.orderings.dynamic_programming import check_size, exact
from engine.structure.orderings.iterated_search import order
from engine.structure.posterior.mcmc import check_chains, mcmc
from engine.structure.problem import Problem
from engine.structure.scores import check_score
from engine.structure.scores.sample import ScoredRows, in_search_order
from engine.variables import Variable

__all__ = ["ALGORITHMS", "SearchAlgorithm", "SearchOptions", "SearchResult", "check", "search"]

MOST_VARIABLES = 10_000
"""Searches hold a few numbers for each pair of variables."""
_MANY_COLUMNS = 10


@dataclass(frozen=True)
class SearchAlgorithm:
    """An entry of `ALGORITHMS`: how it is run, and what its callers may assume."""

    run: Callable[[Problem], Steps[SearchResult]]
    check: Callable[[Constraints, SearchOptions], None] | None = None
    """Refuses what this algorithm in particular cannot do."""
    maximises: bool = True
    """Whether all that it looks for is the graph with the best score."""
    scored: bool = True
    """Whether the graph that it returns is the best that it knows of."""
    most_parents: int = MOST_VARIABLES
    takes_start: bool = True
    options: tuple[str, ...] = ("effort",)
    """The `SearchOptions` that it reads and that some other algorithm does not."""


def _constraint_based(run: Callable[[Problem], Steps[SearchResult]]) -> SearchAlgorithm:
    own = "test", "alpha", "max_conditioning"
    return SearchAlgorithm(
        run, check_tests, maximises=False, scored=False, takes_start=False, options=own
    )


ALGORITHMS: dict[str, SearchAlgorithm] = {
    "order": SearchAlgorithm(order),
    "hill_climb": SearchAlgorithm(hill_climb, options=("restarts",)),
    "tabu": SearchAlgorithm(tabu, options=("effort", "restarts")),
    "anneal": SearchAlgorithm(anneal, options=("effort", "restarts")),
    "exact": SearchAlgorithm(exact, check_size),
    "pc": _constraint_based(pc),
    "fci": _constraint_based(fci),
    "mcmc": SearchAlgorithm(
        mcmc,
        check_chains,
        maximises=False,
        options=("effort", "chains", "samples", "edge_odds", "kept_graphs"),
    ),
    "chow_liu": SearchAlgorithm(
        chow_liu, check_tree, most_parents=1, takes_start=False, options=()
    ),
}

TIME_LIMIT = Notice(
    "time_limit",
    "The search stopped at its time limit with the best graph found until then. "
    "A longer time_limit may find a better one.",
    option="time_limit",
)


def check(variables: Iterable[Variable], options: SearchOptions) -> None:
    """Refuse whatever can be known to be wrong without reading a row."""
    ordered = in_search_order(list(variables))
    if options.algorithm not in ALGORITHMS:
        raise InvalidInput(
            "unknown_algorithm",
            f"There is no search algorithm {quoted(options.algorithm)}. "
            + suggestion(options.algorithm, ALGORITHMS),
            option="algorithm",
        )
    if not ordered:
        raise InvalidInput("no_variables", "A search needs at least one column to model.")
    if len(ordered) > MOST_VARIABLES:
        raise InvalidInput(
            "too_many_variables",
            f"A search takes at most {MOST_VARIABLES:,} variables, not {len(ordered):,}. "
            "Exclude some columns.",
            option="exclude",
        )
    _check_numbers(options)
    check_score(ordered, options.score, options.ess)
    constraints = Constraints(ordered, options)
    if check_own := ALGORITHMS[options.algorithm].check:
        check_own(constraints, options)


def search(
    batch: Batch, options: SearchOptions, intervened: Mapping[str, Flags] | None = None
) -> Steps[SearchResult]:
    """Search for the best graph over a complete batch's variables.

    `intervened[name]` (N,) marks the rows that do not count toward that node's own family.
    The result lists the nodes in the batch's order, and each node's parents by name.
    """
    check(batch.variables, options)
    sample = ScoredRows(batch, intervened, nameless=True)
    cap = cap_on_parents(sample, options)
    problem = Problem(sample, options if cap is None else replace(options, max_parents=cap))
    if (yield from problem.report()):
        found = problem.found()
    else:
        found = yield from ALGORITHMS[options.algorithm].run(problem)
    notices = [*found.notices, *cap_notices(sample, cap, found)]
    if found.stopped == "time_limit":
        notices.append(TIME_LIMIT)
    parents = {name: found.parents[name] for name in batch.layout.by_name}
    return replace(found, parents=parents, notices=tuple(notices))


def cap_on_parents(sample: ScoredRows, options: SearchOptions) -> int | None:
    """N / (2 ln m), about the most parents that N rows can pick out of m continuous columns.

    Only when the columns are many and the rows few, and no limit was given.
    """
    columns = len(sample.batch.values)
    if options.max_parents is not None or columns < _MANY_COLUMNS:
        return None
    if (rows := sample.distinct_rows) > 2 * columns:
        return None
    given = max(map(len, Constraints(sample.variables, options).start))
    return max(1, given, int(rows / (2 * math.log(columns))))


def cap_notices(sample: ScoredRows, cap: int | None, found: SearchResult) -> list[Notice]:
    if cap is None or cap not in map(len, found.parents.values()):
        return []
    rows, columns = counted(sample.distinct_rows, "distinct row"), len(sample.batch.values)
    message = (
        f"With {rows} for {columns:,} continuous columns a regression can fit anything, so no node "
        f"was given more than {counted(cap, 'parent')}. Set max_parents to choose another limit."
    )
    return [Notice("few_rows", message, option="max_parents")]


def _check_numbers(options: SearchOptions) -> None:
    for name, value, least in (
        ("seed", options.seed, 0),
        ("max_parents", options.max_parents or 0, 0),
        ("max_conditioning", options.max_conditioning or 0, 0),
        ("chains", options.chains, 2),
        ("samples", options.samples, 4),
        ("kept_graphs", options.kept_graphs, 0),
        ("restarts", options.restarts, 1),
        ("max_table_cells", options.max_table_cells, 1),
    ):
        if value < least:
            raise InvalidInput(
                "invalid_option", f"{name} must be at least {least}, not {value}.", option=name
            )
    if not 0 < options.effort < math.inf:
        raise InvalidInput(
            "invalid_option",
            f"effort must be a positive number, not {options.effort:g}.",
            option="effort",
        )
