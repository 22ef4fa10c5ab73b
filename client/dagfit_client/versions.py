"""A version of a model, and the questions that it answers."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from types import EllipsisType, ModuleType
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Unpack, cast

import httpx

from dagfit_client import batches, datasets
from dagfit_client.cells import is_arrow, is_frame, record, with_index_columns
from dagfit_client.connection import Connection, creating, path_of
from dagfit_client.datasets import Dataset
from dagfit_client.errors import TooLarge, warn
from dagfit_client.files import File, Table, is_file
from dagfit_client.row_sources import Ask, Rows, all_records, source_of
from dagfit_client.shapes import (
    ClassifyAnswer,
    Imputed,
    Json,
    LikelihoodAnswer,
    MpeAnswer,
    Notes,
    Notice,
    QueryAnswer,
    Row,
    RowsAnswer,
)

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "Dataset | File | Rows"

BATCH_ROWS = 10_000

_ABOUT_SERIES = "filter", "smooth", "decode", "forecast"


class Version:
    """One numbered version, whatever name it was found by. It never changes.

    A question's `fields` go into its request as they are. `document` lacks the nodes' CPDs.
    """

    def __init__(self, connection: Connection, document: Json) -> None:
        self._connection, self.document = connection, document
        self.model: str = document["model"]
        self.version: int = document["version"]
        self.target: str | None = document.get("target")
        self.metrics: Json = document["metrics"]
        self.warnings: list[Notice] = document["warnings"]
        self.edges: list[tuple[str, str]] = [(a, b) for a, b in document["network"]["edges"]]
        lagged = document["network"].get("lagged_edges") or ()
        self.lagged_edges: list[tuple[str, str, int]] = [(a, b, lag) for a, b, lag in lagged]
        self._is_dynamic = document["network"].get("timing") is not None
        self._path = path_of("models", self.model, "versions", self.version)

    @classmethod
    def fetch(cls, connection: Connection, model: str, ref: int | str) -> Self:
        path = path_of("models", model, "versions", ref)
        return cls(connection, connection.json("GET", path, params={"cpds": False}))

    def __repr__(self) -> str:
        return f"<Version {self.version} of {self.model}>"

    @property
    def reference(self) -> Json:
        """How a request names it: as a job's `graph`, or as a hypothesis."""
        return {"model": self.model, "version": self.version}

    @cached_property
    def network(self) -> Json:
        """Nodes, with their CPDs, and edges."""
        return self._connection.json("GET", self._path)["network"]

    def cpd(self, node: str) -> Json:
        return self._connection.json("GET", self._path + path_of("cpds", node))

    def predict_proba(self, data: Data, **fields: Any) -> "pd.DataFrame":
        """A column for each of the target's states, and a DataFrame's own index.

        An impossible row has NaN throughout.
        """
        pandas = _pandas()
        if not (isinstance(data, Dataset) or is_file(data)):
            return self._probabilities(data, fields)
        with datasets.stored(self._connection, cast("Dataset | File", data)) as dataset:
            try:
                return self._probabilities(dataset, fields)
            except TooLarge:
                with TemporaryDirectory() as folder:
                    self.save_csv("classify", dataset, path := Path(folder, "p.csv"), **fields)
                    frame = pandas.read_csv(path, usecols=lambda name: name.startswith("p("))
                return frame.rename(columns=lambda name: name[2:-1])

    def _probabilities(self, data: Data, fields: Json) -> "pd.DataFrame":
        answer = self.classify(data, **fields)
        nodes = self.document["network"]["nodes"]
        [states] = [node["states"] for node in nodes if node["name"] == answer["target"]]
        rows = [result["probabilities"] or {} for result in answer["results"]]
        index = data.index if is_frame(data) else None
        return _pandas().DataFrame(rows, index, states, float)

    def predict(self, data: Data, **fields: Any) -> "pd.Series[Any]":
        """Each row's likeliest state, with `costs` its cheapest decision, or a number's mean."""
        named, nodes = fields.get("target") or self.target, self.document["network"]["nodes"]
        if any(node["name"] == named and not node.get("states") for node in nodes):
            return self.predict_interval(data, **fields)["mean"].rename(named)
        pandas, answer = _pandas(), self.classify(data, **fields)
        labels = [result.get("decision", result["label"]) for result in answer["results"]]
        return pandas.Series(labels, data.index if is_frame(data) else None, name=answer["target"])

    def predict_interval(self, data: Data, **fields: Any) -> "pd.DataFrame":
        """A number's `mean`, `sd`, `median`, interval from `low` to `high`, and any `quantiles`."""
        levels = sorted(set(map(float, fields.get("quantiles", ()))))
        names = ["mean", "sd", "median", "low", "high", *(f"quantile({own})" for own in levels)]
        rows = [
            [own["mean"], own["sd"], own["median"], *own["interval"], *more.values()]
            if not own["impossible"]
            else [math.nan] * len(names)
            for own in self._per_row("predict", data, **fields)["results"]
            for more in [own.get("quantiles") or {}]
        ]
        return _pandas().DataFrame(rows, data.index if is_frame(data) else None, names, float)

    def explain(self, data: Data, **fields: Any) -> "pd.DataFrame":
        """What each cell adds to the log-odds of its row's label. NaN for a missing cell."""
        answer = self.classify(data, explain=True, **fields)
        nodes = self.document["network"]["nodes"]
        names = [node["name"] for node in nodes if not node.get("auxiliary")]
        names.remove(answer["target"])
        # JSON has no infinity: null marks the cell that alone makes the label certain.
        rows = [
            {name: math.inf if own is None else own for name, own in found.items()}
            for found in (result.get("contributions") or {} for result in answer["results"])
        ]
        return _pandas().DataFrame(rows, data.index if is_frame(data) else None, names, float)

    def classify(self, data: Data, **fields: Any) -> ClassifyAnswer:
        return cast(ClassifyAnswer, self._per_row("classify", data, **fields))

    def likelihood(self, data: Data, **fields: Any) -> LikelihoodAnswer:
        return cast(LikelihoodAnswer, self._per_row("likelihood", data, **fields))

    def impute(self, data: Data, **fields: Any) -> RowsAnswer[Imputed]:
        return cast(RowsAnswer[Imputed], self._per_row("impute", data, **fields))

    def anomalies(self, data: Data, **fields: Any) -> Json:
        return self._per_row("anomalies", data, **fields)

    def filter(self, data: Data, **fields: Any) -> Json:
        """Each step's marginals given the rows so far, and a `state` to send with the next rows."""
        return self._per_row("filter", data, **fields)

    def smooth(self, data: Data, **fields: Any) -> Json:
        """Each step's marginals given the whole of its series."""
        return self._per_row("smooth", data, **fields)

    def decode(self, data: Data, **fields: Any) -> Json:
        """Each step's assignment on the most probable path."""
        return self._per_row("decode", data, **fields)

    def forecast(self, data: "Data | None" = None, steps: int = 1, **fields: Any) -> Json:
        """The steps after `data`, or after a filter's `state`. `future` may be a DataFrame."""
        if (future := fields.pop("future", None)) is not None:
            fields["future"] = all_records(self._with_times(future, fields))
        if data is None:
            return self.ask("forecast", steps=steps, **fields)
        return self._per_row("forecast", data, steps=steps, **fields)

    def _with_times(self, rows: Any, fields: Json) -> Any:
        timing = self.document["network"].get("timing") or {}
        return with_index_columns(rows, timing, fields)

    def _per_row(
        self, route: str, data: Data, /, batch_rows: int = BATCH_ROWS, **fields: Any
    ) -> Json:
        def ask(arrow: bytes | None = None, **source: Any) -> Json:
            if arrow is None:
                return self._connection.json("POST", f"{self._path}/{route}", fields | source)
            return self._connection.ask_in_arrow(f"{self._path}/{route}", arrow, fields | source)

        if batch_rows < 1:
            raise ValueError("batch_rows must be at least 1.")
        if isinstance(data, Dataset) or is_file(data):
            with datasets.stored(self._connection, cast("Dataset | File", data)) as dataset:
                answer = ask(dataset=dataset.id)
        elif self._is_dynamic or route in _ABOUT_SERIES:
            answer = self._at_once(ask, self._with_times(data, fields))
        else:
            rows, watcher = cast(Rows, data), self._connection.watcher
            answer = batches.answered(ask, rows, batch_rows, watcher, fields.get("first_row", 1))
        warn(answer["warnings"])
        if own := [result["warnings"][0] for result in answer["results"] if result.get("warnings")]:
            more = f" In all, {len(own):,} rows have a warning." * (len(own) > 1)
            warn([own[0] | {"message": own[0]["message"] + more}])
        return answer

    def _at_once(self, ask: Ask, rows: Rows) -> Json:
        """A row of a series depends on the others, so rows are never sent in batches."""
        rows = list(rows) if isinstance(rows, Iterator) else rows  # They may be needed twice.
        try:
            return source_of(rows).ask_about(ask, 0, sys.maxsize)
        except TooLarge as error:
            if error.code != "body_too_large":
                raise
        with datasets.stored(
            self._connection, rows if is_frame(rows) or is_arrow(rows) else all_records(rows)
        ) as dataset:
            return ask(dataset=dataset.id)

    def save_csv(
        self,
        route: str,
        data: "Dataset | Table",
        path: str | os.PathLike[str],
        *,
        escape_formulas: bool = False,
        **fields: Any,
    ) -> None:
        """Streams an answer that has a result for each row, such as `classify`'s, to a file."""
        path = Path(path)
        with (
            datasets.stored(self._connection, self._with_times(data, fields)) as dataset,
            TemporaryDirectory(dir=path.parent) as folder,
        ):
            with (whole := Path(folder, path.name)).open("wb") as file:
                answer = self._connection.send(
                    "POST",
                    self._path + path_of(route),
                    fields | {"dataset": dataset.id},
                    params={"escape_formulas": escape_formulas},
                    headers={"Accept": "text/csv"},
                    into=file,
                )
            whole.replace(path)
        _warn_by_header(answer, "The same question, answered as JSON, has its message.")

    def ask(self, route: str, **fields: Any) -> Json:
        """Any question, as one request."""
        body = {name: value for name, value in fields.items() if value is not None}
        if "evidence" in body:
            body["evidence"] = record(body["evidence"])
        answer = self._connection.json("POST", self._path + path_of(route), body)
        warn(answer.get("warnings", ()))
        return answer

    def query(
        self, targets: str | Sequence[str] | None = None, evidence: Row | None = None, **fields: Any
    ) -> QueryAnswer:
        targets = [targets] if isinstance(targets, str) else targets
        return cast(QueryAnswer, self.ask("query", targets=targets, evidence=evidence, **fields))

    def mpe(self, evidence: Row | None = None, **fields: Any) -> MpeAnswer:
        return cast(MpeAnswer, self.ask("mpe", evidence=evidence, **fields))

    def sample(self, n: int, evidence: Row | None = None, **fields: Any) -> list[Json]:
        return self.ask("sample", n=n, evidence=evidence, **fields)["rows"]

    def identify(self, treatment: str, outcome: str, **fields: Any) -> Json:
        """Whether the graph lets the effect be known, and by which rule."""
        return self.ask("identify", treatment=treatment, outcome=outcome, **fields)

    def effect(
        self, treatment: str, outcome: str, data: "Dataset | Table | None" = None, **fields: Any
    ) -> Json:
        """From the model, or with `data` a doubly robust estimate from those rows."""
        fields |= {"treatment": treatment, "outcome": outcome}
        if data is None:
            return self.ask("effect", **fields)
        with datasets.stored(self._connection, data) as dataset:
            return self.ask("effect", dataset=dataset.id, **fields)

    def counterfactual(self, evidence: Row, do: Row, **fields: Any) -> Json:
        """What would have been, in the case that showed `evidence`."""
        return self.ask("counterfactual", evidence=evidence, do=record(do), **fields)

    def check_graph(self, data: "Dataset | Table", **fields: Any) -> Json:
        """The independences that the graph implies and `data` rejects."""
        with datasets.stored(self._connection, data) as dataset:
            return self.ask("check-graph", dataset=dataset.id, **fields)

    def information(
        self, target: str | None = None, evidence: Row | None = None, **fields: Any
    ) -> Json:
        return self.ask("information", target=target, evidence=evidence, **fields)

    def sensitivity(
        self, target: str, state: str, evidence: Row | None = None, **fields: Any
    ) -> Json:
        return self.ask("sensitivity", target=target, state=state, evidence=evidence, **fields)

    def evaluate(self, data: "Dataset | Table", **fields: Any) -> Json:
        """Held-out figures. They cannot be put together from batches, so `data` is uploaded.

        `against` is a `Version`, or a number or alias of this model. It adds their `difference`.
        """
        if isinstance(against := fields.get("against"), Version):
            fields["against"] = against.reference
        with datasets.stored(self._connection, self._with_times(data, fields)) as dataset:
            return self.ask("evaluate", dataset=dataset.id, **fields)

    def fidelity(self, data: "Dataset | Table", **fields: Any) -> Json:
        """How faithful samples are to `data`, and how near they come. No privacy guarantee."""
        with datasets.stored(self._connection, data) as dataset:
            return self.ask("fidelity", dataset=dataset.id, **fields)

    def drift(
        self, data: "Dataset | Table", reference: "Dataset | Table | None" = None, **fields: Any
    ) -> Json:
        """Whether `data` differs from the training rows, or from a `reference`, and where."""
        with ExitStack() as held:
            for name, table in {"dataset": data, "reference": reference}.items():
                if table is not None:
                    stored = datasets.stored(self._connection, self._with_times(table, fields))
                    fields[name] = held.enter_context(stored).id
            return self.ask("drift", **fields)

    def refit(
        self,
        data: "Dataset | Table | Sequence[Dataset | Table]",
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> "Version":
        """The next version, from the request that made this one. `fields` replace its own."""
        from dagfit_client import jobs  # It imports this module.

        tables = [self._with_times(table, fields) for table in jobs.tables_in(data)]
        stored = jobs.uploaded(self._connection, tables, idempotency_key)
        body, path = fields | jobs.dataset_field(stored), f"{self._path}/refit"
        job = self._connection.json("POST", path, body, headers=creating(idempotency_key))
        return jobs.Job(self._connection, job).wait()

    def edit(self, changes: Sequence[Json], *, idempotency_key: str | None = None) -> "Version":
        """The model's next version, with `changes` applied in order."""
        path, body = f"{self._path}/edit", {"changes": list(changes)}
        document = self._connection.json(
            "POST", path, body, params={"cpds": False}, headers=creating(idempotency_key)
        )
        warn([own for own in document["warnings"] if own not in self.warnings])
        return Version(self._connection, document)

    def export(self, format: str = "json") -> bytes:
        """The network as `json`, `bif`, `xmlbif`, `xdsl`, `net`, `dsc`, `uai` or `dot`."""
        answer = self._connection.send("GET", f"{self._path}/export", params={"format": format})
        _warn_by_header(answer, "The file's comments have its message.")
        return answer.content

    def set_alias(self, alias: str, *, expected: int | EllipsisType | None = ...) -> None:
        """expected: the version that it must point to now, or None if it must not exist."""
        body = {"version": self.version} | ({} if expected is ... else {"expected": expected})
        self._connection.send("PUT", path_of("models", self.model, "aliases", alias), body)

    def describe(self, **notes: Unpack[Notes]) -> None:
        """Sets its `description` or `tags`. None clears one."""
        answer = self._connection.json("PATCH", self._path, notes)
        self.document |= {name: answer[name] for name in ("description", "tags")}

    def delete(self) -> None:
        self._connection.send("DELETE", self._path)


def _warn_by_header(answer: httpx.Response, advice: str) -> None:
    codes = answer.headers.get_list("dagfit-warnings", split_commas=True)
    warn([{"code": code, "message": f"The service warns of {code}. {advice}"} for code in codes])


def _pandas() -> ModuleType:
    try:
        import pandas
    except ImportError as error:
        advice = "Install dagfit-client[pandas] for DataFrames, or use `classify`."
        raise ImportError(advice) from error
    return pandas
