"""Graphs that are kept to be used in several jobs. They are answered as the text that is stored."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from sqlalchemy import Text, cast, select
from sqlalchemy import delete as delete_rows
from sqlalchemy.orm import Session

from app.db.pages import Listing, keys_of_page
from app.db.retries import NO_RETRY, Retry
from app.db.sizes import Size, row_sizes
from app.db.store import Store, by_id
from app.db.tables import GraphRow, new_id
from app.graphs.schemas import StoredGraph
from engine.cost import Cost, afford
from engine.formats.document import GraphDocument
from engine.json_text import dumps
from engine.network_files import checked_graph
from engine.parts import PART_BYTES

_AS_TEXT = select(GraphRow.id, GraphRow.created_at, cast(GraphRow.document, Text))


def create(store: Store, document: GraphDocument, retry: Retry = NO_RETRY) -> str:
    """Validate and store a graph, and return its id."""

    def made_before(id: str) -> str:
        with store.database.reading() as session:
            return _existing(session, id)

    sent = partial(document.model_dump, mode="json", exclude_unset=True)
    return retry.once(store.database, sent, partial(_create, store, document), made_before)


def _create(store: Store, document: GraphDocument, retry: Retry) -> str:
    graph = checked_graph(document, store.settings.limits)
    for _ in graph.nodes(graph.stated_variables, store.settings.max_table_cells, []):
        pass  # Making a node checks it.
    whole = document.model_dump(mode="json", exclude={"nodes"}, exclude_none=True)
    whole["nodes"] = [e.model_dump(mode="json", exclude_unset=True) for e in graph.entries.values()]
    with store.database.writing() as session:
        session.add(row := GraphRow(id=new_id(), document=whole))
        retry.record(session, row.id)
    return row.id


def _existing(session: Session, id: str) -> str:
    if "\0" in id or session.scalar(select(GraphRow.id).filter_by(id=id)) is None:
        by_id(session, GraphRow, id)  # It raises the 404.
    return id


def _cost(size: Size) -> Cost:
    return Cost(3e-9 * size.read, 3 * size.read, size.read)


def _pieces(id: str, created_at: datetime, document: str) -> Iterator[bytes]:
    yield dumps({"id": id, "created_at": created_at})[:-1] + b","
    for start in range(1, len(document), PART_BYTES):
        yield document[start : start + PART_BYTES].encode()


def get(store: Store, id: str) -> Iterator[bytes]:
    """A `StoredGraph` as JSON."""
    with store.database.reading() as session:
        for size in row_sizes(session, select(GraphRow).filter_by(id=_existing(session, id))):
            afford(_cost(size), "The graph is too large to be sent. It can still be deleted.")
        row = session.execute(_AS_TEXT.where(GraphRow.id == id)).first()
    return _pieces(*row) if row else get(store, id)  # One that was just deleted is a 404 now.


def document(store: Store, id: str) -> GraphDocument:
    text = b"".join(get(store, id))
    afford(Cost(5e-7 * len(text), 60 * len(text)), "The graph is too large to be compared.")
    return StoredGraph.model_validate_json(text)


def page(store: Store, paging: Listing) -> Iterator[bytes]:
    """A `Page` of `StoredGraph` as JSON."""
    with store.database.reading() as session:
        serials = keys_of_page(session, select(GraphRow), GraphRow.serial, paging, _cost)
        order = GraphRow.serial.desc() if paging.order == "newest" else GraphRow.serial
        rows = session.execute(
            _AS_TEXT.where(GraphRow.serial.in_(serials.items)).order_by(order)
        ).all()
    yield b'{"items":['
    for at, row in enumerate(rows):
        yield b"," * (at > 0)
        yield from _pieces(*row)
    yield b'],"next":%b,"total":%d}' % (dumps(serials.next), serials.total)


def delete(store: Store, id: str) -> None:
    with store.database.writing() as session:
        session.execute(delete_rows(GraphRow).filter_by(id=_existing(session, id)))
