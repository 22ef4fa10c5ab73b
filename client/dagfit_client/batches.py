"""Many rows as several requests, and their answers as one."""

import math
from functools import partial

from dagfit_client.errors import TooLarge
from dagfit_client.progress import Watcher, reporting
from dagfit_client.row_sources import Ask, Rows, source_of
from dagfit_client.shapes import Json

_MOST_CELLS = 500_000
_TIE = 1e-9


def answered(ask: Ask, rows: Rows, size: int, watcher: Watcher, first_row: int) -> Json:
    """The answer that one request with all the rows would have had."""
    source, done = source_of(rows), 0
    size = max(min(size, _MOST_CELLS // max(source.width, 1)), 1)
    answers: list[Json] = []
    with reporting(watcher, "rows", source.count) as report:
        while (count := source.rows_from(done, size)) or not answers:
            numbered = partial(ask, first_row=first_row + done) if done else ask
            try:
                answers.append(source.ask_about(numbered, done, size))
            except TooLarge:
                if count < 2:
                    raise
                size = count // 2
                continue
            report(done := done + count)
    return _joined(answers)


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
