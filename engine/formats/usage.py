"""What travels with a network in a file, beside its nodes."""

from collections.abc import Sequence
from typing import NamedTuple


class Usage(NamedTuple):
    """missing: more labels that mean a missing value. target: the node that it classifies."""

    missing: Sequence[str] = ()
    target: str | None = None


PLAIN_USAGE = Usage()
