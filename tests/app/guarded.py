"""A running service that has keys."""

import httpx

from app.access import keys
from app.access.scopes import Scope
from app.db.store import Store
from app.settings import Settings
from tests.app.pressure import staying_up
from tests.app.service import until


def database_of(service):
    return Store.of(Settings(data_dir=service.folder / "data")).database


def with_key(service):
    service.key = new_key(service, Scope.ADMIN)
    service.bearer = f"Authorization: Bearer {service.key}"
    service.api.headers["Authorization"] = f"Bearer {service.key}"
    until(lambda: httpx.get(f"{service.url}/metrics", trust_env=False).status_code == 401)
    return service


def new_key(service, scope):
    return keys.create(database_of(service), scope)


def up(service):
    return staying_up(service, {"Authorization": f"Bearer {service.key}"})
