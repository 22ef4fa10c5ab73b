"""Keyset pagination of lists, with pages bounded by both count and bytes."""

import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, func, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.db.sizes import Size, afford_sizes, row_sizes
from engine.cost import Cost, afford
from engine.errors import InvalidInput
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


class NamedListing(Paging):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}(\.[A-Za-z0-9_-]{0,4000})?$")] | None = (
        Field(None, description="`next` of the page before.")
    )
    order: Literal["oldest", "newest", "name"] = Field(
        "oldest", description="Which come first. `name` ignores case."
    )


class Slice(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The cursor of the next page, or null after the last.")


class Page(Slice[T], Generic[T]):
    total: int = Field(description="How many match, on all pages together.", examples=[1])


def page_of(
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[int],
    paging: Listing | NamedListing,
    item: Callable[[Any], T],
    name: ColumnElement[str] | None = None,
) -> Page[T]:
    """One page of `query`, ordered by `key` so that new rows never shift a page.

    The page ends early if its rows are large. name: the non-null expression for the order `name`.
    """
    order = _Order.of(session, key, paging, name)
    rest = order.after(query, order.place_of(paging.cursor))
    sizes = row_sizes(session, rest.limit(paging.limit))
    count = _rows_that_fit(sizes, paging.limit)
    afford_sizes(sizes[:count])
    rows = session.execute(rest.add_columns(*order.labelled).limit(count)).all()
    following = order.following(session, query, tuple(rows[-1][1:])) if rows else None
    return Page(items=[item(row[0]) for row in rows], next=following, total=_total(session, query))


def keys_of_page(
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[int],
    paging: Listing,
    cost: Callable[[Size], Cost],
) -> Page[int]:
    """Only the keys of one page, for callers that read the rows themselves. cost: of one row."""
    order = _Order.of(session, key, paging)
    rest = order.after(query, order.place_of(paging.cursor))
    sizes = row_sizes(session, rest.limit(paging.limit))
    count = _rows_that_fit(sizes, paging.limit)
    afford(sum(map(cost, sizes[:count]), Cost()), "Ask for fewer with `limit`.")
    keys = session.scalars(rest.with_only_columns(key).limit(count)).all()
    following = order.following(session, query, (keys[-1],)) if keys else None
    return Page(items=list(keys), next=following, total=_total(session, query))


def _total(session: Session, query: Select[Any]) -> int:
    return session.scalar(query.with_only_columns(func.count(), maintain_column_froms=True)) or 0


def _rows_that_fit(sizes: Sequence[Size], limit: int) -> int:
    """How many rows a page takes: one at least."""
    totals = accumulate(size.read for size in sizes)
    return next((max(at, 1) for at, total in enumerate(totals) if total > PAGE_BYTES), limit)


Place = tuple[Any, ...]
"""A row's values in the columns of an order."""


class _Order(NamedTuple):
    """A list's sort order. columns: the key, or a name and then the key.

    A cursor holds the last row's place, so it still works once that row is renamed or deleted.
    """

    columns: tuple[Any, ...]
    descending: bool

    @classmethod
    def of(
        cls,
        session: Session,
        key: InstrumentedAttribute[int],
        paging: Listing | NamedListing,
        name: ColumnElement[str] | None = None,
    ) -> "_Order":
        if paging.order != "name":
            return cls((key,), paging.order == "newest")
        assert name is not None
        by_bytes = "BINARY" if session.get_bind().dialect.name == "sqlite" else "C"
        return cls((name.collate(by_bytes), key), False)

    @property
    def labelled(self) -> list[Any]:
        return [column.label(None) for column in self.columns]

    def after(self, query: Select[Any], place: Place | None) -> Select[Any]:
        if place is not None:
            own = tuple_(*self.columns)
            start = tuple_(*place, types=[column.type for column in self.columns])
            query = query.where(own < start if self.descending else own > start)
        return query.order_by(*(c.desc() if self.descending else c for c in self.columns))

    def following(self, session: Session, query: Select[Any], last: Place) -> str | None:
        more = self.after(query, last).with_only_columns(self.columns[-1]).limit(1)
        if session.scalar(more) is None:
            return None
        *names, key = last
        coded = (base64.urlsafe_b64encode(name.encode()).decode().rstrip("=") for name in names)
        return ".".join([str(key), *coded])

    def place_of(self, cursor: str | None) -> Place | None:
        if cursor is None:
            return None
        key, *coded = cursor.split(".")
        with suppress(ValueError):
            names = [base64.urlsafe_b64decode(own + "==").decode() for own in coded]
            if len(names) == len(self.columns) - 1 and "\0" not in "".join(names):
                return (*names, int(key))
        message = "`cursor` is not the `next` of a page in this `order`."
        raise InvalidInput("invalid_request", message, option="cursor")
