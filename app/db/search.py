"""Case-insensitive text search. Neither database folds case beyond ASCII, so Python does."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Text, func, or_, type_coerce


def _storable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("it holds a NUL or another character that is not text")
    return text


Storable = AfterValidator(_storable)
Sought = Annotated[str, Field(max_length=200), Storable]


def folded(*texts: str | None) -> str | None:
    """The case-folded text to store, which `mentions` searches."""
    return "\n".join(filter(None, texts)).casefold() or None


def mentions(sought: str, *folded_columns: Any) -> ColumnElement[bool]:
    """Whether one of them holds the text, in any case. `%` and `_` stand for themselves."""
    return or_(*(own.contains(sought.casefold(), autoescape=True) for own in folded_columns))


def has_line(column: Any, line: str) -> ColumnElement[bool]:
    """Whether a column of `Lines` holds exactly this line. SQLite's LIKE would ignore case."""
    text = type_coerce(column, Text)
    return func.replace(text, f"\n{line}\n", "") != text
