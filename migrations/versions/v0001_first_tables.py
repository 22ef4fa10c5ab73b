"""Datasets, graphs, jobs, workers, keys, models, versions and aliases."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _column(name: str, kind: Any, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=nullable)


def _table(name: str, key: list[str], *parts: sa.schema.SchemaItem) -> None:
    created = _column("created_at", sa.DateTime(timezone=True))
    op.create_table(name, *parts, created, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def _listed(name: str, unique: str, *parts: sa.schema.SchemaItem) -> None:
    serial = _column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"))
    constraint = sa.UniqueConstraint(unique, name=f"uq_{name}_{unique}")
    _table(name, ["serial"], serial, _column(unique, sa.Text), *parts, constraint)


def upgrade() -> None:
    _listed(
        "datasets",
        "id",
        _column("name", sa.Text, nullable=True),
        _column("rows", sa.BigInteger),
        _column("sha256", sa.Text),
        _column("format", sa.BigInteger),
        _column("partitions", sa.BigInteger),
        _column("description", sa.JSON),
    )
    _listed("graphs", "id", _column("document", sa.JSON))
    _listed(
        "jobs",
        "id",
        _column("model", sa.Text),
        _column("dataset", sa.Text),
        _column("method", sa.Text),
        _column("request", sa.JSON),
        _column("graph", sa.JSON, nullable=True),
        _column("network", sa.LargeBinary, nullable=True),
        _column("origin", sa.JSON, nullable=True),
        _column("state", sa.Text),
        _column("attempts", sa.BigInteger),
        _column("worker", sa.Text, nullable=True),
        _column("progress", sa.JSON, nullable=True),
        _column("error", sa.JSON, nullable=True),
        _column("version", sa.BigInteger, nullable=True),
        _column("seconds", sa.Double, nullable=True),
        _column("started_at", sa.DateTime(timezone=True), nullable=True),
        _column("ended_at", sa.DateTime(timezone=True), nullable=True),
    )
    for column in ("model", "dataset", "state"):
        op.create_index(f"ix_jobs_{column}", "jobs", [column])
    _table(
        "workers",
        ["id"],
        _column("id", sa.Text),
        _column("machine", sa.Text),
        _column("pid", sa.BigInteger),
        _column("beats", sa.BigInteger),
    )
    _table(
        "idempotency_keys",
        ["scope", "key"],
        *(_column(name, sa.Text) for name in ("scope", "key", "digest", "resource")),
    )
    _table(
        "api_keys",
        ["id"],
        *(_column(name, sa.Text) for name in ("id", "digest", "scope")),
        _column("name", sa.Text, nullable=True),
        _column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )
    _table(
        "sessions",
        ["digest"],
        _column("digest", sa.Text),
        _column("key", sa.Text),
        _column("ends_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["key"], ["api_keys.id"], name="fk_sessions_key"),
    )
    _listed("models", "name", _column("last_version", sa.BigInteger))
    _table(
        "versions",
        ["model", "number"],
        _column("model", sa.Text),
        _column("number", sa.BigInteger),
        _column("job", sa.Text, nullable=True),
        _column("format", sa.BigInteger),
        _column("network", sa.LargeBinary),
        _column("report", sa.JSON),
        sa.ForeignKeyConstraint(["model"], ["models.name"], name="fk_versions_model"),
        sa.UniqueConstraint("job", name="uq_versions_job"),
    )
    _table(
        "aliases",
        ["model", "alias"],
        _column("model", sa.Text),
        _column("alias", sa.Text),
        _column("version", sa.BigInteger),
        sa.ForeignKeyConstraint(
            ["model", "version"], ["versions.model", "versions.number"], name="fk_aliases_model"
        ),
    )
