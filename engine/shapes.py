"""What the shapes of requests and answers share, and the refusal of what does not fit one."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from engine.errors import InvalidInput, quoted, suggestion

M = TypeVar("M", bound=BaseModel)

_FAULTS_SHOWN = 5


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


def validated(shape: type[M], value: Any, place: str = "request") -> M:
    """`value` as a `shape`, or else `InvalidInput`. place: what to call the whole of it."""

    def advice(field: str) -> str:
        if "." in field:
            return "remove it."
        known = [about.alias or name for name, about in shape.model_fields.items()]
        return f"check its spelling. {suggestion(field, known)}"

    try:
        return shape.model_validate(value)
    except ValidationError as error:
        faults = [{**fault, "loc": (place, *fault["loc"])} for fault in error.errors()]
        raise refusal_of(faults, advice) from None


def refusal_of(faults: Sequence[Mapping[str, Any]], advice: Callable[[str], str]) -> InvalidInput:
    """From pydantic's faults, whose paths start with the place. advice: for an unknown field."""
    sentences = list(dict.fromkeys(_sentence(f, advice) for f in faults[: 4 * _FAULTS_SHOWN]))
    more = " There is more." * (len(sentences) > _FAULTS_SHOWN)
    message = " ".join(sentences[:_FAULTS_SHOWN]) + more
    return InvalidInput("invalid_request", message, option=_field(faults[0]) or None)


def _field(fault: Mapping[str, Any]) -> str:
    # A union adds the branch that it tried; the branches here are tagged in angle brackets.
    branches = ("<", "function-", "[key]", "literal[")
    steps = [step for step in fault["loc"][1:] if not str(step).startswith(branches)]
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s[:80]}" for s in steps).lstrip(".")


def _sentence(fault: Mapping[str, Any], advice: Callable[[str], str]) -> str:
    field = _field(fault)
    subject = f"`{field}`" if field else f"The {fault['loc'][0]}"
    if fault["type"] == "missing":
        return f"{subject} is required."
    if fault["type"] == "extra_forbidden":
        return f"{subject} is not a field here; {advice(field)}"
    message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if message.startswith("should"):
        value = fault.get("input")
        given = f", not {quoted(value)}" if isinstance(value, str | int | float) else ""
        return f"{subject} {message}{given}."
    return f"{subject}: {message[:500]}{'' if message.endswith('?') else '.'}"
