"""Rows drawn from a network."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from engine.data import Batch
from engine.data.decoding import decoded_table
from engine.errors import InvalidInput, Notice
from engine.inference.approximate.precision import too_few_samples
from engine.inference.given_evidence import PosteriorSampler, Resampled
from engine.inference.overflow import require_finite_draws
from engine.inference.sampling import sample
from engine.json_text import Json
from engine.model import Model
from engine.questions.evidence import evidence_row, impossible
from engine.questions.options import SampleOptions

_CELLS_AT_ONCE = 2**22
MOST_JSON_CELLS = 20_000_000


class Sample:
    def __init__(self, model: Model, options: SampleOptions) -> None:
        self._model, self._count, network = model, options.n, model.network
        self._resampled: Resampled | None = None
        self._draw: Callable[[int], Batch]
        row, self.warnings = evidence_row(model, options.evidence, options.on_unknown == "ignore")
        if len(row.absent) == len(network.nodes):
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

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        at_once = max(_CELLS_AT_ONCE // len(self._model.network.nodes), 256)
        for start in range(0, self._count or 1, at_once):
            with np.errstate(over="ignore", invalid="ignore"):
                rows = self._draw(min(at_once, self._count - start))
            require_finite_draws(rows)
            yield decoded_table(rows)

    def as_json(self) -> Json:
        names = self._model.network.nodes
        most = min(self._model.limits.max_request_rows, MOST_JSON_CELLS // len(names))
        if self._count > most:
            raise InvalidInput(
                "too_many_rows",
                f"`n` is {self._count:,}; the limit for JSON from this model is {most:,} "
                "(max_request_rows). Ask with `Accept: text/csv`, which streams.",
                option="n",
            )
        rows: list[Json] = []
        for table in self.as_tables():
            # Through numpy, each state is one string that all its rows share.
            columns = (column.to_numpy(zero_copy_only=False).tolist() for column in table.columns)
            rows += (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
        answer: Json = {"method": "exact", "rows": rows, "warnings": self.warnings}
        if self._resampled:
            answer["method"] = "likelihood_weighting"
            answer["effective_sample_size"] = self._resampled.effective_sample_size
        return answer
