"""What each change may say."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, SkipValidation, StrictBool

from engine.annotations import NetworkAnnotation, NodeAnnotation
from engine.cpd.documents import Json, Label, Number, Positive, Probability
from engine.errors import InvalidInput, quoted, suggestion
from engine.shapes import Body, Whole, validated
from engine.timing.options import MOST_LAG

MOST_CHANGES = 1000

_GIVEN_CPDS = "By node: CPDs over the new states, in place of derived ones. `X[0]` is an `initial`."


class _OfNode(Body):
    node: Label


class _OfEdge(Body):
    parent: Label
    child: Label
    lag: Whole = Field(0, ge=0, le=MOST_LAG, description="In a dynamic network, in steps.")


class SetRow(_OfNode):
    """Rows of a table or of a Gaussian."""

    op: Literal["set_row"]
    given: dict[Label, Label] = Field({}, description="Every row with these states is set.")
    p: dict[Label, Probability] | None = Field(
        None, min_length=1, description="The other states share the rest in proportion."
    )
    intercept: Number | None = None
    coefficients: dict[Label, Number] | None = Field(None, min_length=1)
    sd: Positive | None = None
    initial: StrictBool = Field(False, description="The rows are those of a series' first step.")


class SetCpd(_OfNode, extra="allow"):
    """Further fields are options of the family, as on a node."""

    op: Literal["set_cpd"]
    cpd: Json = Field(description="As in a network. Its `parents`, if given, replace the edges.")
    initial: Json | None = None


class SetFixed(_OfNode):
    op: Literal["set_fixed"]
    fixed: StrictBool = Field(True, description="Whether fits keep its CPD.")


class AddEdge(_OfEdge):
    op: Literal["add_edge"]


class RemoveEdge(_OfEdge):
    op: Literal["remove_edge"]


class AddNode(_OfNode, extra="allow"):
    """Further fields are those of a node in a network."""

    op: Literal["add_node"]
    states: list[Label] | None = Field(None, min_length=1)
    cpd: Json | None = Field(None, description="With its `parents`. Default: uniform, with none.")


class RemoveNode(_OfNode):
    op: Literal["remove_node"]


class AddState(_OfNode):
    op: Literal["add_state"]
    state: Label
    p: Probability = Field(0.0, description="In every row. The others shrink in proportion.")
    like: Label | None = Field(None, description="Its children take it for this state.")
    before: Label | None = Field(None, description="Default: it is the last.")
    cpds: dict[Label, Json] = Field({}, description=_GIVEN_CPDS)


class RemoveState(_OfNode):
    op: Literal["remove_state"]
    state: Label
    into: Label | None = Field(None, description="The state that it is merged with.")
    cpds: dict[Label, Json] = Field({}, description=_GIVEN_CPDS)


class RenameNode(_OfNode):
    op: Literal["rename_node"]
    to: Label


class RenameState(_OfNode):
    op: Literal["rename_state"]
    state: Label
    to: Label


class Describe(NodeAnnotation, NetworkAnnotation):
    """The network, a `node` or its `state`. Null clears a field, and one left out is kept."""

    op: Literal["describe"]
    node: Label | None = None
    state: Label | None = None


Change = (
    SetRow
    | SetCpd
    | SetFixed
    | AddEdge
    | RemoveEdge
    | AddNode
    | RemoveNode
    | AddState
    | RemoveState
    | RenameNode
    | RenameState
    | Describe
)
_BY_OP = {get_args(kind.model_fields["op"].annotation)[0]: kind for kind in get_args(Change)}


class Edit(Body):
    # Each is read when its turn comes, so that all refusals name it alike.
    changes: list[Annotated[Change, SkipValidation]] = Field(
        min_length=1,
        max_length=MOST_CHANGES,
        description="Applied in order, all or none.",
        examples=[[{"op": "describe", "title": "Candy"}]],
    )


def parsed_change(sent: Any) -> Change:
    op = sent.get("op") if isinstance(sent, dict) else None
    if not isinstance(op, str) or op not in _BY_OP:
        fault = "It must be an object with an `op`" if op is None else f"There is no {quoted(op)}"
        raise InvalidInput("unknown_op", f"{fault}. {suggestion(str(op), _BY_OP)}", option="op")
    return validated(_BY_OP[op], sent, "change")
