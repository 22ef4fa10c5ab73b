"""The steps between successive rows of a series: their length, and any repeated or skipped."""

from dataclasses import replace

import numpy as np

from engine.arrays import Flags, Ints
from engine.errors import InvalidInput, Notice, TooLarge, counted, quoted
from engine.timing.options import Timing
from engine.timing.spacing import Spacing, inferred
from engine.timing.times import SECOND, Times

_MOST_STEPS_FOR_A_ROW, _STEPS_ALWAYS_ALLOWED = 20, 20_000


class Neighbours:
    """Rows in the order of their times, each beside the time before it in its series, if any.

    column, numbers: for messages. dated: the series that have earlier rows, which ended at `lasts`.
    """

    def __init__(
        self,
        column: str,
        numbers: Ints,
        series: Ints,
        times: Times,
        dated: list[int],
        lasts: Times | None,
    ) -> None:
        self._numbers, self._column, self._times = numbers, column, times
        self._lasts = lasts
        is_first = np.append(True, series[1:] != series[:-1])
        self._rows = np.flatnonzero(~is_first | np.isin(series, dated))
        self._continues = is_first[self._rows]
        earlier = np.searchsorted(dated, series[self._rows])
        self._before = np.where(self._continues, earlier, len(dated) + self._rows - 1)

    def _pairs(self, times: Times) -> tuple[Times, Times]:
        return times.preceded_by(self._lasts).take(self._before), times.take(self._rows)

    def spaced(self, timing: Timing, notices: list[Notice]) -> tuple[Spacing | None, Ints, Times]:
        """The spacing, each row's steps from the one before, and the times as they then count."""
        times, gaps = self._times, np.ones(len(self._numbers), np.int64)
        before, after = self._pairs(times)
        self._refuse_repeats(after.instants <= before.instants, None)
        if timing.step is not None:
            spacing, times = self._as_stated(timing, notices)
        elif not len(self._rows):
            return None, gaps, times
        else:
            spacing, times = self._inferred(notices)
        steps, _ = spacing.between(*self._pairs(times))
        self._refuse_repeats(steps < 1, spacing)
        self._count_skipped(steps, spacing, notices)
        gaps[self._rows] = steps
        return spacing, gaps, times

    def _to_the_second(self) -> Times:
        """A spreadsheet that adds up hours drifts by thousandths of a second."""
        times = self._times
        if not times.are_dates:
            return times
        return replace(times, local=(times.local + SECOND // 2) // SECOND * SECOND)

    def _inferred(self, notices: list[Notice]) -> tuple[Spacing, Times]:
        for times in (self._times, self._to_the_second()):
            if spacing := inferred(*self._pairs(times)):
                if spacing.unit == "business day":
                    message = (
                        "No row is on a weekend, so Monday follows Friday. If weekends are gaps, "
                        "set `step` to '1 day'."
                    )
                    notices.append(Notice("business_days", message, option="step"))
                return spacing, times
        before, after = self._pairs(self._times)
        sizes, counts = np.unique(gaps := after.instants - before.instants, return_counts=True)
        usual = Spacing(
            "microsecond" if after.are_dates else "number", sizes[counts.argmax()].item()
        )
        odd = ~usual.between(before, after)[1]
        raise self._irregular(int((odd if odd.any() else gaps == sizes[0]).argmax()), usual)

    def _as_stated(self, timing: Timing, notices: list[Notice]) -> tuple[Spacing, Times]:
        assert timing.step is not None
        readings = Spacing.parsed(timing.step, self._times.are_dates).readings(self._times)
        fine = readings[0].unit == "microsecond" and readings[0].size % SECOND
        for times in (self._times, *[self._to_the_second()] * (not fine)):
            for spacing in readings:
                if spacing.between(*self._pairs(times))[1].all():
                    return spacing, times
        if not timing.rounded:
            exact = readings[0].between(*self._pairs(self._times))[1]
            raise self._irregular(int(exact.argmin()), readings[0])
        times = readings[0].rounded(self._times)
        moved = counted((times.local != self._times.local).sum(), "time")
        message = f"{moved} in {quoted(self._column)} had to be rounded to a step of {timing.step}."
        notices.append(Notice("times_rounded", message, column=self._column, option="step"))
        return readings[0], times

    def _told(self, pair: int) -> tuple[int, str, str]:
        """The later row's number, and both in words."""
        at = self._rows[pair]
        before, after = (
            own.take(slice(pair, pair + 1)).spelt()[0] for own in self._pairs(self._times)
        )
        earlier = (
            "the earlier rows' end" if self._continues[pair] else f"row {self._numbers[at - 1]:,}"
        )
        return (
            int(self._numbers[at]),
            f"{earlier} ({before})",
            f"row {self._numbers[at]:,} ({after})",
        )

    def _irregular(self, pair: int, usual: Spacing) -> InvalidInput:
        row, before, after = self._told(pair)
        message = (
            f"The times in {quoted(self._column)} are on no regular step. It would be "
            f"{usual.spelt}, but {after} follows {before}. Give `step` to round each time to the "
            "nearest, or set `time` to true to take the rows in order."
        )
        return InvalidInput("irregular_times", message, column=self._column, row=row, option="step")

    def _refuse_repeats(self, repeated: Flags, spacing: Spacing | None) -> None:
        if not repeated.any():
            return
        row, before, after = self._told(pair := int(repeated.argmax()))
        fault, option = f"{before} and {after} are at one time", "sequence"
        advice = "Remove one, or name the column that tells their series apart as `sequence`."
        if self._continues[pair]:
            fault, option = f"{after} does not come after {before}", "state"
            advice = "Send only later rows."
        elif spacing:
            fault, option = f"{before} and {after} fall in one step of {spacing.spelt}", "step"
            advice = "Give a shorter `step`, or merge such rows."
        elif self._may_be_a_clock_change(repeated):
            advice, option = (
                f"If the clocks went back then, give `time_zone`. {advice}",
                "time_zone",
            )
        message = f"In {quoted(self._column)}, {fault}. {advice}"
        raise InvalidInput("duplicate_time", message, column=self._column, row=row, option=option)

    def _may_be_a_clock_change(self, repeated: Flags) -> bool:
        times = self._times.take(self._rows[repeated])
        if not times.are_dates or times.offsets is not None or repeated.mean() > 0.3:
            return False
        return bool(
            ((times.calendar("weekday") == 6) & np.isin(times.calendar("hour"), (1, 2, 3))).all()
        )

    def _count_skipped(self, steps: np.ndarray, spacing: Spacing, notices: list[Notice]) -> None:
        if not (skipped := float(steps.sum()) - len(steps)):
            return
        row, before, after = self._told(int(steps.argmax()))
        told = (
            f"{counted(skipped, 'step')} of {spacing.spelt} had no row, beside "
            f"{counted(len(self._numbers), 'row')}. The longest gap is from {before} to {after}."
        )
        if skipped > max(_MOST_STEPS_FOR_A_ROW * len(self._numbers), _STEPS_ALWAYS_ALLOWED):
            advice = "Mend that time, give a longer `step`, or part the rows by `sequence`."
            raise TooLarge("too_many_steps", f"{told} {advice}", row=row, option="step")
        message = f"{told} A skipped step counts as a row of missing cells."
        notices.append(Notice("skipped_steps", message, column=self._column, option="step"))
