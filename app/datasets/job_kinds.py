"""A dataset's corrected kinds as the defaults of a job."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from app.datasets.stored import StoredDataset
from app.db.tables import Json
from engine.datasets.schemas import Kind
from engine.errors import InvalidInput, quoted
from engine.formats.document import Graph, GraphDocument
from engine.specs.base import FitSpec

Spec = TypeVar("Spec", bound=FitSpec)

_FITS_ONLY_ITS_GRAPH = "mle", "bayesian", "em", "sgd"


def with_corrected_kinds(
    spec: Spec, sent: Json, datasets: Sequence[StoredDataset], graph: Json | None
) -> tuple[Spec, Json]:
    """The request, and the same as JSON, with the corrections in its own `kinds`.

    So the job and its version record them, and no later correction reaches either. A correction
    gives way to whatever the request says of its column, as a guess does. graph: its document.
    """
    corrected = [dataset for dataset in datasets if dataset.about.kinds]
    if not corrected or spec.method == "update":  # An update keeps its base's kinds.
        return spec, sent
    drawn = None if graph is None else Graph(GraphDocument.model_validate(graph))
    found: dict[str, Kind] = {}
    for dataset in corrected:
        for column, kind in _applicable(spec, dataset, drawn):
            if found.setdefault(column, kind) != kind:
                message = (
                    f"{quoted(column)} is corrected to {kind} in dataset {dataset.about.id}, and "
                    f"to {found[column]} in an earlier one. Say which it is in `kinds`."
                )
                raise InvalidInput("kinds_conflict", message, column=column, option="kinds")
    if not found:
        return spec, sent
    kinds = found | spec.kinds
    return spec.model_copy(update={"kinds": kinds}), sent | {"kinds": kinds}


def _applicable(
    spec: FitSpec, dataset: StoredDataset, graph: Graph | None
) -> Iterator[tuple[str, Kind]]:
    def columns(names: Sequence[str | None]) -> set[int | None]:
        return {dataset.matcher.find(name) for name in names if name}

    settled = columns([*_settled_by_request(spec, dataset), *_settled_by_graph(graph)])
    nodes = columns(list(graph.entries) if graph else [])
    wanted = nodes | columns(list(_wanted(spec)))
    for column, kind in dataset.about.kinds.items():
        at = dataset.matcher.find(column)
        unused = spec.method in _FITS_ONLY_ITS_GRAPH and at not in nodes
        if not (at in settled or unused or (kind == "ignored" and at in wanted)):
            yield column, kind


def _settled_by_request(spec: FitSpec, dataset: StoredDataset) -> Iterator[str | None]:
    """The columns that it gives a kind, or a use other than as a variable."""
    yield from (*spec.kinds, *spec.ordered, *spec.exclude, spec.sequence)
    yield spec.weights if "weights" in spec.model_fields_set else dataset.about.read.weights
    if not isinstance(spec.time, bool):
        yield from spec.time if isinstance(spec.time, list) else [spec.time]
    if spec.interventions:
        yield spec.interventions.column
    if spec.discretize:
        yield from (*spec.discretize.cuts, *(spec.discretize.columns or ()))
    if spec.method == "regressor":
        yield getattr(spec, "target", None)


def _settled_by_graph(graph: Graph | None) -> Iterator[str]:
    if graph:
        yield from graph.stated_variables
        yield from (name for name, entry in graph.entries.items() if entry.stated_family)


def _wanted(spec: FitSpec) -> Iterator[str | None]:
    """The columns that it names as variables."""
    yield from (*spec.include, spec.predicted, spec.discretize.target if spec.discretize else None)
