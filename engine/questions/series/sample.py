"""Series drawn from a dynamic network, with their times."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.data.decoding import as_text, decoded_table
from engine.errors import InvalidInput, Notice
from engine.inference.overflow import require_finite_draws
from engine.json_text import Json
from engine.labels import label_of
from engine.lazy_json import LazyArray, LazyObject, whole
from engine.learn.transforming import unused_name
from engine.model import Model
from engine.questions.numbers import Shown
from engine.questions.options import SampleOptions
from engine.questions.sample import as_objects, require_few
from engine.questions.widths import FIELD, JSON, TABLE, Form, widths_of
from engine.series.inference.simulation import simulated
from engine.series.windows import arranged
from engine.timing.options import Timing
from engine.timing.spacing import require_same_step
from engine.timing.timeline import TimedRows, Timeline, timeline_of


class SeriesSample:
    """`n` steps of each series. placing: the names of its time and sequence columns, by field."""

    def __init__(self, model: Model, options: SampleOptions, form: Form = TABLE) -> None:
        network, timing = model.network, model.network.timing or Timing()
        if options.evidence:
            message = (
                "A series takes no `evidence`. `impute` with `draws` draws the rest of given rows."
            )
            raise InvalidInput("dynamic_model", message, option="evidence")
        if options.do:
            message = "A series takes no `do`. `forecast` takes what is known ahead as `future`."
            raise InvalidInput("dynamic_model", message, option="do")
        count, self._width = options.n * (options.series or 1), widths_of(network).row + FIELD * 2
        if form is JSON:
            require_few(model, count)
        held = Cost(
            1e-6 * count, count * (100 + 50 * len(network.nodes)) + 300 * (options.series or 1)
        )
        afford(held + form.cost(self._width, count), "Lower `n`.")
        self.shown, self.warnings = Shown(model, options.numbers), list[Notice]()
        self._line = _timeline(timing, options)
        blank = arranged(network.layout.blank(len(self._line.places)), self._line, [])
        for name, node in network.nodes.items():
            if part := node.options.calendar:
                if (own := self._line.calendar(part)) is None:
                    message = f"The model goes by the {part}, so give a date as `start`."
                    raise InvalidInput("missing_time", message, node=name, option="start")
                blank.column(name)[:] = own
        rows = simulated(network, blank, model.limits.max_inference_bytes, options.seed).take(
            slice(count)
        )
        require_finite_draws(rows)
        self._rows = self.shown.of(rows, np.random.default_rng([options.seed, 1]))
        self.placing, taken = {}, self.shown.layout.by_name
        if options.series:
            self.placing["sequence"] = timing.sequence or unused_name("series", taken)
        if self._line.times and self._line.spacing:
            self.placing["time"] = timing.time[0] if timing.time else unused_name("time", taken)

    def _pieces(self, form: Form) -> Iterator[tuple[dict[str, list[object]], Batch]]:
        for span in form.spans(self._rows.rows, self._width):
            checkpoint()
            steps, own = np.arange(span.start, span.stop), {}
            if name := self.placing.get("sequence"):
                own[name] = (self._line.series[steps] + 1).tolist()
            if name := self.placing.get("time"):
                times = self._line.times_at(steps)
                own[name] = times.spelt() if times else []
            yield own, self._rows.take(span)

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        for placing, rows in self._pieces(TABLE):
            table = decoded_table(rows)
            own = {name: as_text(cells) for name, cells in placing.items()}
            yield pa.record_batch(own | dict(zip(table.schema.names, table.columns, strict=True)))

    def as_lazy_json(self) -> LazyObject:
        rows = (as_objects(rows, placing) for placing, rows in self._pieces(JSON))
        return LazyObject([{"method": "exact", "rows": LazyArray(rows), "warnings": self.warnings}])

    def as_json(self) -> Json:
        answer: Json = whole(self.as_lazy_json())
        return answer


def _timeline(timing: Timing, options: SampleOptions) -> Timeline:
    """One row for each series, at the start."""
    count, start = options.series or 1, timing.start if options.start is None else options.start
    require_same_step(options.step, timing.step, "invalid_step")
    timing = timing.model_copy(update={"step": options.step or timing.step})
    if options.start is not None and timing.step is None:
        message = "The model knows no step to count on from `start`. Give `step`."
        raise InvalidInput("invalid_step", message, option="step")
    times = [] if start is None else [("start", pa.array([label_of(start)] * count))]
    names = pa.array([f"{number:010}" for number in range(count)])
    return timeline_of(TimedRows(np.arange(count) + 1, times, names), timing, least=options.n)
