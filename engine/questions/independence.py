"""What the graph alone says: Markov blankets and d-separation."""

from engine.cost import Cost, afford
from engine.errors import InvalidInput, listing
from engine.graph import dag
from engine.inference.rates import US
from engine.json_text import Json
from engine.model import Model
from engine.questions.options import SeparationOptions


def blanket(model: Model, name: str) -> Json:
    model.refuse_if_dynamic("`markov-blanket`", "Its `edges` and `lagged_edges` have the graph.")
    network, node = model.network, model.variable(name, "node").name
    parents, children = list(network.parents[node]), list(network.children[node])
    spouses = dag.spouses(network.parents, network.children, node)
    return {
        "node": node,
        "blanket": list(dict.fromkeys([*parents, *children, *spouses])),
        "parents": parents,
        "children": children,
        "spouses": spouses,
    }


def separation(model: Model, options: SeparationOptions) -> Json:
    model.refuse_if_dynamic("`d-separation`", "Its `edges` and `lagged_edges` have the graph.")
    x, y, given = (
        [model.variable(name, option).name for name in getattr(options, option)]
        for option in ("x", "y", "given")
    )
    if twice := sorted({*x} & {*y} | {*x, *y} & {*given}):
        message = f"`x`, `y` and `given` may share no node, but they share {listing(twice)}."
        raise InvalidInput("invalid_request", message, node=twice[0])
    links = sum(len(own) + 1 for own in model.network.parents.values())
    afford(Cost(links * 2 * US, 200 * links), "Ask a smaller network.")
    # A number tells whether it is at a point mass.
    for companion, number in model.network.layout.companions:
        for names in (x, y, given) if companion.name not in (*x, *y, *given) else ():
            names += [companion.name] * (number.name in names)
    path = dag.open_path(model.network.parents, x, set(y), set(given))
    return {"separated": path is None, "path": path}
