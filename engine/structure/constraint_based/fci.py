"""FCI: a partial ancestral graph, for data in which causes may be hidden."""

from dataclasses import replace
from itertools import combinations

from engine.errors import Notice, counted, listing
from engine.graph.pag import ARROW, TAIL, Pag
from engine.graph.pdag import Pair
from engine.steps import Steps
from engine.structure.constraint_based.d_sep_links import DSepLinks
from engine.structure.constraint_based.independence import IndependenceTest, padded
from engine.structure.constraint_based.pc import chosen_test, unfinished
from engine.structure.constraint_based.skeleton import Skeleton
from engine.structure.edge_assembly import acyclic_graph
from engine.structure.options import MarkedEdge, SearchResult
from engine.structure.problem import Problem


def fci(problem: Problem) -> Steps[SearchResult]:
    skeleton = Skeleton(problem, test := chosen_test(problem), any_neighbour=True)
    pag, cut_short = yield from partial_ancestral_graph(problem, test, skeleton)
    if problem.out_of_time:
        return unfinished(problem, skeleton)
    rank = {pair: at for at, pair in enumerate(skeleton.pairs())}
    arrows = sorted(pag.as_dag(), key=lambda edge: rank.get((min(edge), max(edge)), -1))
    graph, left_out = acyclic_graph(problem.constraints, arrows)
    problem.best, problem.trace = graph, [problem.trace[0], problem.score.total(graph)]
    names, notices = problem.sample.names, []
    if cut_short:
        shown = [f"{names[a]} − {names[b]}" for a, b in cut_short]
        message = (
            f"Not every set that might part {listing(shown, 5)} was tried: there are too many."
        )
        notices.append(Notice("separators_not_exhausted", message, option="max_conditioning"))
    if left_out:
        message = (
            f"The limits on parents keep {counted(len(left_out), 'edge')} of `pag` out of the "
            "network."
        )
        notices.append(Notice("edges_left_out", message))
    marked = (MarkedEdge.of(names[a], names[b], *pag.ends(a, b)) for a, b in pag.pairs())
    return replace(problem.found(), notices=tuple(notices), pag=tuple(sorted(marked)))


def partial_ancestral_graph(
    problem: Problem, test: IndependenceTest, skeleton: Skeleton
) -> Steps[tuple[Pag, list[Pair]]]:
    """The PAG that the tests give, and the edges for which not every set was tried."""
    yield from skeleton.thin()
    links, constraints = DSepLinks(problem, test, skeleton), problem.constraints
    yield from links.run()
    pag = Pag(problem.nodes, skeleton.pairs())
    for a, b in pag.pairs():
        for cause, effect in (a, b), (b, a):
            if cause in constraints.required[effect]:
                pag.mark(cause, effect, ARROW)
                pag.mark(effect, cause, TAIL)
            elif not constraints.stated[cause, effect]:
                pag.mark(cause, effect, ARROW)
    triples = [
        (a, b, *separator, c)
        for c, around in enumerate(pag.adjacent)
        for a, b in combinations(sorted(around), 2)
        if (separator := skeleton.separator(a, b)) is not None and c not in separator
    ]
    for (a, b, *_, c), p in zip(triples, test.of_each(padded(triples)).p, strict=True):
        if p <= problem.options.alpha:
            pag.mark(a, c, ARROW)
            pag.mark(b, c, ARROW)
    pag.propagate(skeleton.separator)
    return pag, sorted(links.cut_short)
