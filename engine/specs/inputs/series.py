"""What `time` changes in a fit: its rows become steps, and its graph may use the calendar."""

import copy
import re
from collections.abc import Collection, Iterator
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.cpd.base import Node
from engine.cpd.lags import require_no_masses
from engine.data import Batch, Source, concatenate
from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, quoted
from engine.formats.document import Graph
from engine.reports.series import SeriesReport
from engine.series.windows import arranged
from engine.shapes import Body, Whole
from engine.specs.base import FitInputs
from engine.specs.inputs.training_rows import Series
from engine.timing.options import MOST_LAG, TimeOptions, Timing
from engine.timing.spacing import require_same_step
from engine.timing.timeline import TimedRows, Timeline, timeline_of_some
from engine.timing.times import CALENDAR_STATES, DAY, MINUTE, Calendar

_TURNS_TO_SHOW_A_SEASON = 2


class LagOptions(Body):
    """Of the methods that find a dynamic graph."""

    max_lag: Annotated[Whole, Field(ge=1, le=MOST_LAG)] | None = Field(
        None, description="With `time`. Default: 1 for a search; `joint` tries 3, and a season."
    )
    calendar: list[Calendar] | None = Field(
        None, description="With `time`: what may be a parent. Default: what comes round twice."
    )


def timing_of(spec: TimeOptions, inputs: FitInputs) -> Timing | None:
    """None for a fit of independent rows."""
    graph, base = inputs.graph, inputs.base
    kept = base.network.timing if base else graph and graph.timing
    if base and not kept and spec.about_time:
        message = "The base takes each row by itself, so its update does too."
    elif spec.time or spec.sequence or (kept and (base or kept.columns)):
        timing = spec.over(kept or None).model_copy(update={"start": None})
        if base and kept:
            require_same_step(spec.step, kept.step, "cannot_update")
        if timing.time or not (named := {*spec.about_time} - {"time", "sequence"}):
            return timing
        message = f"`{min(named)}` is about a time column. Name that in `time`."
    elif graph and graph.is_dynamic:
        message = "The graph is dynamic, so give `time`: a column, or true for the rows' order."
    elif spec.about_time or getattr(spec, "max_lag", None) or getattr(spec, "calendar", None):
        message = (
            "An option for series is given without `time`: a column, or true for the rows' order."
        )
    else:
        return None
    raise InvalidInput("invalid_request", message, option="time")


class PlacedRows(NamedTuple):
    """A dataset's rows in time. rows: those with weight, which are the timeline's."""

    timeline: Timeline
    rows: Ints

    @classmethod
    def of(cls, dataset: Dataset, timing: Timing, weights: Floats | None) -> "PlacedRows":
        count = dataset.about.rows
        afford(Cost(1e-6 * count, 150 * count), "Fit fewer rows.")
        rows = np.arange(count) if weights is None else np.flatnonzero(weights > 0)

        def cells(name: str, option: str) -> pa.Array:
            at = dataset.position(name, option)
            return pa.concat_arrays([own.labels(at).take(own.indices(at)) for own in dataset])

        times = [(name, cells(name, "time")) for name in timing.time]
        sequence = cells(timing.sequence, "sequence") if timing.sequence else None
        placed = cls(
            timeline_of_some(TimedRows(np.arange(count) + 1, times, sequence), rows, timing), rows
        )
        if weights is not None:
            placed._require_one_weight(weights[rows])
        return placed

    def _require_one_weight(self, weights: Floats) -> None:
        series = self.timeline.series[self.timeline.places]
        first = np.unique(series, return_index=True)[1][series]
        if (differs := weights != weights[first]).any():
            row, other = (
                int(self.rows[at]) + 1 for at in (differs.argmax(), first[differs.argmax()])
            )
            message = (
                f"Rows {other:,} and {row:,} are in one series and differ in weight. A weight "
                "counts a whole series, since its steps are not independent; 0 leaves a row out."
            )
            raise InvalidInput("invalid_weight", message, row=row, option="weights")

    def series(self, source: Source, nodes: Collection[Node]) -> Series:
        line, times = self.timeline, self.timeline.times
        start = times and times.take(times.instants.argmin(0, keepdims=True)).spelt()[0]
        skipped = line.steps - len(self.rows)
        report = SeriesReport(
            count=len(line.names), steps=line.steps, skipped=skipped, step=line.timing.step
        )
        offsets = {*line.timing.offsets}
        if times and times.offsets is not None and not line.timing.time_zone:
            offsets |= {*(np.unique(times.offsets) // MINUTE).tolist()}
        timing = line.timing.model_copy(update={"start": start, "offsets": sorted(offsets)})
        return Series(self._steps(source, nodes), timing, report)

    def _steps(self, source: Source, nodes: Collection[Node]) -> Batch:
        cells = self.timeline.steps * len(nodes)
        afford(Cost(3e-8 * cells, 24 * cells), "Fit fewer rows or columns.")
        require_no_masses(nodes)
        steps = arranged(concatenate(source).take(self.rows), self.timeline, nodes)
        for node in (
            node for node in nodes if node.options.calendar and node.name in steps.incomplete
        ):
            message = f"{quoted(node.name)} is a part of the calendar, so `time` must hold dates."
            raise InvalidInput("invalid_time", message, node=node.name, option="time")
        for name in steps.regimes.names if steps.regimes else ():
            if steps.regimes and (steps.regimes.rows_setting(name) & steps.missing(name)).any():
                message = f"A step that sets {quoted(name)} has to give its value."
                raise InvalidInput("missing_setting", message, node=name, option="interventions")
        return steps

    def _length(self) -> float | None:
        """Of a step in microseconds, if the times are dates."""
        if (spacing := self.timeline.spacing) is None or spacing.unit == "number":
            return None
        return spacing.size * {"month": 30.4 * DAY, "business day": DAY}.get(spacing.unit, 1)

    def calendar(self) -> Iterator[Calendar]:
        """The parts that change from step to step, and that come round a few times."""
        if (length := self._length()) is None or (times := self.timeline.times) is None:
            return
        periods: dict[Calendar, float] = {"hour": DAY, "weekday": 7 * DAY, "month": 364 * DAY}
        for part, period in periods.items():
            if length < period and np.ptp(times.local) + length >= _TURNS_TO_SHOW_A_SEASON * period:
                yield part

    @property
    def season(self) -> int | None:
        """The steps in the shortest of a day, a week and a year that has several."""
        if (length := self._length()) is None or (spacing := self.timeline.spacing) is None:
            return None
        if spacing.unit == "business day":
            return 5
        counts = (period / length for period in (DAY, 7 * DAY, 364.8 * DAY))
        return next((round(count) for count in counts if count >= 3.9), None)


def require_no_lagged_names(names: Collection[str]) -> None:
    for name in names:
        if (found := re.fullmatch(r"(.*)\[t-\d+]", name, re.S)) and found[1] in names:
            message = (
                f"The column {quoted(name)} is named like another's past. Exclude or rename it."
            )
            raise InvalidInput("duplicate_node", message, column=name, option="exclude")


def with_calendar(graph: Graph, dataset: Dataset, timing: Timing) -> Graph:
    """A node that is called hour, weekday or month, and is no other column, is the calendar's."""
    of_time = {dataset.matcher.find(name) for name in timing.time}
    changed = copy.copy(graph)
    changed.entries = dict(graph.entries)
    for name, entry in graph.entries.items():
        plain = entry.is_a_column and not (graph.families[name] or entry.stated_states)
        if (
            plain
            and name.casefold() in CALENDAR_STATES
            and dataset.matcher.find(name) in {None, *of_time}
        ):
            changed.entries[name] = entry.model_copy(update={"calendar": name.casefold()})
    return changed
