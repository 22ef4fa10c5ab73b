"""Models, versions and aliases in the database."""

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from app.db.database import insert_for
from app.db.pages import Listing, Page, page_of
from app.db.store import Store
from app.db.tables import AliasRow, ModelRow, VersionRow
from app.errors import Conflict, NotFound
from app.models.schemas import Alias, ModelSummary, VersionSummary
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.reports.report import REPORT_FORMAT, Report

_HAS_VERSIONS = exists().where(VersionRow.model == ModelRow.name)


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
    row = session.get(VersionRow, (name, resolve(session, name, reference)))
    if row is None:
        raise NotFound("unknown_version", f"That version of {quoted(name)} was just deleted.")
    return row


def _model(session: Session, name: str, lock: bool = False) -> ModelRow:
    query = select(ModelRow).where(ModelRow.name == name, _HAS_VERSIONS)
    row = None if "\0" in name else session.scalar(query.with_for_update() if lock else query)
    if row is None:
        names = session.scalars(select(ModelRow.name).where(_HAS_VERSIONS).limit(1000))
        message = f"There is no model {quoted(name)}. {suggestion(name, names)}"
        raise NotFound("unknown_model", message)
    return row


def _aliases(session: Session, name: str) -> dict[str, int]:
    rows = session.scalars(select(AliasRow).filter_by(model=name).order_by(AliasRow.alias))
    return {row.alias: row.version for row in rows}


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
    with store.database.reading() as session:
        aliases = _aliases(session, _model(session, name).name)

        def summary(row: VersionRow) -> VersionSummary:
            return VersionSummary(
                model=name,
                version=row.number,
                created_at=row.created_at,
                aliases=[alias for alias, number in aliases.items() if number == row.number],
                method=row.report["fit"]["method"],
                metrics=row.report["metrics"],
            )

        query = select(VersionRow).filter_by(model=name)
        return page_of(session, query, VersionRow.number, paging, summary)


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
