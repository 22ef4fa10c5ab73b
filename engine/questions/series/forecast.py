"""The steps after the last row of each series."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from engine.cost import afford
from engine.data.decoding import as_text
from engine.datasets.records import Records
from engine.errors import InvalidInput, Notice, counted, quoted, suggestion
from engine.json_text import Json
from engine.lazy_json import LazyArray, LazyObject, whole
from engine.model import Model
from engine.questions.options import Inference
from engine.questions.rows.coded_rows import CodedRows, Rows
from engine.questions.rows.row_warnings import summarised
from engine.questions.series.figures import NodeFigures
from engine.questions.series.options import ForecastOptions
from engine.questions.series.rows import SeriesRows, require_dynamic
from engine.questions.series.state import FilterState
from engine.questions.widths import JSON, TABLE, Form
from engine.series.inference.marginals import SeriesMethod
from engine.shapes import validated

_METHODS: list[SeriesMethod] = ["exact", "gpb2", "particle_filter"]


class Forecast:
    """The rows are filtered, and the steps ahead go on from that state. All of `future` is
    evidence for each of them."""

    def __init__(
        self, model: Model, rows: Rows, options: ForecastOptions, form: Form = TABLE
    ) -> None:
        require_dynamic(model, "forecast", "query")
        self._figures = NodeFigures(model, options.targets, options.level)
        self.warnings: list[Notice] = []
        past = self._series(model, rows, options, options.state, 0)
        count = options.steps * len(past.timeline.names)
        if form is JSON and count > model.limits.max_request_rows:
            message = (
                f"That is {counted(count, 'step')} in all; the limit for JSON is "
                f"{model.limits.max_request_rows:,} (max_request_rows)."
            )
            raise InvalidInput("too_many_rows", message, option="steps")
        afford(form.cost(self._figures.width, count), "Ask for fewer `steps` or `targets`.")
        filtered = past.note(past.evidence.infer(ends=True))
        state = validated(FilterState, past.state(filtered))

        # The state has the options about time, and `future` need not have their columns.
        how = options.model_dump(include={*Inference.model_fields}, exclude_unset=True)
        own = ForecastOptions(**how, state=state)
        self._ahead = ahead = self._series(
            model, Records(options.future), own, state, options.steps
        )
        if state.series and (new := {*ahead.timeline.names} - {*past.timeline.names}):
            name = min(map(str, new))
            message = f"`future` has the series {quoted(name)}, which the earlier rows do not. "
            message += suggestion(name, [*map(str, past.timeline.names)])
            raise InvalidInput("unknown_series", message, option="future")
        known = not ahead.evidence.steps.take(ahead.own_steps).absent >= {*ahead.evidence.modelled}
        found = ahead.note(
            ahead.evidence.infer("all" if known else "so far", self._figures.names, True), False
        )
        ahead.require_possible(found.logs, "In `future`, row")
        line = ahead.timeline
        self._numbers = (line.positions - line.leads[line.series] + 1)[ahead.own_steps]
        self._steps = ahead.own_steps[self._numbers <= options.steps]
        self._numbers = self._numbers[self._numbers <= options.steps]
        self._arrays = self._figures.at(found.marginals, self._steps)
        self.method = max(filtered.method, found.method, key=_METHODS.index)
        of_future = (notice for notice in ahead.warnings if notice.code != "skipped_steps")
        self.warnings = list(dict.fromkeys([*self.warnings, *past.warnings, *of_future]))

    def _series(
        self,
        model: Model,
        rows: Rows,
        options: ForecastOptions,
        state: FilterState | None,
        least: int,
    ) -> SeriesRows:
        coded = CodedRows(model, rows, options)
        of_rows = (own for part, _ in coded.parts(0) for own in part.warnings_by_piece())
        self.warnings += [*coded.warnings, *summarised(of_rows)]
        return SeriesRows(model, coded, options, state, least)

    def _pieces(
        self, form: Form
    ) -> Iterator[tuple[dict[str, list[object]], dict[str, np.ndarray]]]:
        for span in form.spans(len(self._steps), self._figures.width):
            placing = {
                "step": self._numbers[span].tolist(),
                **self._ahead.placing(self._steps[span]),
            }
            yield placing, {name: own[:, span] for name, own in self._arrays.items()}

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        for placing, arrays in self._pieces(TABLE):
            own = {"step": pa.array(placing.pop("step"), pa.int64())}
            own |= {field: as_text(cells) for field, cells in placing.items()}
            yield pa.record_batch(own | self._figures.columns(arrays))

    def _results(self) -> Iterator[list[Json]]:
        for placing, arrays in self._pieces(JSON):
            results = self._figures.results(arrays, len(placing["step"]))
            places = zip(*placing.values(), strict=True)
            yield [
                dict(zip(placing, own, strict=True)) | result
                for own, result in zip(places, results, strict=True)
            ]

    def as_lazy_json(self) -> LazyObject:
        own = {"method": self.method, "level": self._figures.level, "warnings": self.warnings}
        return LazyObject([{"results": LazyArray(self._results())}, own])

    def as_json(self) -> Json:
        answer: Json = whole(self.as_lazy_json())
        return answer
