"""Points in time: dates with their offsets from UTC, or plain numbers."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.arrays import Flags, Ints
from engine.errors import InvalidInput, quoted

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
EARLIEST, LATEST = (int(np.datetime64(day, "us").view(np.int64)) for day in ("0001", "10000"))

Calendar = Literal["hour", "weekday", "month"]
CALENDAR_STATES: dict[Calendar, tuple[str, ...]] = {
    "hour": tuple(map(str, range(24))),
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": (
        *("January", "February", "March", "April", "May", "June", "July", "August"),
        *("September", "October", "November", "December"),
    ),
}


@dataclass(frozen=True, eq=False)
class Times:
    """The times of N rows.

    local: (N,), whole microseconds from 1970 as a clock on the wall shows them, or floats.

    offsets: (N,), what that clock is ahead of UTC, if that is known.
    """

    local: NDArray[Any]
    offsets: Ints | None = None

    @property
    def are_dates(self) -> bool:
        return self.local.dtype.kind == "i"

    @property
    def instants(self) -> NDArray[Any]:
        return self.local if self.offsets is None else self.local - self.offsets

    def take(self, rows: Ints | Flags | slice) -> Self:
        return type(self)(self.local[rows], None if self.offsets is None else self.offsets[rows])

    def preceded_by(self, first: Self | None) -> Self:
        """`first`, if any, and then these."""
        if first is None:
            return self
        offsets = None
        if first.offsets is not None and self.offsets is not None:
            offsets = np.append(first.offsets, self.offsets)
        return type(self)(np.append(first.local, self.local), offsets)

    def dates(self, unit: str) -> NDArray[Any]:
        return self.local.view("datetime64[us]").astype(f"datetime64[{unit}]")

    def calendar(self, part: Calendar) -> Ints:
        """Positions in `CALENDAR_STATES`."""
        if part == "month":
            return self.dates("M").view(np.int64) % 12
        return self.local // HOUR % 24 if part == "hour" else (self.local // DAY + 3) % 7

    def in_zone(self, name: str) -> Self:
        """The same instants, by that zone's clocks."""
        utc = pd.DatetimeIndex(self.instants.view("datetime64[us]"), tz="UTC")
        local = utc.tz_convert(zone_named(name)).tz_localize(None).to_numpy().view(np.int64)
        return replace(self, local=local, offsets=local - self.instants)

    def spelt(self) -> list[Any]:
        """As ISO 8601 or as numbers, in one form for them all."""
        if not self.are_dates:
            return [int(x) if x.is_integer() else float(f"{x:.15g}") for x in self.local.tolist()]
        unit = "us" if (self.local % SECOND).any() else "s"
        texts = np.datetime_as_string(self.dates(unit)).tolist()
        if self.offsets is None:
            return texts
        ends = {own: spelt_offset(own) for own in np.unique(self.offsets).tolist()}
        return [text + ends[own] for text, own in zip(texts, self.offsets.tolist(), strict=True)]


def spelt_offset(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        message = f"There is no time zone {quoted(name)}. Name one as in `Europe/Rome`."
        raise InvalidInput("invalid_request", message, option="time_zone") from None
