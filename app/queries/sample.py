"""Rows drawn from a network."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from app.db.tables import Json
from app.models.loaded import Loaded
from app.queries.cells import decoded_table
from app.queries.evidence import evidence_row, impossible
from app.queries.schemas import SampleQuestion
from app.settings import Settings
from engine.data import Batch
from engine.errors import InvalidInput, Notice
from engine.inference.posterior_sampling import PosteriorSampler, Resampled
from engine.inference.sampling import sample

_CELLS_AT_ONCE = 2**22
MOST_JSON_CELLS = 20_000_000


class Sample:
    def __init__(self, version: Loaded, question: SampleQuestion) -> None:
        self._version, self._count, network = version, question.n, version.network
        self._resampled: Resampled | None = None
        self._draw: Callable[[int], Batch]
        row, self.warnings = evidence_row(
            version, question.evidence, question.on_unknown == "ignore"
        )
        if len(row.absent) == len(network.nodes):
            self._draw = partial(sample, network, rng=np.random.default_rng(question.seed))
            return
        sampler = PosteriorSampler(network, version.planner, row, question.how)
        if not sampler.possible:
            raise impossible(question.evidence, sampler.resampled is not None)
        self._draw, self._resampled = sampler.draw, sampler.resampled
        if self._resampled:
            size, reason = self._resampled
            message = f"The rows are resampled from a pool worth {size:,.0f} independent ones."
            self.warnings.append(Notice("sampled", f"{message} {reason}".strip()))

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        at_once = max(_CELLS_AT_ONCE // len(self._version.network.nodes), 256)
        for start in range(0, self._count or 1, at_once):
            yield decoded_table(self._draw(min(at_once, self._count - start)))

    def as_json(self, settings: Settings) -> Json:
        names = self._version.network.nodes
        most = min(settings.max_request_rows, MOST_JSON_CELLS // len(names))
        if self._count > most:
            raise InvalidInput(
                "too_many_rows",
                f"`n` is {self._count:,}; the limit for JSON from this model is {most:,} "
                "(max_request_rows). Ask with `Accept: text/csv`, which streams.",
            )
        rows: list[Json] = []
        for table in self.as_tables():
            # Through numpy, each state is one string that all its rows share.
            columns = (column.to_numpy(zero_copy_only=False).tolist() for column in table.columns)
            rows += (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
        answer = self._version.served | {"method": "exact", "rows": rows, "warnings": self.warnings}
        if self._resampled:
            answer["method"] = "likelihood_weighting"
            answer["effective_sample_size"] = self._resampled.effective_sample_size
        return answer
