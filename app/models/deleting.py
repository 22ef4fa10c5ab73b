"""Deleting versions and whole models. A model's row stays, so that no number is given twice."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.db.store import Store
from app.db.tables import LIVE_STATES, JobRow, ModelRow, VersionRow
from app.errors import Conflict
from app.models import aliases
from app.models.service import aliases_of, latest, model_row, resolve
from engine.errors import listing, quoted


def delete_version(store: Store, name: str, reference: str) -> None:
    with store.database.writing() as session:
        model = model_row(session, name, lock=True)
        number = resolve(session, name, reference)
        if held := [alias for alias, to in aliases_of(session, name).items() if to == number]:
            message = f"The alias {listing(held)} names version {number}. Move or delete it first."
            raise Conflict("version_in_use", message)
        session.execute(delete(VersionRow).filter_by(model=name, number=number))
        if not latest(session, name):
            _clear_notes(model)


def delete_model(store: Store, name: str, force: bool, key: str = "") -> None:
    """Delete every version. force: delete aliases too. key: the caller's API key's id."""
    with store.database.writing() as session:
        store.database.take_turns(session, "submit")  # No job is queued between check and commit.
        model = model_row(session, name, lock=True)
        _require_no_live_job(session, name)
        if not force and (held := aliases_of(session, name)):
            message = (
                f"{quoted(name)} has aliases, which clients may be using: {listing(held)}. Delete "
                "them first, or give `force=true`."
            )
            raise Conflict("model_in_use", message, option="force")
        aliases.remove_all(session, name, key)
        session.execute(delete(VersionRow).filter_by(model=name))
        _clear_notes(model)


def _require_no_live_job(session: Session, name: str) -> None:
    live = select(JobRow.id).where(JobRow.model == name, JobRow.state.in_(LIVE_STATES))
    if job := session.scalar(live.limit(1)):
        message = f"Job {job} is to make a version of this model. Wait for it to end, or cancel it."
        raise Conflict("model_in_use", message)


def _clear_notes(model: ModelRow) -> None:
    model.description, model.tags, model.folded = None, [], None
