"""A network's file as a model's next version."""

import hashlib
from typing import BinaryIO

from app.db.retries import NO_RETRY, Retry
from app.db.store import Store
from app.models import service
from engine.cost import afford
from engine.formats import stored
from engine.formats.lazy_document import writing_cost
from engine.network_files import read_model
from engine.reports.report import Report


def import_network(
    store: Store,
    name: str,
    file: BinaryIO,
    encoding: str | None = None,
    retry: Retry = NO_RETRY,
    cpds: bool = False,
) -> int:
    """cpds: the answer is to hold them. If they are too many for one, nothing is stored."""

    def made_before(number: str) -> int:
        with store.database.reading() as session:
            return service.resolve(session, name, number)

    def sent() -> list[str | None]:
        file.seek(0)
        return [hashlib.sha256(file.read()).hexdigest(), encoding]

    def make(retry: Retry) -> int:
        file.seek(0)
        packed, report = _packed(store, file, encoding, cpds)
        with store.database.writing() as session:
            number = service.publish(session, name, packed, report).number
            retry.record(session, str(number))
        return number

    return retry.once(store.database, sent, make, made_before)


def _packed(store: Store, file: BinaryIO, encoding: str | None, cpds: bool) -> tuple[bytes, Report]:
    """Nothing can be refused once it is stored, so the costs of the answer are stated here."""
    model, _ = read_model(file.read(), store.settings.limits, encoding)
    advice = "Nothing was stored. Import it with `cpds=false`, which leaves them out of the answer."
    afford(writing_cost(model.network, cpds), advice)
    packed = stored.dumps(model.network)
    afford(stored.loading_cost(packed), "Nothing was stored, since it could not be loaded again.")
    return packed, model.report
