from collections.abc import Iterator
from typing import Annotated

from fastapi import Query, Request, Response

from app.budgets.budget import DOCUMENT, budget
from app.db.pages import Listing, Page
from app.graphs import service
from app.graphs.schemas import StoredGraph
from app.http.answers import spooled
from app.http.etags import UNCHANGED_TOO, tagged
from app.http.requests import StoreIn, router
from app.http.retries import RetryIn
from engine.formats.document import GraphDocument

routes = router("graphs")


@routes.post("/graphs", status_code=201, response_model=StoredGraph)
@budget(DOCUMENT)
def create_graph(store: StoreIn, document: GraphDocument, retry: RetryIn) -> Response:
    """Keep a graph, so that jobs can name it by its id."""
    id = service.create(store, document, retry)
    return _answer(service.get(store, id), 201, {"Location": f"{routes.prefix}/graphs/{id}"})


def _answer(pieces: Iterator[bytes], status: int, headers: dict[str, str]) -> Response:
    return spooled(pieces, status, headers, "application/json")


@routes.get("/graphs", response_model=Page[StoredGraph])
def list_graphs(store: StoreIn, paging: Annotated[Listing, Query()]) -> Response:
    return _answer(service.page(store, paging), 200, {})


@routes.get("/graphs/{id}", response_model=StoredGraph, responses=UNCHANGED_TOO)
def get_graph(request: Request, store: StoreIn, id: str) -> Response:
    return _answer(service.get(store, id), 200, tagged(request))


@routes.delete("/graphs/{id}", status_code=204)
def delete_graph(store: StoreIn, id: str) -> None:
    """Jobs that were given this graph keep their own copy."""
    service.delete(store, id)
