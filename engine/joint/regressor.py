"""A regressor: an additive CPD for a number, over a joint model of the other columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from engine.cpd.additive.fitting import PAIRS, AdditiveFit, fit_additive
from engine.cpd.base import Conditional
from engine.cpd.options import NodeOptions
from engine.data import Batch, Layout, Source, concatenate
from engine.data.cases import as_cases
from engine.errors import Notice
from engine.inference.distributions import NormalMixture
from engine.inference.transformed import Transformed
from engine.joint.columns import fit_columns
from engine.joint.training import measured, unlearned
from engine.learn.labelled import labelled
from engine.learn.task import Fitted, Task
from engine.learn.transforming import companion_of, rows_for_transforms
from engine.learn.validation.errors import Errors
from engine.learn.validation.folds import sample_rows
from engine.steps import Progress, Steps
from engine.threads import ordered_map
from engine.transforms.fitting import Column
from engine.transforms.transform import Transform
from engine.variables import Variable

Scale = Literal["linear", "log", "quantile"]

_ROWS_TO_CHOOSE = 10_000
_OUT_OF_TIME = Notice(
    "time_limit",
    "The `time_limit` had passed, so the target's scale was not chosen.",
    option="time_limit",
)


class TriedScale(NamedTuple):
    """A candidate scale of the target, with its leave-one-out errors.

    Rows at a point mass take no part.
    """

    scale: Scale
    rmse: float
    crps: float


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRegressor(Fitted):
    """A fitted regressor, with the scales that its own was chosen from."""

    tried: Sequence[TriedScale]
    scale: Scale


@dataclass(frozen=True)
class RegressorLearner:
    """A task's edges are passed over."""

    target: str
    scale: Scale | Literal["auto"] = "auto"
    pairs: int = PAIRS

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        source, used, notices = labelled(source, self.target)
        source = as_cases(source)
        columns = yield from fit_columns(task, source, self.target)
        rows = concatenate(
            columns.completed(batch, 1, task.seed + at) for at, batch in enumerate(source)
        )
        out_of_time = bool((yield Progress(0, phase="curves")))
        scales = self._scales(rows, task.seed)
        if out_of_time and len(scales) > 1:
            scales, notices = dict([next(iter(scales.items()))]), [*notices, _OUT_OF_TIME]
        features = tuple(v for v in task.layout.variables if v.name != self.target)
        tried, fits = list[TriedScale](), dict[Scale, AdditiveFit]()
        if len(scales) > 1:
            sample = sample_rows([rows], task.seed, _ROWS_TO_CHOOSE)
            found = ordered_map(lambda own: self._fit(own, features, sample), scales.values())
            for scale, (fit, own_rows) in zip(scales, found, strict=True):
                tried.append(_scored(scale, fit, own_rows))
                fits |= {scale: fit} if sample.rows == rows.rows else {}
                yield Progress(len(tried), phase="curves")
        scale = _best(tried) if tried else next(iter(scales))
        cpd = (fits.get(scale) or self._fit(scales[scale], features, rows)[0]).cpd
        options = NodeOptions() if self.pairs == PAIRS else NodeOptions(pairs=self.pairs)
        head = [columns.node_of(cpd, options)]
        for gate in (parent for parent in cpd.parents if parent.mass_of):
            own = rows.select(Layout(cpd.members)).with_companions()
            masses = fit_additive(Conditional(gate, features), own, self.pairs).cpd
            head.append(columns.node_of(masses, NodeOptions(auxiliary=True)))
        fitted = yield from measured(columns.beside(*head), source, task)
        notices = [*notices, *unlearned(source[0]), *fitted.notices]
        stopped = "time_limit" if _OUT_OF_TIME in notices else None
        fitted = replace(fitted, notices=notices, rows_used=used, stopped=stopped)
        return FittedRegressor(**fitted.common_fields, tried=tried, scale=scale)

    def _scales(self, rows: Batch, seed: int) -> dict[Scale, Transform]:
        """A value that many rows share is a point mass only at an end, as zero claims are."""
        sample = rows_for_transforms([rows], seed)
        column = Column.of(sample.column(self.target), sample.row_weights, "ends")
        found: dict[Scale, Transform] = {"linear": column.linear()}
        if self.scale == "log" or (self.scale == "auto" and column.is_skewed):
            found["log"] = column.skewed() or column.linear()
        if self.scale == "quantile" or (
            self.scale == "auto" and column.best() == column.quantile()
        ):
            found["quantile"] = column.quantile()
        return found if self.scale == "auto" else {self.scale: found[self.scale]}

    def _fit(
        self, transform: Transform, features: Sequence[Variable], rows: Batch
    ) -> tuple[AdditiveFit, Batch]:
        target = Variable(self.target, transform=transform)
        gates = [companion_of(target, rows.layout.by_name)] if transform.masses else []
        node = Conditional(target, (*features, *gates))
        rows = rows.take(transform.mass_of(rows.column(self.target)) == 0)
        rows = rows.select(Layout(node.members)).with_companions()
        return fit_additive(node, rows, self.pairs), rows


def _scored(scale: Scale, fit: AdditiveFit, rows: Batch) -> TriedScale:
    assert fit.held_out is not None and fit.cpd.variable.transform is not None
    transform, (means, sds) = replace(fit.cpd.variable.transform, masses=()), fit.held_out
    posterior = Transformed(
        transform, NormalMixture(np.ones((1, rows.rows)), means[None], sds[None])
    )
    figures = Errors.of(
        posterior.mean, posterior, rows.column(fit.cpd.name), rows.row_weights
    ).figures()
    return TriedScale(scale, figures["rmse"], figures["crps"])


def _best(tried: Sequence[TriedScale]) -> Scale:
    """By the product of both errors: RMSE is what is asked for, and CRPS is far less noisy."""
    return min(tried, key=lambda own: round(float(np.log(own.rmse * own.crps + 1e-300)), 9)).scale
