"""Database timeouts."""

from contextlib import suppress

from engine.cost import Cost, afford
from engine.errors import TooLarge

BRIEF_SECONDS = 0.5
LOCK_SECONDS = 30.0
SILENT_SECONDS = 60.0
"""For a server that has stopped answering, though its machine keeps the connection alive."""


def leave_api_process() -> None:
    """Move a request that is about to wait long into a subprocess, which frees an API thread."""
    with suppress(TooLarge):  # Time limits apply to work, not to waiting.
        afford(Cost(seconds=LOCK_SECONDS), "")
