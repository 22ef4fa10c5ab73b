"""The rules that people know by name: the back door, the front door, and instruments."""

from collections.abc import Collection
from functools import cached_property
from itertools import islice

from engine.causal.identification.diagram import Diagram, Nodes
from engine.causal.identification.separators import Separators
from engine.cost import checkpoint
from engine.graph.dag import open_path

MOST_SETS = 20
_SETS_LOOKED_AT, _NODES_LOOKED_AT = 500, 10_000


class Criteria:
    """The back-door and front-door criteria for the effect of `x` on `y`.

    given: the nodes that describe a subgroup, none of them an effect of `x`.
    """

    def __init__(self, diagram: Diagram, x: str, y: str, given: Collection[str] = ()) -> None:
        self.diagram, self.x, self.y, self.given = diagram.above([x, y, *given]), x, y, {*given}

    @cached_property
    def mediators(self) -> Nodes:
        """The nodes after `x` on its directed paths to `y`, which is one of them."""
        return (self.diagram.descendants([self.x]) & self.diagram.ancestors([self.y])) - {self.x}

    @cached_property
    def _back_door_graph(self) -> Diagram:
        parents = {
            name: [own for own in its if own != self.x or name not in self.mediators]
            for name, its in self.diagram.parents.items()
        }
        return Diagram(parents, self.diagram.hidden)

    @cached_property
    def _adjustments(self) -> Separators:
        barred = self.diagram.descendants(self.mediators)
        return Separators(self._back_door_graph, self.x, self.y, self.given, barred)

    @property
    def can_adjust(self) -> bool:
        """The complete adjustment criterion (Shpitser, VanderWeele and Robins, 2010)."""
        return self._adjustments.exist

    @cached_property
    def minimal_adjustments(self) -> list[list[str]]:
        """The smallest first, of as many as the graph's size leaves time to find."""
        most = min(_SETS_LOOKED_AT, max(_NODES_LOOKED_AT // len(self.diagram.parents), 1))
        found = map(sorted, islice(self._adjustments.minimal(), most))
        return sorted(found, key=lambda own: (len(own), own))[:MOST_SETS]

    @cached_property
    def efficient_adjustment(self) -> list[str]:
        """The set nearest to the outcome and the mediators, whose estimate varies least of any
        among their ancestors (Smucler, Sapienza and Rotnitzky, 2022)."""
        return sorted(self._adjustments.nearest_to_b)

    @property
    def open_path(self) -> list[str] | None:
        """A back-door path that adjusting for every measured ancestor leaves open."""
        graph, x, y = self._back_door_graph, self.x, self.y
        held = (
            graph.parents.keys() - graph.hidden - self.diagram.descendants(self.mediators) - {x, y}
        )
        return open_path(graph.parents, [x], [y], held)

    @cached_property
    def front_door(self) -> list[str] | None:
        """The largest set of mediators that meets Pearl's criterion, if one does."""
        diagram, x, y, given = self.diagram, self.x, self.y, self.given
        before_x = diagram.cut(out_of=[x]).parents
        found = {
            name
            for name in self.mediators - diagram.hidden - {y}
            if not open_path(before_x, [x], [name], given)
        }
        while found:
            checkpoint()
            if not (path := open_path(diagram.cut(out_of=found).parents, [y], found, {x, *given})):
                return None if y in diagram.cut(into=found).descendants([x]) else sorted(found)
            found.remove(path[-1])
        return None


def instruments(diagram: Diagram, x: str, y: str, given: Collection[str]) -> dict[str, list[str]]:
    """Nodes that move `x` and reach `y` only through it, each with what it must be held beside."""
    without_effect, found = diagram.cut(out_of=[x]), dict[str, list[str]]()
    effects = diagram.descendants([x, y])
    for name in (own for own in diagram.order if own not in effects and own not in given):
        checkpoint()
        if len(found) < MOST_SETS and open_path(diagram.parents, [name], [x], given):
            separators = Separators(without_effect, y, name, given, effects)
            held = next(separators.minimal(), None)
            if held is not None and open_path(diagram.parents, [name], [x], {*held, *given}):
                found[name] = sorted(held)
    return found
