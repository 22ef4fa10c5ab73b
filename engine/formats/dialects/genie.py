"""GeNIe's part of an XDSL file, under `<extensions>`: the drawing, the names and the comments.

A `position` is a box: left, top, right and bottom. A line break in text is written `\\n`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from engine.annotations import NetworkAnnotation, NodeAnnotation, Placed, Point, TextBox
from engine.errors import Notice
from engine.formats.draft import Draft
from engine.formats.syntax.markup import Element
from engine.formats.syntax.numbers import pixels
from engine.formats.writing.annotating import AnnotationSupport
from engine.formats.writing.outgoing import Outgoing
from engine.formats.writing.placement import USUAL_BOX_SIZE

_APP = "dagfit"
_BREAK = re.compile(r"(?<!\\)\\n")
# GeNIe numbers the states of a diagnostic target so. Nobody chose these as names.
_FAULT_CODE = re.compile(r"F[0-9]+")
_GAP = 60


def _decoded(text: str) -> str:
    return _BREAK.sub("\n", text).strip()


def _encoded(text: str) -> str:
    return text.replace("\n", "\\n")


ANNOTATIONS = AnnotationSupport(
    ("title", "comment", "position", "box_size", "state_titles", "state_comments"),
    ("title", "comment", "text_boxes"),
    lambda text: _decoded(_encoded(text)),
)


def annotate(draft: Draft, smile: Element) -> None:
    genies = (each for part in smile.every("extensions") for each in part.every("genie"))
    genie = next(genies, Element("genie", {}, 1))
    drawn: dict[str, tuple[Element, int]] = {}
    boxes = []
    for canvas, shift in _stacked(list(_canvases(genie))):
        drawn |= {_id(node): (node, shift) for node in canvas.every("node")}
        texts = ((_text(box, "caption"), box) for box in canvas.every("textbox"))
        boxes += [TextBox(text=text, **_place(box, shift)) for text, box in texts if text]
    # A name that is declared again is refused later. Until then it must not be read again.
    for name, node in {node.attribute("id"): node for node in smile.one("nodes").children}.items():
        picture, shift = drawn.get(name, (Element("node", {}, 1), 0))
        draft.annotations[name] = NodeAnnotation(
            title=_text(picture, "name"),
            comment=_text(picture, "comment"),
            state_titles=_labels(node),
            state_comments=_by_id({_id(s): _text(s, "comment") for s in picture.every("state")}),
            **_place(picture, shift),
        )
    title = _decoded(genie.attributes.get("name", ""))
    untitled = genie.attributes.get("app") == _APP and title == _id(smile)
    draft.about = NetworkAnnotation(
        title=None if untitled else title or None,
        comment=_text(genie, "comment"),
        text_boxes=boxes or None,
    )
    draft.notices += _dropped_annotations(genie)


def _id(element: Element) -> str:
    return element.attributes.get("id", "").strip()


def _by_id(texts: Mapping[str, str | None]) -> dict[str, str] | None:
    return {id: text for id, text in texts.items() if id and text} or None


def _labels(node: Element) -> dict[str, str] | None:
    labels = {_id(s): _decoded(s.attributes.get("label", "")) for s in node.every("state")}
    if "diagtype" in node.attributes:
        labels = {id: text for id, text in labels.items() if not _FAULT_CODE.fullmatch(text)}
    return _by_id(labels)


def _text(element: Element, tag: str) -> str | None:
    return next((_decoded(child.text) for child in element.every(tag)), None) or None


def _corners(element: Element) -> list[int] | None:
    return next((pixels(child.text, 4) for child in element.every("position")), None)


def _place(element: Element, shift: int) -> dict[str, Any]:
    if not (corners := _corners(element)):
        return {}
    (left, right), (top, bottom) = sorted(corners[::2]), sorted(corners[1::2])
    width, height = right - left, bottom - top
    return {"position": (left + width // 2, top + height // 2 + shift), "box_size": (width, height)}


def _canvases(canvas: Element) -> Iterator[Element]:
    """The main window, and that of each submodel."""
    yield canvas
    for submodel in canvas.every("submodel"):
        yield from _canvases(submodel)


def _stacked(canvases: list[Element]) -> Iterator[tuple[Element, int]]:
    """Each with how far it moves down to lie below those before it."""
    lowest = None
    for canvas in canvases:
        things = canvas.every("node") + canvas.every("textbox")
        heights = [y for thing in things for y in (_corners(thing) or [])[1::2]]
        shift = 0 if lowest is None or not heights else lowest + _GAP - min(heights)
        if heights and not pixels(str(lowest := max(heights) + shift), 1):
            shift, lowest = 0, None
        yield canvas, shift


def _dropped_annotations(genie: Element) -> Iterator[Notice]:
    if submodels := genie.every("submodel"):
        message = "Submodels are not kept. The nodes of each are drawn below the others."
        yield Notice("submodels_flattened", message, line=submodels[0].line)
    if arcs := [arc for canvas in _canvases(genie) for arc in canvas.every("arccomment")]:
        yield Notice("annotations_dropped", "Comments on arcs are not kept.", line=arcs[0].line)


def label_attribute(annotation: NodeAnnotation, state: str) -> str:
    title = (annotation.state_titles or {}).get(state)
    return f" label={quoteattr(_encoded(title))}" if title else ""


def extension_lines(network: Outgoing) -> Iterator[str]:
    about, places = network.annotations.network, network.positions
    title = quoteattr(_encoded(about.title or network.title))
    yield f'    <genie version="1.0" app="{_APP}" name={title}>'
    yield from _element("      ", "comment", about.comment)
    for name in network.order:
        annotation = network.annotations.of(name)
        yield f'      <node id="{name}">'
        yield from _element("        ", "name", network.caption(name))
        yield '        <interior color="e5f6f7" />\n        <outline color="000080" />'
        yield '        <font color="000000" name="Arial" size="8" />'
        yield _position(places[name], annotation)
        yield from _element("        ", "comment", annotation.comment)
        for state, comment in (annotation.state_comments or {}).items():
            yield f'        <state id="{state}">'
            yield from _element("          ", "comment", comment)
            yield "        </state>"
        yield "      </node>"
    right, top = max(x for x, _ in places.values()), min(y for _, y in places.values())
    for at, box in enumerate(about.text_boxes or ()):
        yield "      <textbox>"
        yield from _element("        ", "caption", box.text)
        yield '        <font color="000000" name="Arial" size="8" />'
        yield _position(box.position or (right + 3 * _GAP, top + at * _GAP), box)
        yield "      </textbox>"
    yield "    </genie>"


def _element(indent: str, tag: str, text: str | None) -> Iterator[str]:
    if text:
        yield f"{indent}<{tag}>{escape(_encoded(text))}</{tag}>"


def _position(centre: Point, thing: Placed) -> str:
    width, height = thing.box_size or USUAL_BOX_SIZE
    left, top = centre[0] - width // 2, centre[1] - height // 2
    return f"        <position>{left} {top} {left + width} {top + height}</position>"
