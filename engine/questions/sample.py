"""Rows drawn from a network."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.data.decoding import decoded_table, listed
from engine.errors import InvalidInput, Notice
from engine.inference.answers import Method
from engine.inference.approximate.precision import too_few_samples
from engine.inference.given_evidence import PosteriorSampler, Resampled, drawing_cost
from engine.inference.intervention import intervened
from engine.inference.overflow import require_finite_draws
from engine.inference.rates import walk_cost
from engine.inference.sampling import sample
from engine.json_text import Json
from engine.lazy_json import LazyArray, LazyObject, whole
from engine.model import Model
from engine.questions.causal.identify import do_warnings
from engine.questions.evidence import evidence_row, impossible, with_settings
from engine.questions.numbers import Shown
from engine.questions.options import SampleOptions
from engine.questions.widths import JSON, TABLE, Form, widths_of

_CELLS_AT_ONCE = 2**22
MOST_JSON_CELLS = 20_000_000


class Sample:
    """The answer of `sample` for a static model, drawn as it is written.

    form: the one that it will be asked in, since its cost is stated before any pool is drawn.
    """

    def __init__(self, model: Model, options: SampleOptions, form: Form = TABLE) -> None:
        for option in (
            name for name in ("series", "start", "step") if getattr(options, name) is not None
        ):
            raise model.not_dynamic(option)
        self._model, self._count, network = model, options.n, model.network
        self._at_once = max(_CELLS_AT_ONCE // len(network.nodes), 256)
        self._resampled: Resampled | None = None
        self.shown, self._within_bins = (
            Shown(model, options.numbers),
            np.random.default_rng([options.seed, 1]),
        )
        self._draw: Callable[[int], Batch]
        row, self.warnings = evidence_row(model, options.evidence, options.on_unknown == "ignore")
        if options.do:
            model, row = self._intervened(options, row)
            self._model, network = model, model.network
        if form is JSON:
            require_few(model, options.n)
        given = len(row.absent) < len(network.nodes)
        writing = form.cost(widths_of(network).row, options.n)
        advice = "Lower `n`." + " Or ask with `Accept: text/csv`, which streams." * (form is JSON)
        afford(self._drawing_cost(row if given else None, options.how) + writing, advice)
        if not given:
            self._draw = partial(sample, network, rng=np.random.default_rng(options.seed))
            return
        sampler = PosteriorSampler(network, model.planner, row, options.how)
        if not sampler.possible:
            raise impossible(options.evidence, sampler.resampled is not None)
        self._draw, self._resampled = sampler.draw, sampler.resampled
        if self._resampled:
            size, reason = self._resampled
            message = f"The rows are resampled from a pool worth {size:,.0f} independent ones."
            self.warnings.append(Notice("sampled", f"{message} {reason}".strip()))
            self.warnings += too_few_samples(size)

    def _intervened(self, options: SampleOptions, row: Batch) -> tuple[Model, Batch]:
        model, names = self._model, {*self._model.network.nodes}
        settings, far = evidence_row(model, options.do, False, "do")
        set_nodes = names - settings.absent
        self.warnings += far + do_warnings(model, set_nodes, names, names - row.absent)
        return replace(model, network=intervened(model.network, settings)), with_settings(
            row, settings
        )

    def _drawing_cost(self, evidence: Batch | None, how: Method) -> Cost:
        network, planner, rows = self._model.network, self._model.planner, self._at_once
        first, runs = min(self._count, rows), max(self._count / rows, 1)
        if evidence is None:
            return walk_cost(network, first).repeated(runs)
        cost = drawing_cost(network, planner, evidence, how, first)
        if runs > 1:  # Only the first run pays for a pool.
            each = cost.seconds - drawing_cost(network, planner, evidence, how, 1).seconds
            cost += Cost(each * (runs - 1))
        return cost + walk_cost(network, first).repeated(runs)

    def _pieces(self, form: Form) -> Iterator[Batch]:
        """Rows are drawn in runs that depend on the model alone, so a seed gives the same rows."""
        width = widths_of(self._model.network).row
        for start in range(0, self._count or 1, self._at_once):
            with np.errstate(over="ignore", invalid="ignore"):
                rows = self._draw(min(self._at_once, self._count - start))
            require_finite_draws(rows)
            rows = self.shown.of(rows, self._within_bins)
            for span in form.spans(rows.rows, width):
                checkpoint()
                yield rows.take(span)

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        return map(decoded_table, self._pieces(TABLE))

    def as_json(self) -> Json:
        answer: Json = whole(self.as_lazy_json())
        return answer

    def as_lazy_json(self) -> LazyObject:
        rows = LazyArray(map(as_objects, self._pieces(JSON)))
        answer: Json = {"method": "exact", "rows": rows, "warnings": self.warnings}
        if self._resampled:
            answer["method"] = "likelihood_weighting"
            answer["effective_sample_size"] = self._resampled.effective_sample_size
        return LazyObject([answer])


def require_few(model: Model, count: int) -> None:
    most = min(model.limits.max_request_rows, MOST_JSON_CELLS // len(model.network.nodes))
    if count > most:
        raise InvalidInput(
            "too_many_rows",
            f"`n` is {count:,}; the limit for JSON from this model is {most:,} "
            "(max_request_rows). Ask with `Accept: text/csv`, which streams.",
            option="n",
        )


def as_objects(rows: Batch, before: Mapping[str, list[Any]] | None = None) -> list[Json]:
    """Decoded rows as JSON objects.

    before: other columns, to come first.
    """
    own = {**(before or {}), **{v.name: listed(v, rows.column(v.name)) for v in rows.variables}}
    return [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
