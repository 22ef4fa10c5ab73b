"""Checks of the client's address, `Host` and `Origin`, against DNS rebinding and CSRF."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from app.errors import Forbidden
from app.settings import Settings
from engine.errors import quoted

Headers = Mapping[bytes, bytes]


@lru_cache(1024)
def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(1024)
def is_loopback(address: str) -> bool:
    return (found := _address(address)) is not None and found.is_loopback


def check_client(address: str, settings: Settings) -> None:
    """Without keys, refuse remote clients, including those that a local proxy forwards."""
    if not settings.no_auth and not is_loopback(address):
        raise Forbidden(
            "loopback_only",
            "This service has no keys, so it answers only its own machine. Make one with "
            "`dagfit keys create`, or start it with `--no-auth`.",
        )


def check_host(headers: Headers, settings: Settings) -> None:
    """Refuse an unknown `Host`, since DNS rebinding would make a foreign page same-origin.

    Rebinding cannot use an IP address, `localhost`, or a name without a dot, as containers have.
    """
    host = headers.get(b"host", b"localhost").decode("latin-1").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not (
        _address(name) is not None
        or name.rpartition(".")[2] == "localhost"
        or (settings.no_auth and "." not in name)
        or name == settings.host.lower()
        or name in settings.allowed_hosts
    ):
        raise Forbidden(
            "unknown_host",
            f"This service has no keys, so it does not answer to the name {quoted(name)}. "
            "Add that to allowed_hosts, or make a key with `dagfit keys create`.",
        )


def is_same_origin(headers: Headers) -> bool:
    """Prefers the browser's `Sec-Fetch-Site`, which is right even if a proxy rewrote `Host`."""
    if (origin := headers.get(b"origin")) is None:
        return False
    if (site := headers.get(b"sec-fetch-site")) is not None:
        return site == b"same-origin"
    return origin.partition(b"://")[2].lower() == headers.get(b"host", b"?").lower()


def check_origin(headers: Headers, allowed: tuple[str, ...] = ()) -> None:
    """Refuse a foreign `Origin`. Browsers send that header with every state-changing request."""
    if b"origin" not in headers or is_same_origin(headers):
        return
    origin = headers[b"origin"].decode("latin-1")
    if origin.lower() not in allowed:
        raise Forbidden(
            "foreign_origin",
            f"A page at {quoted(origin)} may not make this request. Name its origin in "
            "cors_origins, and have it send a key as `Authorization: Bearer` if there are any.",
        )


def check_csrf(headers: Headers) -> None:
    """Require proof that a request with only a session cookie came from the service's own page."""
    if headers.get(b"x-requested-with") != b"dagfit" or not is_same_origin(headers):
        raise Forbidden(
            "forged_request",
            "With a session's cookie this request needs the header `X-Requested-With: dagfit` "
            "and this service's own `Origin`. Other clients send `Authorization: Bearer`.",
        )
