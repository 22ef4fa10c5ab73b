"""What an author adds to a network for its readers: a layout, display names and comments.

No answer depends on them. Lengths are whole pixels, with x to the right and y downwards.
"""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from engine.cpd.documents import Document, Json, Label
from engine.variables import Variable

MOST_PIXELS = 10**9


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")
    return text


Prose = Annotated[str, AfterValidator(_without_nul)]
_Coordinate = Annotated[int, Field(ge=-MOST_PIXELS, le=MOST_PIXELS)]
_Length = Annotated[int, Field(ge=0, le=MOST_PIXELS)]
Point = tuple[int, int]


class Placed(Document):
    position: tuple[_Coordinate, _Coordinate] | None = Field(
        None, description="Its centre in a drawing: x and y in pixels, with y downwards."
    )
    box_size: tuple[_Length, _Length] | None = Field(
        None, description="Its width and height in a drawing."
    )


class Described(Document):
    title: Prose | None = Field(None, description="A name to display.")
    comment: Prose | None = None


class TextBox(Placed):
    """Text that stands by itself in a drawing."""

    text: Prose


class NodeAnnotation(Placed, Described):
    state_titles: dict[Label, Prose] | None = Field(None, description="Names to display, by state.")
    state_comments: dict[Label, Prose] | None = Field(None, description="By state.")

    def with_states(self, renamed: Mapping[str, str]) -> Self:
        """Keyed by the states' new labels, without any that `renamed` lacks."""
        changes = {
            field: {renamed[s]: text for s, text in texts.items() if text and s in renamed} or None
            for field in BY_STATE
            if (texts := getattr(self, field)) is not None
        }
        return self.model_copy(update=changes) if changes else self

    @property
    def annotated_states(self) -> list[str]:
        return [state for field in BY_STATE for state in getattr(self, field) or ()]


class NetworkAnnotation(Described):
    text_boxes: list[TextBox] | None = None


BY_STATE = ("state_titles", "state_comments")
ANNOTATION_FIELDS = frozenset(NodeAnnotation.model_fields)
_BARE_NODE = NodeAnnotation()


def stated(annotation: Described) -> Json:
    """The fields that say something, as JSON."""
    if not annotation.model_fields_set:
        return {}
    fields = annotation.model_dump(mode="json", exclude_none=True)
    return {name: value for name, value in fields.items() if value}


class Annotations(Document):
    network: NetworkAnnotation = NetworkAnnotation()
    nodes: dict[str, NodeAnnotation] = {}

    def of(self, name: str) -> NodeAnnotation:
        return self.nodes.get(name, _BARE_NODE)

    def over(self, variables: Mapping[str, Variable]) -> "Annotations":
        """Those of these variables and their states, under the states' own labels."""
        nodes = {}
        for name, annotation in self.nodes.items():
            if variable := variables.get(name):
                found = {s: variable.matcher.find(s) for s in annotation.annotated_states}
                own = {s: variable.states[at] for s, at in found.items() if at is not None}
                if stated(annotation := annotation.with_states(own)):
                    nodes[name] = annotation
        return Annotations(network=self.network, nodes=nodes)
