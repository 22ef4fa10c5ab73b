"""Requests as bytes on a socket, for what no HTTP library would send."""

import json
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

from tests.app.service import until
from tests.app.telemetry import samples

SCRIPT = "/swagger/swagger-ui-bundle.js"
"""Over a megabyte, which needs no key."""


def head(method, path, *headers):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


class _Shared:
    """One buffer for all of a socket's answers. `HTTPResponse` would close it after the first."""

    def __init__(self, file):
        self.read, self.readline, self.readinto = file.read, file.readline, file.readinto
        self.peek = file.peek
        self.flush = self.close = lambda: None

    def makefile(self, _):
        return self


class Wire:
    def __init__(self, service, sent=b"", small_window=False):
        self.socket = socket.socket()
        if small_window:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
        self.socket.settimeout(30)
        self.socket.connect(("127.0.0.1", service.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file = self.socket.makefile("rb")
        self.send = self.socket.sendall
        self.send(sent)

    def begun(self, method="GET"):
        """An answer whose body is still to be read."""
        answer = HTTPResponse(_Shared(self._file), method=method)
        answer.begin()
        return answer

    def answer(self, method="GET"):
        answer = self.begun(method)
        answer.content = answer.read()
        return answer

    def problem(self, status):
        answer = self.answer()
        assert answer.status == status, answer.content
        assert answer.headers["Content-Type"] == "application/problem+json"
        return json.loads(answer.content) | {"id": answer.headers["X-Request-ID"]}

    def rest(self):
        """All that comes until the service closes the connection."""
        try:
            return self._file.read()
        except ConnectionResetError:
            return b""

    def close(self):
        self._file.close()
        self.socket.close()


class Wires(ExitStack):
    """Opens connections to a service, and closes them all."""

    def __init__(self, service):
        super().__init__()
        self._service = service

    def __call__(self, sent=b"", **options):
        wire = Wire(self._service, sent, **options)
        self.callback(wire.close)
        return wire


def figure(service, *name):
    return samples(service.api, service.url).get(name, 0)


def until_figure(service, value, *name):
    until(lambda: figure(service, *name) == value, 30, pause=0.05)


def cuts(service, reason):
    return figure(service, "dagfit_connections_cut_total", reason)
