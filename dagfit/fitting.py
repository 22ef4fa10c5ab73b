"""Fitting a model in this process, with a progress bar."""

import math
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd
from tqdm import tqdm

from dagfit.datasets import LIMITS, holds_tables, read_each
from dagfit.frames import plain_fields
from dagfit.label_types import LabelTypes
from dagfit.model import Model
from dagfit.series import with_index_columns, zone_of
from dagfit.warnings import warn
from engine.compilation import working_time
from engine.errors import InvalidInput, quoted, suggestion
from engine.labels import Matcher
from engine.limits import Limits
from engine.network_files import checked_graph
from engine.reports.report import Lineage
from engine.shapes import validated
from engine.specs import fitting
from engine.specs.base import FitInputs
from engine.specs.inputs.table import table_for
from engine.specs.registry import SPECS
from engine.steps import Progress, finish
from engine.threads import single_threaded_blas

Watcher = Callable[[Progress], object] | bool | None
"""True draws a bar. None draws one on a terminal or in a notebook, if the fit takes a while."""


def fit(
    data: Any,
    method: str = "structure",
    /,
    *,
    progress: Watcher = None,
    limits: Limits = LIMITS,
    **fields: Any,
) -> Model:
    """A model of `data`, which is anything that `read` takes or gives. `fields` are a job's.

    A list of tables, files or `Dataset`s is one table, whose columns are matched by name.
    `graph` is a document, a list of edges, of which some may have a lag, or a `Model`.
    An update's `base` is a `Model`.
    """
    method = fields.pop("method", method)
    if method not in SPECS:
        message = f"There is no method {quoted(method)}. {suggestion(str(method), SPECS)}"
        raise InvalidInput("invalid_request", message, option="method")
    base = fields.pop("base", None) if method == "update" else None
    if method == "update" and not isinstance(base, Model):
        message = "An update needs `base`, the Model that it adds rows to."
        raise InvalidInput("invalid_request", message, option="base")
    origin = None
    if isinstance(graph := fields.get("graph"), Model):
        fields["graph"], origin = graph.network, graph.engine_model.report
    elif isinstance(graph, list | tuple):
        fields["graph"] = _with_edges(graph)
    tables, kept = (
        list(data) if holds_tables(data) else [data],
        base and base.engine_model.network.timing,
    )
    for at, table in enumerate(tables):
        if isinstance(table, pd.DataFrame):
            tables[at] = with_index_columns(table, fields, kept.columns if kept else ())
            fields = fields if base else zone_of(tables[at], fields) | fields
    spec = validated(SPECS[method], plain_fields(fields) | {"method": method})

    datasets = read_each(tables, limits)
    stored = {title: dataset.stored for title, dataset in datasets.items()}
    whole = table_for(spec, stored, limits)
    document = getattr(spec, "graph", None)
    graph = document and checked_graph(document, limits)
    inputs = FitInputs(limits, whole, graph, base.engine_model if base else None, origin)
    lineage = Lineage(request=spec.model_dump(mode="json", by_alias=True, exclude_unset=True))
    with single_threaded_blas(), _watching(progress, method) as show:
        steps = fitting.fit(spec, inputs, fitting.checked(spec, inputs), lineage)
        deadline = working_time() + (spec.time_limit or math.inf)

        def on_progress(step: Progress) -> bool:
            show(step)
            return working_time() > deadline

        fitted = finish(steps, on_progress)

    told = {notice for own in stored.values() for notice in own.about.warnings}
    warn(notice for notice in fitted.report.warnings if notice not in told)
    frames = [dataset.frame for dataset in datasets.values()]
    types = base.label_types if base else LabelTypes()
    if not types.columns:
        types = replace(types, columns=_column_names(frames))
    for frame in frames:
        types = types.after(fitted, frame)
    return Model(fitted, types)


def _column_names(frames: Sequence[pd.DataFrame | None]) -> list[Hashable]:
    """Each as the first frame that has it names it."""
    names: list[Hashable] = []
    for frame in (frame for frame in frames if frame is not None):
        known = Matcher([str(name).strip() for name in names])
        names += [name for name in frame.columns if known.find(str(name)) is None]
    return names


@contextmanager
def _watching(watcher: Watcher, method: str) -> Iterator[Callable[[Progress], object]]:
    if callable(watcher):
        yield watcher
        return
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if watcher is None else watcher):
        yield lambda _: None
        return
    with tqdm(desc=method, unit=" steps", delay=0 if watcher else 0.5, miniters=0) as bar:

        def draw(step: Progress) -> None:
            objective = None if step.objective is None else f"{step.objective:,.1f}"
            bar.set_postfix_str(", ".join(filter(None, (step.phase, objective))), refresh=False)
            bar.update()

        yield draw


def _with_edges(edges: Sequence[Any]) -> dict[str, list[Any]]:
    """A graph's document. A triple is an edge with its lag."""
    document: dict[str, list[Any]] = {"edges": []}
    for edge in edges:
        has_lag = isinstance(edge, list | tuple) and len(edge) == 3
        document.setdefault("lagged_edges" if has_lag else "edges", []).append(edge)
    return document
