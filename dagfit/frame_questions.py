"""The questions whose answers to a table are given in pandas."""

from collections.abc import Hashable, Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from dagfit import series
from dagfit.anomalies import anomalies_frame
from dagfit.datasets import is_file, read
from dagfit.filling import filled_frame
from dagfit.frames import as_frame, is_table
from dagfit.label_types import Labels, columns_by_node, taken
from dagfit.questions import Evidence, Questions, as_client_reads, options_of
from dagfit.rows import is_records, with_times
from dagfit.warnings import warn
from engine.errors import InvalidInput
from engine.json_text import Json
from engine.questions import options
from engine.questions.registry import PER_ROW, QUESTIONS, sample_of
from engine.questions.rows.anomalies import Anomalies
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.impute import Imputation
from engine.questions.rows.per_row import PerRow
from engine.questions.rows.predict import FIGURES
from engine.questions.series.forecast import Forecast
from engine.questions.series.options import ForecastOptions
from engine.questions.series.per_step import Decode, Filter
from engine.threads import single_threaded_blas
from engine.variables import Variable


class FrameQuestions(Questions):
    """The part of a `Model` whose answers keep a table's index, and the types of its labels."""

    def predict_proba(self, data: Any, **fields: Any) -> pd.DataFrame:
        """A column for each of the target's states. An impossible row has NaN throughout."""
        table, frame, target = self._classified(data, fields)
        labels = self._labels(target, frame)
        found = _figures(table, [f"p({state})" for state in target.states], frame)
        return found.set_axis(pd.Index(list(labels), tupleize_cols=False), axis="columns")

    def predict(self, data: Any, **fields: Any) -> "pd.Series[Any]":
        """Each row's likeliest state, with `costs` its cheapest decision, or a number's mean."""
        if (named := fields.get("target", self.engine_model.report.target)) is not None:
            number = self.engine_model.variable(str(named), "target")
            if not number.discrete:
                mean = self.predict_interval(data, **fields)["mean"]
                mean.name = self.label_types.column_name(number.name)
                return mean
        table, frame, target = self._classified(data, fields)
        codes = table["label" if fields.get("costs") is None else "decision"].combine_chunks()
        found = taken(self._labels(target, frame), codes, _index(frame))
        found.name = self.label_types.column_name(target.name)
        return found

    def predict_interval(self, data: Any, **fields: Any) -> pd.DataFrame:
        """A number's `mean`, `sd`, `median`, interval from `low` to `high`, and any `quantiles`."""
        table, frame = self._table("predict", data, fields)
        names = [n for n in table.column_names if n in FIGURES or n.startswith("quantile(")]
        return _figures(table, names, frame)

    def explain(self, data: Any, **fields: Any) -> pd.DataFrame:
        """What each cell adds to the log-odds of its row's label. NaN for a missing cell."""
        table, frame, target = self._classified(data, fields | {"explain": True})
        others = [v.name for v in self.engine_model.network.columns if v != target]
        found = _figures(table, [f"contribution({node})" for node in others], frame)
        return found.set_axis([self.label_types.column_name(n) for n in others], axis="columns")

    def likelihood(self, data: Any, **fields: Any) -> Any:
        """A Series, with −∞ for an impossible row. Rows get the route's answer."""
        if is_records(data):
            return self.ask("likelihood", rows=data, **fields)
        if fields.get("weights") is not None:
            message = "`weights` change only the total, which `evaluate` gives. Leave them out."
            raise InvalidInput("unsupported_option", message, option="weights")
        table, frame = self._table("likelihood", data, fields)
        return _figures(table, ["log_likelihood"], frame)["log_likelihood"]

    def anomalies(self, data: Any, **fields: Any) -> Any:
        """A DataFrame of tails, ranks and the cells to blame. Rows get the route's answer."""
        if is_records(data):
            return self.ask("anomalies", rows=data, **fields)
        _refuse_id_column(fields)
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            asked = cast(Anomalies, self._per_row("anomalies", rows, fields))
            figures, blame, warnings = asked.as_figures()
        warn(warnings)
        return anomalies_frame(figures, blame, self.engine_model, self.label_types, frame)

    def impute(self, data: Any, **fields: Any) -> Any:
        """A copy of the table with its missing cells filled in, or with `draws` a list of copies.

        Rows get the route's answer.
        """
        if is_records(data):
            return self.ask("impute", rows=data, **fields)
        data = read(data, limits=self.engine_model.limits) if is_file(data) else data
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            asked = cast(Imputation, self._per_row("impute", rows, fields))
            before, after, warnings = asked.as_batches()
        warn(warnings)
        frame = data.to_pandas() if frame is None else frame
        filled = (
            filled_frame(frame, self.engine_model, self.label_types, before, own)
            for own in after[len(after) > 1 :]
        )
        return list(filled) if len(after) > 1 else next(filled)

    def sample(self, n: int, evidence: Evidence | None = None, **fields: Any) -> pd.DataFrame:
        """Independent rows, given any evidence; of a dynamic model, series of `n` steps."""
        how = options_of(options.SampleOptions, fields | {"n": n, "evidence": evidence})
        with single_threaded_blas():
            table = pa.Table.from_batches((asked := sample_of(self.engine_model, how)).as_tables())
        warn(asked.warnings)
        placing: Mapping[str, str] = getattr(asked, "placing", {})
        columns: dict[Hashable, Any] = {
            name: series.placed(table[name], field, self.engine_model)
            for field, name in placing.items()
        }
        for v in asked.shown.layout.variables:
            cells, name = table[v.name].combine_chunks(), self.label_types.column_name(v.name)
            if v.discrete:
                columns[name] = taken(self._labels(v, None), cells, None)
            else:
                columns[name] = cells.to_numpy().astype(np.int64 if v.whole else np.float64)
        return pd.DataFrame(columns)

    # Questions to a dynamic model. A table gets a DataFrame, and rows get the route's answer.

    def filter(self, data: Any, **fields: Any) -> Any:
        """Each step's marginals given the rows so far. A DataFrame has `state` in its `attrs`."""
        return self._along_series("filter", data, fields)

    def smooth(self, data: Any, **fields: Any) -> Any:
        """Each step's marginals given the whole of its series."""
        return self._along_series("smooth", data, fields)

    def decode(self, data: Any, **fields: Any) -> Any:
        """Each step's assignment on the most probable path."""
        return self._along_series("decode", data, fields)

    def forecast(self, data: Any = None, steps: int = 1, **fields: Any) -> Any:
        """The steps after `data`, or after a filter's `state`. `future` may be a DataFrame."""
        if is_table(future := fields.get("future")):
            fields["future"] = series.as_rows(
                with_times(self.engine_model, as_frame(future), fields)
            )
        if data is None or is_records(data):
            return self.ask("forecast", rows=data, steps=steps, **fields)
        rows, _ = self._rows(data, fields)
        with single_threaded_blas():
            asked = Forecast(
                self.engine_model, rows, options_of(ForecastOptions, fields | {"steps": steps})
            )
            table = pa.Table.from_batches(asked.as_tables())
        warn(asked.warnings)
        return series.answer_frame(table, None, self.engine_model, {"method": asked.method})

    def _along_series(self, route: str, data: Any, fields: Json) -> Any:
        if is_records(data):
            return self.ask(route, rows=data, **fields)
        _refuse_id_column(fields)
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            asked = self._per_row(route, rows, fields)
            assert isinstance(asked, Filter | Decode)
            table, warnings = asked.as_table()
        warn(warnings)
        found = series.answer_frame(
            table, _index(frame), self.engine_model, as_client_reads(asked.totals())
        )
        for own in asked.variables if isinstance(asked, Decode) else ():
            if own.discrete:
                found[own.name] = taken(
                    self._labels(own, frame), table[own.name].combine_chunks(), found.index
                )
        return found

    def _per_row(self, route: str, rows: Rows, fields: Json) -> PerRow:
        return PER_ROW[route](self.engine_model, rows, options_of(QUESTIONS[route].options, fields))

    def _table(self, route: str, data: Any, fields: Json) -> tuple[pa.Table, pd.DataFrame | None]:
        _refuse_id_column(fields)
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            table, warnings = self._per_row(route, rows, fields).as_table()
        warn(warnings)
        return table, frame

    def _classified(
        self, data: Any, fields: Json
    ) -> tuple[pa.Table, pd.DataFrame | None, Variable]:
        table, frame = self._table("classify", data, fields)
        target = options_of(options.ClassifyOptions, fields).target
        return table, frame, self.engine_model.target(target)

    def _labels(self, variable: Variable, frame: pd.DataFrame | None) -> Labels:
        """As in the training data, or for a model that has seen none, as in `frame`."""
        column = None
        if frame is not None and variable.name not in self.label_types.labels:
            column = frame.get(columns_by_node(self.engine_model, frame).get(variable.name))
        return self.label_types.labels_of(variable, column)


def _refuse_id_column(fields: Json) -> None:
    if fields.get("id_column") is not None:
        message = "The answer has the table's index. Use `set_index` in place of `id_column`."
        raise InvalidInput("unsupported_option", message, option="id_column")


def _index(frame: pd.DataFrame | None) -> "pd.Index[Any] | None":
    return None if frame is None else frame.index


def _figures(table: pa.Table, names: list[str], frame: pd.DataFrame | None) -> pd.DataFrame:
    values = np.empty((len(names), len(table)))
    for row, name in zip(values, names, strict=True):
        row[:] = table[name].to_numpy()
    return pd.DataFrame(values.T, _index(frame), names)
