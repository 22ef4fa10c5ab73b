"""The step between the rows of a series: reading it, inferring it, and counting in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags, Floats, Ints
from engine.errors import InvalidInput, quoted
from engine.timing.times import DAY, EARLIEST, HOUR, LATEST, MINUTE, SECOND, Times

Unit = Literal["number", "microsecond", "month", "business day"]

_UNITS: dict[str, tuple[Unit, int, str]] = {
    "year": ("month", 12, "y yr a ys ye annual"),
    "quarter": ("month", 3, "q qs qe"),
    "month": ("month", 1, "M mo mon MS ME"),
    "business day": ("business day", 1, "b weekday"),
    "week": ("microsecond", 7 * DAY, "w wk"),
    "day": ("microsecond", DAY, "d daily"),
    "hour": ("microsecond", HOUR, "h hr"),
    "minute": ("microsecond", MINUTE, "m min t"),
    "second": ("microsecond", SECOND, "s sec"),
    "millisecond": ("microsecond", 1000, "ms"),
    "microsecond": ("microsecond", 1, "us"),
}
_BY_SPELLING = {
    spelling: (unit, size)
    for name, (unit, size, short) in _UNITS.items()
    for spelling in (name, f"{name}s", f"{name}ly", *short.split())
}
_SPELT = re.compile(r"(?P<iso>PT?)?(?P<count>\d+\.?\d*)? ?(?P<unit>[A-Za-z_ ]*)")

_NEAR = 0.02
"""Of a step, for numbers such as 1949.083 that were rounded when they were written."""
_MOST_USUAL_SKIP, _LEAST_SHARE, _WEEKENDS = 4, 0.1, 3


@dataclass(frozen=True)
class Spacing:
    """The length of one step.

    by_the_wall: a step lasts longer or shorter when the clocks change, as a day does.
    """

    unit: Unit
    size: float
    by_the_wall: bool = False

    @classmethod
    def parsed(cls, step: str | float, dates: bool) -> Self:
        found = _SPELT.fullmatch(step.strip()) if isinstance(step, str) else None
        if not isinstance(step, str) or (found and found["count"] and not found["unit"]):
            if not dates and float(step) > 0:
                return cls("number", float(step))
            fault = "The times are dates, so `step` needs a unit, as in '1 hour'"
        elif not dates:
            fault = "The times are plain numbers, so `step` is one too, unless `time_format` says"
            fault += " how they stand for dates"
        else:
            name = found["unit"].replace("_", " ") if found else ""
            name = name.lower() if found and found["iso"] == "PT" else name
            unit, each = _BY_SPELLING.get(name) or _BY_SPELLING.get(name.lower(), ("number", 0))
            size = round(each * float((found and found["count"]) or 1), 6)
            if 1 <= size < 1e17 and size % 1 == 0:
                return cls(unit, size)
            fault = "`step` is a count and a unit, as in '15 minutes', '1 month' or 'business day'"
        raise InvalidInput("invalid_step", f"{fault}. It is {quoted(step)}.", option="step")

    @property
    def spelt(self) -> str | float:
        if self.unit == "number":
            return self.size
        fitting = ((name, each) for name, (unit, each, _) in _UNITS.items() if unit == self.unit)
        name, each = next((name, each) for name, each in fitting if self.size % each == 0)
        return f"{self.size // each:.0f} {name}{'s' * (self.size > each)}"

    def readings(self, times: Times) -> list[Self]:
        """By the wall and by UTC, the likelier first."""
        both = [replace(self, by_the_wall=wall) for wall in (False, True)]
        if self.unit != "microsecond" or times.offsets is None:
            return both[1:]
        return both[::-1] if self.size % DAY == 0 else both

    def ticks(self, times: Times) -> NDArray[Any]:
        if self.unit == "month":
            return times.dates("M").view(np.int64)
        if self.unit == "business day":
            return np.busday_count(np.datetime64("1970-01-01"), times.dates("D"))
        return times.local if self.by_the_wall else times.instants

    def between(self, before: Times, after: Times) -> tuple[Floats, Flags]:
        """The whole steps from each time to the next, and whether that is all that parts them."""
        gaps = self.ticks(after) - self.ticks(before)
        steps = np.rint(gaps / self.size)
        if self.unit == "number":
            return steps, abs(gaps / self.size - steps) <= _NEAR
        exact = gaps % int(self.size) == 0
        if self.unit != "microsecond":
            exact &= (after.local - before.local) % DAY == 0
        if self.unit == "business day":
            exact &= np.is_busday(before.dates("D")) & np.is_busday(after.dates("D"))
        if self.unit == "month":
            (day, is_last), (next_day, next_is_last) = _days(before), _days(after)
            exact &= (day == next_day) | np.where(day < next_day, is_last, next_is_last)
        return steps, exact

    def rounded(self, times: Times) -> Times:
        """Each time at the nearest step. A month or a business day is the one that holds it."""
        if self.unit == "business day":
            days = np.busday_offset(times.dates("D"), 0, "backward")
            return replace(times, local=days.view(np.int64) * DAY)
        if self.unit == "month":
            months = self.ticks(times) // int(self.size) * int(self.size)
            return replace(times, local=_first_days(months) * DAY)
        if self.unit == "microsecond" and self.size == DAY:
            return replace(times, local=times.local // DAY * DAY)
        turns = np.exp(2j * np.pi * (times.local % self.size / self.size)).mean()
        phase = np.angle(turns) / (2 * np.pi) if abs(turns) > 0.5 else 0.0
        phase = round(phase * 12) / 12 * self.size
        if self.unit == "number":
            return Times(np.rint((times.local - phase) / self.size) * self.size + phase)
        size, shift = int(self.size), int(phase)
        return replace(times, local=(times.local - shift + size // 2) // size * size + shift)

    def after(self, times: Times, steps: Ints, zone: str | None, day: int | None = None) -> Times:
        """Without a zone, a time keeps the offset of the one that it is counted from.

        day: of the month, that a month's last day stands for. By default the last.
        """
        if self.unit == "number":
            return Times(times.local + steps * self.size)
        length = self.size * {"month": 31 * DAY, "business day": 1.4 * DAY}.get(self.unit, 1)
        if ((reached := times.local + steps * float(length)) >= LATEST).any() or (
            reached < EARLIEST
        ).any():
            raise InvalidInput("invalid_time", "The steps run past the year 9999.", option="steps")
        steps, of_day = steps * int(self.size), times.local % DAY
        if self.unit == "microsecond":
            moved = replace(times, local=times.local + steps)
            if zone and not self.by_the_wall:
                return moved.in_zone(zone)
        elif self.unit == "business day":
            days = np.busday_offset(times.dates("D"), steps, "backward").view(np.int64)
            moved = replace(times, local=days * DAY + of_day)
        else:
            (own, is_last), months = _days(times), self.ticks(times) + steps
            first, last = _first_days(months), _first_days(months + 1) - 1
            meant = np.where(is_last, day - 1 if day else 30, 0)
            days = np.minimum(
                first + np.where(is_last & (meant < own), 30, np.maximum(meant, own)), last
            )
            moved = replace(times, local=days * DAY + of_day)
        return replace(moved, offsets=moved.in_zone(zone).offsets) if zone else moved


def _first_days(months: Ints) -> Ints:
    return months.view("datetime64[M]").astype("datetime64[D]").view(np.int64)


def _days(times: Times) -> tuple[Ints, Flags]:
    """Each one's day of the month from 0, and whether that is its last."""
    months, days = times.dates("M").view(np.int64), times.local // DAY
    return days - _first_days(months), days + 1 == _first_days(months + 1)


def late_day(times: Times) -> int | None:
    """The 28th, 29th or 30th, if monthly times keep to that day and not to the months' ends."""
    days, is_last = _days(times)
    kept = np.unique(days[~is_last])
    return int(kept[0]) + 1 if len(kept) == 1 and kept[0] >= 27 else None


def require_same_step(asked: str | float | None, kept: str | float | None, code: str) -> None:
    """A model's parameters are those of one step. A number may be asked about in any unit."""
    if asked is None or kept is None:
        return
    dates = [isinstance(own, str) and any(map(str.isalpha, own)) for own in (asked, kept)]
    if len({*dates}) == 1 and Spacing.parsed(asked, dates[0]) != Spacing.parsed(kept, dates[0]):
        message = f"The model's step is {kept}, so it says nothing of steps of {asked}."
        raise InvalidInput(code, f"{message} Fit one with that `step`.", option="step")


def inferred(before: Times, after: Times) -> Spacing | None:
    """The step that all these pairs of neighbouring times are whole multiples of.

    One stray row must not halve the step, and chance must not make it a second. So it has to be
    near the usual gap, and to occur itself if any gap does often.
    """
    for spacing in _candidates(before, after):
        steps, exact = spacing.between(before, after)
        if exact.all() and steps.min() >= 1 and np.median(steps) <= _MOST_USUAL_SKIP:
            commonest = np.unique(steps, return_counts=True)[1].max() / len(steps)
            if (steps == 1).mean() >= _LEAST_SHARE or commonest <= 0.5:
                return spacing
    return None


def _candidates(before: Times, after: Times) -> Iterator[Spacing]:
    if not before.are_dates:
        gaps = after.local - before.local
        if not (gaps % 1).any() and gaps.max() < 2**53:
            yield Spacing("number", float(np.gcd.reduce(gaps.astype(np.int64))), True)
        for rough in (np.median(gaps), np.median(gaps[gaps < 1.5 * gaps.min()])):
            size = gaps.sum() / np.maximum(np.rint(gaps / rough), 1).sum()
            # A twelfth of a year, and not what its rounded multiples average to.
            whole = round(1 / size) if size < 1 else 0
            size = 1 / whole if abs(whole * size - 1) < 1e-3 else float(f"{size:.12g}")
            yield Spacing("number", size, True)
        return
    months = after.dates("M").view(np.int64) - before.dates("M").view(np.int64)
    if months.min() > 0:
        yield Spacing("month", int(np.gcd.reduce(months)), True)
    found = [
        Spacing("microsecond", int(np.gcd.reduce(gaps)), wall)
        for wall, gaps in (
            (False, after.instants - before.instants),
            (True, after.local - before.local),
        )
        if gaps.min() > 0
    ]
    found.sort(key=lambda own: (-own.size, own.by_the_wall != (own.size % DAY == 0)))
    if any(own.size == DAY for own in found):
        weekends = (after.calendar("weekday") == 0) & (after.local - before.local == 3 * DAY)
        if weekends.sum() >= _WEEKENDS:
            yield Spacing("business day", 1, True)
    yield from found
