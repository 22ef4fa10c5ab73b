"""Warnings about single cells."""

from collections import Counter
from collections.abc import Iterable, Mapping

from app.models.loaded import Loaded
from engine.data.encoder import misfit
from engine.datasets.coding import Misfit
from engine.errors import Notice, counted, quoted

ADVICE = 'With "on_unknown": "ignore" it would count as missing.'


def ignored_cell(where: str, cell: Misfit) -> Notice:
    code = "unknown_state" if cell.variable.discrete else "not_a_number"
    return Notice(code, f"{misfit(where, cell.variable, cell.value)} It counted as missing.")


def far_cell(version: Loaded, where: str, cell: Misfit) -> Notice:
    low, high = version.network.nodes[cell.variable.name].options.range or (0, 0)
    return Notice(
        "out_of_range",
        f"{where} has {quoted(cell.value)} in {quoted(cell.variable.name)}, far outside the "
        f"{low:g} to {high:g} that the model was fitted on.",
    )


def summarised(parts: Iterable[Mapping[int, list[Notice]]]) -> list[Notice]:
    """One warning of each kind, for an answer that has no result for each row to carry its own."""
    first: dict[str, str] = {}
    rows: Counter[str] = Counter()
    for warnings in parts:
        for _, notices in sorted(warnings.items()):
            rows.update({notice.code for notice in notices})
            for notice in notices:
                first.setdefault(notice.code, notice.message)
    return [
        Notice(code, f"{message} In all, {counted(rows[code], 'row')} had such a cell.")
        for code, message in first.items()
    ]
