"""Models and versions in brief, and lists of them. A page takes a fixed number of queries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import JSON, ColumnElement, Select, Text, and_, cast, exists, func, select
from sqlalchemy.orm import Session, aliased

from app.db.pages import Page, keys_of_page, page_of
from app.db.search import has_line, mentions
from app.db.sizes import Size, row_sizes
from app.db.store import Store
from app.db.tables import ModelRow, VersionNoteRow, VersionRow
from app.errors import NotFound
from app.models.schemas import ModelFilter, ModelSummary, VersionFilter, VersionSummary
from app.models.service import HAS_VERSIONS, aliases_by_model, model_row
from engine.cost import Cost, afford
from engine.errors import quoted

_ITS_NOTES = and_(
    VersionNoteRow.model == VersionRow.model, VersionNoteRow.number == VersionRow.number
)
_FOLDED_NAME = func.lower(ModelRow.name, type_=Text)
"""A model's name is ASCII, which the databases can fold."""


def model(store: Store, name: str) -> ModelSummary:
    with store.database.reading() as session:
        found = _models(session, [model_row(session, name)])
    if not found:
        raise NotFound("unknown_model", f"The model {quoted(name)} was just deleted.")
    return found[0]


def models(store: Store, wanted: ModelFilter) -> Page[ModelSummary]:
    query = select(ModelRow).where(HAS_VERSIONS, *(has_line(ModelRow.tags, t) for t in wanted.tag))
    if wanted.q:
        query = query.where(mentions(wanted.q, _FOLDED_NAME, ModelRow.folded))
    with store.database.reading() as session:
        rows = page_of(session, query, ModelRow.serial, wanted, lambda row: row, _FOLDED_NAME)
        return Page(items=_models(session, rows.items), next=rows.next, total=rows.total)


def version(store: Store, name: str, number: int) -> VersionSummary:
    query = select(VersionRow).filter_by(model=name, number=number)
    with store.database.reading() as session:
        _afford_summaries(session, query)
        found = _versions(session, query, aliases_by_model(session, [name]))
    if not found:
        raise NotFound("unknown_version", f"That version of {quoted(name)} was just deleted.")
    return found[0]


def versions(store: Store, name: str, wanted: VersionFilter) -> Page[VersionSummary]:
    own = select(VersionRow).filter_by(model=name)
    noted: list[ColumnElement[bool]] = [has_line(VersionNoteRow.tags, tag) for tag in wanted.tag]
    if wanted.q:
        noted.append(mentions(wanted.q, VersionNoteRow.folded))
    matching = own.where(exists().where(_ITS_NOTES, *noted)) if noted else own
    with store.database.reading() as session:
        aliases = aliases_by_model(session, [model_row(session, name).name])
        numbers = keys_of_page(session, matching, VersionRow.number, wanted, _summary_cost)
        found = _versions(session, own.where(VersionRow.number.in_(numbers.items)), aliases)
    found.sort(key=lambda each: each.version, reverse=wanted.order == "newest")
    return Page(items=found, next=numbers.next, total=numbers.total)


def _models(session: Session, rows: Sequence[ModelRow]) -> list[ModelSummary]:
    """The models' summaries, omitting any model that is deleted meanwhile."""
    names = [row.name for row in rows]
    theirs, other = VersionRow.model.in_(names), aliased(VersionRow)
    last = select(func.max(other.number)).where(other.model == VersionRow.model).scalar_subquery()
    query = select(VersionRow).where(theirs, VersionRow.number == last)
    _afford_summaries(session, query)
    aliases = aliases_by_model(session, names)
    newest = {each.model: each for each in _versions(session, query, aliases)}
    counting = select(VersionRow.model, func.count()).where(theirs).group_by(VersionRow.model)
    counts = dict(session.execute(counting).all())
    return [
        ModelSummary(
            name=row.name,
            description=row.description,
            tags=row.tags,
            latest=newest[row.name].version,
            versions=counts[row.name],
            aliases=aliases[row.name],
            created_at=row.created_at,
            newest=newest[row.name],
        )
        for row in rows
        if row.name in newest and row.name in counts
    ]


def _versions(
    session: Session, query: Select[Any], aliases: Mapping[str, dict[str, int]]
) -> list[VersionSummary]:
    """The versions' summaries. The database extracts their fields, since a report can be large."""
    pointing = defaultdict(list)
    for name, own in aliases.items():
        for alias, number in own.items():
            pointing[name, number].append(alias)
    report: Any = VersionRow.report
    if session.get_bind().dialect.name != "sqlite":
        # Postgres picks nothing from a document that has a NUL anywhere.
        report = cast(func.replace(cast(report, Text), r"\u0000", r"\ufffd"), JSON)
    shown = query.with_only_columns(
        VersionRow.model,
        VersionRow.number.label("version"),
        VersionRow.created_at,
        VersionNoteRow.description,
        VersionNoteRow.tags,
        report["fit", "method"].label("method"),
        report["metrics"].label("metrics"),
    ).outerjoin_from(VersionRow, VersionNoteRow, _ITS_NOTES)
    return [
        VersionSummary(**row, aliases=pointing[row["model"], row["version"]])
        for row in session.execute(shown).mappings()
    ]


def _summary_cost(size: Size) -> Cost:
    return Cost(1e-8 * size.read + 5e-10 * size.deferred, 6 * size.read)


def _afford_summaries(session: Session, query: Select[Any]) -> None:
    """Check the cost of `_versions`, for which the database holds one report at a time."""
    costs = [_summary_cost(size) for size in row_sizes(session, query)]
    seconds, memory = sum(c.seconds for c in costs), max((c.memory for c in costs), default=0)
    afford(Cost(seconds, memory), "Ask for fewer with `limit`.")
