"""The complete algorithm for P(outcomes | do(treatments)), in Tian's form.

Q[S] is the distribution of S when all other measured nodes are set. For a whole district it is a
product of observed conditionals, and smaller ones follow by summing and dividing, or not at all
(Tian and Pearl, 2002; complete by Huang and Valtorta, and by Shpitser and Pearl, 2006).
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from engine.causal.identification.diagram import Diagram, Nodes, reached
from engine.cost import checkpoint
from engine.graph.dag import open_path


@dataclass(frozen=True)
class Observed:
    """P(name | given)."""

    name: str
    given: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Estimand:
    """Σ over `summed` of Π factors / Π divisors."""

    factors: tuple["Estimand | Observed", ...]
    summed: Nodes = frozenset()
    divisors: tuple["Estimand", ...] = ()


def estimand(
    diagram: Diagram, treatments: Collection[str], outcomes: Collection[str]
) -> Estimand | None:
    """None if the observed distribution does not determine it."""
    diagram = diagram.above(outcomes)
    relevant = reached(diagram.causes, outcomes, diagram.causes.keys() - {*treatments})
    factors, done = [], set[str]()
    for name in (name for name in diagram.order if name in relevant):
        if name not in done:
            part, whole = diagram.district(name, relevant), diagram.district(name)
            known = (Observed(n, (*diagram.pillows[n],)) for n in _in_order(diagram, whole))
            if (found := _narrowed(diagram, part, whole, Estimand((*known,)))) is None:
                return None
            factors.append(found)
            done |= part
    return Estimand((*factors,), relevant - {*outcomes})


def is_identified(
    diagram: Diagram, treatments: Collection[str], outcomes: Collection[str], given: Collection[str]
) -> bool:
    """Of P(outcomes | do(treatments), given). What is seen counts as set where it can."""
    is_set, seen = {*treatments}, {*given}
    for name in sorted(given):
        checkpoint()
        cut = diagram.cut(into=is_set, out_of=[name]).parents
        if not open_path(cut, [name], outcomes, is_set | seen - {name}):
            is_set, seen = is_set | {name}, seen - {name}
    return estimand(diagram, is_set, seen.union(outcomes)) is not None


def _in_order(diagram: Diagram, names: Collection[str]) -> list[str]:
    return [*names] if len(names) == 1 else [own for own in diagram.order if own in names]


def _narrowed(diagram: Diagram, part: Nodes, whole: Nodes, known: Estimand) -> Estimand | None:
    """Q[part], from `known`, which is Q[whole]."""
    while (ancestors := reached(diagram.causes, part, whole)) != part:
        if ancestors == whole:
            return None
        inner, order = diagram.district(min(part), ancestors), _in_order(diagram, ancestors)
        up_to = [Estimand((known,), whole - {*order[:count]}) for count in range(len(order) + 1)]
        places = [at for at, name in enumerate(order) if name in inner]
        # Neighbours in the order cancel, and the sum over everything is one.
        above = (up_to[at + 1] for at in places if at + 1 not in places)
        below = (up_to[at] for at in places if at and at - 1 not in places)
        whole, known = inner, Estimand((*above,), divisors=(*below,))
    return Estimand((known,), whole - part)


def spelt(term: Estimand | Observed, bound: Iterable[str] = (), most: int = 20_000) -> str:
    """As a formula. A variable that is summed over again inside gets a prime each time."""
    size = 0

    def written(own: Estimand | Observed, names: dict[str, str]) -> str:
        nonlocal size
        if (size := size + 5) > most:
            return "…"
        if isinstance(own, Observed):
            child, *given = (names.get(name, name) for name in (own.name, *own.given))
            size += sum(map(len, (child, *given)))
            return f"P({child}{' | ' * bool(given)}{', '.join(given)})"
        names = names | {n: f"{names[n]}′" if n in names else n for n in own.summed}
        above, below = (" ".join(written(f, names) for f in o) for o in (own.factors, own.divisors))
        text = f"({above}) / ({below})" if below else above
        over = ", ".join(names[name] for name in sorted(own.summed))
        return f"Σ[{over}] ({text})" if over else text

    return written(term, {name: name for name in bound})
