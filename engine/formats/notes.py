"""What an export records in a property named `dagfit`, so that an import can restore it.

The value is percent-encoded JSON, which needs no quoting in any format. It is keyed by the names
in the file, not by position, so it stays right when another program reorders nodes or states.
"""

import re
from typing import Generic, Literal, TypeVar
from urllib.parse import quote, unquote

from pydantic import ValidationError

from engine.annotations import Described, NetworkAnnotation, NodeAnnotation, stated
from engine.cpd.documents import Document, Label, Number
from engine.formats.draft import FileFault, Text

KEY = "dagfit"

_ASSIGNMENT = re.compile(rf'{KEY}\s*=\s*"?([^"\s;]*)')
_BIF_KEYWORD = re.compile("p(?=robability)|v(?=ariable)")

A = TypeVar("A", bound=Described)


class Altered(Document, Generic[A]):
    """Annotations that a format cannot hold as they are, and what was written in their place."""

    original: A
    written: A

    def restored(self, found: A) -> A:
        """`found`, with the original of each field that nobody has edited since."""
        now, then = stated(found), stated(self.written)
        unedited = (field for field in stated(self.original) if now.get(field) == then.get(field))
        return found.model_copy(update={field: getattr(self.original, field) for field in unedited})


class NodeNotes(Document):
    """A node's original name, labels and options.

    states: the original labels, by those in the file. With `bins` it holds all, in order.
    """

    name: Label | None = None
    states: dict[str, Label] = {}
    bins: tuple[Number, ...] = ()
    range: tuple[Number, Number] | None = None
    within_bins: list[list[Number]] | None = None
    ordered: bool = False
    auxiliary: bool = False
    latent: bool = False
    fixed: bool = False
    missingness_of: Label | None = None
    annotation: Altered[NodeAnnotation] | None = None


class Notes(Document):
    format: Literal[1]
    nodes: dict[str, NodeNotes] = {}
    missing: list[str] = []
    target: Label | None = None
    annotation: Altered[NetworkAnnotation] | None = None


def encoded(notes: Notes) -> str:
    """The value of the `dagfit` property, or an empty string if there is nothing to restore."""
    if not (notes.nodes or notes.missing or notes.target or notes.annotation):
        return ""
    value = quote(notes.model_dump_json(exclude_defaults=True), safe=":,[]")
    # pgmpy takes these words for the start of a block, wherever they stand.
    return _BIF_KEYWORD.sub(lambda letter: f"%{ord(letter[0]):02X}", value)


def decoded(value: Text | None) -> Notes:
    if value is None:
        return Notes(format=1)
    try:
        return Notes.model_validate_json(unquote(value.text))
    except ValidationError:
        message = f"The `{KEY}` property is damaged, or from a later dagfit. Remove it to read "
        raise FileFault(value.line, message + "the names as they stand in the file.") from None


def assigned(text: str, line: int) -> Text | None:
    """The value in `dagfit = "value"`, if that is what `text` says."""
    found = _ASSIGNMENT.match(text.strip())
    return Text(found[1], line) if found else None
