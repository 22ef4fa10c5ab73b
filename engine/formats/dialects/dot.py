"""Graphviz's DOT, for drawing. It holds the graph alone, and is not read back."""

from collections.abc import Mapping

from engine.errors import Notice
from engine.formats.usage import Usage
from engine.formats.writing.outgoing import Exported, comments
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
) -> str:
    """nodes, arrows: more attributes by name and by edge. Their values are quoted as text."""
    lines = [f"digraph {literal(title)} {{", "  node [shape=ellipse];"]
    for name in parents:
        lines.append(f"  {literal(name)}{_listed({'label': name, **(nodes or {}).get(name, {})})};")
    for edge in edges(parents):
        lines.append(f"  {' -> '.join(map(literal, edge))}{_listed((arrows or {}).get(edge, {}))};")
    return "\n".join([*lines, "}\n"])


def _listed(attributes: Attributes) -> str:
    pairs = ", ".join(f"{name}={literal(str(value))}" for name, value in attributes.items())
    return f" [{pairs}]" if pairs else ""


def write(network: Network, title: str, usage: Usage, max_cells: int) -> Exported:
    notices = [Notice("graph_only", "DOT holds the nodes and edges, but no states or CPDs.")]
    latent = {name: {"style": "dashed"} for name, n in network.nodes.items() if n.options.latent}
    heading = "".join(f"// {comment}\n" for comment in comments(notices))
    return Exported(heading + drawing(network.parents, title, latent), notices)
