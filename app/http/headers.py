"""Headers in each form that HTTP allows: repeated, as lists, and quoted."""

import re
from collections.abc import Iterable

from app.errors import HttpError

Pairs = list[tuple[bytes, bytes]]

_SEPARATORS = {
    b"accept": b", ",
    b"content-encoding": b", ",
    b"cookie": b"; ",
    b"if-none-match": b", ",
    b"prefer": b", ",
}
_SINGLE = frozenset(
    {
        b"authorization",
        b"content-type",
        b"host",
        b"idempotency-key",
        b"inference-header-content-length",
        b"origin",
        b"sec-fetch-site",
    }
)
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)+)"')
_MEMBER = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|[^",;])++')
_SECONDS = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def merged(headers: Iterable[tuple[bytes, bytes]]) -> Pairs:
    """Each header that the service reads comes once, so that all its readers see the same."""
    by_name: dict[bytes, list[bytes]] = {}
    for name, value in headers:
        by_name.setdefault(name, []).append(value)
    for name, values in by_name.items():
        if name in _SEPARATORS:
            values[:] = [_SEPARATORS[name].join(values)]
        elif name in _SINGLE:
            if len(set(values)) > 1:
                message = f"The header `{name.decode().title()}` came with several values."
                raise HttpError("repeated_header", f"{message} Send one.")
            del values[1:]
    return [(name, value) for name, values in by_name.items() for value in values]


def members(value: str) -> list[str]:
    """Those of a list, and their parameters. A separator between quotes is text."""
    return [member.strip() for member in _MEMBER.findall(value)]


def unquoted(value: str) -> str:
    quoted = _QUOTED.fullmatch(value)
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else value


def preferred_wait(prefer: str) -> float | None:
    """In seconds. As RFC 7240 has it, the first counts, and what is not understood is ignored."""
    for member in members(prefer):
        name, _, value = member.partition("=")
        if name.strip().lower() == "wait":
            seconds = _SECONDS.match(unquoted(value.strip()))
            return float(seconds[0]) if seconds else None
    return None
