"""Many rows as several requests, and their answers as one."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeAlias, cast

from dagfit_client.cells import is_frame, record, records_of
from dagfit_client.errors import TooLarge
from dagfit_client.progress import Watcher, reporting
from dagfit_client.shapes import Json, Row

if TYPE_CHECKING:
    import pandas as pd

Rows: TypeAlias = "pd.DataFrame | Row | Iterable[Row]"

_MOST_CELLS = 500_000
_TIE = 1e-9


def answered(
    ask: Callable[..., Json], rows: Rows, size: int, watcher: Watcher, first_row: int
) -> Json:
    """The answer that one request with all the rows would have had."""
    rows = _as_several(rows)
    answers: list[Json] = []
    records, done = _records(rows, size), 0
    if first := list(islice(records, 1)):
        size = max(min(size, _MOST_CELLS // max(len(first[0]), 1)), 1)
    records = chain(first, records)
    with reporting(watcher, "rows", len(rows) if isinstance(rows, Sized) else None) as report:
        pending: list[Json] = []
        while (pending := pending or list(islice(records, size))) or not answers:
            batch = pending[:size]
            try:
                answers.append(ask(rows=batch, **{"first_row": first_row + done} if done else {}))
            except TooLarge:
                if len(batch) < 2:
                    raise
                size = len(batch) // 2
                continue
            del pending[: len(batch)]
            report(done := done + len(batch))
    return _joined(answers)


def _as_several(rows: Rows) -> Rows:
    is_one = isinstance(rows, Mapping) or type(rows).__name__ == "Series"
    return [cast(Row, rows)] if is_one else rows


def all_records(rows: Rows) -> list[Json]:
    return list(_records(_as_several(rows), _MOST_CELLS))


def _records(rows: Rows, size: int) -> Iterator[Json]:
    if not is_frame(rows):
        return map(record, cast(Iterable[Row], rows))
    frame, step = rows, max(min(size, _MOST_CELLS // max(rows.shape[1], 1)), 1)
    parts = (frame.iloc[start : start + step] for start in range(0, len(frame), step))
    return chain.from_iterable(map(records_of, parts))


def _joined(answers: list[Json]) -> Json:
    whole = answers[0] | {"results": [r for answer in answers for r in answer["results"]]}
    notices = (notice for answer in answers for notice in answer["warnings"])
    whole["warnings"] = list({tuple(notice.items()): notice for notice in notices}.values())
    whole["method"] = next((a["method"] for a in answers if a["method"] != "exact"), "exact")
    if "total" in whole:
        totals = [answer["total"] for answer in answers]
        whole["total"] = None if None in totals else math.fsum(totals)
    if "ranking" in whole:
        whole["ranking"] = _ranked(whole["results"])
    return whole


def _ranked(results: list[Json]) -> list[int]:
    """Each request ranked its own rows alone. An impossible row has no figures, and is first."""

    def usualness(result: Json) -> float:
        if result["impossible"]:
            return -math.inf
        # An older service ranks by score. Figures that differ by rounding tie, as in a service.
        return round(result.get("log_tail_probability", -result["score"]) / _TIE, 0)

    ranking = sorted(range(len(results)), key=lambda row: usualness(results[row]))
    for rank, row in enumerate(ranking, 1):
        results[row]["rank"] = rank
    return ranking
