"""Versions in memory, with their compiled plans. A version never changes, so none goes stale."""

import threading
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated

from cachetools import LRUCache
from fastapi import Depends, Path, Request

from app.db.store import Store
from app.db.tables import Json
from app.models import service
from app.models.schemas import Report
from engine.cpd.base import Node
from engine.data import MISSING
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.formats import stored
from engine.inference.exact.planning import PLAN_CACHE_BYTES, Planner
from engine.labels import DEFAULT_MISSING, Matcher
from engine.network import Network
from engine.variables import Variable


@dataclass(frozen=True, eq=False)
class Loaded:
    model: str
    version: int
    created_at: datetime
    network: Network
    report: Report
    planner: Planner
    stored_bytes: int

    @property
    def served(self) -> Json:
        return {"model": self.model, "version": self.version}

    @property
    def headers(self) -> dict[str, str]:
        """`served`, for answers that are not JSON."""
        return {"Dagfit-Model": self.model, "Dagfit-Version": str(self.version)}

    @cached_property
    def markers(self) -> tuple[str, ...]:
        return (*DEFAULT_MISSING, *self.report.missing)

    @cached_property
    def indicators(self) -> list[Node]:
        return [node for node in self.network.nodes.values() if node.options.missingness_of]

    @cached_property
    def plain_codes(self) -> dict[str, dict[str | None, int]]:
        """By discrete node, the code of each state's own label, and of null."""
        return {
            v.name: {None: MISSING} | {state: code for code, state in enumerate(v.states)}
            for v in self.network.layout.discrete
        }

    @cached_property
    def _names(self) -> Matcher:
        return Matcher(list(self.network.nodes))

    def find(self, name: str) -> Variable | None:
        if variable := self.network.layout.by_name.get(name):
            return variable
        at = self._names.find(name)
        return None if at is None else self.network.layout.variables[at]

    def variable(self, name: str, field: str, discrete: bool = False) -> Variable:
        if (variable := self.find(name)) is None:
            raise InvalidInput(
                "unknown_node",
                f"`{field}` names {quoted(name)}, which is not a node of {quoted(self.model)}. "
                + suggestion(name, self.network.nodes),
            )
        if discrete and not variable.discrete:
            raise InvalidInput(
                "not_discrete",
                f"`{field}` needs a node with states, but {quoted(name)} is continuous. "
                "The `query` route gives its mean and sd.",
            )
        return variable

    def target(self, name: str | None) -> Variable:
        if (name := name or self.report.target) is None:
            choices = listing([variable.name for variable in self.network.layout.discrete])
            message = f"{quoted(self.model)} is no classifier, so it needs a `target`: {choices}."
            raise InvalidInput("invalid_request", message)
        return self.variable(name, "target", discrete=True)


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
        network = stored.loads(content)
        planner = Planner(network, self.store.settings.max_inference_bytes)
        loaded = Loaded(*key, row.created_at, network, Report(**row.report), planner, len(content))
        with self._lock:
            self._cache[key] = loaded
        return loaded


async def _versions(request: Request) -> Versions:
    return request.app.state.versions


VersionsIn = Annotated[Versions, Depends(_versions)]
Ref = Annotated[str, Path(description="A version's number, an alias or `latest`.")]
VERSION = "/models/{name}/versions/{ref}"
