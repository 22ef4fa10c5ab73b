"""Where each row of a table falls among the steps of its series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Floats, Ints
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.labels import canonical
from engine.timing.neighbours import Neighbours
from engine.timing.options import Timing
from engine.timing.spacing import Spacing, late_day
from engine.timing.spellings import read_times
from engine.timing.times import Calendar, Times, zone_named


class Earlier(NamedTuple):
    """A series that has begun. steps: those of its past that are kept. time: of the last."""

    steps: int
    time: str | float | None


class TimedRows(NamedTuple):
    """Cells as trimmed text, empty where missing. numbers: those that messages give the rows."""

    numbers: Ints
    time: Sequence[tuple[str, pa.Array]] = ()
    sequence: pa.Array | None = None


@dataclass(frozen=True, eq=False)
class Timeline:
    """T steps, series after series in the order of their names. A skipped step has no row.

    places: (N,), each row's step. starts: (series + 1,), where each begins.
    leads: (series,), how many of its steps are an earlier request's.
    known, times: the steps whose times were given, rising, and those times.
    timing: with what was inferred, so that other rows are read alike.
    """

    places: Ints
    starts: Ints
    leads: Ints
    names: list[str | None]
    known: Ints
    times: Times | None
    spacing: Spacing | None
    timing: Timing
    notices: list[Notice]

    @property
    def steps(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def series(self) -> Ints:
        """(T,): each step's."""
        return np.arange(len(self.names)).repeat(np.diff(self.starts))

    @cached_property
    def positions(self) -> Ints:
        return np.arange(self.steps) - self.starts[self.series]

    def times_at(self, steps: Ints) -> Times | None:
        """Counted from the last known time in the series, or from its first. None if unknown."""
        if self.times is None:
            return None
        own, last = self.series[steps], len(self.known) - 1
        near = (np.searchsorted(self.known, steps, "right") - 1).clip(0)
        near = (near + (self.series[self.known[near]] < own)).clip(0, last)
        if (self.series[self.known[near]] != own).any():
            return None
        if not (ahead := steps - self.known[near]).any():
            return self.times.take(near)
        if self.spacing is None:
            return None
        return self.spacing.after(
            self.times.take(near), ahead, self.timing.time_zone, self.timing.day
        )

    def calendar(self, part: Calendar) -> Ints | None:
        times = self.times_at(np.arange(self.steps))
        return times.calendar(part) if times and times.are_dates else None


def timeline_of(
    rows: TimedRows,
    timing: Timing,
    earlier: Mapping[str | None, Earlier] | None = None,
    least: int = 0,
) -> Timeline:
    """Place each row at a step of its series, after any `earlier` steps.

    least: the steps that each series has after its lead, if its rows make fewer.
    """
    earlier = earlier or {}
    names, series = _series_of(rows, timing, earlier)
    leads = np.array([earlier[name].steps if name in earlier else 0 for name in names], np.int64)
    dated = [at for at, n in enumerate(names) if n in earlier and earlier[n].time is not None]
    lasts = _last_times([earlier[names[at]].time for at in dated], timing)
    ends = np.full(len(names), -np.inf)
    ends[dated] = lasts.instants if lasts else ()
    times, timing, notices = _times_of(rows, series, timing, ends)
    _require_alike(lasts, times)

    if times is None:
        order, spacing = np.argsort(series, kind="stable"), None
        gaps = np.ones(len(order), np.int64)
        if lasts is not None and timing.step is not None:
            spacing = Spacing.parsed(timing.step, lasts.are_dates).readings(lasts)[0]
    else:
        order = np.lexsort((times.instants, series))
        column, numbers = rows.time[0][0], rows.numbers[order]
        pairs = Neighbours(column, numbers, series[order], times.take(order), dated, lasts)
        spacing, gaps, times = pairs.spaced(timing, notices)
        timing = timing.model_copy(update={"step": spacing.spelt if spacing else None})
        if spacing and spacing.unit == "month":
            timing = timing.model_copy(update={"day": late_day(times) or timing.day})
    own = series[order]
    lengths = np.maximum(np.bincount(own, gaps, len(names)).astype(np.int64), least) + leads
    starts = np.concatenate([[0], lengths.cumsum()])
    reached = gaps.cumsum()
    before = np.append(0, reached)[np.searchsorted(own, own)]
    steps = starts[own] + leads[own] + reached - before - 1
    places = np.empty_like(steps)
    places[order] = steps

    known = (starts[:-1] + leads - 1)[dated]
    if times is not None:
        known, times = np.append(known, steps), times.preceded_by(lasts)
    if (times := times or lasts) is not None:
        known, times = np.sort(known), times.take(np.argsort(known))
    return Timeline(places, starts, leads, names, known, times, spacing, timing, notices)


def timeline_of_some(rows: TimedRows, kept: Ints, timing: Timing) -> Timeline:
    """Of the `kept` rows. Where only their order places them, each of the others skips a step."""
    by_order = not rows.time and len(kept) < len(rows.numbers)
    times, sequence = rows.time, rows.sequence
    if by_order:
        cells = sequence.to_pandas() if sequence else np.zeros(len(rows.numbers))
        places = pd.Series(rows.numbers).groupby(cells).cumcount() + 1
        times = [("the rows' order", pa.array(places).cast(pa.string()))]
    some = TimedRows(
        rows.numbers[kept],
        [(name, own.take(kept)) for name, own in times],
        sequence.take(kept) if sequence else None,
    )
    if not by_order:
        return timeline_of(some, timing)
    line = timeline_of(some, Timing(sequence=timing.sequence, step=1, time_format="number"))
    notices = [replace(own, column=None, option="weights") for own in line.notices]
    return replace(
        line, known=line.known[:0], times=None, spacing=None, timing=timing, notices=notices
    )


def _require_cells(rows: TimedRows, column: str, cells: pa.Array, option: str) -> None:
    if (at := pc.index(cells, "").as_py()) >= 0:
        row = int(rows.numbers[at])
        message = f"Row {row:,} has nothing in {quoted(column)}, so it has no place in a series."
        raise InvalidInput("missing_time", message, column=column, row=row, option=option)


def _series_of(
    rows: TimedRows, timing: Timing, earlier: Mapping[str | None, Earlier]
) -> tuple[list[str | None], Ints]:
    count = len(rows.numbers)
    if rows.sequence is None:
        if count and len(earlier) > 1:
            message = (
                f"There are several series, {listing(earlier, 3)}, so each row needs the column "
                f"{quoted(timing.sequence or 'that `sequence` names')}."
            )
            raise InvalidInput("missing_time", message, column=timing.sequence, option="sequence")
        return list(earlier) or [None], np.zeros(count, np.int64)
    _require_cells(rows, timing.sequence or "", rows.sequence, "sequence")
    if None in earlier:
        message = "The earlier rows named no series, so these, which do, cannot continue them."
        raise InvalidInput("invalid_state", message, column=timing.sequence, option="sequence")
    coded = rows.sequence.dictionary_encode()
    labels = [canonical(label) for label in coded.dictionary.to_pylist()]
    names = sorted({*labels, *filter(None, earlier)})
    number = {name: at for at, name in enumerate(names)}
    return [*names], np.array([number[own] for own in labels], np.int64)[coded.indices.to_numpy()]


def _times_of(
    rows: TimedRows, series: Ints, timing: Timing, ends: Floats
) -> tuple[Times | None, Timing, list[Notice]]:
    """ends: by series, the instant of its last earlier row."""
    if not rows.time or not len(rows.numbers):
        return None, timing, []
    for name, cells in rows.time:
        _require_cells(rows, name, cells, "time")
    times, time_format, notices, digits = read_times(
        rows.time, rows.numbers, timing.time_format, timing.clock_digits
    )
    if timing.time_zone and not times.are_dates:
        message = "The times are plain numbers, which have no zone. `time_format` makes dates."
        raise InvalidInput("invalid_time", message, option="time_zone")
    if timing.time_zone and time_format in ("unix", "unix_ms") and times.offsets is None:
        times = replace(times, offsets=np.zeros_like(times.local))
    if timing.time_zone:
        times = _localised(rows, times, series, timing.time_zone, ends, notices)
        times = times.in_zone(timing.time_zone)
    return (
        times,
        timing.model_copy(update={"time_format": time_format, "clock_digits": digits}),
        notices,
    )


def _localised(
    rows: TimedRows, times: Times, series: Ints, zone: str, ends: Floats, notices: list[Notice]
) -> Times:
    """Of two rows at a time that occurs twice as the clocks go back, the rows' order tells which is
    the earlier."""
    if times.offsets is not None:
        return times
    table = pd.DataFrame({"series": series, "time": times.local})
    moves = table.groupby("series")["time"].diff()
    rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
    repeats = table.duplicated(keep="last" if falls > rises else "first").to_numpy()
    if repeats.any() and min(rises, falls) > repeats.sum():
        row = int(rows.numbers[repeats.argmax()])
        message = (
            f"The time of row {row:,} occurs twice as the clocks go back, and the rows are in no "
            "order that tells which is which. Offsets from UTC would."
        )
        notices.append(Notice("repeated_hour", message, row=row, option="time"))
    local = pd.DatetimeIndex(times.local.view("datetime64[us]"))
    earliest = local.tz_localize(zone_named(zone), np.ones(len(local), np.bool_), "NaT")
    is_first = ~repeats & (earliest.tz_convert(None).to_numpy().view(np.int64) > ends[series])
    found = local.tz_localize(zone_named(zone), is_first, "NaT")
    if found.hasnans:
        row = int(rows.numbers[at := int(found.isna().argmax())])
        message = (
            f"The time of row {row:,}, {times.take(slice(at, at + 1)).spelt()[0]}, does not exist "
            f"in {quoted(zone)}, whose clocks went forward. The file may not follow that zone."
        )
        raise InvalidInput("invalid_time", message, row=row, option="time_zone")
    return Times(times.local, times.local - found.tz_convert(None).to_numpy().view(np.int64))


def _last_times(spelt: list[str | float | None], timing: Timing) -> Times | None:
    if not spelt:
        return None
    cells, dated = pa.array(map(str, spelt), pa.string()), isinstance(spelt[0], str)
    try:
        found = read_times([("time", cells)], np.arange(len(spelt)), None if dated else "number")[0]
    except InvalidInput:
        raise InvalidInput(
            "invalid_state", "A `time` of `state` is none.", option="state"
        ) from None
    return found.in_zone(timing.time_zone) if timing.time_zone and found.are_dates else found


def _require_alike(lasts: Times | None, times: Times | None) -> None:
    if lasts and times and len({(t.are_dates, t.offsets is None) for t in (lasts, times)}) > 1:
        message = (
            f"The earlier rows ended at {quoted(lasts.spelt()[0])}, and these spell their times "
            "otherwise: as a date or a number, or with or without an offset from UTC."
        )
        raise InvalidInput("invalid_time", message, option="time")
