"""The rows of a question as the steps of series, after any that a `state` stands for."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.data import Batch, concatenate
from engine.errors import InvalidInput, Notice, listing, quoted, suggestion
from engine.json_text import Json
from engine.labels import Matcher
from engine.model import Model
from engine.questions.options import Inference
from engine.questions.rows.coded_rows import FEWER_ROWS, CodedRows
from engine.questions.rows.parts import Part
from engine.questions.rows.sent_cells import trimmed_text
from engine.questions.series.state import FilterState, States
from engine.series.inference.answers import Evidence, approximation_notices
from engine.series.inference.marginals import Inferred, Resumed
from engine.series.windows import arranged
from engine.timing.options import TimeOptions, Timing
from engine.timing.timeline import Earlier, TimedRows, timeline_of
from engine.timing.times import MINUTE, spelt_offset


def require_dynamic(model: Model, route: str, instead: str) -> None:
    if not model.is_dynamic:
        message = (
            f"`{route}` is about series, but {model.title} takes each row by itself. Ask "
            f"`{instead}`, or fit a model with `time`."
        )
        raise InvalidInput("static_model", message)


class SeriesRows:
    """Places a question's rows in time, as the evidence of a dynamic model.

    least: as for `timeline_of`. parts: all those of `coded`, if the caller has read them.
    places: (N,), each row's step. weights: (N,), the rows' own.
    """

    def __init__(
        self,
        model: Model,
        coded: CodedRows,
        options: Inference,
        state: FilterState | None,
        least: int = 0,
        parts: Sequence[Part] = (),
    ) -> None:
        assert coded.timing is not None
        network, self._model = model.network, model
        parts = parts or [part for part, _ in coded.parts(0)]
        self.first_row, rows = parts[0].first_row, concatenate(part.batch for part in parts)
        if self.first_row > 1 and state is None:
            message = (
                "These rows are a later part of a table, but a dynamic model has to see whole "
                "series. Send them at once or as a dataset, or go on from a filter's `state`."
            )
            raise InvalidInput("dynamic_model", message, option="first_row")
        time, sequence = _time_columns(coded, cast(TimeOptions, options))
        cells = {
            name: pa.concat_arrays([trimmed_text(part.sent([name])[name], name) for part in parts])
            for name in (*time, *sequence)
        }
        if len(time) < len(coded.timing.time) and time:
            _require_whole_times(cells[time[0]], coded.timing)
        timed = TimedRows(
            np.arange(rows.rows) + self.first_row,
            [(name, cells[name]) for name in time],
            cells[sequence[0]] if sequence else None,
        )
        self._earlier = {own.sequence: own for own in state.series} if state else {}
        earlier = {name: Earlier(own.steps, own.time) for name, own in self._earlier.items()}
        self.timeline = line = timeline_of(timed, coded.timing, earlier, least)
        size = line.steps * len(network.nodes)
        afford(Cost(3e-8 * size + 2e-4 * len(earlier), 40 * size + 100 * line.steps), FEWER_ROWS)
        steps = arranged(rows.weighted(None), line, network.nodes.values())
        self.places, self.weights, self.warnings = line.places, rows.row_weights, list(line.notices)
        self.warnings += self._states.checked(state) if state else []
        resumed = (
            [
                Resumed(
                    start, start + own.steps, self._states.restore(own, steps, start + own.steps)
                )
                for name, start in zip(line.names, line.starts.tolist(), strict=False)
                if (own := self._earlier.get(name))
            ]
            if state
            else []
        )
        self.own_steps = np.flatnonzero(line.positions >= line.leads[line.series])
        self._require_calendar(steps)
        self._require_known_offsets()
        self.warnings += self._short_history()
        self.evidence = Evidence(
            network, steps, model.limits.max_inference_bytes, options.how, resumed
        )

    @cached_property
    def _states(self) -> States:
        return States(self._model.network)

    def _require_calendar(self, steps: Batch) -> None:
        for name, node in self._model.network.nodes.items():
            if node.options.calendar and steps.missing(name)[self.own_steps].any():
                columns = self.timeline.timing.time
                message = (
                    f"The model goes by the {node.options.calendar}, so each step needs a date, in "
                    f"{listing(columns) or 'the column that `time` names'}, "
                    f"or a cell in {quoted(name)}."
                )
                raise InvalidInput("missing_time", message, node=name, option="time")

    def _require_known_offsets(self) -> None:
        """The same instant in UTC is another hour. Summer time is the exception."""
        network, times = self._model.network, self.timeline.times
        seen = (
            network.timing.offsets if network.timing and not self.timeline.timing.time_zone else []
        )
        goes_by_it = any(node.options.calendar for node in network.nodes.values())
        if not (seen and goes_by_it and times and times.offsets is not None):
            return
        for own in (np.unique(times.offsets) // MINUTE).tolist():
            if not any(own == other or (own * other and abs(own - other) <= 60) for other in seen):
                message = (
                    f"The model's calendar goes by clocks at {spelt_offset(seen[0] * MINUTE)}, and "
                    f"these times are at {spelt_offset(own * MINUTE)}. Name the clocks to go by in "
                    "`time_zone`."
                )
                raise InvalidInput("invalid_time", message, option="time_zone")

    def _short_history(self) -> list[Notice]:
        node = max(self._model.network.nodes.values(), key=lambda own: own.most_lag)
        lengths = np.diff(self.timeline.starts)
        if not ((lengths > 0) & (lengths < node.most_lag)).any():
            return []
        message = (
            f"{quoted(node.name)} looks {node.most_lag} steps back, and a series has fewer. Until "
            "it has as many, that node follows its `initial`, which ignores earlier steps."
        )
        return [Notice("short_history", message, node=node.name, option="rows")]

    def note(self, found: Inferred, possible: bool = True) -> Inferred:
        """Warn if it is approximate. possible: refuse a row that the earlier ones rule out."""
        self.warnings += [own for own in approximation_notices(found) if own not in self.warnings]
        if possible:
            self.require_possible(found.logs)
        return found

    def require_possible(self, logs: Floats, what: str = "Row") -> None:
        if (impossible := ~(logs[self.places] > -np.inf)).any():
            row = self.first_row + int(np.flatnonzero(impossible)[self.places[impossible].argmin()])
            message = (
                f"{what} {row:,} is impossible after the rows before it: the model gives it "
                "probability zero. `likelihood` marks such rows; a fit with a prior has none."
            )
            raise InvalidInput("impossible_evidence", message, row=row, option="rows")

    def placing(self, steps: Ints) -> dict[str, list[object]]:
        """Each step's `sequence` and `time`, where there are any."""
        line, found = self.timeline, {}
        if line.names != [None]:
            found["sequence"] = np.array(line.names, object)[line.series[steps]].tolist()
        if len(steps) and (times := line.times_at(steps)) is not None:
            found["time"] = times.spelt()
        return found

    def state(self, found: Inferred) -> Json:
        """After the last step of each series."""
        line, series = self.timeline, {}
        size = sum(own.size for belief in found.ends.values() for own in belief if own is not None)
        size += len(line.names) * (20 + self._states.outline.past * len(self._model.network.nodes))
        afford(Cost(3e-7 * size + 2e-4 * len(line.names), 60 * size, 20 * size), FEWER_ROWS)
        lasts = (line.starts[1:] - 1)[np.diff(line.starts) > line.leads]
        times = self.placing(lasts).get("time", [None] * len(lasts))
        for last, time in zip(lasts.tolist(), times, strict=True):
            name, length = line.names[line.series[last]], int(line.positions[last]) + 1
            own = name, time, self.evidence.steps, last + 1, length, found.ends[last]
            series[name] = self._states.document(*own)  # type: ignore[arg-type]
        kept = {name: own.model_dump(exclude_unset=True) for name, own in self._earlier.items()}
        return self._states.whole(line.timing, kept | series)


def _time_columns(coded: CodedRows, options: TimeOptions) -> tuple[list[str], list[str]]:
    """Those of the time, and that of the sequence, that the rows have."""
    assert coded.timing is not None
    matcher, found = Matcher([column.strip() for column in coded.columns]), []
    for option in ("time", "sequence"):
        names = (
            coded.timing.time
            if option == "time"
            else coded.timing.columns[len(coded.timing.time) :]
        )
        places = {name: matcher.find(name) for name in names}
        present = [coded.columns[at] for at in places.values() if at is not None]
        lacking = [name for name, at in places.items() if at is None]
        partly = present and (len(present) > 1 or lacking[:1] == names[:1])
        if lacking and coded.count and (partly or getattr(options, option)):
            message = f"`{option}` has {quoted(lacking[0])}, which the rows do not. "
            message += suggestion(lacking[0], coded.columns)
            raise InvalidInput("unknown_column", message, column=lacking[0], option=option)
        found.append(present)
    return found[0], found[1]


def _require_whole_times(cells: pa.Array, timing: Timing) -> None:
    if not pc.all(pc.match_substring_regex(cells, r"^\d{4}-\d\d-\d\d[T ]\d\d:")).as_py():
        message = f"The rows need {listing(timing.time)}, or a whole ISO 8601 time in the first."
        raise InvalidInput("unknown_column", message, column=timing.time[1], option="time")
