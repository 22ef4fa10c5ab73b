"""Signing in from a browser."""

from typing import Annotated

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.access import keys, origins
from app.access.guard import COOKIE, refused_key
from app.access.keyring import Keyring
from app.access.scopes import Scope
from app.budgets.budget import FIELDS, LOCAL, budget
from app.http.requests import StoreIn, router
from engine.shapes import Body

routes = router("session")


class SignIn(Body):
    key: Annotated[str, Field(max_length=200, examples=["a key from `dagfit keys create`"])]


class Session(BaseModel):
    keys_required: bool
    scope: Scope | None = Field(
        description="What the caller may do: null if not signed in, `admin` if there are no keys."
    )


def _set_cookie(request: Request, response: Response, token: str, seconds: int) -> None:
    # Behind a proxy that ends TLS, only the browser's own word may show that it is in use.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, token, seconds, secure=secure, httponly=True, samesite="strict")


@routes.get("/session")
@budget(LOCAL)
async def get_session(request: Request, response: Response) -> Session:
    """Whether keys are needed, and the scope of the one that was sent. It needs none."""
    caller = request.state.caller
    response.headers["Cache-Control"] = "no-store"
    return Session(keys_required=caller != keys.ANYONE, scope=caller and caller.scope)


@routes.post("/session")
@budget(FIELDS)
async def sign_in(request: Request, response: Response, store: StoreIn, body: SignIn) -> Session:
    """Exchange a key for a cookie, which ends when the key is revoked."""
    origins.check_origin(dict(request.scope["headers"]))
    if request.state.caller == keys.ANYONE:
        return Session(keys_required=False, scope=keys.ANYONE.scope)
    keyring: Keyring = request.app.state.keyring
    if (caller := await keyring.holder_of_key(body.key.strip())) is None:
        raise refused_key()
    seconds = store.settings.session_seconds
    token = await run_in_threadpool(keys.begin_session, store.database, caller, seconds)
    _set_cookie(request, response, token, seconds)
    return Session(keys_required=True, scope=caller.scope)


@routes.delete("/session", status_code=204)
@budget(LOCAL)
async def sign_out(request: Request, response: Response) -> None:
    """End the cookie's session."""
    if token := request.cookies.get(COOKIE):
        origins.check_csrf(dict(request.scope["headers"]))
        await request.app.state.keyring.end_session(token)
        _set_cookie(request, response, "", 0)
