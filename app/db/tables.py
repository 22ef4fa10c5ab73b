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


class Moment(TypeDecorator[datetime]):
    """Always in UTC: SQLite forgets the zone, and Postgres answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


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
        datetime: Moment,
        Json: JSON(none_as_null=True),
    }

    created_at: Mapped[datetime] = mapped_column(default=now)


class Listed(Base):
    """`serial` orders lists and is their cursor."""

    __abstract__ = True

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)


class DatasetRow(Listed):
    """description: `columns`, `read` and `warnings`. format: that of the partitions."""

    __tablename__ = "datasets"

    name: Mapped[str | None]
    rows: Mapped[int]
    sha256: Mapped[str]
    format: Mapped[int]
    partitions: Mapped[int]
    description: Mapped[Json]


class GraphRow(Listed):
    __tablename__ = "graphs"

    document: Mapped[Json]


class JobRow(Listed):
    """`graph` and `network` copy what the request refers to, until the job has ended."""

    __tablename__ = "jobs"

    model: Mapped[str] = mapped_column(index=True)
    dataset: Mapped[str] = mapped_column(index=True)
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
    """A process that takes jobs. beats: it counts up for as long as it lives."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    machine: Mapped[str]
    pid: Mapped[int]
    beats: Mapped[int] = mapped_column(default=0)


class IdempotencyRow(Base):
    """scope: who sent the key, and to which route. digest: of the body that came with it."""

    __tablename__ = "idempotency_keys"

    scope: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]
    resource: Mapped[str]


class KeyRow(Base):
    """digest: the key's SHA-256."""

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


class ModelRow(Base):
    """It outlives its versions, so that no number is given twice."""

    __tablename__ = "models"

    serial: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    last_version: Mapped[int]


class VersionRow(Base):
    """network: as `engine.formats.stored` writes it. report: an `app.models.schemas.Report`."""

    __tablename__ = "versions"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    job: Mapped[str | None] = mapped_column(unique=True)
    format: Mapped[int]
    network: Mapped[bytes] = mapped_column(deferred=True)
    report: Mapped[Json]


class AliasRow(Base):
    __tablename__ = "aliases"
    __table_args__ = (
        ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.number"]),
    )

    model: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
