"""Rows and options that could be taken for something else give the right answer, or a message."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from tests.series.test_learning import autoregression, codes, values

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

X = autoregression(300)["x"].to_numpy()
DAYS = pd.date_range("2024-01-01", periods=300)


def fitted(times, graph=(("x", "x", 1),), **fields):
    columns = times if isinstance(times, dict) else {"t": times}
    table = pd.DataFrame(columns).assign(x=lambda own: X[: len(own)])
    return dagfit.fit(table, "mle", graph=graph, **{"time": [*columns]} | fields)


def refusal(ask, *arguments, **fields):
    with pytest.raises(dagfit.InvalidInput) as raised:
        ask(*arguments, **fields)
    return raised.value.code


def times_ahead(model, rows, **fields):
    return [own["time"] for own in model.ask("forecast", rows=rows, **fields)["results"]]


def test_a_history_shorter_than_a_lag_is_told():
    model = fitted(DAYS, [("x", "x", 1), ("x", "x", 7)])
    for count, told in (6, ["short_history"]), (7, []):
        answer = model.ask("forecast", rows=[{"x": 1}] * count, steps=2)
        assert [own["code"] for own in answer["warnings"]] == told


def test_only_a_fit_chooses_the_step():
    model, rows = fitted(DAYS), [{"t": "2025-01-01", "x": 1}]
    assert refusal(model.forecast, rows, step="1 week") == "invalid_step"
    assert refusal(model.sample, 3, step="1 hour") == "invalid_step"
    assert refusal(model.update, pd.DataFrame(rows), step="2d") == "cannot_update"
    assert times_ahead(model, rows, step="24h") == ["2025-01-02T00:00:00"]
    assert model.update(pd.DataFrame(rows), step="1d").metrics["total_rows"] == 301


def test_the_calendar_keeps_to_the_clocks_of_the_fit():
    hours = pd.date_range("2024-01-01", periods=300, freq="h", tz="America/New_York")
    table = pd.DataFrame({"t": hours, "x": 5 * (hours.hour == 8) + X / 100})
    zoned, spelt = (
        dagfit.fit(own, "mle", graph=[("hour", "x")], time="t")
        for own in (table, table.astype({"t": str}))
    )
    rows = [{"t": "2024-02-01T12:00:00Z", "x": 0}]
    assert refusal(spelt.ask, "forecast", rows=rows) == "invalid_time"
    for answer in (
        zoned.ask("forecast", rows=rows),
        spelt.ask("forecast", rows=rows, time_zone="America/New_York"),
        spelt.ask("forecast", rows=[{"t": "2024-07-01T07:00:00-04:00"}]),
    ):
        assert answer["results"][0]["moments"]["x"]["mean"] == approx(5, abs=0.1)


def test_steps_that_were_set_are_no_forecasts():
    table = pd.DataFrame({"x": X, "done": np.where(np.arange(300) % 3, "nothing", "x")})
    how = {"interventions": {"column": "done"}, "validate": {"holdout": 0.2, "target": "x"}}
    model = dagfit.fit(table, "mle", graph=[("x", "x", 1)], time=True, **how)
    found = model.metrics["validation"]
    assert found["labelled_rows"] == 40 and found["rmse"] == approx(1, abs=0.3)


def test_a_row_without_weight_is_a_skipped_step_in_the_rows_order_too():
    table = pd.DataFrame({"x": X, "n": np.arange(300) % 4 > 0, "id": np.arange(300) % 3}) * 1
    how = {"graph": [("x", "x", 1)], "weights": "n", "sequence": "id"}
    ordered = dagfit.fit(table, "mle", time=True, **how)
    timed = dagfit.fit(table.assign(t=np.arange(300) // 3), "mle", time="t", **how)
    assert values(ordered) == approx(values(timed)) and "skipped_steps" in codes(ordered)
    assert "blank_lines" in codes(dagfit.fit(b"x\n1.5\n2.5\n\n3.1\n2.2\n0.3\n1.1\n", time=True))


def test_a_short_year_may_come_first():
    assert refusal(fitted, DAYS.strftime("%y-%m-%d")) == "ambiguous_dates"
    expected = approx(values(fitted(DAYS)))
    assert values(fitted(DAYS.strftime("%y-%m-%d"), time_format="%y-%m-%d")) == expected
    assert values(fitted(DAYS.strftime("%d-%m-%y"))) == expected


def test_the_parts_of_a_date_go_by_their_names():
    def step(**parts):
        return fitted(parts).network["timing"]["step"]

    assert step(year=2024, week=range(1, 13)) == "1 week"
    assert step(y=np.arange(12) // 4 + 2000, fiscal_quarter=np.arange(12) % 4 + 1) == "1 quarter"
    assert refusal(step, year=2024, day=range(1, 13), month=1) == "invalid_time"


def test_a_few_rows_are_read_as_the_fit_s_were():
    quarters = pd.date_range("2024-01-01", periods=300, freq="15min")
    model = fitted({"d": quarters.strftime("%F"), "h": quarters.hour * 100 + quarters.minute})
    assert times_ahead(model, [{"d": "2024-03-01", "h": 15}]) == ["2024-03-01T00:30:00"]
    model = fitted(45292 + np.arange(300) / 1440)
    assert times_ahead(model, [{"t": 45292.025}]) == ["2024-01-01T00:37:00"]


@pytest.mark.parametrize("day", [28, 30, 31])
def test_a_late_day_of_the_month_outlasts_february(day):
    months = [pd.Timestamp(2021, 1, day) + pd.DateOffset(months=count) for count in range(26)]
    ahead = times_ahead(fitted(months), [{"t": "2023-02-28"}], steps=2)
    assert [own[5:10] for own in ahead] == [f"03-{day}", f"04-{min(day, 30)}"]


def test_the_hour_that_repeats_in_a_stream_and_in_any_order():
    hours = pd.date_range("2024-10-26 20:00", periods=30, freq="h", tz="Europe/Rome")
    table = pd.DataFrame({"t": hours.tz_localize(None).astype(str), "x": X[:30]})
    how = {"graph": [("x", "x", 1)], "time": "t", "time_zone": "Europe/Rome"}
    model, state = dagfit.fit(table, "mle", **how), None
    assert values(dagfit.fit(table[::-1], "mle", **how)) == approx(values(model))
    assert "repeated_hour" in codes(dagfit.fit(table.sample(30, random_state=0), "mle", **how))
    for row, hour in zip(table.to_dict("records"), hours, strict=True):
        state = model.ask("filter", rows=[row], state=state)["state"]
        assert pd.Timestamp(state["series"][0]["time"]) == hour


def test_the_future_is_that_of_known_series():
    model = fitted({"t": np.arange(20) // 2, "id": [*"ab"] * 10}, time="t", sequence="id")
    rows = [{"id": "a", "t": 0, "x": 1}]
    assert refusal(model.ask, "forecast", rows=rows, future=[{"id": "A"}]) == "unknown_series"


@pytest.mark.parametrize("method", ["structure", "joint"])
def test_a_column_named_like_a_lag(method):
    table = pd.DataFrame({"x": X, "x[t-1]": X[::-1]})
    assert refusal(dagfit.fit, table, method, time=True) == "duplicate_node"


def test_a_time_column_may_differ_from_a_node_in_case_alone():
    rows = pd.DataFrame({"t": range(40), "T": np.cos(np.arange(40.0) ** 2)})
    model = dagfit.fit(rows, "mle", graph=[("T", "T", 1)], time="t")
    assert model.evaluate(rows)["log_likelihood"] == approx(model.metrics["log_likelihood"])
    with pytest.raises(dagfit.InvalidInput, match="cannot also place"):
        model.evaluate(rows[["t"]])
