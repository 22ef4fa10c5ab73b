"""Versions in memory, with their compiled plans. A version never changes, so none goes stale."""

import threading
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from cachetools import LRUCache
from fastapi import Depends, Path, Request

from app.db.store import Store
from app.db.tables import Json
from app.errors import NotFound
from app.models import service
from engine.errors import quoted, suggestion
from engine.formats import stored
from engine.inference.exact.planning import PLAN_CACHE_BYTES
from engine.model import Model
from engine.reports.report import Report
from engine.variables import Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class Loaded(Model):
    """A model, as a version of the service."""

    name: str
    version: int
    created_at: datetime
    stored_bytes: int

    @property
    def model(self) -> str:
        return self.name

    @property
    def served(self) -> Json:
        return {"model": self.model, "version": self.version}

    @property
    def headers(self) -> dict[str, str]:
        """`served`, for answers that are not JSON."""
        return {"Dagfit-Model": self.model, "Dagfit-Version": str(self.version)}

    def node_in_path(self, name: str) -> Variable:
        """A 404 if there is none, since it is the URL that is wrong."""
        if (variable := self.find(name)) is None:
            message = f"{self.title} has no node {quoted(name)}. "
            raise NotFound("unknown_node", message + suggestion(name, self.network.nodes))
        return variable


class Versions:
    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, threading.Lock()
        most = store.settings.model_cache_bytes
        self._cache: LRUCache[tuple[str, int], Loaded] = LRUCache(
            most, lambda loaded: min(4 * loaded.stored_bytes + PLAN_CACHE_BYTES, most)
        )

    def get(self, name: str, reference: str | int) -> Loaded:
        with self.store.database.reading() as session:
            key = name, service.resolve(session, name, reference)
            with self._lock:
                if loaded := self._cache.get(key):
                    return loaded
            row = service.version_row(session, *key)
            content = row.network
        loaded = Loaded(
            stored.loads(content),
            Report(**row.report),
            self.store.settings.limits,
            name=name,
            version=row.number,
            created_at=row.created_at,
            stored_bytes=len(content),
        )
        with self._lock:
            self._cache[key] = loaded
        return loaded


async def _versions(request: Request) -> Versions:
    return request.app.state.versions


VersionsIn = Annotated[Versions, Depends(_versions)]
Ref = Annotated[str, Path(description="A version's number, an alias or `latest`.")]
VERSION = "/models/{name}/versions/{ref}"
