"""Descriptions and tags. They can change, so they are read for each request and never cached."""

from app.db.search import folded
from app.db.store import Store
from app.db.tables import VersionNoteRow, WithNotes
from app.models.schemas import Notes, NotesChange
from app.models.service import model_row, resolve


def of_version(store: Store, name: str, number: int) -> Notes:
    with store.database.reading() as session:
        row = session.get(VersionNoteRow, (name, number))
    return Notes(description=row.description, tags=row.tags) if row else Notes()


def describe_model(store: Store, name: str, change: NotesChange) -> None:
    with store.database.writing() as session:
        _apply(change, model_row(session, name, lock=True))


def describe_version(store: Store, name: str, reference: str, change: NotesChange) -> int:
    """Change a version's description and tags, and return its number."""
    with store.database.writing() as session:
        model_row(session, name, lock=True)
        number = resolve(session, name, reference)
        row = session.get(VersionNoteRow, (name, number))
        _apply(change, row := row or VersionNoteRow(model=name, number=number, tags=[]))
        session.add(row)
    return number


def _apply(change: NotesChange, row: WithNotes) -> None:
    if "description" in change.model_fields_set:
        row.description = change.description or None
    if "tags" in change.model_fields_set:
        row.tags = list(dict.fromkeys(change.tags or ()))
    row.folded = folded(row.description, *row.tags)
