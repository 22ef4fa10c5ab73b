"""Submitting, finding and cancelling jobs."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial

from pydantic import RootModel
from sqlalchemy import Text, func, select
from sqlalchemy.orm import Session

from app.datasets import service as datasets
from app.datasets.job_kinds import with_corrected_kinds
from app.db.pages import Listing, Page, page_of
from app.db.retries import NO_RETRY, Retry
from app.db.search import mentions
from app.db.store import Store, by_id
from app.db.tables import GraphRow, JobRow, Json, VersionRow, new_id
from app.errors import Conflict, TooMany, as_invalid_input
from app.jobs.methods import JobFields, UpdateJob
from app.jobs.queue import Queue
from app.jobs.records import change_if_live
from app.jobs.schemas import Job, JobProgress, JobRequest, Refit, State
from app.jobs.work import Work
from app.models import service as models
from app.models.schemas import VersionReference
from engine.errors import InvalidInput, counted, quoted
from engine.formats import stored
from engine.formats.document import GraphDocument, network_document
from engine.network_files import checked_graph
from engine.reports.report import Report, Served
from engine.shapes import validated
from engine.specs import fitting
from engine.specs.refit import Refitting, refitting

_QUEUED = select(func.count()).where(JobRow.state == "queued")
_IDS_AT_ONCE = 500

log = logging.getLogger("dagfit")


def submit(store: Store, queue: Queue, request: JobFields, retry: Retry = NO_RETRY) -> Job:
    """Whatever can be refused without fitting is refused here, and nothing is stored."""
    sent = request.model_dump(mode="json", by_alias=True, exclude_unset=True)
    make = partial(_submit, store, queue, request, sent)
    return retry.once(store.database, lambda: sent, make, partial(get, store))


def refit(store: Store, queue: Queue, model: str, ref: str, asked: Refit, retry: Retry) -> Job:
    """A retry is known by what was sent, since `latest` may have moved by then."""
    changes = asked.model_dump(mode="json")

    def make(retry: Retry) -> Job:
        with store.database.reading() as session:
            version = models.version_row(session, model, ref)
            report, itself = Report(**version.report), {"model": model, "version": version.number}
            gone = _is_gone(session, (report.first_request or {}).get("graph"), version)
        again = refitting(report, lambda: itself, {"model": model} | changes, gone)
        request = validated(RootModel[JobRequest], again.request).root
        return _submit(store, queue, request, again.request, retry, again)

    sent = {"refit": [model, ref], "changes": changes}
    return retry.once(store.database, lambda: sent, make, partial(get, store))


def _is_gone(session: Session, graph: object, user: VersionRow) -> bool:
    """Whether the stored graph or the version that gave `user` its graph has been deleted."""
    if isinstance(graph, str):
        return session.scalar(select(GraphRow.id).filter_by(id=graph)) is None
    if not (isinstance(graph, dict) and "model" in graph):
        return False
    same = select(VersionRow.number).filter_by(model=graph["model"], number=graph["version"])
    # A later one belongs to another model of that name.
    return session.scalar(same.where(VersionRow.created_at <= user.created_at)) is None


def _submit(
    store: Store,
    queue: Queue,
    request: JobFields,
    sent: Json,
    retry: Retry,
    again: Refitting | None = None,
) -> Job:
    """A refit reads its columns as its request says, whatever was corrected since."""
    ids = request.dataset_ids
    if repeated := [id for id, times in Counter(ids).items() if times > 1]:
        message = f"`dataset` lists {quoted(repeated[0])} more than once. `weights` repeat rows."
        raise InvalidInput("duplicate_dataset", message, option="dataset")
    with store.database.reading() as session:
        _check_limits(store, session, request)
    with as_invalid_input():
        work = Work(new_id(), store.settings, [datasets.stored(store, id) for id in ids], sent)
        work = _with_copies(store, request, work)
    if again is None:
        request, sent = with_corrected_kinds(request, sent, work.datasets, work.graph)
    fitting.checked(request, work.inputs(request))
    notices = again.notices if again else []
    told = {"notices": [notice.document() for notice in notices]} if notices else {}
    row = JobRow(
        id=work.job,
        model=request.model,
        dataset=ids[0],
        datasets=ids if len(ids) > 1 else None,
        method=request.method,
        request=sent,
        graph=work.graph,
        network=work.network,
        origin=work.origin | told or None,
    )
    with as_invalid_input(), store.database.writing() as session:
        store.database.take_turns(session, "submit")
        retry.record(session, row.id)
        _check_limits(store, session, request)
        for id in sorted(ids):  # In one order, so that no two transactions wait for each other.
            datasets.hold(session, id)
        session.add(row)
        session.flush()
        queue.add(session, row.id)
    log.info("Job %s queued", row.id, extra={"fields": {"job_id": row.id, "model": row.model}})
    queue.wake()
    return _described(row)


def _check_limits(store: Store, session: Session, request: JobFields) -> None:
    longest, most = store.settings.max_job_seconds, store.settings.max_queued_jobs
    if (request.time_limit or 0) > longest:
        message = f"`time_limit` can be at most {longest:g} seconds here (max_job_seconds)."
        raise InvalidInput("time_limit_too_long", message, option="time_limit")
    if (session.scalar(_QUEUED) or 0) >= most:
        message = f"The queue is full at {counted(most, 'job')} (max_queued_jobs). Try again later."
        raise TooMany("queue_full", message)


def _with_copies(store: Store, request: JobFields, work: Work) -> Work:
    """So that a later deletion, or a moved alias, cannot change the job."""
    graph = getattr(request, "graph", None)
    with store.database.reading() as session:
        if isinstance(graph, GraphDocument):
            checked_graph(graph, store.settings.limits)
            return replace(work, graph=work.request["graph"])
        if isinstance(graph, str):
            return replace(work, graph=by_id(session, GraphRow, graph).document)
        if isinstance(graph, VersionReference):
            version = models.version_row(session, graph.model, graph.version)
            work = replace(work, graph=network_document(stored.loads(version.network)))
        elif isinstance(request, UpdateJob):
            version = models.version_row(session, request.model, request.base)
            work = replace(work, network=version.network)
        else:
            return work
    served = {"model": version.model, "version": version.number}
    return replace(work, origin={"version": served, "report": version.report})


def _described(row: JobRow) -> Job:
    own = {name: getattr(row, name) for name in Job.model_fields.keys() - {"progress", "result"}}
    own["datasets"] = row.datasets or [row.dataset]
    result = None if row.version is None else Served(model=row.model, version=row.version)
    return Job(**own, progress=JobProgress(**row.progress or {}), result=result)


def get(store: Store, id: str) -> Job:
    with store.database.reading() as session:
        return _described(by_id(session, JobRow, id))


def several(store: Store, ids: list[str]) -> dict[str, Job]:
    """Those that exist, by id."""
    found: dict[str, Job] = {}
    with store.database.reading() as session:
        for at in range(0, len(ids), _IDS_AT_ONCE):
            rows = session.scalars(select(JobRow).where(JobRow.id.in_(ids[at : at + _IDS_AT_ONCE])))
            found |= {row.id: _described(row) for row in rows}
    return found


def page(
    store: Store, paging: Listing, model: str | None, state: State | None, sought: str | None = None
) -> Page[Job]:
    wanted = {name: value for name, value in (("model", model), ("state", state)) if value}
    query = select(JobRow).filter_by(**wanted)
    if sought:
        query = query.where(mentions(sought, func.lower(JobRow.model, type_=Text), JobRow.method))
    with store.database.reading() as session:
        return page_of(session, query, JobRow.serial, paging, _described)


def cancel(store: Store, id: str) -> Job:
    """The worker sees the new state at its next report, and stops the fit."""
    with store.database.writing() as session:
        state = by_id(session, JobRow, id, lock=True).state
        if not change_if_live(session, id, state="cancelled") and state != "cancelled":
            raise Conflict("job_ended", f"The job has already {state}, so it cannot be cancelled.")
    return get(store, id)
