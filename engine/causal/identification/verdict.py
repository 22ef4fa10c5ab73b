"""Whether an effect can be known, by the simplest rule that shows it, or else why not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from engine.causal.identification.criteria import Criteria, instruments
from engine.causal.identification.diagram import Diagram
from engine.causal.identification.estimand import Estimand, estimand
from engine.causal.identification.orientations import possible_causes
from engine.causal.identification.separators import Separators
from engine.graph.dag import open_path
from engine.graph.pag import ARROW, Pag
from engine.structure.options import MarkedEdge

Rule = Literal["no_causal_path", "backdoor", "front_door", "id_algorithm"]


@dataclass(frozen=True)
class Identification:
    """Whether an effect is identified, and the sets or the formula that identify it.

    rule: None if it is not identified. Then there is an open `path`, or the graph has `rivals`.

    rivals: by equivalent graph, the treatment's parents, or None where it has no effect.
    term: the estimand, unless the diagram is only one of several.
    """

    rule: Rule | None
    minimal: Sequence[list[str]] = ()
    efficient: list[str] | None = None
    mediators: list[str] | None = None
    term: Estimand | None = None
    path: list[str] | None = None
    instruments: dict[str, list[str]] = field(default_factory=dict)
    rivals: Sequence[list[str] | None] = ()


def is_fixable(diagram: Diagram, x: str) -> bool:
    """Whether no chain of hidden causes joins `x` to a node that it causes directly."""
    return not any(x in diagram.causes[name] for name in diagram.district(x))


def verdict(
    diagram: Diagram, x: str, y: str, given: Collection[str], on_treated: bool
) -> Identification:
    rules = Criteria(diagram, x, y, given)
    if not rules.mediators:
        return Identification("no_causal_path")
    term = estimand(diagram, [x], [y, *given])
    if rules.can_adjust:
        return Identification(
            "backdoor", rules.minimal_adjustments, rules.efficient_adjustment, term=term
        )
    if term is None or (on_treated and not is_fixable(rules.diagram, x)):
        return Identification(
            None, path=rules.open_path, instruments=instruments(diagram, x, y, given)
        )
    mediators = rules.front_door
    return Identification(
        "front_door" if mediators else "id_algorithm", mediators=mediators, term=term
    )


def among_equivalent_graphs(
    diagram: Diagram, unoriented: Collection[tuple[str, str]], x: str, y: str
) -> Identification:
    """For a treatment whose effect rests on an edge that could point either way."""
    rivals = possible_causes(diagram, unoriented, x, y)
    if len(rivals) > 1:
        return Identification(None, rivals=rivals)
    return adjusting_for(rivals[0])


def adjusting_for(parents: list[str] | None) -> Identification:
    return (
        Identification("no_causal_path")
        if parents is None
        else Identification("backdoor", [parents], parents)
    )


def in_ancestral_graph(
    edges: Sequence[MarkedEdge], x: str, y: str, given: Collection[str], hidden: Collection[str]
) -> Identification:
    """By the generalised adjustment criterion (Perković and others, 2018). It finds every set to
    adjust for, and no other way to an effect."""
    names = sorted({x, y, *given, *(name for edge in edges for name in edge[:2])})
    number = {name: at for at, name in enumerate(names)}
    pag, a, b = Pag(len(names), ((number[e.a], number[e.b]) for e in edges)), number[x], number[y]
    for edge in edges:
        pair = number[edge.a], number[edge.b]
        pag.at[pair[::-1]], pag.at[pair] = edge.at_a, edge.at_b
    on_the_way = (pag.possible_descendants([a]) & pag.possible_ancestors([b], [a])) - {a}
    if not on_the_way:
        return Identification("no_causal_path")
    firsts = [at for at in sorted(pag.adjacent[a] & on_the_way) if pag.may_lead(a, at)]
    if doubtful := [at for at in firsts if not pag.is_visible(a, at)]:
        return Identification(None, path=[x, names[doubtful[0]]])
    parents: dict[str, list[str]] = {name: [] for name in names}
    for cause, effect in pag.as_dag():
        if pag.ends(cause, effect) == (ARROW, ARROW):
            parents[common := f"hidden cause of {names[cause]} and {names[effect]}"] = []
            parents[names[cause]].append(common)
            parents[names[effect]].append(common)
        elif cause != a or effect not in firsts:
            parents[names[effect]].append(names[cause])
    diagram = Diagram(parents, frozenset(parents.keys() - {*names} | {*hidden} & {*names}))
    barred = {names[at] for at in pag.possible_descendants(on_the_way)}
    if barred.intersection(given) or not (found := Separators(diagram, x, y, given, barred)).exist:
        held = diagram.ancestors([x, y, *given]) - diagram.hidden - barred - {x, y}
        return Identification(None, path=open_path(parents, [x], [y], held))
    smallest = sorted(next(found.minimal()))
    return Identification("backdoor", [smallest], smallest)
