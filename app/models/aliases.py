"""Aliases, and the record of who changed them."""

from types import EllipsisType

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.db.pages import Listing, Page, page_of
from app.db.store import Store
from app.db.tables import AliasChangeRow, AliasRow, KeyRow
from app.errors import Conflict, NotFound
from app.models.schemas import Alias, AliasChange, KeyHolder
from app.models.service import aliases_of, model_row, resolve
from engine.errors import InvalidInput, quoted, suggestion

Expected = int | EllipsisType | None
"""The version that an alias must point to. None: it must not exist. `...`: either will do."""


def point(
    store: Store, name: str, alias: str, version: int, expected: Expected = ..., key: str = ""
) -> Alias:
    """Set or move an alias. The model's lock makes the compare-and-swap atomic.

    key: the id of the caller's API key, for the history.
    """
    if alias.lower() == "latest":
        raise InvalidInput("invalid_alias", "`latest` moves by itself, so it cannot be an alias.")
    with store.database.writing() as session:
        model_row(session, name, lock=True)
        resolve(session, name, version)
        previous = session.scalar(select(AliasRow.version).filter_by(model=name, alias=alias))
        _require_expected(alias, previous, expected)
        if previous != version:
            session.merge(AliasRow(model=name, alias=alias, version=version))
            _record(session, name, alias, previous, version, key)
    return Alias(model=name, alias=alias, version=version)


def remove(store: Store, name: str, alias: str, expected: Expected = ..., key: str = "") -> None:
    with store.database.writing() as session:
        aliases = aliases_of(session, model_row(session, name, lock=True).name)
        if alias not in aliases:
            raise _unknown(name, alias, aliases)
        _require_expected(alias, aliases[alias], expected)
        session.execute(delete(AliasRow).filter_by(model=name, alias=alias))
        _record(session, name, alias, aliases[alias], None, key)


def remove_all(session: Session, name: str, key: str) -> None:
    """Delete all of a model's aliases. The caller holds the model's lock."""
    for alias, version in aliases_of(session, name).items():
        _record(session, name, alias, version, None, key)
    session.execute(delete(AliasRow).filter_by(model=name))


def history(store: Store, name: str, alias: str, paging: Listing) -> Page[AliasChange]:
    """A page of an alias's changes, which outlive both the alias and the model."""
    query = select(AliasChangeRow).filter_by(model=name, alias=alias)
    with store.database.reading() as session:
        if "\0" not in name + alias:
            page = page_of(session, query, AliasChangeRow.serial, paging, _described)
            if page.total:
                return page
        raise _unknown(name, alias, aliases_of(session, model_row(session, name).name))


def _unknown(name: str, alias: str, aliases: dict[str, int]) -> NotFound:
    message = f"{quoted(name)} has no alias {quoted(alias)}. {suggestion(alias, aliases)}"
    return NotFound("unknown_alias", message)


def _require_expected(alias: str, actual: int | None, expected: Expected) -> None:
    if expected is ... or expected == actual:
        return
    found = "does not exist" if actual is None else f"points to version {actual}"
    thought = "not to exist" if expected is None else f"at version {expected}"
    message = f"The alias {quoted(alias)} {found}, but was expected {thought}. Nothing was changed."
    raise Conflict("alias_moved", message, option="expected")


def _record(
    session: Session, name: str, alias: str, previous: int | None, version: int | None, key: str
) -> None:
    holder = session.get(KeyRow, key) if key else None
    session.add(
        AliasChangeRow(
            model=name,
            alias=alias,
            action="set" if previous is None else "delete" if version is None else "move",
            version=version,
            previous=previous,
            key=key or None,
            key_name=holder.name if holder else None,
        )
    )


def _described(row: AliasChangeRow) -> AliasChange:
    by = KeyHolder(id=row.key, name=row.key_name) if row.key else None
    own = {name: getattr(row, name) for name in ("action", "version", "previous")}
    return AliasChange(**own, at=row.created_at, by=by)
