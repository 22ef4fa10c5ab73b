"""Versions in memory, with their compiled plans. A version never changes, so none goes stale."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Path, Request

from app.db.store import Store
from app.db.tables import Json
from app.errors import NotFound
from app.models import service
from app.models.cache import Cache
from engine.errors import quoted, suggestion
from engine.footprint import network_bytes, plain_bytes
from engine.formats import stored
from engine.model import Model
from engine.reports.report import Report
from engine.variables import Variable


@dataclass(frozen=True, eq=False, kw_only=True)
class Loaded(Model):
    """A model in memory, with the name and number of its stored version."""

    name: str
    version: int
    created_at: datetime
    network_bytes: int
    report_bytes: int

    @property
    def nbytes(self) -> int:
        planner = vars(self).get("planner")
        return self.network_bytes + self.report_bytes + (planner.nbytes if planner else 0)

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
        """The node that a URL names, or a 404."""
        if (variable := self.find(name)) is None:
            message = f"{self.title} has no node {quoted(name)}. "
            raise NotFound("unknown_node", message + suggestion(name, self.network.nodes))
        return variable


class Versions:
    """Loads and caches versions. Every `get` queries the database, so deletions apply at once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.cache: Cache[Loaded] = Cache(store.settings.model_cache_bytes)

    def get(self, name: str, reference: str | int) -> Loaded:
        with self.store.database.reading() as session:
            number, made = service.identity(session, name, reference)
        return self.cache.get((name, number, made), lambda: self._load(name, number))

    def _load(self, name: str, number: int) -> Loaded:
        with self.store.database.reading() as session:
            row = service.version_row(session, name, number)
        network, report = stored.loads(row.network), Report(**row.report)
        return Loaded(
            network,
            report,
            self.store.settings.limits,
            name=name,
            version=row.number,
            created_at=row.created_at,
            network_bytes=network_bytes(network),
            report_bytes=plain_bytes(row.report),
        )


async def _versions(request: Request) -> Versions:
    return request.app.state.versions


VersionsIn = Annotated[Versions, Depends(_versions)]
Ref = Annotated[str, Path(description="A version's number, an alias or `latest`.")]
VERSION = "/models/{name}/versions/{ref}"
