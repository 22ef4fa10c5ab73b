"""A fitted or loaded model, with the verbs of the client's `Version`."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import pandas as pd

from dagfit import drawing
from dagfit.datasets import LIMITS, opened
from dagfit.frame_questions import FrameQuestions
from dagfit.frames import plain_fields
from dagfit.label_types import LabelTypes
from dagfit.questions import as_client_reads, options_of
from dagfit.warnings import warn
from engine import lazy_json
from engine import model as engine_model
from engine.csv_text import csv_text
from engine.edits.edit import edit
from engine.errors import InvalidInput, quoted, suggestion
from engine.formats.document import GraphDocument, cpd_fields, network_document
from engine.formats.uncertainty import posterior_field
from engine.graph.dag import edges
from engine.json_text import Json
from engine.limits import Limits
from engine.network_files import EXPORT_FORMATS, checked_graph, read_model, write_model
from engine.questions import options
from engine.questions.diff import diff
from engine.questions.independence import blanket
from engine.questions.parameter_table import parameter_table
from engine.questions.registry import PER_ROW
from engine.questions.rows import compare as hypotheses
from engine.reports.report import UNSHOWN, SavedModel
from engine.series.descriptions import edge_influences
from engine.shapes import validated
from engine.specs.refit import refitting
from engine.threads import single_threaded_blas

FilePath = str | os.PathLike[str]


class Model(FrameQuestions):
    """A Bayesian network with the report of its fit. `fit` and `load` make one; none changes.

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
        return as_client_reads(network_document(model.network, model.report.usage))

    @property
    def document(self) -> Json:
        """As a version's, without the CPDs: `metrics`, `fit`, `lineage` and `warnings`."""
        network, report = self.engine_model.network, self.engine_model.report
        own = {"network": network_document(network, report.usage, cpds=False)}
        return as_client_reads(own | report.model_dump(exclude=UNSHOWN))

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
        return as_client_reads(own | found.pop("cpd") | found)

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

    # Models that are made from it.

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
            asked = self._per_row(route, rows, fields)
            _write(path, lambda file: file.writelines(csv_text(asked.as_tables(), escape_formulas)))
        warn(asked.warnings)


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
            options_of(options.CompareOptions, fields),
        )
    warn(answer["warnings"])
    return as_client_reads(lazy_json.whole(lazy_json.joined(answer)))


def _write(path: FilePath, write: Callable[[Any], object]) -> None:
    """A failure leaves what was there."""
    path = Path(path).expanduser()
    with TemporaryDirectory(dir=path.parent) as folder:
        with (whole := Path(folder, path.name)).open("wb") as file:
            write(file)
        whole.replace(path)
