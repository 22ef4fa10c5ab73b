"""Annotations as free `key = value` properties, which BIF and XMLBIF allow anywhere.

`position = (x, y)` is JavaBayes's convention, and `description` is pyAgrum's.
"""

import re
from collections.abc import Iterable, Iterator

from engine.annotations import Described, NetworkAnnotation, NodeAnnotation
from engine.formats.syntax.numbers import point

_TITLES, _COMMENTS = ("title", "label"), ("comment", "description")
_ASSIGNMENT = re.compile(r"(\w++)\s*+=(.*+)", re.DOTALL)


def node_annotation(properties: Iterable[str], in_quotes: bool = False) -> NodeAnnotation:
    """A node's annotation. in_quotes: strip quotes around a value or a whole property."""
    values = _values(properties, in_quotes)
    return NodeAnnotation(
        title=_first(values, _TITLES),
        comment=_first(values, _COMMENTS),
        position=point(values.get("position", "")),
    )


def network_annotation(properties: Iterable[str], in_quotes: bool = False) -> NetworkAnnotation:
    values = _values(properties, in_quotes)
    return NetworkAnnotation(title=_first(values, _TITLES), comment=_first(values, _COMMENTS))


def _values(properties: Iterable[str], in_quotes: bool) -> dict[str, str]:
    def bare(text: str) -> str:
        text = text.strip()
        return text[1:-1].strip() if in_quotes and text[:1] == text[-1:] == '"' else text

    assignments = (_ASSIGNMENT.match(bare(text)) for text in properties)
    return {found[1].lower(): bare(found[2]) for found in assignments if found}


def _first(values: dict[str, str], keys: Iterable[str]) -> str | None:
    return next((values[key] for key in keys if values.get(key)), None)


def text_properties(annotation: Described, quote: str = "") -> Iterator[str]:
    for key, text in ("title", annotation.title), ("comment", annotation.comment):
        if text:
            yield f"{key} = {quote}{text}{quote}"


def node_properties(annotation: NodeAnnotation, quote: str = "") -> Iterator[str]:
    if annotation.position:
        yield f"position = {annotation.position}"
    yield from text_properties(annotation, quote)
