"""A job's several datasets, aliases' history, descriptions and tags, and datasets' originals."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _created_at() -> sa.Column[Any]:
    return sa.Column("created_at", sa.DateTime(timezone=True), nullable=False)


def _notes() -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text) for name in ("description", "tags", "folded")]


def upgrade() -> None:
    op.add_column("jobs", sa.Column("datasets", sa.JSON))
    _extend_datasets()
    for column in _notes():
        op.add_column("models", column)
    op.create_table(
        "version_notes",
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        *_notes(),
        _created_at(),
        sa.PrimaryKeyConstraint("model", "number", name="pk_version_notes"),
        sa.ForeignKeyConstraint(
            ["model", "number"],
            ["versions.model", "versions.number"],
            name="fk_version_notes_model",
            ondelete="CASCADE",
        ),
    )
    _begin_history()


def _extend_datasets() -> None:
    for column in (
        sa.Column("folded", sa.Text),
        sa.Column("kinds", sa.JSON),
        sa.Column("options", sa.JSON),
        sa.Column("original_parts", sa.BigInteger),
        sa.Column("reread_from", sa.Text),
    ):
        op.add_column("datasets", column)
    connection = op.get_bind()
    named = connection.execute(sa.text("SELECT id, name FROM datasets WHERE name IS NOT NULL"))
    if folded := [{"id": id, "folded": name.casefold()} for id, name in named.all()]:
        connection.execute(sa.text("UPDATE datasets SET folded = :folded WHERE id = :id"), folded)


def _begin_history() -> None:
    changes = op.create_table(
        "alias_changes",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("model", "alias", "action")),
        *(sa.Column(name, sa.BigInteger) for name in ("version", "previous")),
        *(sa.Column(name, sa.Text) for name in ("key", "key_name")),
        _created_at(),
        sa.PrimaryKeyConstraint("serial", name="pk_alias_changes"),
    )
    op.create_index("ix_alias_changes_model", "alias_changes", ["model", "alias", "serial"])
    # An alias's own time is when it was made, which need not be when it came to point there.
    found = {"action": "found", "created_at": datetime.now(UTC)}
    aliases = sa.text("SELECT model, alias, version FROM aliases ORDER BY model, alias")
    if entries := [{**row, **found} for row in op.get_bind().execute(aliases).mappings().all()]:
        op.bulk_insert(changes, entries)
