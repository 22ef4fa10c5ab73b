"""The engine's warnings as Python's."""

import warnings
from collections.abc import Iterable
from inspect import currentframe
from typing import Unpack

from engine.errors import Notice, Subject


class DagfitWarning(UserWarning):
    """Something was assumed, merged or passed over. `code` is a stable name for its kind."""

    def __init__(self, message: str, code: str = "", **subject: Unpack[Subject]) -> None:
        super().__init__(message)
        self.code = code
        self.node, self.column = subject.get("node"), subject.get("column")
        self.row, self.line = subject.get("row"), subject.get("line")
        self.option = subject.get("option")


def warn(notices: Iterable[Notice]) -> None:
    """Each is attributed to the line that called into this package."""
    level, frame = 1, currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("dagfit."):
        level, frame = level + 1, frame.f_back
    for notice in notices:
        warning = DagfitWarning(notice.message, notice.code, **notice.subject)
        warnings.warn(warning, stacklevel=level)
