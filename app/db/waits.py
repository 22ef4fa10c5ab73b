"""How long anything waits for the database."""

from contextlib import suppress

from engine.cost import Cost, afford
from engine.errors import TooLarge

BRIEF_SECONDS = 0.5
LOCK_SECONDS = 30.0
SILENT_SECONDS = 60.0
"""For a server that has stopped answering, though its machine keeps the connection alive."""


def prepare_to_wait() -> None:
    """After a brief wait. A request leaves the API's threads here, for a process of its own."""
    with suppress(TooLarge):  # The limits are on work, and this is none.
        afford(Cost(seconds=LOCK_SECONDS), "")
