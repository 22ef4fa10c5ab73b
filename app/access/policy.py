"""The scope that each request needs. It depends on the method, so new routes are protected too.

GET needs `read`, POST `write`, and every other method `admin`. An inference POST needs only
`read`: the routes tagged `questions`, and the Open Inference Protocol. A PATCH of a model or a
dataset changes only metadata, and needs `write`.
"""

from functools import cached_property
from re import Pattern

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from app.access.scopes import Scope

SESSION = "/api/v1/session"

_SAFE_METHODS = frozenset({"GET", "HEAD"})
_PATCHED_WITH_WRITE_SCOPE = "/api/v1/models/", "/api/v1/datasets/"
_PUBLIC = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json", "/", "/favicon.ico"})
_PUBLIC_FOLDERS = "/v2/health/", "/swagger/", "/static/"


def is_safe_method(method: str) -> bool:
    return method in _SAFE_METHODS


def is_public(method: str, path: str) -> bool:
    """The health checks, the API's docs and the dashboard's files, none of which holds data."""
    return method in _SAFE_METHODS and (path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS))


class Policy:
    def __init__(self, app: FastAPI) -> None:
        self._app = app

    def needed(self, method: str, path: str) -> Scope | None:
        if is_public(method, path) or path == SESSION:
            return None
        if method in _SAFE_METHODS:
            return Scope.READ
        if method == "PATCH" and path.startswith(_PATCHED_WITH_WRITE_SCOPE):
            return Scope.WRITE
        if method != "POST":
            return Scope.ADMIN
        for pattern, scope in self._posts:
            if pattern.match(path):
                return scope
        return Scope.READ  # There is no such route, and a 404 says more than a 403.

    @cached_property
    def _posts(self) -> list[tuple[Pattern[str], Scope]]:
        """The scope of each POST route, in the router's order, so the first match is right."""
        posts = []
        for route in iter_route_contexts(self._app.routes):
            if "POST" in (route.methods or ["POST"]):
                tags, path = getattr(route, "tags", ()), route.path or ""
                asks = "questions" in tags or path.startswith("/v2/")
                posts.append((route.path_regex, Scope.READ if asks else Scope.WRITE))
        return posts
