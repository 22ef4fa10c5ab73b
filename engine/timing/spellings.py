"""Reading the cells of time columns, as people and spreadsheets spell them."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Flags, Floats, Ints
from engine.cost import Cost, afford
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.timing.times import (
    CALENDAR_STATES,
    DAY,
    EARLIEST,
    HOUR,
    LATEST,
    MINUTE,
    SECOND,
    Times,
)

_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<name>[a-z]{3,9})\.?"
_YEAR, _SHORT_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_ISO = rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)"
_DAYS = (
    _ISO,
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<former>\d\d?)[-/.] ?(?P<latter>\d\d?)[-/.] ?{_SHORT_YEAR}",
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_SHORT_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_SHORT_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
)
_PERIODS = (
    rf"{_YEAR}[-/m](?P<month>\d\d?)",
    rf"(?P<month>\d\d?)[-/]{_YEAR}",
    rf"{_NAME},?[-/ ]{_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}",
    rf"{_YEAR}[-: ]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-/ ]{_YEAR}",
    rf"{_YEAR}-?w(?P<week>\d\d)",
)
_SPELLINGS = [*(rf"{_WEEKDAY}{day}(?:(?:t|,? |_){_CLOCK})?" for day in _DAYS), *_PERIODS]
_NUMBER = r"^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?$"
_MONTH_NAMES = [name.lower() for name in CALENDAR_STATES["month"]]

_SERIAL_ZERO = -25_569 * DAY
"""30 December 1899."""
_NUMBERED = {"serial": (DAY, _SERIAL_ZERO), "unix": (SECOND, 0), "unix_ms": (SECOND // 1000, 0)}
_USUAL_RANGES = {"serial": (2e4, 6e4), "unix": (5e8, 4e9), "unix_ms": (5e11, 4e12)}
_RUN_TOGETHER = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NAMED_FORMATS = "day_first", "month_first", "number", *_NUMBERED
_LAST_SHORT_YEAR = 68
_PARTS = "month", "day", "hour", "minute", "second"


class Read(NamedTuple):
    """The times that were read, and how.

    time_format, clock_digits: with them any other rows of the same table are read alike.
    """

    times: Times
    time_format: str | None
    notices: list[Notice]
    clock_digits: int | None = None


class _Texts:
    """A column's distinct cells. indices: each row's among them."""

    def __init__(self, column: str, cells: pa.Array, row_numbers: Ints) -> None:
        coded, self.column, self._row_numbers = cells.dictionary_encode(), column, row_numbers
        self.labels, self.indices = coded.dictionary, coded.indices.to_numpy()
        afford(Cost(1e-5 * len(self.labels), 400 * len(self.labels)), "Send fewer rows.")
        self.plain = pc.replace_substring_regex(pc.utf8_lower(self.labels), r"[\s\p{Zs}]+", " ")

    def numbers(self) -> Floats | None:
        if pc.all(pc.match_substring_regex(self.plain, _NUMBER)).as_py():
            return self.plain.cast(pa.float64()).to_numpy()
        return None

    def refuse(self, wrong: Flags, fault: str, code: str = "invalid_time") -> None:
        """wrong: by distinct cell."""
        if wrong.any():
            at = int(wrong[self.indices].argmax())
            label, row = self.labels[self.indices[at]].as_py(), int(self._row_numbers[at])
            message = f"Row {row:,} has {quoted(label)} in {quoted(self.column)}, {fault}"
            raise InvalidInput(code, message, column=self.column, row=row, option="time_format")


def read_times(
    columns: Sequence[tuple[str, pa.Array]],
    row_numbers: Ints,
    time_format: str | None,
    clock_digits: int | None = None,
) -> Read:
    """Each row's time, from one column or several.

    columns: names, and cells as trimmed text. row_numbers: for messages.
    """
    if time_format and "%" not in time_format and time_format not in _NAMED_FORMATS:
        message = (
            f"`time_format` is {listing(_NAMED_FORMATS)} or a pattern such as '%d/%m/%Y', not "
            f"{quoted(time_format)}."
        )
        raise InvalidInput("invalid_request", message, option="time_format")
    first, *others = each = [_Texts(name, cells, row_numbers) for name, cells in columns]
    if not others:
        return _read(first, time_format)
    if time_format and "%" in time_format:
        whole = pc.binary_join_element_wise(*(cells for _, cells in columns), " ")
        if _by_pattern(whole[0].as_py(), time_format):
            return _read(_Texts(first.column, whole, row_numbers), time_format)
    if pc.all(pc.match_substring_regex(first.plain, r"^\d{4}$")).as_py():
        return _read(_Texts(first.column, _from_parts(each), row_numbers), None)
    if len(others) > 1:
        message = "Several `time` columns are a date and a time of day, or a year, a month, a day "
        raise InvalidInput("invalid_time", message + "and so on, in that order.", option="time")
    days = _read(first, time_format or ("serial" if _looks_serial(first.numbers()) else None))
    if not days.times.are_dates:
        first.refuse(np.ones(len(first.labels), np.bool_), "which is no date to add a time to.")
    digits = _clock_digits(others[0], clock_digits)
    clock = _times_of_day(others[0], digits).take(others[0].indices)
    offsets = days.times.offsets if clock.offsets is None else clock.offsets
    times = Times(days.times.local // DAY * DAY + clock.local, offsets)
    return days._replace(times=times, clock_digits=digits)


def _read(texts: _Texts, time_format: str | None) -> Read:
    numbers, notices = texts.numbers(), list[Notice]()
    if numbers is not None and time_format in (None, "day_first", "month_first"):
        time_format = _guessed_format(texts, numbers, notices)
    if time_format == "number":
        if numbers is None:
            wrong = ~_flags(pc.match_substring_regex(texts.plain, _NUMBER))
            texts.refuse(wrong, "but these times are plain numbers.")
        assert numbers is not None
        found = Times(numbers + 0.0)
    elif numbers is not None and time_format in _NUMBERED:
        found = _from_numbers(texts, numbers, time_format)
    elif time_format and "%" in time_format:
        found = _from_pattern(texts, time_format)
    else:
        found, time_format = _from_spellings(texts, time_format, notices)
    return Read(found.take(texts.indices), time_format, notices)


def _flags(array: pa.Array) -> Flags:
    return array.to_numpy(zero_copy_only=False)


def _looks_serial(numbers: Floats | None) -> bool:
    low, high = _USUAL_RANGES["serial"]
    return numbers is not None and low <= numbers.min() and numbers.max() < high


def _guessed_format(texts: _Texts, numbers: Floats, notices: list[Notice]) -> str:
    labels, low, high = texts.labels, numbers.min(), numbers.max()
    found = [name for name, (a, b) in _USUAL_RANGES.items() if a <= low and high < b]
    pattern = _RUN_TOGETHER.get(digits := len(labels[0].as_py()))
    dated = pattern and low >= 18 * 10 ** (digits - 2) and high < 22 * 10 ** (digits - 2)
    if pattern and dated and all(_by_pattern(label, pattern) for label in labels.to_pylist()):
        found = [pattern]
    if not found:
        return "number"
    message = (
        f"The numbers in {quoted(texts.column)} were read as dates, with the `time_format` "
        f"{quoted(found[0])}. If they only count steps, set it to `number`."
    )
    notices.append(
        Notice("time_format_guessed", message, column=texts.column, option="time_format")
    )
    return found[0]


def _from_numbers(texts: _Texts, numbers: Floats, time_format: str) -> Times:
    unit, zero = _NUMBERED[time_format]
    rough = numbers * unit + zero
    texts.refuse((rough < EARLIEST) | (rough >= LATEST), f"which is no {time_format} date.")
    whole = np.floor(numbers)
    part = _of_a_day(texts, numbers - whole) if unit == DAY else np.rint((numbers - whole) * unit)
    return Times(whole.astype(np.int64) * unit + zero + part.astype(np.int64))


def _of_a_day(texts: _Texts, shares: Floats) -> Ints:
    """Rounded to what so many decimals can tell apart: 0.0417 is one o'clock."""
    if np.allclose(minutes := shares * (DAY // MINUTE), np.rint(minutes), 0, 1e-6):
        return np.rint(minutes).astype(np.int64) * MINUTE
    decimals = pc.max(pc.utf8_length(pc.replace_substring_regex(texts.plain, r"^[^.]*\.?", "")))
    units = {2: HOUR, 3: 5 * MINUTE, 4: MINUTE, 5: SECOND, 6: SECOND, 7: SECOND}
    unit = units.get(decimals.as_py(), SECOND // 1000)
    return np.rint(shares * (DAY // unit)).astype(np.int64) * unit


def _by_pattern(label: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(label, pattern)
    except (ValueError, re.error):
        return None


def _from_pattern(texts: _Texts, pattern: str) -> Times:
    """ISO 8601 is read too, since answers and DataFrames spell times so."""
    moments = [_by_pattern(label, pattern) for label in texts.labels.to_pylist()]
    if unread := [at for at, moment in enumerate(moments) if moment is None]:
        if not pc.all(pc.match_substring_regex(texts.plain, f"^{_ISO}")).as_py():
            wrong = np.isin(np.arange(len(moments)), unread)
            texts.refuse(wrong, f"which does not fit the `time_format` {quoted(pattern)}.")
        return _from_spellings(texts, None, [])[0]
    read, tick = [moment for moment in moments if moment], timedelta(microseconds=1)
    local = np.array([moment.replace(tzinfo=None) for moment in read], "datetime64[us]")
    offsets = [(moment.utcoffset() or timedelta()) // tick for moment in read]
    return Times(local.view(np.int64), np.array(offsets) if read[0].tzinfo else None)


class _Fields:
    """The named groups of the first pattern that each text fits, as text."""

    def __init__(self, texts: _Texts, patterns: Sequence[str], fault: str) -> None:
        self._count = len(texts.plain)
        self._found: list[tuple[Ints, pa.StructArray]] = []
        left = np.arange(self._count)
        for pattern in patterns:
            if len(left):
                groups = pc.extract_regex(texts.plain.take(left), f"^(?:{pattern})$")
                self._found.append((left[fits := _flags(groups.is_valid())], groups.filter(fits)))
                left = left[~fits]
        texts.refuse(np.isin(np.arange(self._count), left), fault)

    def each(self, name: str) -> Floats:
        """As a number. NaN where the group is empty."""
        found = np.full(self._count, np.nan)
        for rows, groups in self._found:
            if groups.type.get_field_index(name) >= 0:
                coded = groups.field(name).dictionary_encode()
                read = _READERS.get(name, float)
                values = [read(own) if own else np.nan for own in coded.dictionary.to_pylist()]
                found[rows] = np.array(values, np.float64)[coded.indices.to_numpy()]
        return found


def _month_named(text: str) -> float:
    fitting = (at for at, name in enumerate(_MONTH_NAMES, 1) if name.startswith(text))
    return next(fitting, 0)


def _offset_minutes(text: str) -> float:
    digits = text[1:].replace(":", "")
    return (int(digits[:2]) * 60 + int(digits[2:] or 0)) * (-1 if text[0] == "-" else 1)


_READERS: dict[str, Callable[[str], float]] = {
    "name": _month_named,
    "half": lambda text: 12 * (text == "p"),
    "zone": lambda _: 0,
    "offset": _offset_minutes,
    "part": lambda text: int(text[:6].ljust(6, "0")),
    "year": lambda text: int(text) if len(text) > 2 else -1 - int(text),
}


def _from_spellings(
    texts: _Texts, time_format: str | None, notices: list[Notice]
) -> tuple[Times, str | None]:
    fault = "which is no date or number that can be read. Give its pattern as `time_format`."
    if pc.all(pc.match_substring_regex(texts.plain, f"^{_CLOCK}$")).as_py():
        fault = "a time of day. List its date before it in `time`, or use the rows' order: `true`."
    fields = _Fields(texts, _SPELLINGS, fault)
    years = fields.each("year")
    if (short := years < 0).any():
        years[short] = (
            -1 - years[short] + np.where(-1 - years[short] > _LAST_SHORT_YEAR, 1900, 2000)
        )
        message = (
            f"In {quoted(texts.column)}, the last two digits of a date were read as a year from "
            f"19{_LAST_SHORT_YEAR + 1} to 20{_LAST_SHORT_YEAR}."
        )
        notices.append(Notice("short_years", message, column=texts.column, option="time_format"))
    months = np.fmin(
        np.fmin(fields.each("month"), fields.each("name")), 3 * fields.each("quarter") - 2
    )
    days, former, latter = fields.each("day"), fields.each("former"), fields.each("latter")
    if not np.isnan(former).all():
        if time_format not in ("day_first", "month_first"):
            if short.all():
                _refuse_if_the_year_may_be_first(texts, former, latter, years % 100)
            time_format = _order_of_day_and_month(texts, former, latter)
        day, month = (former, latter) if time_format == "day_first" else (latter, former)
        days, months = np.fmin(days, day), np.fmin(months, month)
    local = _midnights(texts, years, np.nan_to_num(months, nan=1), np.nan_to_num(days, nan=1))
    if (weekly := ~np.isnan(weeks := fields.each("week"))).any():
        texts.refuse((weeks < 1) | (weeks > 53), "which is no week of the year.")
        # Week 1 is the one that holds 4 January.
        fourth = local[weekly] // DAY + 3
        local[weekly] = (fourth - (fourth + 3) % 7 + 7 * (weeks[weekly].astype(np.int64) - 1)) * DAY
    clock = _clock(texts, fields)
    return Times(local + clock.local, clock.offsets), time_format


def _refuse_if_the_year_may_be_first(
    texts: _Texts, first: Floats, second: Floats, last: Floats
) -> None:
    """As in 24-01-31. It may if the dates then lie closer together."""
    valid = (second >= 1) & (second <= 12) & (last >= 1) & (last <= 31)
    if valid.all() and np.ptp(first) < np.ptp(last):
        fault = (
            "where the year may come first or last. Set `time_format` to a pattern such as "
            "'%y-%m-%d', or to `day_first` or `month_first`."
        )
        texts.refuse(valid, fault, "ambiguous_dates")


def _order_of_day_and_month(texts: _Texts, former: Floats, latter: Floats) -> str | None:
    if (former > 12).any() or (latter > 12).any():
        return "day_first" if (former > 12).sum() >= (latter > 12).sum() else "month_first"
    fault = (
        "and no date there tells whether the day or the month comes first. Set `time_format` to "
        "`day_first` or `month_first`."
    )
    texts.refuse(abs(former - latter) > 0, fault, "ambiguous_dates")
    return None


def _midnights(texts: _Texts, years: Floats, months: Floats, days: Floats) -> Ints:
    month = ((years - 1970) * 12 + months - 1).astype(np.int64).view("datetime64[M]")
    found = month.astype("datetime64[D]") + (days - 1).astype(np.int64)
    wrong = (years < 1) | (months < 1) | (months > 12) | (found.astype("datetime64[M]") != month)
    texts.refuse(wrong, "which is no day of the calendar, if it is spelt like the other dates.")
    return found.view(np.int64) * DAY


def _clock(texts: _Texts, fields: _Fields) -> Times:
    hours, minutes, seconds, parts = (
        np.nan_to_num(fields.each(name)) for name in ("hour", "minute", "second", "part")
    )
    wrong = (minutes > 59) | (seconds > 59)
    if (halved := ~np.isnan(halves := fields.each("half"))).any():
        wrong |= halved & (hours > 12)
        hours = np.where(halved, hours % 12 + halves, hours)
    local = (hours * HOUR + minutes * MINUTE + seconds * SECOND + parts).astype(np.int64)
    texts.refuse(wrong | (local > DAY), "which holds no time of day.")
    offsets = np.where(np.isnan(stated := fields.each("offset")), fields.each("zone"), stated)
    if np.isnan(offsets).all():
        return Times(local)
    texts.refuse(np.isnan(offsets), "without the offset from UTC that other rows have.")
    texts.refuse(abs(offsets) > 18 * 60, "whose offset from UTC is too large.")
    return Times(local, offsets.astype(np.int64) * MINUTE)


def _clock_digits(texts: _Texts, kept: int | None) -> int | None:
    """4 for hhmm and 6 for hhmmss, whose leading zeros a number has lost."""
    numbers = texts.numbers()
    if kept or numbers is None or numbers.max() < 100 or (numbers % 1).any():
        return kept
    return 4 if numbers.max() <= 2400 else 6


def _times_of_day(texts: _Texts, digits: int | None) -> Times:
    """A clock, a share of a day, an hour, or hhmm. Spreadsheets put a dummy date before a clock."""
    numbers = texts.numbers()
    if numbers is not None and numbers.min() >= 0 and numbers.max() < 1:
        return Times(_of_a_day(texts, numbers))
    if numbers is not None and digits:
        texts.plain = pc.utf8_lpad(texts.plain, digits, "0")
    fault = "which is no time of day. Give the pattern of both columns as `time_format`."
    return _clock(texts, _Fields(texts, [rf"(?:(?:1899|1900|1970)-\d\d-\d\d[t ])?{_CLOCK}"], fault))


def _part_named(column: str) -> str | None:
    name = column.strip().lower()
    name = {"q": "quarter", "qtr": "quarter", "wk": "week", "doy": "day"}.get(name, name)
    return next((own for own in ("quarter", "day", "week", *_PARTS) if own in name), None)


def _from_parts(columns: Sequence[_Texts]) -> pa.Array:
    """A year, a month or a quarter, a day, an hour and so on, as one text."""
    year, second, *others = (own.plain.take(own.indices) for own in columns)
    named = [_part_named(own.column) for own in columns[1:]]
    if named == ["quarter"]:
        second = pc.binary_join_element_wise("q", pc.utf8_ltrim(second, "q"), "")
    elif named == ["week"]:
        second = pc.binary_join_element_wise(
            "w", pc.utf8_lpad(pc.utf8_ltrim(second, "w"), 2, "0"), ""
        )
    elif any(own not in (None, part) for own, part in zip(named, _PARTS, strict=False)):
        message = (
            "After a year, `time` lists a quarter, an ISO week, or a month, a day, an hour and so "
            f"on in that order, but it has {listing([own.column for own in columns[1:]])}. For "
            "other parts, give their pattern as `time_format`, such as '%Y %j'."
        )
        raise InvalidInput("invalid_time", message, option="time")
    whole = pc.binary_join_element_wise(year, second, *others[:1], "-")
    if clock := [pc.utf8_lpad(own, 2, "0") for own in others[1:]]:
        whole = pc.binary_join_element_wise(whole, pc.binary_join_element_wise(*clock, ":"), " ")
    return whole
