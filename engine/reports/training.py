"""How a model read its rows, which an update needs in order to read new ones alike."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from engine.cpd.documents import Label
from engine.shapes import Body

WeightKind = Literal["frequency", "sampling"]
MissingPolicy = Literal["available", "drop", "em"]


class Interventions(Body):
    """A row in which a variable was set does not count toward that variable's own family."""

    column: Label = Field(description="Says what was done in each row.", examples=["INT"])
    targets: dict[Label, Label | list[Label]] | None = Field(
        None,
        description="For values of that column, the variable or variables that were set. Other "
        "rows are observations. Default: each value that is a variable's name.",
        examples=[{"2": "Mek"}],
    )


class Training(BaseModel):
    """The first release kept none of this; `of_request` recovers what its request tells.

    weight_scale: by which sampling weights were multiplied.
    expected_counts: some of its statistics are EM's expectations, and not counts of cells.
    datasets: the fingerprint of each dataset whose rows it holds.
    guessed_states: the nodes whose states are a few integers, which may as well be a quantity.
    origin: the method of the first fit, which updates keep.
    first_request: in an update, the request of that fit.
    edited: in an update, that an edit came between that fit and it.
    """

    weights: str | None = None
    weight_kind: WeightKind | None = None
    weight_scale: float = Field(1.0, gt=0, allow_inf_nan=False)
    interventions: Interventions | None = None
    fold_case: bool = False
    missing: MissingPolicy | None = None
    expected_counts: bool = False
    datasets: list[str] = []
    guessed_states: list[str] = []
    origin: str | None = None
    first_request: dict[str, Any] | None = None
    edited: bool = Field(False, exclude_if=lambda edited: not edited)

    @classmethod
    def of_request(cls, request: dict[str, Any]) -> Self:
        stated = {name: request.get(name) for name in ("weights", "interventions", "missing")}
        if request.get("method") == "em":
            stated["missing"] = "em"
        return cls.model_validate(stated | {"origin": request.get("method")})
