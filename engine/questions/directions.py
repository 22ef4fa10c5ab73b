"""Whether an intervention's effect rests on a direction that no data gave."""

from collections import defaultdict
from collections.abc import Collection

from engine.errors import Notice, quoted
from engine.graph.walks import reachable
from engine.model import Model


def direction_warnings(model: Model, set_nodes: Collection[str], asked: set[str]) -> list[Notice]:
    """One for each set node whose effect differs among Markov equivalent graphs.

    asked: the targets and the evidence.

    Equivalent graphs agree on an effect unless a possibly causal path from a set node to an
    asked one begins with an unoriented edge (Perković, 2020).
    """
    either_way = defaultdict(set)
    for parent, child in model.unoriented:
        either_way[parent].add(child)
        either_way[child].add(parent)

    def possible_causes(name: str) -> set[str]:
        return either_way[name].union(model.network.parents[name]).difference(set_nodes)

    leading = reachable(asked.difference(set_nodes), possible_causes)
    return [
        Notice(
            "direction_not_identified",
            f"The effect of setting {quoted(name)} rests on the direction of its edge with "
            f"{quoted(other)}, which the data did not give. Settle it in a search with "
            "`required`, `tiers` or `interventions`, or state the graph.",
            node=name,
            option="do",
        )
        for name in sorted(set_nodes)
        for other in sorted(either_way[name] & leading)[:1]
    ]
