"""What the shapes of requests and answers share, and the refusal of what does not fit one."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema

from engine.cost import Cost, afford
from engine.errors import InvalidInput, quoted, suggestion

M = TypeVar("M", bound=BaseModel)

_FAULTS_SHOWN = 5
_FAULTS_READ = 4 * _FAULTS_SHOWN
_LEVELS_CHECKED = 10
"""No shape is deeper."""
_COLLECTIONS = "list", "tuple", "set", "frozenset", "dict"


def _stop_at_first_bad_item(schema: Any, model: type) -> None:
    if isinstance(schema, list | tuple):
        for part in schema:
            _stop_at_first_bad_item(part, model)
    elif isinstance(schema, dict):
        if schema.get("type") == "model" and schema["cls"] is not model:
            return
        if schema.get("type") in _COLLECTIONS:
            schema["fail_fast"] = True
        is_fields = not isinstance(schema.get("type"), str)
        for name, part in schema.items():
            if is_fields or name not in ("default", "metadata"):
                _stop_at_first_bad_item(part, model)


class Shape(BaseModel):
    """What a user sends. Few of its faults are noted: each takes a hundred times its own bytes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        _stop_at_first_bad_item(schema := handler(source), cls)
        return schema

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_fields(cls, given: Any) -> Any:
        if type(given) is not dict or len(given) <= _FAULTS_READ:
            return given
        if cls.model_config["extra"] != "forbid":
            return given
        known = {about.alias or name for name, about in cls.model_fields.items()}
        known |= cls.model_fields.keys()
        unknown = islice((name for name in given if name not in known), _FAULTS_READ)
        return {name: given[name] for name in chain(unknown, known & given.keys())}


class Body(Shape):
    """A request. An unknown field is refused: it is most often a misspelt one."""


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

    afford_validation(value)
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        faults = [{**fault, "loc": (place, *fault["loc"])} for fault in error.errors()]
        raise refusal_of(faults, advice) from None


def afford_validation(document: Any) -> None:
    """Of plain values, which are held beside the models that are made of them."""
    objects, values, level = 0, 0, [document]
    for _ in range(_LEVELS_CHECKED):
        if not level:
            break
        members: list[Collection[Any]] = [own.values() for own in level if type(own) is dict]
        objects += len(members)
        members += [own for own in level if type(own) is list]
        values += sum(map(len, members))
        level = [own for own in chain.from_iterable(members) if type(own) in (dict, list)]
    cost = Cost(4e-6 * objects + 1.5e-6 * values, 450 * objects + 90 * values)
    afford(cost, "The JSON holds too many values to be checked at once. Send less.")


def refusal_of(faults: Sequence[Mapping[str, Any]], advice: Callable[[str], str]) -> InvalidInput:
    """From pydantic's faults, whose paths start with the place. advice: for an unknown field."""
    sentences = list(dict.fromkeys(_sentence(f, advice) for f in faults[:_FAULTS_READ]))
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
