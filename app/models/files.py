"""A network's file as a model's next version."""

import hashlib
from functools import partial

from app.db.retries import NO_RETRY, Retry
from app.db.store import Store
from app.models import service
from engine.formats import stored
from engine.network_files import read_model


def import_network(
    store: Store, name: str, content: bytes, encoding: str | None = None, retry: Retry = NO_RETRY
) -> int:
    def made_before(number: str) -> int:
        with store.database.reading() as session:
            return service.resolve(session, name, number)

    digest = hashlib.sha256(content).hexdigest()
    make = partial(_import, store, name, content, encoding)
    return retry.once(store.database, lambda: [digest, encoding], make, made_before)


def _import(store: Store, name: str, content: bytes, encoding: str | None, retry: Retry) -> int:
    model, _ = read_model(content, store.settings.limits, encoding)
    packed, report = stored.dumps(model.network), model.report
    with store.database.writing() as session:
        number = service.publish(session, name, packed, report).number
        retry.record(session, str(number))
    return number
