"""A graph as SVG, in layers: each node lies below its parents, near their mean position."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import pairwise
from statistics import fmean
from xml.etree.ElementTree import Element, SubElement, tostring

from engine.graph.dag import edges
from engine.network import Network

_MOST_NODES, _MOST_EDGES = 300, 900
_LONGEST_NAME = 24
_CHARACTER, _HEIGHT, _LAYER, _SPACE = 7.5, 28, 72, 16
_SWEEPS = 4
_INK = "#52606d"


def is_legible(network: Network) -> bool:
    return len(network.nodes) <= _MOST_NODES and len(edges(network.parents)) <= _MOST_EDGES


def svg(network: Network, target: str | None) -> str:
    """A continuous node has square corners, a latent one a dashed line, and the target a tint."""
    labels = {n: _shortened(network.annotations.of(n).title or n) for n in network.nodes}
    widths: dict[Hashable, float] = {n: 20 + _CHARACTER * len(own) for n, own in labels.items()}
    layers, routes = _layers(network)
    spans = [sum(widths.get(place, 0) + _SPACE for place in layer) for layer in layers]
    width, height = max(spans) + _SPACE, _LAYER * (len(layers) - 1) + _HEIGHT + 2 * _SPACE
    centres = {}
    for depth, (layer, span) in enumerate(zip(layers, spans, strict=True)):
        left = (width - span) / 2
        for place in layer:
            room = widths.get(place, 0) + _SPACE
            centres[place] = left + room / 2, _SPACE + _HEIGHT / 2 + _LAYER * depth
            left += room

    box = f"0 0 {width:.0f} {height}"
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=box, width=f"{width:.0f}")
    root.set("style", "max-width: 100%; background: white; font: 12px monospace")
    for route in routes:
        _draw_edge(root, [centres[place] for place in route])
    for name, node in network.nodes.items():
        (x, y), group = centres[name], SubElement(root, "g")
        SubElement(group, "title").text = _printable(name)
        size = {"x": x - widths[name] / 2, "y": y - _HEIGHT / 2, "width": widths[name]}
        size |= {"height": _HEIGHT, "rx": _HEIGHT / 2 if node.variable.discrete else 2}
        shape = SubElement(group, "rect", {key: f"{value:.1f}" for key, value in size.items()})
        shape.attrib |= {"stroke": _INK, "fill": "#d6e6ff" if name == target else "#f5f7fa"}
        shape.attrib |= {"stroke-dasharray": "4 3"} if node.options.latent else {}
        text = SubElement(group, "text", {"text-anchor": "middle"}, x=f"{x:.1f}", y=f"{y + 4:.1f}")
        text.text = labels[name]
    return tostring(root, "unicode")


def _layers(network: Network) -> tuple[list[list[Hashable]], list[list[Hashable]]]:
    """The places in each layer from left to right, and those that each edge passes through.

    An edge has a place of its own in each layer that it crosses, so it runs through no node.
    """
    depths: dict[Hashable, int] = {}
    for name in network.order:
        depths[name] = max((depths[parent] + 1 for parent in network.parents[name]), default=0)
    for name in (name for name in network.order if not network.parents[name]):
        depths[name] = min((depths[child] - 1 for child in network.children[name]), default=0)
    routes: list[list[Hashable]] = []
    for parent, child in edges(network.parents):
        bends = {(parent, child, d): d for d in range(depths[parent] + 1, depths[child])}
        depths.update(bends.items())
        routes.append([parent, *bends, child])
    above, below = defaultdict(list), defaultdict(list)
    for upper, lower in (step for route in routes for step in pairwise(route)):
        above[lower].append(upper)
        below[upper].append(lower)
    layers: list[list[Hashable]] = [[] for _ in range(max(depths.values()) + 1)]
    for place, depth in depths.items():
        layers[depth].append(place)
    position = {p: at - len(layer) / 2 for layer in layers for at, p in enumerate(layer)}
    for neighbours, sweep in [(below, layers[::-1]), (above, layers)] * _SWEEPS:
        for layer in sweep:
            pull = {p: fmean(position[other] for other in neighbours[p] or [p]) for p in layer}
            layer.sort(key=pull.__getitem__)
            position |= {place: at - len(layer) / 2 for at, place in enumerate(layer)}
    return layers, routes


def _draw_edge(root: Element, centres: list[tuple[float, float]]) -> None:
    """It leaves and enters each layer straight down."""
    (x, y), half = centres[0], _HEIGHT / 2
    path = f"M{x:.1f} {y:.1f}"
    for (x0, y0), (x, y) in pairwise(centres):
        middle = (y0 + y) / 2 - 3
        path += f"V{y0 + half:.1f}C{x0:.1f} {middle} {x:.1f} {middle} {x:.1f} {y - half - 6:.1f}"
    SubElement(root, "path", d=path, fill="none", stroke=_INK)
    SubElement(root, "path", d=f"M{x:.1f} {y - half:.1f}l-4 -7h8z", fill=_INK)


def _printable(name: str) -> str:
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in name)


def _shortened(name: str) -> str:
    return _printable(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…")
