"""Graphviz's DOT, for drawing. It holds the graph and its annotations, and is not read back."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain

from engine.annotations import BY_STATE, Described, stated
from engine.cost import Cost, afford
from engine.errors import Notice
from engine.formats.document_size import outline_size
from engine.formats.usage import Usage
from engine.formats.writing.costs import preparing_cost
from engine.formats.writing.outgoing import Exported, comments, ended
from engine.formats.writing.placement import y_mirrored
from engine.graph.dag import Parents, edges
from engine.network import Network

Attributes = Mapping[str, str | float]


def literal(text: str) -> str:
    """A quoted string that Graphviz shows as `text`. Different texts give different strings.

    In a label, a backslash starts an escape such as \\N, and an ampersand starts an entity.
    """
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + "".join(c if c.isprintable() else _unprintable(c) for c in text) + '"'


def _unprintable(character: str) -> str:
    # Shown as its code, with the backslash as an entity, which no user's text turns into.
    return "\\n" if character == "\n" else f"&#92;&#92;u{ord(character):04x}"


def drawing(
    parents: Parents,
    title: str = "network",
    nodes: Mapping[str, Attributes] | None = None,
    arrows: Mapping[tuple[str, str], Attributes] | None = None,
    graph: Attributes | None = None,
) -> str:
    """A graph as DOT. nodes, arrows, graph: extra attributes by name, by edge and for the whole."""
    return "".join(ended(_lines(parents, title, nodes or {}, arrows or {}, graph or {})))


def _lines(
    parents: Parents,
    title: str,
    nodes: Mapping[str, Attributes],
    arrows: Mapping[tuple[str, str], Attributes],
    graph: Attributes,
) -> Iterator[str]:
    yield f"digraph {literal(title)} {{\n  node [shape=ellipse];"
    if graph:
        yield f"  graph{_listed(graph)};"
    spelled = cache(literal)
    for name in parents:
        yield f"  {spelled(name)}{_listed({'label': name, **nodes.get(name, {})})};"
    for edge in edges(parents):
        yield f"  {' -> '.join(map(spelled, edge))}{_listed(arrows.get(edge, {}))};"
    yield "}"


def _listed(attributes: Attributes) -> str:
    pairs = ", ".join(f"{name}={literal(str(value))}" for name, value in attributes.items())
    return f" [{pairs}]" if pairs else ""


def write(network: Network, title: str, usage: Usage, max_cells: int) -> Exported:
    outline = outline_size(network)
    cost = preparing_cost(network, max_cells=0) + Cost(outline.seconds, answer=outline.text)
    afford(cost, "Give the nodes shorter names.")
    notices = [Notice("graph_only", "DOT holds the nodes and edges, but no states or CPDs.")]
    annotations = network.annotations
    for field in "text_boxes", "box_size", *BY_STATE:
        if any(field in stated(own) for own in (annotations.network, *annotations.nodes.values())):
            message = f"`{field}` is left out. json keeps it."
            notices.append(Notice("annotations_dropped", message, option=field))
    nodes = {name: _texts(annotations.of(name)) for name in network.nodes}
    for name in (name for name, node in network.nodes.items() if node.options.latent):
        nodes[name]["style"] = "dashed"
    places = {name: own.position for name, own in annotations.nodes.items() if own.position}
    for name, (x, y) in y_mirrored(places).items():
        nodes[name]["pos"] = f"{x},{y}"
    heading, own = [f"// {comment}" for comment in comments(notices)], _texts(annotations.network)
    return Exported(
        lambda: ended(chain(heading, _lines(network.parents, title, nodes, {}, own))), notices
    )


def _texts(annotation: Described) -> dict[str, str]:
    texts = {"label": annotation.title, "tooltip": annotation.comment}
    return {name: text for name, text in texts.items() if text}
