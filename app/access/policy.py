"""The scope that a request needs. It follows from the method, so a new route is guarded as it is.

GET needs `read`, POST `write`, and every other method `admin`. A POST that only asks a model a
question needs `read`: those tagged `questions`, and the Open Inference Protocol. A PATCH of a
model or a dataset, which only describes it, needs `write`.
"""

from functools import cached_property
from re import Pattern

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from app.access.scopes import Scope

SESSION = "/api/v1/session"

_LOOKING = frozenset({"GET", "HEAD"})
_DESCRIBED = "/api/v1/models/", "/api/v1/datasets/"
_PUBLIC = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json", "/", "/favicon.ico"})
_PUBLIC_FOLDERS = "/v2/health/", "/swagger/", "/static/"


def only_looks(method: str) -> bool:
    return method in _LOOKING


def is_public(method: str, path: str) -> bool:
    """The health checks, the API's docs and the dashboard's files, none of which holds data."""
    return method in _LOOKING and (path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS))


class Policy:
    def __init__(self, app: FastAPI) -> None:
        self._app = app

    def needed(self, method: str, path: str) -> Scope | None:
        if is_public(method, path) or path == SESSION:
            return None
        if method in _LOOKING:
            return Scope.READ
        if method == "PATCH" and path.startswith(_DESCRIBED):
            return Scope.WRITE
        if method != "POST":
            return Scope.ADMIN
        for pattern, scope in self._posts:
            if pattern.match(path):
                return scope
        return Scope.READ  # There is no such route, and a 404 says more than a 403.

    @cached_property
    def _posts(self) -> list[tuple[Pattern[str], Scope]]:
        """In the router's own order, so that the first match is the route that will run."""
        posts = []
        for route in iter_route_contexts(self._app.routes):
            if "POST" in (route.methods or ["POST"]):
                tags, path = getattr(route, "tags", ()), route.path or ""
                asks = "questions" in tags or path.startswith("/v2/")
                posts.append((route.path_regex, Scope.READ if asks else Scope.WRITE))
        return posts
