"""The settings that a network file holds beside its nodes."""

from collections.abc import Sequence
from typing import NamedTuple


class Usage(NamedTuple):
    """How a network is applied. missing: extra missing-value markers. target: the class node."""

    missing: Sequence[str] = ()
    target: str | None = None


PLAIN_USAGE = Usage()
