"""Publishing versions, and finding models, versions and aliases in the database."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import exists, func, select, text, update
from sqlalchemy.orm import Session, undefer

from app.db.database import insert_for
from app.db.sizes import Size, row_sizes
from app.db.tables import AliasRow, ModelRow, VersionRow, now
from app.errors import NotFound
from engine.cost import Cost, afford, checkpoint
from engine.errors import listing, quoted, suggestion
from engine.formats import stored
from engine.reports.report import REPORT_FORMAT, Report

HAS_VERSIONS = exists().where(VersionRow.model == ModelRow.name)
_ALIASES_AT_ONCE = 1000
_OF_AN_ALIAS = Cost(seconds=3e-6, answer=80)


def publish(session: Session, name: str, network: bytes, report: Report) -> VersionRow:
    """Store the model's next version. The model's row stays locked until the transaction ends."""
    numbered = (
        insert_for(session, ModelRow)
        .values(name=name, last_version=1)
        .on_conflict_do_update(
            index_elements=["name"], set_={"last_version": ModelRow.last_version + 1}
        )
        .returning(ModelRow.last_version)
    )
    number = session.execute(numbered).scalar_one()
    if number > 1 and not latest(session, name):
        _list_as_new(session, name)
    row = VersionRow(
        model=name,
        number=number,
        job=report.lineage.job,
        format=REPORT_FORMAT,
        network=network,
        report=report.model_dump(mode="json"),
    )
    session.add(row)
    return row


def _list_as_new(session: Session, name: str) -> None:
    """Move a deleted model's row to the end of the list, now that its name is reused."""
    serial: Any = text("DEFAULT")
    if session.get_bind().dialect.name == "sqlite":
        serial = session.execute(select(func.max(ModelRow.serial) + 1)).scalar_one()
    renewed = update(ModelRow).filter_by(name=name).values(serial=serial, created_at=now())
    session.execute(renewed, execution_options={"synchronize_session": False})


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
        aliases = aliases_of(session, model_row(session, name).name)
        raise NotFound(
            "unknown_version",
            f"The model {quoted(name)} has no version {quoted(reference)}. Its latest is "
            f"{latest(session, name)}, and its aliases are {listing(aliases) or 'none'}.",
        )
    return number


def latest(session: Session, name: str) -> int:
    """The highest version number, or 0 if the model has no version."""
    return session.scalar(select(func.max(VersionRow.number)).filter_by(model=name)) or 0


def version_row(session: Session, name: str, reference: str | int) -> VersionRow:
    """A version's row with its network, after checking the cost of loading both."""
    query = select(VersionRow).filter_by(model=name, number=resolve(session, name, reference))
    for size in row_sizes(session, query):
        cost = Size(size.read).cost + stored.least_loading_cost(size.deferred)
        afford(cost, stored.TOO_LARGE, reusable=True)
    if (row := session.scalar(query.options(undefer(VersionRow.network)))) is None:
        raise NotFound("unknown_version", f"That version of {quoted(name)} was just deleted.")
    return row


def identity(session: Session, name: str, reference: str | int) -> tuple[int, datetime | None]:
    """The version's number and creation time, which together make its cache key.

    Numbers are never reused, unless a Postgres server is rolled back under a running service.
    """
    number = resolve(session, name, reference)
    if session.get_bind().dialect.name == "sqlite":
        return number, None
    made = select(VersionRow.created_at).filter_by(model=name, number=number)
    return number, session.scalar(made)


def model_row(session: Session, name: str, lock: bool = False) -> ModelRow:
    """A model's row, or a 404. lock: also lock its versions and aliases for this transaction."""
    row = None
    if "\0" not in name:
        if lock:  # By itself, so that the next query sees what the lock's last holder did.
            session.execute(select(ModelRow.name).filter_by(name=name).with_for_update())
        row = session.scalar(select(ModelRow).where(ModelRow.name == name, HAS_VERSIONS))
    if row is None:
        names = session.scalars(select(ModelRow.name).where(HAS_VERSIONS).limit(1000))
        message = f"There is no model {quoted(name)}. {suggestion(name, names)}"
        raise NotFound("unknown_model", message)
    return row


def aliases_of(session: Session, name: str) -> dict[str, int]:
    return aliases_by_model(session, [name])[name]


def aliases_by_model(session: Session, names: Sequence[str]) -> dict[str, dict[str, int]]:
    query = select(AliasRow.model, AliasRow.alias, AliasRow.version).order_by(AliasRow.alias)
    aliases: dict[str, dict[str, int]] = {name: {} for name in names}
    count = 0
    for rows in session.execute(query.where(AliasRow.model.in_(names))).partitions(
        _ALIASES_AT_ONCE
    ):
        for model, alias, version in rows:
            aliases[model][alias] = version
        count += len(rows)
        afford(_OF_AN_ALIAS.repeated(count), "Delete some aliases, or ask for fewer models.")
    checkpoint()
    return aliases
