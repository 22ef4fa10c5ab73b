"""Time columns as people store them give the same steps, or a message that names the cause."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from engine.errors import Refusal
from engine.timing.options import TimeOptions
from engine.timing.timeline import TimedRows, timeline_of

STEPS = np.delete(np.arange(60), [7, 30, 31])
HOURS = pd.date_range("2024-02-27 20:00", periods=60, freq="h")[STEPS]
MONTHS = pd.date_range("2019-11-01", periods=60, freq="MS")[STEPS]
ROME = pd.date_range("2024-10-26 20:00", periods=60, freq="h", tz="Europe/Rome")[STEPS]
SERIAL = (HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)


def placed(*columns, sequence=None, **options):
    names = [f"c{at}" for at in range(len(columns))]
    cells = [(name, pa.array(map(str, own))) for name, own in zip(names, columns, strict=True)]
    rows = TimedRows(np.arange(len(columns[0])) + 1, cells, sequence and pa.array(sequence))
    return timeline_of(rows, TimeOptions(time=names, **options).over(None))


def refusal(*columns, **options):
    with pytest.raises(Refusal) as refused:
        placed(*columns, **options)
    return refused.value.code, refused.value.option


def spelt(line, ahead=0):
    times = line.times_at(line.places)
    return (
        line.spacing.after(times, np.full(len(line.places), ahead), line.timing.time_zone)
    ).spelt()


@pytest.mark.parametrize(
    "columns",
    [
        *(
            [HOURS.strftime(pattern)]
            for pattern in (
                "%Y-%m-%dT%H:%M:%S",
                "%Y-%m-%d %H:%M",
                "%Y/%m/%d %H:%M:%S.000",
                "%d/%m/%Y %H:%M",
                "%m/%d/%y %I:%M %p",
                "%d.%m.%Y %H.%M.%S",
                "%d-%b-%Y %H:%M",
                "%a, %d %b %Y %H:%M:%S",
                "%B %d, %Y %I %p",
                "%Y%m%dT%H%M%S",
                "%Y%m%d%H",
            )
        ),
        [HOURS.strftime("%d/%m/%Y"), HOURS.strftime("%H.%M.%S")],
        [HOURS.strftime("%Y-%m-%d 00:00:00"), HOURS.hour],
        [HOURS.strftime("%Y%m%d"), HOURS.hour * 100],
        [SERIAL.astype(int), HOURS.hour / 24],
        [HOURS.year, HOURS.month, HOURS.day, HOURS.hour],
        [SERIAL],
        [SERIAL.to_numpy().round(4)],
        [HOURS.as_unit("s").asi8],
        [HOURS.as_unit("ms").asi8],
    ],
    ids=lambda columns: " ".join(str(own[0]) for own in columns),
)
def test_hours_in_any_spelling_and_order(columns):
    order = np.random.default_rng(0).permutation(len(STEPS))
    line = placed(*(np.asarray(own)[order] for own in columns))
    assert (line.timing.step, line.places.tolist()) == ("1 hour", STEPS[order].tolist())
    assert spelt(line) == [*HOURS[order].strftime("%Y-%m-%dT%H:%M:%S")]
    assert line.calendar("hour").tolist() == [(20 + step) % 24 for step in range(60)]
    assert line.calendar("weekday")[STEPS].tolist() == [*HOURS.day_of_week]


@pytest.mark.parametrize(
    "columns",
    [
        *(
            [MONTHS.strftime(own)]
            for own in ("%Y-%m", "%Y-%m-%d", "%b %Y", "%m/%Y", "%Y%m", "%YM%m")
        ),
        [(MONTHS + pd.offsets.MonthEnd()).strftime("%d/%m/%Y")],
        [MONTHS.year, MONTHS.strftime("%B")],
        [(MONTHS - pd.Timestamp("1899-12-30")).days],
    ],
    ids=lambda columns: " ".join(str(own[0]) for own in columns),
)
def test_months(columns):
    line = placed(*columns)
    assert (line.timing.step, line.places.tolist()) == ("1 month", STEPS.tolist())
    assert line.calendar("month").tolist() == [(10 + step) % 12 for step in range(60)]


@pytest.mark.parametrize(
    ("cells", "step", "places", "after"),
    [
        ([1871, 1872, 1874], 1, [0, 1, 3], 1875),
        ([10, 20, 40, 50], 10, [0, 1, 3, 4], 60),
        ([0.1, 0.2, 0.3, 0.5], 0.1, [0, 1, 2, 4], 0.6),
        ([1949, 1949.083, 1949.167, 1949.25, 1949.5], 1 / 12, [0, 1, 2, 3, 6], 1949.58333333333),
        (["2020 Q4", "2021-Q1", "Q3 2021"], "1 quarter", [0, 1, 3], "2021-10-01T00:00:00"),
        (["2020-W52", "2020-W53", "2021-W01"], "1 week", [0, 1, 2], "2021-01-11T00:00:00"),
        (["2023-12-31", "2024-01-31"], "1 month", [0, 1], "2024-02-29T00:00:00"),
        (["2020-03-01", "2021-03-01"], "1 year", [0, 1], "2022-03-01T00:00:00"),
        ([20240130, 20240131, 20240201], "1 day", [0, 1, 2], "2024-02-02T00:00:00"),
        (["2024-01-01 23:00", "2024-01-01 24:00"], "1 hour", [0, 1], "2024-01-02T01:00:00"),
        (["2024-01-01 0:00:00.25", "2024-01-01 0:00:00.5"], "250 milliseconds", [0, 1], None),
        (
            ["2024-01-01 1:00", "2024-01-01 1:59:59.995", "2024-01-01 3:00"],
            "1 hour",
            [0, 1, 2],
            None,
        ),
    ],
)
def test_other_steps(cells, step, places, after):
    line = placed(cells)
    assert (line.timing.step, line.places.tolist()) == (step, places)
    assert after in (None, spelt(line, 1)[-1])
    assert placed(cells, step=step).places.tolist() == places


def test_business_days_are_said_and_can_be_overruled():
    days = pd.bdate_range("2024-01-01", periods=25).delete(10).strftime("%Y-%m-%d")
    line = placed(days)
    assert (line.steps, spelt(line, 1)[-1]) == (25, "2024-02-05T00:00:00")
    assert [own.code for own in line.notices] == ["business_days", "skipped_steps"]
    assert placed(days, step="1d").steps == 33


def test_clock_changes():
    for line in (placed(ROME), placed(ROME.tz_localize(None), time_zone="Europe/Rome")):
        assert line.places.tolist() == STEPS.tolist()
        assert line.calendar("hour")[STEPS].tolist() == [*ROME.hour]
    in_utc = placed(ROME.tz_convert("UTC").strftime("%Y-%m-%dT%H:%MZ"), time_zone="Europe/Rome")
    assert spelt(in_utc) == [own.isoformat() for own in ROME]
    whole = pd.date_range("2024-10-26 20:00", periods=30, freq="h", tz="Europe/Rome")
    assert refusal(whole.tz_localize(None)) == ("duplicate_time", "time_zone")
    assert placed(whole.tz_localize(None), time_zone="Europe/Rome").places.tolist() == [*range(30)]
    days = pd.date_range("2024-03-28", periods=6, tz="Europe/Rome")
    assert (placed(days).timing.step, placed(days).steps) == ("1 day", 6)
    assert spelt(placed(days[:2], time_zone="Europe/Rome"), 4)[-1] == days[-1].isoformat()
    assert (
        refusal(["2024-03-31 01:00", "2024-03-31 02:00"], time_zone="Europe/Rome")[1] == "time_zone"
    )


def test_day_and_month_are_never_guessed():
    cells = ["01/02/2024", "01/03/2024", "01/04/2024"]
    assert refusal(cells) == ("ambiguous_dates", "time_format")
    assert placed(cells, time_format="day_first").timing.step == "1 month"
    assert placed(cells, time_format="%m/%d/%Y").timing.step == "1 day"
    for pattern in ("%d/%m/%Y", "%d/%m/%Y %H.%M"):
        assert placed(cells, ["18.00"] * 3, time_format=pattern).timing.step == "1 month"
    assert placed(["13/01/2024", "14/01/2024"]).timing.time_format == "day_first"
    assert refusal(["13/01/2024", "01/14/2024"]) == ("invalid_time", "time_format")


def test_numbers_that_are_read_as_dates_are_said():
    assert [own.code for own in placed([45000, 45001]).notices] == ["time_format_guessed"]
    assert not placed([45000, 45001], time_format="number").times.are_dates


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["2024-01-01", "2024-01-02", "2024-01-02"], {}, ("duplicate_time", "sequence")),
        ([*HOURS.astype(str), "2024-03-01 07:30:00"], {}, ("irregular_times", "step")),
        (np.random.default_rng(0).exponential(size=50).cumsum(), {}, ("irregular_times", "step")),
        ([*HOURS.astype(str), "2042-03-01 07:00:00"], {}, ("too_many_steps", "step")),
        ([1, 2, 1e99], {}, ("irregular_times", "step")),
        (HOURS, {"step": "1 day"}, ("duplicate_time", "step")),
        (HOURS, {"step": 2}, ("invalid_step", "step")),
        (HOURS, {"step": "a fortnight"}, ("invalid_step", "step")),
        ([1, 2], {"step": "1 hour"}, ("invalid_step", "step")),
        (["2024-01-01", ""], {}, ("missing_time", "time")),
        (["2024-01-01", "soon"], {}, ("invalid_time", "time_format")),
        (["2023-02-28", "2023-02-29"], {}, ("invalid_time", "time_format")),
        (["23:00", "00:00"], {}, ("invalid_time", "time_format")),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], {}, ("invalid_time", "time_format")),
        (HOURS, {"time_format": "dd/mm/yyyy"}, ("invalid_request", "time_format")),
        (HOURS, {"time_zone": "../Rome"}, ("invalid_request", "time_zone")),
    ],
)
def test_refusals_name_the_option(cells, options, expected):
    assert refusal(cells, **options) == expected


def test_a_given_step_rounds_and_says_so():
    jittered = HOURS + pd.to_timedelta(
        np.random.default_rng(0).integers(-200, 200, len(HOURS)), "s"
    )
    assert refusal(jittered) == ("irregular_times", "step")
    line = placed(jittered, step="PT1H")
    assert line.places.tolist() == STEPS.tolist() and line.notices[0].code == "times_rounded"
    assert spelt(line) == [*HOURS.strftime("%Y-%m-%dT%H:%M:%S")]


def test_series_of_any_length_share_one_step():
    line = placed([5, 3, 9, 7, 3], sequence=["b", "b", "b", "1.0", "a"])
    assert (line.names, line.timing.step) == (["1", "a", "b"], 2)
    assert (line.places.tolist(), line.positions.tolist()) == ([3, 2, 5, 0, 1], [0, 0, 0, 1, 2, 3])
