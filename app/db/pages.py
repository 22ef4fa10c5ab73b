"""Lists, a page at a time."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

T = TypeVar("T")

Cursor = Annotated[str, Field(pattern="^[0-9]{1,18}$")]


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000, description="The most items to return.")
    cursor: Cursor | None = Field(None, description="`next` of the page before.")


class Listing(Paging):
    order: Literal["oldest", "newest"] = Field("oldest", description="Which come first.")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The cursor of the next page, or null after the last.")


def page_of(
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[int],
    paging: Listing,
    item: Callable[[Any], T],
) -> Page[T]:
    """By `key`, so that new rows never shift a page."""
    if paging.order == "newest":
        query = query.where(key < int(paging.cursor or 10**18)).order_by(key.desc())
    else:
        query = query.where(key > int(paging.cursor or 0)).order_by(key)
    rows = session.scalars(query.limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    following = str(getattr(shown[-1], key.key)) if len(rows) > len(shown) else None
    return Page(items=[item(row) for row in shown], next=following)
