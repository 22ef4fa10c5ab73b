"""The JSON form of a fitted transform."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from engine.cpd.documents import Amount, Document, Json, Number, Positive
from engine.transforms.transform import Transform

_MOST_KNOTS = 2000


class TransformDocument(Document):
    """The score of a value is ln x, or lies on the straight lines through the knots."""

    kind: Literal["log", "curve"]
    values: list[Number] = Field([], max_length=_MOST_KNOTS, description="A curve's knots.")
    scores: list[Number] = Field([], max_length=_MOST_KNOTS)
    masses: list[Number] = Field(
        [], max_length=100, description="Values whose probabilities its companion node holds."
    )
    low: Number | None = Field(None, description="The least draw that is no point mass.")
    high: Number | None = None
    step: Positive | None = Field(None, description="Draws are multiples of it.")
    heaps: list[Number] = Field(
        [], max_length=_MOST_KNOTS, description="A draw within `reach` of one becomes that one."
    )
    reach: Amount = 0.0

    @model_validator(mode="after")
    def _monotone(self) -> Self:
        knots = len(self.values)
        if len(self.scores) != knots or (knots < 2 if self.kind == "curve" else knots):
            raise ValueError(
                "a `curve` needs two or more `values` and as many `scores`; `log` none"
            )
        for name in ("values", "scores", "masses", "heaps"):
            if not all(b - a > 1e-150 for a, b in pairwise(getattr(self, name))):
                raise ValueError(f"`{name}` must rise")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("`low` cannot be above `high`")
        return self

    def transform(self) -> Transform:
        values, scores, masses = map(tuple, (self.values, self.scores, self.masses))
        support = self.low, self.high, self.step, tuple(self.heaps), self.reach
        return Transform(values, scores, masses, *support)


def transform_document(transform: Transform) -> Json | str:
    if transform == Transform():
        return "log"
    stated = {
        name: list(own) if isinstance(own := getattr(transform, name), tuple) else own
        for name, field in TransformDocument.model_fields.items()
        if name != "kind"
    }
    defaults = TransformDocument.model_fields
    kept = {name: own for name, own in stated.items() if own != defaults[name].default}
    return {"kind": "log" if transform.logarithmic else "curve", **kept}


def transform_in(document: Json | str | None) -> Transform | None:
    """The inverse of `transform_document`."""
    if document is None:
        return None
    if isinstance(document, str):
        return Transform()
    return TransformDocument.model_validate(document).transform()
