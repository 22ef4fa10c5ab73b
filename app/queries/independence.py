"""What the graph alone says: Markov blankets and d-separation."""

from app.errors import NotFound
from app.models.loaded import Loaded
from app.queries.answers import BlanketAnswer, SeparationAnswer
from app.queries.schemas import SeparationQuestion
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.graph import dag


def blanket(version: Loaded, name: str) -> BlanketAnswer:
    network = version.network
    if (variable := version.find(name)) is None:
        message = f"{quoted(version.model)} has no node {quoted(name)}. "
        raise NotFound("unknown_node", message + suggestion(name, network.nodes))
    parents, children = list(network.parents[variable.name]), list(network.children[variable.name])
    spouses = dag.spouses(network.parents, network.children, variable.name)
    return BlanketAnswer(
        **version.served,
        node=variable.name,
        blanket=list(dict.fromkeys([*parents, *children, *spouses])),
        parents=parents,
        children=children,
        spouses=spouses,
    )


def separation(version: Loaded, question: SeparationQuestion) -> SeparationAnswer:
    x, y, given = (
        [version.variable(name, field).name for name in getattr(question, field)]
        for field in ("x", "y", "given")
    )
    if twice := sorted({*x} & {*y} | {*x, *y} & {*given}):
        message = f"`x`, `y` and `given` may share no node, but they share {listing(twice)}."
        raise InvalidInput("invalid_request", message)
    path = dag.open_path(version.network.parents, x, set(y), set(given))
    return SeparationAnswer(**version.served, separated=path is None, path=path)
