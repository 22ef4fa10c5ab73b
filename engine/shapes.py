"""What request and answer models share."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Body(BaseModel):
    """A request. An unknown field is refused: it is most often a misspelt one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_not_boolean)]

Figure = Annotated[
    float | None, AfterValidator(lambda x: x if x is not None and math.isfinite(x) else None)
]
"""A number in an answer, or null where it is infinite or unknown."""


def optional(description: str | None = None) -> Any:
    """A field of an answer that is left out when it does not apply."""
    return Field(None, description=description, exclude_if=lambda value: value is None)
