"""Publishes a version that is made within its request, by an import or an edit."""

from collections.abc import Callable
from typing import Any

from fastapi import Response

from app.db.database import Database
from app.db.retries import Retry
from app.http.answers import json_answer
from app.models import documents, notes, service
from app.models.loaded import VERSION, Versions
from engine.cost import afford
from engine.formats import stored
from engine.formats.lazy_document import writing_cost
from engine.model import Model
from engine.reports.report import Report


def publish_once(
    database: Database,
    name: str,
    build: Callable[[], Model],
    retry: Retry,
    request_content: Callable[[], Any],
    cpds: bool,
) -> int:
    """Store the model from `build` as the next version, and return its number.

    A retry with the same idempotency key and `request_content` gets the first request's number.
    cpds: whether the response will include the CPDs.
    """

    def make(retry: Retry) -> int:
        network, report = _serialised(build(), cpds)
        with database.writing() as session:
            number = service.publish(session, name, network, report).number
            retry.record(session, str(number))
        return number

    def made_before(number: str) -> int:
        with database.reading() as session:
            return service.resolve(session, name, number)

    return retry.once(database, request_content, make, made_before)


def created(versions: Versions, name: str, number: int, cpds: bool, prefix: str) -> Response:
    """The 201 response for a published version. prefix: that of the API's routes."""
    current_notes = notes.of_version(versions.store, name, number)  # A retry may come much later.
    document = documents.of_version(versions.get(name, number), cpds, current_notes)
    return json_answer(document, 201, {"Location": prefix + VERSION.format(name=name, ref=number)})


def _serialised(model: Model, cpds: bool) -> tuple[bytes, Report]:
    """Also checks the response's cost, since a request cannot be refused after its commit."""
    advice = "Nothing was stored. Send it with `cpds=false`, which leaves them out of the answer."
    afford(writing_cost(model.network, cpds), advice)
    network = stored.dumps(model.network)
    afford(stored.loading_cost(network), "Nothing was stored, since it could not be loaded again.")
    return network, model.report
