"""The authentication middleware, which runs before routing and before the body is read."""

from functools import partial

from sqlalchemy.exc import DBAPIError
from starlette import types as asgi
from starlette.requests import Request, cookie_parser

from app.access import origins
from app.access.keyring import Keyring
from app.access.keys import ANYONE, Caller
from app.access.policy import Policy, is_public, is_safe_method
from app.access.rate import RateLimiter
from app.access.revocation import while_admitted
from app.errors import Forbidden, HttpError, Unauthorized
from app.http.headers import Pairs
from app.http.problems import answer_to
from app.settings import Settings

COOKIE = "dagfit_session"


def refused_key() -> Unauthorized:
    return Unauthorized("invalid_key", "That key is not known here, or has been revoked.")


def _key_required() -> Unauthorized:
    message = "This service needs a key. Send it as `Authorization: Bearer <key>`."
    return Unauthorized("key_required", message)


def route_path(scope: asgi.Scope) -> str:
    """The path as the router sees it, without the prefix of a proxy."""
    path, root = scope["path"], scope.get("root_path")
    return path[len(root) :] if root and path.startswith(root + "/") else path


class Guard:
    """Authenticates, rate-limits and authorises each request.

    It sets `request.state.caller`, which is None for an anonymous request to the session route.
    A long poll calls `request.state.require_still_admitted` periodically, to notice revocation.
    """

    def __init__(
        self, app: asgi.ASGIApp, settings: Settings, keyring: Keyring, policy: Policy
    ) -> None:
        self._app, self._settings, self._keyring, self._policy = app, settings, keyring, policy
        self._rate_limiter = RateLimiter(settings.max_requests_per_second)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope["type"] != "http" or is_public(scope["method"], path := route_path(scope)):
            return await self._app(scope, receive, send)
        try:
            await self._admit(scope, path)
        except (HttpError, DBAPIError) as error:
            return await answer_to(Request(scope), error)(scope, receive, send)
        state = scope["state"]
        check = partial(self._require_still_admitted, state["caller"], scope["headers"])
        state["require_still_admitted"] = check
        return await while_admitted(check, self._app, scope, receive, send)

    async def _require_still_admitted(self, caller: Caller | None, headers: Pairs) -> None:
        if caller == ANYONE:
            if await self._keyring.required():
                raise _key_required()
        elif caller and await self._identified(dict(headers)) != caller:
            raise Unauthorized("invalid_key", "The key has been revoked, or its session has ended.")

    async def _admit(self, scope: asgi.Scope, path: str) -> None:
        method, headers = scope["method"], dict(scope["headers"])
        address = client[0] if (client := scope.get("client")) else "127.0.0.1"
        caller: Caller | None
        if await self._keyring.required():
            caller = await self._identified(headers)
        else:
            origins.check_client(address, self._settings)
            origins.check_host(headers, self._settings)
            origins.check_origin(headers, self._settings.cors_origins)
            caller = ANYONE
        scope.setdefault("state", {})["caller"] = caller
        self._rate_limiter.count((caller and caller.key) or address)
        if (needed := self._policy.needed(method, path)) is None:
            return
        if caller is None:
            raise refused_key() if b"authorization" in headers else _key_required()
        if caller.key and b"authorization" not in headers and not is_safe_method(method):
            origins.check_csrf(headers)
        if not caller.scope.includes(needed):
            message = f"This needs a key with the scope `{needed}`; yours has `{caller.scope}`."
            raise Forbidden("scope_too_narrow", message)

    async def _identified(self, headers: origins.Headers) -> Caller | None:
        if (given := headers.get(b"authorization")) is not None:
            scheme, _, key = given.decode("latin-1").partition(" ")
            bearer = scheme.lower() == "bearer"
            return await self._keyring.holder_of_key(key.strip()) if bearer else None
        token = cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE)
        return await self._keyring.holder_of_session(token) if token else None
