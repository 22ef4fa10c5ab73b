"""A fitted or loaded model, with the verbs of the client's `Version`."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from dagfit import drawing, series
from dagfit.anomalies import anomalies_frame
from dagfit.datasets import LIMITS, Dataset, fingerprints, holds_tables, is_file, opened, read
from dagfit.filling import filled_frame
from dagfit.frames import as_arrow, as_frame, is_table, plain_fields, record
from dagfit.label_types import Labels, LabelTypes, columns_by_node, taken
from dagfit.warnings import warn
from engine import json_text, lazy_json
from engine import model as engine_model
from engine.csv_text import csv_text
from engine.datasets.records import ArrowRecords, Records
from engine.edits.edit import edit
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.formats.document import GraphDocument, cpd_fields, network_document
from engine.formats.uncertainty import posterior_field
from engine.graph.dag import edges
from engine.json_text import Json
from engine.limits import Limits
from engine.network_files import EXPORT_FORMATS, checked_graph, read_model, write_model
from engine.questions import options
from engine.questions.challenge import Contender, evaluate_against
from engine.questions.diff import diff
from engine.questions.independence import blanket
from engine.questions.parameter_table import parameter_table
from engine.questions.registry import PER_ROW, QUESTIONS, sample_of
from engine.questions.rows import compare as hypotheses
from engine.questions.rows.anomalies import Anomalies
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.impute import Imputation
from engine.questions.rows.predict import FIGURES
from engine.questions.rows.row_warnings import summarised
from engine.questions.series.forecast import Forecast
from engine.questions.series.options import ForecastOptions
from engine.questions.series.per_step import Decode, Filter
from engine.reports.report import UNSHOWN, SavedModel
from engine.series.descriptions import edge_influences
from engine.shapes import M, validated
from engine.specs.refit import refitting
from engine.threads import single_threaded_blas
from engine.variables import Variable

FilePath = str | os.PathLike[str]
Evidence = Mapping[Any, Any]


class Model:
    """It never changes. `fit` and `load` make one.

    A question's `fields` are those of its route. `data` is a DataFrame, an Arrow table, an array,
    a file, a `Dataset`, a row or a list of rows.
    """

    def __init__(self, model: engine_model.Model, label_types: LabelTypes | None = None) -> None:
        self.engine_model, self.label_types = model, label_types or LabelTypes()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.engine_model, self.label_types)

    def __repr__(self) -> str:
        nodes, target = len(self.nodes), f", of {self.target!r}" if self.target else ""
        return f"<Model with {nodes:,} nodes and {len(self.edges):,} edges{target}>"

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if drawing.is_legible(self.engine_model.network) else None

    def to_svg(self) -> str:
        """A picture of the graph, which is what a notebook shows."""
        return drawing.svg(self.engine_model.network, self.target)

    # What it is.

    @property
    def target(self) -> str | None:
        return self.engine_model.report.target

    @property
    def nodes(self) -> list[str]:
        return list(self.engine_model.network.nodes)

    @property
    def edges(self) -> list[tuple[str, str]]:
        return edges(self.engine_model.network.parents)

    @property
    def lagged_edges(self) -> list[tuple[str, str, int]]:
        """Each parent, child and lag of a dynamic model."""
        return self.engine_model.network.lagged_edges

    @property
    def network(self) -> Json:
        """Nodes, with their CPDs, and edges."""
        model = self.engine_model
        return _plain(network_document(model.network, model.report.usage))

    @property
    def document(self) -> Json:
        """As a version's, without the CPDs: `metrics`, `fit`, `lineage` and `warnings`."""
        network, report = self.engine_model.network, self.engine_model.report
        own = {"network": network_document(network, report.usage, cpds=False)}
        return _plain(own | report.model_dump(exclude=UNSHOWN))

    @property
    def metrics(self) -> Json:
        return self.document["metrics"]

    @property
    def warnings(self) -> list[Json]:
        return self.document["warnings"]

    def cpd(self, node: Hashable) -> Json:
        variable = self.engine_model.variable(str(node), "node")
        own = {"node": variable.name, "states": variable.states or None}
        found = cpd_fields(self.engine_model.network, variable.name)
        return _plain(own | found.pop("cpd") | found)

    def parameters(self) -> pd.DataFrame:
        """Every CPD as one flat table, with a row for each parameter."""
        return parameter_table(self.engine_model.network).to_pandas()

    def influences(self) -> pd.DataFrame:
        """How much each edge moves its child, from 0 to 1, the strongest first."""
        network, limits = self.engine_model.network, self.engine_model.limits
        found = sorted(
            edge_influences(network, limits.max_inference_bytes).items(), key=lambda item: -item[1]
        )
        rows = [(*edge, influence) for edge, influence in found]
        return pd.DataFrame(rows, columns=["parent", "child", "influence"])

    def diff(self, other: "Model | Mapping[str, Any] | Sequence[Any]") -> Json:
        """What changed from this model to `other`, which may be a graph's document or its edges."""
        network = self.engine_model.network
        if isinstance(other, Model):
            return diff(network, other.engine_model.network).model_dump(mode="json")
        document = validated(
            GraphDocument, plain_fields(other if isinstance(other, Mapping) else {"edges": other})
        )
        return diff(network, checked_graph(document, self.engine_model.limits)).model_dump(
            mode="json"
        )

    def markov_blanket(self, node: Hashable) -> Json:
        return blanket(self.engine_model, str(node))

    # Questions that are answered as their routes answer them.

    def ask(self, route: str, /, **fields: Any) -> Json:
        """Any question. One about rows takes them as `rows`."""
        if (question := QUESTIONS.get(route)) is None:
            message = f"There is no question {quoted(route)}. {suggestion(route, QUESTIONS)}"
            raise InvalidInput("unknown_route", message)
        if route == "evaluate" and fields.get("against") and fields.get("rows") is not None:
            return self.evaluate(fields.pop("rows"), **fields)
        rows: list[Rows | None] = []
        if not question.needs_rows and fields.get("rows") is None:
            rows = [None]
        elif question.takes_rows:
            if route == "forecast" and fields.get("rows") is None and fields.get("state"):
                fields["rows"] = []
            if fields.get("rows") is None:
                raise InvalidInput("invalid_request", "`rows` is required.", option="rows")
            rows = [self._rows(fields.pop("rows"), fields)[0]]
        others: dict[str, Any] = {}
        if route == "drift" and (reference := fields.pop("reference", None)) is not None:
            others["reference"] = self._rows(reference, fields)[0]
        with single_threaded_blas():
            how = _options(question.options, fields)
            answer = question.answer(self.engine_model, *rows, how, **others)
        own = {
            row: r["warnings"] for row, r in enumerate(answer.get("results", ())) if "warnings" in r
        }
        warn([*answer.get("warnings", ()), *summarised([own])])
        return _plain(answer)

    def query(self, targets: Any = None, evidence: Evidence | None = None, **fields: Any) -> Json:
        targets = [targets] if isinstance(targets, str | int | np.integer) else targets
        return self.ask("query", targets=targets, evidence=evidence, **fields)

    def mpe(self, evidence: Evidence | None = None, **fields: Any) -> Json:
        return self.ask("mpe", evidence=evidence, **fields)

    def identify(self, treatment: Hashable, outcome: Hashable, **fields: Any) -> Json:
        """Whether the graph lets the effect be known, and by which rule."""
        return self.ask("identify", treatment=str(treatment), outcome=str(outcome), **fields)

    def effect(
        self, treatment: Hashable, outcome: Hashable, data: Any = None, **fields: Any
    ) -> Json:
        """From the model, or with `data` a doubly robust estimate from those rows."""
        return self.ask(
            "effect", treatment=str(treatment), outcome=str(outcome), rows=data, **fields
        )

    def counterfactual(self, evidence: Evidence, do: Evidence, **fields: Any) -> Json:
        """What would have been, in the case that showed `evidence`."""
        return self.ask("counterfactual", evidence=evidence, do=do, **fields)

    def check_graph(self, data: Any, **fields: Any) -> Json:
        """The independences that the graph implies and `data` rejects."""
        return self.ask("check-graph", rows=data, **fields)

    def information(
        self, target: Hashable = None, evidence: Evidence | None = None, **fields: Any
    ) -> Json:
        return self.ask("information", target=target, evidence=evidence, **fields)

    def sensitivity(
        self, target: Hashable, state: Any, evidence: Evidence | None = None, **fields: Any
    ) -> Json:
        return self.ask("sensitivity", target=target, state=state, evidence=evidence, **fields)

    def classify(self, data: Any, **fields: Any) -> Json:
        return self.ask("classify", rows=data, **fields)

    def evaluate(self, data: Any, against: "Model | None" = None, **fields: Any) -> Json:
        """With `against`, also the `difference`: this model's figures minus that one's."""
        if against is None:
            return self.ask("evaluate", rows=data, **fields)
        if not isinstance(against, Model):
            raise InvalidInput("invalid_request", "`against` must be a Model.", option="against")
        (rows, frame), how = self._rows(data, fields), _options(options.EvaluateOptions, fields)
        others, tables = rows, []
        if frame is not None and is_table(data):
            others = against._rows(frame, fields)[0]
            tables = fingerprints(self._with_times(frame, fields))
        with single_threaded_blas():
            answer = evaluate_against(
                Contender(self.engine_model, rows),
                Contender(against.engine_model, others),
                how,
                tables,
            )
        warn(answer["warnings"])
        return _plain(answer)

    def fidelity(self, data: Any, **fields: Any) -> Json:
        """How faithful samples are to `data`, and how near they come. No privacy guarantee."""
        return self.ask("fidelity", rows=data, **fields)

    def drift(self, data: Any, reference: Any = None, **fields: Any) -> Json:
        """Whether `data` differs from the training rows, or from a `reference`, and where."""
        return self.ask("drift", rows=data, reference=reference, **fields)

    # Questions that are answered in pandas.

    def predict_proba(self, data: Any, **fields: Any) -> pd.DataFrame:
        """A column for each of the target's states. An impossible row has NaN throughout."""
        table, frame, target = self._classified(data, fields)
        labels = self._labels(target, frame)
        found = _figures(table, [f"p({state})" for state in target.states], frame)
        return found.set_axis(pd.Index(list(labels), tupleize_cols=False), axis="columns")

    def predict(self, data: Any, **fields: Any) -> "pd.Series[Any]":
        """Each row's likeliest state, with `costs` its cheapest decision, or a number's mean."""
        if (named := fields.get("target", self.target)) is not None:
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
        if _is_records(data):
            return self.ask("likelihood", rows=data, **fields)
        if fields.get("weights") is not None:
            message = "`weights` change only the total, which `evaluate` gives. Leave them out."
            raise InvalidInput("unsupported_option", message, option="weights")
        table, frame = self._table("likelihood", data, fields)
        return _figures(table, ["log_likelihood"], frame)["log_likelihood"]

    def anomalies(self, data: Any, **fields: Any) -> Any:
        """A DataFrame of tails, ranks and the cells to blame. Rows get the route's answer."""
        if _is_records(data):
            return self.ask("anomalies", rows=data, **fields)
        _refuse_id_column(fields)
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            how = _options(options.AnomaliesOptions, fields)
            asked = cast(Anomalies, PER_ROW["anomalies"](self.engine_model, rows, how))
            figures, blame, warnings = asked.as_figures()
        warn(warnings)
        return anomalies_frame(figures, blame, self.engine_model, self.label_types, frame)

    def impute(self, data: Any, **fields: Any) -> Any:
        """A copy of the table with its missing cells filled in, or with `draws` a list of copies.

        Rows get the route's answer.
        """
        if _is_records(data):
            return self.ask("impute", rows=data, **fields)
        data = read(data, limits=self.engine_model.limits) if is_file(data) else data
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            how = _options(options.ImputeOptions, fields)
            asked = cast(Imputation, PER_ROW["impute"](self.engine_model, rows, how))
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
        how = _options(options.SampleOptions, fields | {"n": n, "evidence": evidence})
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
            fields["future"] = series.as_rows(self._with_times(as_frame(future), fields))
        if data is None or _is_records(data):
            return self.ask("forecast", rows=data, steps=steps, **fields)
        rows, _ = self._rows(data, fields)
        with single_threaded_blas():
            asked = Forecast(
                self.engine_model, rows, _options(ForecastOptions, fields | {"steps": steps})
            )
            table = pa.Table.from_batches(asked.as_tables())
        warn(asked.warnings)
        return series.as_frame(table, None, self.engine_model, {"method": asked.method})

    def _along_series(self, route: str, data: Any, fields: Json) -> Any:
        if _is_records(data):
            return self.ask(route, rows=data, **fields)
        _refuse_id_column(fields)
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            asked = PER_ROW[route](
                self.engine_model, rows, _options(QUESTIONS[route].options, fields)
            )
            assert isinstance(asked, Filter | Decode)
            table, warnings = asked.as_table()
        warn(warnings)
        found = series.as_frame(table, _index(frame), self.engine_model, _plain(asked.totals()))
        for own in asked.variables if isinstance(asked, Decode) else ():
            if own.discrete:
                found[own.name] = taken(
                    self._labels(own, frame), table[own.name].combine_chunks(), found.index
                )
        return found

    def _with_times(self, frame: pd.DataFrame, fields: Json) -> pd.DataFrame:
        timing = self.engine_model.network.timing
        return series.with_index_columns(frame, fields, timing.columns if timing else ())

    def update(self, data: Any, **fields: Any) -> "Model":
        """A new model, from this one and more rows."""
        from dagfit.fitting import fit  # It makes models, so it imports this module.

        fields.setdefault("limits", self.engine_model.limits)
        return fit(data, "update", base=self, **fields)

    def refit(self, data: Any, **fields: Any) -> "Model":
        """A new model, from the request that made this one. `fields` replace that request's."""
        from dagfit.fitting import fit  # It makes models, so it imports this module.

        fields.setdefault("limits", self.engine_model.limits)
        request, notices = refitting(self.engine_model.report, lambda: self.network, fields)
        warn(notices)
        return fit(data, **request)

    def edit(self, changes: Sequence[Mapping[str, Any]]) -> "Model":
        """A new model, with `changes` applied in order."""
        before = self.engine_model
        with single_threaded_blas():
            edited = edit(before, plain_fields({"changes": changes})["changes"])
        warn(own for own in edited.report.warnings if own not in before.report.warnings)
        return Model(edited, self.label_types.after_edit(before, edited))

    # Files.

    def export(self, format: str = "json") -> bytes:
        """The network as `json`, `bif`, `xmlbif`, `xdsl`, `net`, `dsc`, `uai` or `dot`."""
        pieces, _, warnings = write_model(self.engine_model, format)
        warn(warnings)
        return b"".join(pieces)

    def save(self, path: FilePath) -> None:
        """In the format that the suffix names. Any other is JSON, which keeps the whole model."""
        if (format := Path(path).suffix[1:].lower()) in EXPORT_FORMATS and format != "json":
            content = self.export(format)
        else:
            saved = SavedModel(report=self.engine_model.report, frame=self.label_types.document())
            whole = self.network | posterior_field(self.engine_model.network)
            whole["saved_model"] = saved.model_dump(mode="json")
            content = orjson.dumps(whole, option=orjson.OPT_INDENT_2)
        _write(path, lambda file: file.write(content))

    def save_csv(
        self, route: str, data: Any, path: FilePath, *, escape_formulas: bool = False, **fields: Any
    ) -> None:
        """Streams an answer that has a result for each row, such as `classify`'s, to a file."""
        if route not in PER_ROW:
            message = f"{quoted(route)} has no result for each row. {suggestion(route, PER_ROW)}"
            raise InvalidInput("unknown_route", message)
        rows, _ = self._rows(data, fields)
        with single_threaded_blas():
            how = _options(QUESTIONS[route].options, fields)
            asked = PER_ROW[route](self.engine_model, rows, how)
            _write(path, lambda file: file.writelines(csv_text(asked.as_tables(), escape_formulas)))
        warn(asked.warnings)

    def _rows(self, data: Any, fields: Json) -> tuple[Rows, pd.DataFrame | None]:
        """For the engine, and as a DataFrame if they are a table in memory."""
        if holds_tables(data):
            message = "A question takes one table, not a list of them. Join them first."
            raise InvalidInput("invalid_request", message, option="rows")
        if is_file(data):
            data = read(data, limits=self.engine_model.limits)
        if isinstance(data, Dataset):
            return data.stored, data.frame
        if _is_records(data):
            rows = [data] if isinstance(data, Mapping | pd.Series) else data
            return Records([record(row) for row in rows]), None
        frame = as_frame(data, self._names_of(data, fields.get("target", self.target)))
        if len(frame.columns) and not columns_by_node(self.engine_model, frame):
            # Every row would get the same answer, from no evidence.
            message = f"The table has no column of this model, which has {listing(self.nodes)}."
            raise InvalidInput("unknown_column", message)
        return ArrowRecords(
            as_arrow(self._with_times(frame, fields)), self.engine_model.find
        ), frame

    def _names_of(self, data: Any, target: Hashable) -> Sequence[Hashable] | None:
        """A plain array has the training data's columns, or all of them but the target."""
        if not isinstance(data, np.ndarray) or data.ndim != 2:
            return None
        names = self.label_types.columns
        features = [name for name in names if str(name).strip() != str(target)]
        for choice in (names, features):
            if len(choice) == data.shape[1]:
                return choice
        fitted_on = f"one of {len(names):,}" if names else "none"
        raise InvalidInput(
            "wrong_column_count",
            f"The array has {data.shape[1]:,} columns without names, and the model knows "
            f"{fitted_on} as its training table. Name them in a DataFrame.",
        )

    def _table(self, route: str, data: Any, fields: Json) -> tuple[pa.Table, pd.DataFrame | None]:
        _refuse_id_column(fields)
        rows, frame = self._rows(data, fields)
        with single_threaded_blas():
            how = _options(QUESTIONS[route].options, fields)
            table, warnings = PER_ROW[route](self.engine_model, rows, how).as_table()
        warn(warnings)
        return table, frame

    def _classified(
        self, data: Any, fields: Json
    ) -> tuple[pa.Table, pd.DataFrame | None, Variable]:
        table, frame = self._table("classify", data, fields)
        target = _options(options.ClassifyOptions, fields).target
        return table, frame, self.engine_model.target(target)

    def _labels(self, variable: Variable, frame: pd.DataFrame | None) -> Labels:
        """As in the training data, or for a model that has seen none, as in `frame`."""
        column = None
        if frame is not None and variable.name not in self.label_types.labels:
            column = frame.get(columns_by_node(self.engine_model, frame).get(variable.name))
        return self.label_types.labels_of(variable, column)


def load(file: Any, /, *, encoding: str | None = None, limits: Limits = LIMITS) -> Model:
    """A saved model, or a network as JSON, BIF, XMLBIF, XDSL, NET, DNE, DSC or UAI.

    `file` is a path, bytes, an open binary file, or a network's document. It may be gzipped.
    """
    with opened(orjson.dumps(plain_fields(file)) if isinstance(file, Mapping) else file) as own:
        model, saved = read_model(own.read(), limits, encoding)
    warn(model.report.warnings)
    if saved is None:
        return Model(model)
    usage = {"missing": model.report.missing, "target": model.report.target}
    model = replace(model, report=saved.report.model_copy(update=usage))
    return Model(model, LabelTypes.from_document(saved.frame, model) if saved.frame else None)


def compare(
    models: Sequence[Model], data: Any, /, *, priors: Sequence[float] | None = None, **fields: Any
) -> Json:
    """The posterior over `models` given the rows, as the route `compare` answers it."""
    if not models or (priors is not None and len(priors) != len(models)):
        message = "Give one model or more, and if any has a prior, one for each."
        raise InvalidInput("invalid_request", message, option="priors")
    weights = validated(options.Priors, {"priors": plain_fields(priors)}).priors
    rows, _ = models[0]._rows(data, {})
    with single_threaded_blas():
        answer = hypotheses.compare(
            [model.engine_model for model in models],
            weights or [None] * len(models),
            rows,
            _options(options.CompareOptions, fields),
        )
    warn(answer["warnings"])
    return _plain(lazy_json.whole(lazy_json.joined(answer)))


def _options(shape: type[M], fields: Json) -> M:
    return validated(shape, plain_fields({k: v for k, v in fields.items() if v is not None}))


def _refuse_id_column(fields: Json) -> None:
    if fields.get("id_column") is not None:
        message = "The answer has the table's index. Use `set_index` in place of `id_column`."
        raise InvalidInput("unsupported_option", message, option="id_column")


def _plain(answer: Json) -> Json:
    """As a client would read it."""
    return orjson.loads(json_text.dumps(answer))


def _is_records(data: Any) -> bool:
    tabular = is_table(data) or is_file(data) or isinstance(data, Dataset)
    return isinstance(data, pd.Series) or not tabular


def _index(frame: pd.DataFrame | None) -> "pd.Index[Any] | None":
    return None if frame is None else frame.index


def _figures(table: pa.Table, names: list[str], frame: pd.DataFrame | None) -> pd.DataFrame:
    values = np.empty((len(names), len(table)))
    for row, name in zip(values, names, strict=True):
        row[:] = table[name].to_numpy()
    return pd.DataFrame(values.T, _index(frame), names)


def _write(path: FilePath, write: Callable[[Any], object]) -> None:
    """A failure leaves what was there."""
    path = Path(path).expanduser()
    with TemporaryDirectory(dir=path.parent) as folder:
        with (whole := Path(folder, path.name)).open("wb") as file:
            write(file)
        whole.replace(path)
