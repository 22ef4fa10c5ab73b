"""Reading a database's URL."""

import re
from urllib.parse import unquote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from app.errors import CannotStart

_AROUND_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^:/]*(?::[^@]*)?@)?)([^/?]*)(.*)", re.DOTALL)
_HOST = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::([0-9]*))?")


def parse_url(text: str) -> URL:
    try:
        url = _with_any_hosts(text)
    except (ArgumentError, ValueError):
        raise bad_url() from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise bad_url()


def bad_url(cause: object = None) -> CannotStart:
    """The error for an invalid URL. The message omits the URL, which may hold a password."""
    message = "The database URL must be postgresql://user:password@host/name or sqlite:///file."
    return CannotStart(f"{message} {cause}" if cause else message)


def _with_any_hosts(text: str) -> URL:
    """libpq takes several hosts, or a socket's folder, where SQLAlchemy takes one name."""
    parts = _AROUND_HOSTS.fullmatch(text)
    if parts is None or not re.search("[,%]", parts[2]):
        return make_url(text)
    hosts, ports = [], []
    for each in parts[2].split(","):
        if not (found := _HOST.fullmatch(each)):
            raise ValueError
        hosts.append(unquote(found[1] or found[2] or ""))
        ports.append(found[3] or "")
    query = {"host": ",".join(hosts)} | ({"port": ",".join(ports)} if any(ports) else {})
    return make_url(parts[1] + parts[3]).update_query_dict(query)
