"""Where EM on series begins: an estimate from steps whose hidden cells are guessed.

States may differ in their level, or only in how they move. So runs take turns: one clusters single
steps, as on a table, and the next clusters what the steps around each one do.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.data import Batch
from engine.inference.exact.planning import Statistics
from engine.learn.iterative.starts import (
    SMOOTHING,
    children_in,
    guess,
    observed_below,
    shaken,
    standardised,
)
from engine.learn.task import estimated
from engine.series.learning.families import KeyedNetwork, TiedFamilies
from engine.series.windows import positions_of

_NEIGHBOURHOODS = 5, 11, 25, 51


def interpolated(steps: Batch) -> Batch:
    """Gaps filled along their series: numbers by straight lines, labels by the nearest one."""
    filled, order = steps.take(slice(None)), np.arange(steps.rows, dtype=np.float64)
    # Series lie so far apart that none draws on the next, unless it shows nothing.
    order += 1e3 * steps.rows * (positions_of(steps) == 0).cumsum()
    for name in steps.incomplete - steps.absent:
        column, gaps = filled.column(name), steps.missing(name)
        shown = np.flatnonzero(~gaps)
        if steps.layout.by_name[name].discrete:
            nearest = np.rint(np.interp(order[gaps], order[shown], np.arange(len(shown))))
            column[gaps] = column[shown[nearest.astype(np.int64)]]
        else:
            column[gaps] = np.interp(order[gaps], order[shown], column[shown])
    return filled


def guessed_steps(mechanisms: TiedFamilies, run: int) -> Batch:
    task, absent = mechanisms.task, mechanisms.steps.absent
    rng, filled = np.random.default_rng([task.seed, run]), interpolated(mechanisms.steps)
    for name in sorted(absent):
        below, variable = (
            observed_below(name, children_in(task.nodes), absent),
            task.layout.by_name[name],
        )
        features = standardised(filled, below, rng, run > 0 or len(absent) > 1)
        if variable.discrete and run % 2:
            features = _around(features, _NEIGHBOURHOODS[run // 2 % len(_NEIGHBOURHOODS)])
        column = guess(variable, features, rng)
        for child in (node for node in task.nodes if node.name in below and not variable.discrete):
            column = _on_the_scale_of(child, name, filled, column)
        filled.column(name)[:] = column
    return filled


def _around(features: Floats, steps: int) -> Floats:
    """The local level, the size of moves, and the spread about that level."""
    level = uniform_filter1d(features, steps, 0)
    squares = np.diff(features, axis=0, prepend=features[:1]) ** 2, (features - level) ** 2
    sizes = (
        np.log(uniform_filter1d(own, steps, 0).clip(0) + 0.02 * own.mean(0) + 1e-3)
        for own in squares
    )
    return np.hstack([level, *sizes])


def _on_the_scale_of(child: Node, name: str, steps: Batch, guessed: Floats) -> Floats:
    """A child whose CPD is given says what units a latent number has."""
    numbers = [parent.name for parent in child.continuous_parents]
    if not (child.cpd and child.cpd.linear_gaussian and name in numbers):
        return guessed
    intercept, *slopes, sd = child.cpd.linear_gaussian.parameters[0]
    if not (slope := slopes[numbers.index(name)]):
        return guessed
    return (steps.column(child.name) - intercept + sd * guessed / (guessed.std() or 1) / 2) / slope


def starting_network(mechanisms: TiedFamilies, run: int) -> tuple[KeyedNetwork, Statistics]:
    """The start of one run, and the statistics of the guessed steps. Run 0 keeps given CPDs."""
    task, guessed = mechanisms.task, guessed_steps(mechanisms, run)
    rng, statistics = np.random.default_rng([task.seed, run, 1]), mechanisms.statistics(guessed)
    smoothed = {
        key: replace(family, prior=SMOOTHING, earlier=None, seed=task.seed + run)
        for key, family in mechanisms.free.items()
        if run or family.node.cpd is None
    }
    cpds, latent = estimated(smoothed, statistics), set(task.latent)
    for key, cpd in cpds.items():
        if not latent.isdisjoint(own.node for own in cpd.members) or (run and not latent):
            # A chain that stays where it is must not be shaken out of that.
            cpds[key] = shaken(cpd, rng, 0.05 if cpd.name in latent and cpd.most_lag else 0.3)
    cpds |= mechanisms.pooled_cpds(guessed if task.latent else mechanisms.steps)
    return KeyedNetwork.of_task(task, cpds), statistics
