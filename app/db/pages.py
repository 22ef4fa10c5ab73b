"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.db.sizes import Size, afford_sizes, row_sizes
from engine.cost import Cost, afford
from engine.limits import MIB

T = TypeVar("T")

PAGE_BYTES = 16 * MIB
"""Of the stored documents behind a page, unless its first is larger."""

Cursor = Annotated[str, Field(pattern="^[0-9]{1,18}$")]


class Paging(BaseModel):
    limit: int = Field(
        100, ge=1, le=1000, description="The most items. Large ones come fewer at a time."
    )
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
    """By `key`, so that new rows never shift a page. It ends early if its rows are large."""
    query = _from_cursor(query, key, paging)
    sizes = row_sizes(session, query.limit(paging.limit))
    count = _fitting(sizes, paging.limit)
    afford_sizes(sizes[:count])
    rows = session.scalars(query.limit(count)).all()
    following = _following(session, query, key, paging, [getattr(row, key.key) for row in rows])
    return Page(items=[item(row) for row in rows], next=following)


def keys_of_page(
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[int],
    paging: Listing,
    cost: Callable[[Size], Cost],
) -> Page[int]:
    """For a list that does not parse its rows' documents. cost: of what it does with one row."""
    query = _from_cursor(query, key, paging)
    sizes = row_sizes(session, query.limit(paging.limit))
    count = _fitting(sizes, paging.limit)
    afford(sum(map(cost, sizes[:count]), Cost()), "Ask for fewer with `limit`.")
    keys = session.scalars(query.with_only_columns(key).limit(count)).all()
    return Page(items=list(keys), next=_following(session, query, key, paging, keys))


def _from_cursor(
    query: Select[Any], key: InstrumentedAttribute[int], paging: Listing
) -> Select[Any]:
    if paging.order == "newest":
        return query.where(key < int(paging.cursor or 10**18)).order_by(key.desc())
    return query.where(key > int(paging.cursor or 0)).order_by(key)


def _fitting(sizes: Sequence[Size], limit: int) -> int:
    """How many rows a page takes: one at least."""
    totals = accumulate(size.read for size in sizes)
    return next((max(at, 1) for at, total in enumerate(totals) if total > PAGE_BYTES), limit)


def _following(
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[int],
    paging: Listing,
    shown: Sequence[int],
) -> str | None:
    if not shown:
        return None
    beyond = key < shown[-1] if paging.order == "newest" else key > shown[-1]
    more = session.scalar(query.with_only_columns(key).where(beyond).limit(1))
    return None if more is None else str(shown[-1])
