"""Graphs that are kept to be used in several jobs."""

from functools import partial

from sqlalchemy import select

from app.db.pages import Listing, Page, page_of
from app.db.retries import NO_RETRY, Retry
from app.db.store import Store, by_id
from app.db.tables import GraphRow, Json, new_id
from engine.formats.document import GraphDocument
from engine.network_files import checked_graph


def create(store: Store, document: GraphDocument, retry: Retry = NO_RETRY) -> Json:
    sent = partial(document.model_dump, mode="json", exclude_unset=True)
    return retry.once(store.database, sent, partial(_create, store, document), partial(get, store))


def _create(store: Store, document: GraphDocument, retry: Retry) -> Json:
    graph = checked_graph(document, store.settings.limits)
    list(graph.nodes(graph.stated_variables, store.settings.max_table_cells, []))
    whole = document.model_dump(mode="json", exclude={"nodes"}, exclude_none=True)
    whole["nodes"] = [e.model_dump(mode="json", exclude_unset=True) for e in graph.entries.values()]
    with store.database.writing() as session:
        session.add(row := GraphRow(id=new_id(), document=whole))
        retry.record(session, row.id)
    return _described(row)


def _described(row: GraphRow) -> Json:
    return {"id": row.id, "created_at": row.created_at, **row.document}


def get(store: Store, id: str) -> Json:
    with store.database.reading() as session:
        return _described(by_id(session, GraphRow, id))


def page(store: Store, paging: Listing) -> Page[Json]:
    with store.database.reading() as session:
        return page_of(session, select(GraphRow), GraphRow.serial, paging, _described)


def delete(store: Store, id: str) -> None:
    with store.database.writing() as session:
        session.delete(by_id(session, GraphRow, id, lock=True))
