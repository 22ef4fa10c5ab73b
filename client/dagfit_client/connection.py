"""Requests to the service, repeated where that may help."""

import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any
from urllib.parse import quote

import httpx
import tenacity

from dagfit_client.cells import plain
from dagfit_client.errors import ApiError, ConnectionFailed, NotFound, error_of
from dagfit_client.progress import Watcher, reporting
from dagfit_client.shapes import Json

_PASSING = {408, 429, 502, 503, 504}
_LOST = httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError
_BACKOFF = tenacity.wait_exponential(0.25, max=15) + tenacity.wait_random(0, 0.25)
_LONGEST_PAUSE = 300
_MOST_BROKEN_OFF = 2
"""The service breaks an answer off at a limit, too, and then each try costs as much again."""
_CHUNK = 2**20
_ARROW = "application/vnd.apache.arrow.stream"


def path_of(*parts: str | int) -> str:
    """Each part stays one segment, whatever it holds."""
    segments = (quote(str(part), safe="") for part in parts)
    return "".join("/" + (s if s.strip(".") else s.replace(".", "%2E")) for s in segments)


def creating(idempotency_key: str | None) -> dict[str, str]:
    """The header under which a request makes one thing, however often it is sent."""
    return {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}


def _as_json(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, separators=(",", ":"), allow_nan=False, default=plain)


class _Busy(Exception):
    def __init__(self, error: ApiError, seconds: float) -> None:
        self.error, self.seconds = error, seconds


class _BrokenOff(Exception):
    """An answer began, and did not come to its end."""


def _pause(state: tenacity.RetryCallState) -> float:
    cause = state.outcome.exception() if state.outcome else None
    return max(_BACKOFF(state), cause.seconds if isinstance(cause, _Busy) else 0)


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    error, asked = error_of(response), response.headers.get("retry-after", "")
    seconds = int(asked) if asked.isdecimal() else 0
    # A 409 with Retry-After says that an earlier attempt is still being served.
    passing = error.status in _PASSING or (error.status == 409 and asked)
    passing = passing and error.code != "deadline_passed"  # It would take as long again.
    raise _Busy(error, seconds) if passing and seconds <= _LONGEST_PAUSE else error


def _read(answer: httpx.Response, into: IO[bytes] | None) -> None:
    if into is None:
        answer.read()
    else:
        into.seek(0)
        into.truncate()
        into.writelines(answer.iter_bytes())


class Connection:
    """Every request may be repeated: it changes nothing, or sets a value, or carries a key."""

    def __init__(
        self, http: httpx.Client, url: str, api_key: str | None, retries: int, watcher: Watcher
    ) -> None:
        self._http, self._retries, self.watcher = http, retries, watcher
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}

    def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        content: Callable[[], Iterator[bytes]] | None = None,
        into: IO[bytes] | None = None,
    ) -> httpx.Response:
        """content: makes the body anew for each attempt. into: takes the answer as it comes."""
        url, own = f"{self.url}/api/v1{path}", {**self._headers, **(headers or {})}
        query = {name: value for name, value in (params or {}).items() if value is not None}
        text = None
        if body is not None:
            own["Content-Type"] = "application/json"
            text = _as_json(body)

        broken_off = 0

        def attempt() -> httpx.Response:
            nonlocal broken_off
            sent = content() if content else text
            with self._http.stream(method, url, params=query, headers=own, content=sent) as answer:
                try:
                    _check(answer)
                except NotFound:
                    # The attempt whose answer was lost has deleted it.
                    if method != "DELETE" or retrying.statistics["attempt_number"] == 1:
                        raise
                try:
                    _read(answer, into)
                except _LOST as error:
                    broken_off += 1
                    raise _BrokenOff(answer.headers.get("x-request-id")) from error
                return answer

        def may_pass(error: BaseException) -> bool:
            if isinstance(error, _BrokenOff):
                return broken_off <= _MOST_BROKEN_OFF
            return isinstance(error, (_Busy, *_LOST))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(may_pass),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=_pause,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _Busy as busy:
            raise busy.error from None
        except _BrokenOff as broken:
            detail = f"The answer from {self.url} was broken off before its end."
            if id := broken.args[0]:
                detail += f" The service's log may have the cause, under the request {id}."
            raise ConnectionFailed(detail, "connection_failed") from broken.__cause__
        except httpx.RequestError as error:
            detail = f"No answer from {self.url}: {error or type(error).__name__}"
            raise ConnectionFailed(detail, "connection_failed") from error

    def json(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, **options: Any
    ) -> Json:
        answer = self.send(method, path, body, **options)
        try:
            return {} if answer.status_code == 204 else answer.json()
        except ValueError:
            raise error_of(answer) from None

    def ask_in_arrow(self, path: str, stream: bytes, fields: Mapping[str, Any]) -> Json:
        params = {"options": _as_json(fields)}
        headers = {"Content-Type": _ARROW, "Content-Length": str(len(stream))}
        return self.json(
            "POST", path, params=params, headers=headers, content=lambda: iter([stream])
        )

    def upload(
        self, path: str, file: IO[bytes], params: Mapping[str, Any], idempotency_key: str | None
    ) -> Json:
        """Sends the file from where it stands."""
        start = file.tell()
        size = file.seek(0, os.SEEK_END) - start
        headers = creating(idempotency_key) | {"Content-Length": str(size)}
        with reporting(self.watcher, "upload", size) as report:

            def chunks() -> Iterator[bytes]:
                file.seek(start)
                while chunk := file.read(_CHUNK):
                    yield chunk
                    report(file.tell() - start)

            return self.json("POST", path, params=params, headers=headers, content=chunks)

    def items(self, path: str, **params: Any) -> Iterator[Json]:
        """Every item of a list. A page is fetched when it is reached."""
        while True:
            page = self.json("GET", path, params=params)
            yield from page["items"]
            if page["next"] is None:
                return
            params["cursor"] = page["next"]
