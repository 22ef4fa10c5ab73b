"""An update of a model that keeps no summary of its rows, but can draw rows like them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.data import Batch, Source
from engine.inference.sampling import sample
from engine.learn.task import Fitted, Learner, Task
from engine.network import Network
from engine.steps import Steps

_DRAWS_FOR_A_ROW = 4
"""So that drawing adds little error to that which the base already has."""
_ROWS, _MOST_CELLS = (2000, 40_000), 4_000_000


@dataclass(frozen=True, eq=False)
class _After(Source):
    first: Batch
    rest: Source

    def __len__(self) -> int:
        return 1 + len(self.rest)

    def __getitem__(self, part: Any) -> Any:
        part = range(len(self))[part]
        return self.rest[part - 1] if part else self.first


@dataclass(frozen=True)
class ReplayLearner:
    """`learner` on the new rows, beside draws from `base` that weigh `weight` in all."""

    learner: Learner
    base: Network
    weight: float

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        if not self.weight:
            return self.learner(task, source)
        count = min(max(round(_DRAWS_FOR_A_ROW * self.weight), _ROWS[0]), _ROWS[1])
        count = min(count, max(_MOST_CELLS // len(self.base.nodes), _ROWS[0]))
        drawn = sample(self.base, count, np.random.default_rng(task.seed)).select(task.layout)
        drawn = replace(
            drawn, weights=np.full(count, self.weight / count), sampling=source[0].sampling
        )
        return self.learner(task, _After(drawn, source))
