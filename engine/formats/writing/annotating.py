"""Annotations as far as a format can hold them, and a record of the rest."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from engine.annotations import (
    BY_STATE,
    Annotations,
    Described,
    NetworkAnnotation,
    NodeAnnotation,
    TextBox,
    stated,
)
from engine.errors import Notice, listing
from engine.formats.notes import KEY, Altered
from engine.formats.writing.placement import USUAL_BOX_SIZE

A = TypeVar("A", bound=Described)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


class AnnotationSupport(NamedTuple):
    """The annotations that a format has a place for, by field.

    text: the nearest text that it can spell. one_box_size: all of its nodes have the same size.
    """

    of_nodes: tuple[str, ...] = ()
    of_network: tuple[str, ...] = ()
    text: Callable[[str], str] = str
    one_box_size: bool = False

    def nearest(self, text: str) -> str:
        """What a reader of the file finds in place of `text`."""
        return self.text(_CONTROL.sub(" ", text.replace("\r\n", "\n"))).strip()


def held(annotations: Annotations, support: AnnotationSupport) -> Annotations:
    """The annotations that a reader of the exported file will find."""
    sizes = Counter(each.box_size for each in annotations.nodes.values() if each.box_size)
    commonest = max(sizes, key=sizes.__getitem__, default=USUAL_BOX_SIZE)
    nodes = {}
    for name, annotation in annotations.nodes.items():
        fields = _held_fields(annotation, support.of_nodes, support)
        if support.one_box_size:
            fields["box_size"] = commonest
        nodes[name] = NodeAnnotation(**fields)
    network = _held_fields(annotations.network, support.of_network, support)
    return Annotations(network=NetworkAnnotation(**network), nodes=nodes)


def _held_fields(
    annotation: Described, fields: tuple[str, ...], support: AnnotationSupport
) -> dict[str, Any]:
    found = {}
    for field in fields:
        if not (value := getattr(annotation, field)):
            continue
        if field in ("title", "comment"):
            value = support.nearest(value)
        elif field in BY_STATE:
            value = {state: own for state in value if (own := support.nearest(value[state]))}
        elif field == "text_boxes":
            value = [box for each in value if (box := _held_box(each, support)).text]
        found[field] = value or None
    return found


def _held_box(box: TextBox, support: AnnotationSupport) -> TextBox:
    return box.model_copy(update={"text": support.nearest(box.text)})


def altered(original: A, written: A) -> Altered[A] | None:
    """The fields that the file does not hold as they are, if there are any."""
    wanted, found = stated(original), stated(written)
    if not (fields := [field for field in wanted if wanted[field] != found.get(field)]):
        return None
    shape: Any = Altered[type(original)]  # type: ignore[misc]
    return shape(
        original={field: wanted[field] for field in fields},
        written={field: found[field] for field in fields if field in found},
    )


def alteration_notices(
    title: str,
    network: Altered[NetworkAnnotation] | None,
    nodes: Mapping[str, Altered[NodeAnnotation]],
) -> Iterator[Notice]:
    """A warning for each field that the format cannot hold unchanged. title: the format's."""
    by_field: dict[str, list[str]] = {}
    for name, change in nodes.items():
        for field in stated(change.original):
            by_field.setdefault(field, []).append(name)
    kept = f"It is kept in `{KEY}`, which other programs ignore."
    for field in stated(network.original) if network else ():
        message = f"{title} cannot hold the network's `{field}` as it is. {kept}"
        yield Notice("kept_as_property", message, option=field)
    for field, names in by_field.items():
        message = f"{title} cannot hold the `{field}` of {listing(names)} as it is. {kept}"
        yield Notice("kept_as_property", message, node=names[0], option=field)
