"""The warnings of single rows, for an answer that has no result for each row to carry them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from engine.errors import Notice, counted


def summarised(parts: Iterable[Mapping[int, list[Notice]]]) -> list[Notice]:
    """The first of each kind, with the number of rows that have one."""
    first: dict[str, Notice] = {}
    rows: Counter[str] = Counter()
    for warnings in parts:
        for _, notices in sorted(warnings.items()):
            rows.update({notice.code for notice in notices})
            for notice in notices:
                first.setdefault(notice.code, notice)
    return [
        replace(n, message=f"{n.message} In all, {counted(rows[code], 'row')} had such a cell.")
        for code, n in first.items()
    ]
