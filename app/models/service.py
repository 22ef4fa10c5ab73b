"""Models, versions and aliases in the database."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Text, cast, delete, exists, func, select
from sqlalchemy.orm import Session, undefer

from app.db.database import insert_for
from app.db.pages import Listing, Page, keys_of_page, page_of
from app.db.sizes import Size, row_sizes
from app.db.store import Store
from app.db.tables import AliasRow, ModelRow, VersionRow
from app.errors import Conflict, NotFound
from app.models.schemas import Alias, ModelSummary, VersionSummary
from engine.cost import Cost, afford, checkpoint
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.formats import stored
from engine.reports.report import REPORT_FORMAT, Report

_HAS_VERSIONS = exists().where(VersionRow.model == ModelRow.name)
_ALIASES_AT_ONCE = 1000
_OF_AN_ALIAS = Cost(seconds=3e-6, answer=80)


def publish(session: Session, name: str, network: bytes, report: Report) -> VersionRow:
    """Give the next number. The model's row stays locked until the transaction ends."""
    numbered = (
        insert_for(session, ModelRow)
        .values(name=name, last_version=1)
        .on_conflict_do_update(
            index_elements=["name"], set_={"last_version": ModelRow.last_version + 1}
        )
        .returning(ModelRow.last_version)
    )
    row = VersionRow(
        model=name,
        number=session.execute(numbered).scalar_one(),
        job=report.lineage.job,
        format=REPORT_FORMAT,
        network=network,
        report=report.model_dump(mode="json"),
    )
    session.add(row)
    return row


def resolve(session: Session, name: str, reference: str | int) -> int:
    """The number of the version that a number, an alias or `latest` names."""
    reference = str(reference)
    own = select(func.max(VersionRow.number)).where(VersionRow.model == name)
    if reference.isascii() and reference.isdecimal() and len(reference) < 19:
        query = own.where(VersionRow.number == int(reference))
    elif reference == "latest":
        query = own
    else:
        query = select(AliasRow.version).filter_by(model=name, alias=reference)
    number = None if "\0" in name + reference else session.scalar(query)
    if number is None:
        model = _described(session, _model(session, name))
        raise NotFound(
            "unknown_version",
            f"The model {quoted(name)} has no version {quoted(reference)}. Its latest is "
            f"{model.latest}, and its aliases are {listing(model.aliases) or 'none'}.",
        )
    return number


def latest(session: Session, name: str) -> int:
    """Zero if there is no version."""
    return session.scalar(select(func.max(VersionRow.number)).filter_by(model=name)) or 0


def version_row(session: Session, name: str, reference: str | int) -> VersionRow:
    """It first states the cost of reading the row, its network too, and of loading that."""
    query = select(VersionRow).filter_by(model=name, number=resolve(session, name, reference))
    for size in row_sizes(session, query):
        cost = Size(size.read).cost + stored.least_loading_cost(size.deferred)
        afford(cost, stored.TOO_LARGE, reusable=True)
    if (row := session.scalar(query.options(undefer(VersionRow.network)))) is None:
        raise NotFound("unknown_version", f"That version of {quoted(name)} was just deleted.")
    return row


def identity(session: Session, name: str, reference: str | int) -> tuple[int, datetime | None]:
    """The version's number, and what tells it from another that once had that number.

    No store gives a number twice, but a Postgres server can be set back under a running service.
    """
    number = resolve(session, name, reference)
    if session.get_bind().dialect.name == "sqlite":
        return number, None
    made = select(VersionRow.created_at).filter_by(model=name, number=number)
    return number, session.scalar(made)


def _model(session: Session, name: str, lock: bool = False) -> ModelRow:
    query = select(ModelRow).where(ModelRow.name == name, _HAS_VERSIONS)
    row = None if "\0" in name else session.scalar(query.with_for_update() if lock else query)
    if row is None:
        names = session.scalars(select(ModelRow.name).where(_HAS_VERSIONS).limit(1000))
        message = f"There is no model {quoted(name)}. {suggestion(name, names)}"
        raise NotFound("unknown_model", message)
    return row


def _aliases(session: Session, name: str) -> dict[str, int]:
    own = select(AliasRow.alias, AliasRow.version).filter_by(model=name).order_by(AliasRow.alias)
    aliases: dict[str, int] = {}
    for rows in session.execute(own).partitions(_ALIASES_AT_ONCE):
        aliases.update((row.alias, row.version) for row in rows)
        afford(_OF_AN_ALIAS.repeated(len(aliases)), "Delete some of the model's aliases.")
    checkpoint()
    return aliases


def _described(session: Session, row: ModelRow) -> ModelSummary:
    own = select(func.max(VersionRow.number), func.count()).where(VersionRow.model == row.name)
    latest, versions = session.execute(own).one()
    aliases = _aliases(session, row.name)
    return ModelSummary(
        name=row.name,
        latest=latest or 0,
        versions=versions,
        aliases=aliases,
        created_at=row.created_at,
    )


def get(store: Store, name: str) -> ModelSummary:
    with store.database.reading() as session:
        return _described(session, _model(session, name))


def page(store: Store, paging: Listing) -> Page[ModelSummary]:
    with store.database.reading() as session:
        query = select(ModelRow).where(_HAS_VERSIONS)
        return page_of(
            session, query, ModelRow.serial, paging, lambda row: _described(session, row)
        )


def versions(store: Store, name: str, paging: Listing) -> Page[VersionSummary]:
    """The database picks from each report, most of which can be the graph of its request."""
    with store.database.reading() as session:
        aliases = defaultdict(list)
        for alias, number in _aliases(session, _model(session, name).name).items():
            aliases[number].append(alias)
        own = select(VersionRow).filter_by(model=name)
        numbers = keys_of_page(session, own, VersionRow.number, paging, _picking_cost)
        report: Any = VersionRow.report
        if not store.database.sqlite:
            # Postgres picks nothing from a document that has a NUL anywhere.
            report = cast(func.replace(cast(report, Text), r"\u0000", r"\ufffd"), JSON)
        shown = own.where(VersionRow.number.in_(numbers.items)).with_only_columns(
            VersionRow.number, VersionRow.created_at, report["fit", "method"], report["metrics"]
        )
        found = {
            number: VersionSummary(
                model=name,
                version=number,
                created_at=created_at,
                aliases=aliases[number],
                method=method,
                metrics=metrics,
            )
            for number, created_at, method, metrics in session.execute(shown)
        }
    return Page(items=[found[n] for n in numbers.items if n in found], next=numbers.next)


def _picking_cost(size: Size) -> Cost:
    return Cost(1e-8 * size.read + 5e-10 * size.deferred, 6 * size.read)


def delete_version(store: Store, name: str, reference: str) -> None:
    with store.database.writing() as session:
        _model(session, name, lock=True)
        number = resolve(session, name, reference)
        if held := [alias for alias, to in _aliases(session, name).items() if to == number]:
            message = f"The alias {listing(held)} names version {number}. Move or delete it first."
            raise Conflict("version_in_use", message)
        session.execute(delete(VersionRow).filter_by(model=name, number=number))


def set_alias(store: Store, name: str, alias: str, version: int) -> Alias:
    if alias.lower() == "latest":
        raise InvalidInput("invalid_alias", "`latest` moves by itself, so it cannot be an alias.")
    with store.database.writing() as session:
        _model(session, name, lock=True)
        session.merge(AliasRow(model=name, alias=alias, version=resolve(session, name, version)))
    return Alias(model=name, alias=alias, version=version)


def delete_alias(store: Store, name: str, alias: str) -> None:
    with store.database.writing() as session:
        aliases = _aliases(session, _model(session, name, lock=True).name)
        if alias not in aliases:
            message = f"{quoted(name)} has no alias {quoted(alias)}. {suggestion(alias, aliases)}"
            raise NotFound("unknown_alias", message)
        session.execute(delete(AliasRow).filter_by(model=name, alias=alias))
