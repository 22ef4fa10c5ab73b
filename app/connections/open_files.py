"""Connections are open files, and the service must keep enough of those for its own work."""

import logging
import sys
from contextlib import suppress

from app.settings import Settings

BACKLOG = 2048
_OWN_FILES = 256
"""For the database, datasets, and the pipes to other processes."""
_FILES_OF_A_CONNECTION = 2
"""Its socket, and a body on disk."""
_FEWEST_CONNECTIONS = 16

log = logging.getLogger("dagfit")


def within_open_files(settings: Settings) -> Settings:
    """Raises the process's limit to suit `max_connections`, or else lowers that to suit it."""
    if sys.platform == "win32":
        return settings
    import resource

    needed = _OWN_FILES + _FILES_OF_A_CONNECTION * settings.max_connections
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    # A burst is accepted whole, before any connection can make room.
    wanted = needed + BACKLOG
    if allowed == resource.RLIM_INFINITY or allowed >= wanted:
        return settings
    with suppress(ValueError, OSError):
        wanted = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))
        allowed = wanted
    if allowed >= needed:
        return settings
    most = max((allowed - _OWN_FILES) // _FILES_OF_A_CONNECTION, _FEWEST_CONNECTIONS)
    log.warning(
        "The process may open %d files (ulimit -n), so max_connections is %d, not %d",
        allowed,
        most,
        settings.max_connections,
    )
    return settings.model_copy(update={"max_connections": most})
