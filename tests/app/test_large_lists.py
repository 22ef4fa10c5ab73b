"""A page is bounded by bytes, and no stored document is read before its size is known."""

import orjson
import pytest
from sqlalchemy import select

from app.db import pages
from app.db.pages import Listing, page_of
from app.db.sizes import stored_bytes
from app.db.tables import GraphRow, JobRow
from app.graphs import service as graphs
from app.models import aliases, summaries
from app.models import service as models
from app.models.schemas import VersionFilter
from engine.errors import TooLarge
from engine.limits import MIB
from engine.reports.report import Fit, Lineage, Metrics, Report
from tests.engine.formats.large import watched

pytestmark = pytest.mark.storage


def add_graphs(store, lengths):
    documents = [{"comment": "é" * (length // 2), "edges": []} for length in lengths]
    with store.database.writing() as session:
        session.add_all(GraphRow(id=str(at), document=own) for at, own in enumerate(documents))
    return documents


def test_sizes_are_in_bytes_and_nothing_has_none(store):
    with store.database.writing() as session:
        own = {"model": "m", "dataset": "d", "method": "mle"}
        session.add(JobRow(**own, request={"a": "é"}, network=b"\0\1\2"))
    with store.database.reading() as session:
        columns = JobRow.request, JobRow.network, JobRow.graph
        assert stored_bytes(session, select(JobRow), *columns) == [[10, 3, 0]]


def _by_rows(store, paging):
    with store.database.reading() as session:
        page = page_of(session, select(GraphRow), GraphRow.serial, paging, lambda row: row)
    return [{"id": row.id, **row.document} for row in page.items], page.next


def _as_text(store, paging):
    page = orjson.loads(b"".join(graphs.page(store, paging)))
    assert all(item.pop("created_at").endswith("Z") for item in page["items"])
    return page["items"], page["next"]


@pytest.mark.parametrize("listed", [_by_rows, _as_text])
@pytest.mark.parametrize(("order", "counts"), [("oldest", [2, 1, 3, 1]), ("newest", [3, 1, 1, 2])])
def test_large_items_come_fewer_at_a_time_and_each_once(store, monkeypatch, listed, order, counts):
    monkeypatch.setattr(pages, "PAGE_BYTES", 1000)
    documents = add_graphs(store, [400, 400, 5000, 10, 10, 10, 10])
    found, cursor = [], None
    while cursor or not found:
        items, cursor = listed(store, Listing(limit=3, cursor=cursor, order=order))
        found.append(items)
    expected = [{"id": str(at), **own} for at, own in enumerate(documents)]
    assert list(map(len, found)) == counts
    assert [item for page in found for item in page] == (
        expected if order == "oldest" else expected[::-1]
    )


def test_a_large_graph_is_announced_before_it_is_read_and_is_deleted_unread(store):
    add_graphs(store, [8 * MIB])
    with watched(most_memory=MIB) as watch:
        for listed in _by_rows, _as_text:
            with pytest.raises(TooLarge):
                listed(store, Listing())
        with pytest.raises(TooLarge):
            graphs.get(store, "0")
        graphs.delete(store, "0")
    assert watch.peak < 2 * MIB
    assert _as_text(store, Listing()) == ([], None)


def test_a_list_of_versions_does_not_take_in_their_requests(store):
    metrics = Metrics(parameters=3, bic=-0.1234567890123456789, scores={"bic": 1e-300})
    lineage = Lineage(request={"graph": "x" * 8 * MIB, "missing": ["\0"]})
    report = Report(metrics=metrics, fit=Fit(method="mle"), lineage=lineage, warnings=[])
    with store.database.writing() as session:
        models.publish(session, "m", b"{}", report)
    aliases.point(store, "m", "live", 1)
    with watched() as watch:
        [item] = summaries.versions(store, "m", VersionFilter()).items
    assert (item.method, item.metrics, item.aliases) == ("mle", metrics, ["live"])
    assert watch.peak < 2 * MIB
    assert watch.stated.memory > 8 * MIB
