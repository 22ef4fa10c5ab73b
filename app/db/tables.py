"""The database's tables. A change here needs a migration; a test compares the two."""

import uuid
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]

LIVE_STATES = ("queued", "running")
"""Those of a job that has not ended."""

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid.uuid4().hex


class UtcDateTime(TypeDecorator[datetime]):
    """A time in UTC. SQLite forgets the zone, and Postgres answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Lines(TypeDecorator[list[str]]):
    """A list of single lines, stored between line feeds so that either database can search it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: list[str] | None, dialect: Dialect) -> str | None:
        return "\n".join(["", *value, ""]) if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> list[str]:
        return value.split("\n")[1:-1] if value else []


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        int: BigInteger,
        datetime: UtcDateTime,
        Json: JSON(none_as_null=True),
    }

    created_at: Mapped[datetime] = mapped_column(default=now)


class Listed(Base):
    """A resource with a public `id`. `serial` orders its list, and is the pagination cursor."""

    __abstract__ = True

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)


class WithNotes(Base):
    """A row with a description and tags. folded: both, case-folded for `app.db.search`."""

    __abstract__ = True

    description: Mapped[str | None]
    tags: Mapped[list[str]] = mapped_column(Lines, nullable=True)
    folded: Mapped[str | None]


class DatasetRow(Listed):
    """An uploaded table.

    description: `columns`, `read` and `warnings`. format: that of the partitions.

    folded: the name, for searches. kinds: corrections, by column. options: the upload's.
    original_parts: the files after the partitions, which hold the upload. Schema 0001 kept none.
    """

    __tablename__ = "datasets"

    name: Mapped[str | None]
    rows: Mapped[int]
    sha256: Mapped[str]
    format: Mapped[int]
    partitions: Mapped[int]
    description: Mapped[Json]
    folded: Mapped[str | None]
    kinds: Mapped[Json | None]
    options: Mapped[Json | None]
    original_parts: Mapped[int | None]
    reread_from: Mapped[str | None]


class GraphRow(Listed):
    __tablename__ = "graphs"

    document: Mapped[Json]


class JobRow(Listed):
    """A fit, from its submission to its result.

    `graph` and `network` copy what the request refers to, until the job has ended.

    datasets: all of its datasets, if it has several. `dataset` is then the first.
    """

    __tablename__ = "jobs"

    model: Mapped[str] = mapped_column(index=True)
    dataset: Mapped[str] = mapped_column(index=True)
    datasets: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    method: Mapped[str]
    request: Mapped[Json] = mapped_column(deferred=True)
    graph: Mapped[Json | None] = mapped_column(deferred=True)
    network: Mapped[bytes | None] = mapped_column(deferred=True)
    origin: Mapped[Json | None] = mapped_column(deferred=True)
    state: Mapped[str] = mapped_column(default="queued", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    progress: Mapped[Json | None]
    error: Mapped[Json | None]
    version: Mapped[int | None]
    seconds: Mapped[float | None]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


class WorkerRow(Base):
    """A worker's lease. beats: a heartbeat counter."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    machine: Mapped[str]
    pid: Mapped[int]
    beats: Mapped[int] = mapped_column(default=0)


class IdempotencyRow(Base):
    """A used idempotency key. scope: the caller and the route. digest: the request's hash."""

    __tablename__ = "idempotency_keys"

    scope: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]
    resource: Mapped[str]


class KeyRow(Base):
    """An API key. digest: its SHA-256."""

    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    scope: Mapped[str]
    name: Mapped[str | None]
    revoked_at: Mapped[datetime | None]


class SessionRow(Base):
    """A browser's sign-in. digest: the SHA-256 of its cookie."""

    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(ForeignKey("api_keys.id"))
    ends_at: Mapped[datetime]


class ModelRow(WithNotes):
    """A model. The row outlives its versions, so that no version number is reused."""

    __tablename__ = "models"

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    last_version: Mapped[int]


class VersionRow(Base):
    """A version. network: as `engine.formats.stored` writes it. report: a `Report` as JSON."""

    __tablename__ = "versions"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    job: Mapped[str | None] = mapped_column(unique=True)
    format: Mapped[int]
    network: Mapped[bytes] = mapped_column(deferred=True)
    report: Mapped[Json]


class VersionNoteRow(WithNotes):
    """A version's notes. In its own row, SQLite would rewrite the network at each change."""

    __tablename__ = "version_notes"
    __table_args__ = (
        ForeignKeyConstraint(
            ["model", "number"], ["versions.model", "versions.number"], ondelete="CASCADE"
        ),
    )

    model: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)


class AliasRow(Base):
    __tablename__ = "aliases"
    __table_args__ = (
        ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.number"]),
    )

    model: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


class AliasChangeRow(Base):
    """An alias's audit log. It has no foreign keys, so it outlives models and API keys."""

    __tablename__ = "alias_changes"
    __table_args__ = (Index(None, "model", "alias", "serial"),)

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    model: Mapped[str]
    alias: Mapped[str]
    action: Mapped[str]
    version: Mapped[int | None]
    previous: Mapped[int | None]
    key: Mapped[str | None]
    key_name: Mapped[str | None]
