"""Choosing a recipe by cross-validation, with bins and graphs found anew in each fold.

The first recipe is scored on every fold. The others race against it, and leave when hopeless.
"""

from collections.abc import Sequence
from functools import cached_property
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.classifiers import discriminative
from engine.classifiers.generative import Graphs
from engine.classifiers.recipe import Goal, Recipe
from engine.data import Batch, Layout, Source
from engine.data.cases import count_cases
from engine.inference.answers import Method, infer, without
from engine.inference.exact.planning import Planner
from engine.joint.columns import ColumnModel
from engine.learn.bins import Binning
from engine.learn.task import estimated, summarised
from engine.learn.validation.folds import Split, sample_rows
from engine.learn.validation.scorecard import Scorecard
from engine.steps import Progress, Steps
from engine.threads import ordered_map

MOST_BINS = {"quantile": 5, "mdl": 16}

RECIPES = (
    Recipe("additive", None, 1.0),
    Recipe("logistic", None, 1.0),
    Recipe("naive_bayes", "mdl", 1.0),
    Recipe("naive_bayes", None, 1.0),
    Recipe("tan", "mdl", 5.0),
    Recipe("tan", "mdl", 30.0),
    Recipe("kdb", "mdl", 30.0),
    Recipe("search", "mdl", 3.0),
    Recipe("neural", None, 0.3),
    Recipe("neural", None, 3.0),
)
"""The first that suits a table is kept unless another is clearly better."""

_CLEAR_ERRORS, _CLEAR_SHARE = 1.0, 0.03
"""A lower log loss is clear by so many standard errors, and by this share of it."""
_LEAST_PROBABILITY = 1e-4
"""So that one row does not decide."""
_HOPELESS_ERRORS = 2.5
_SHARE_BEFORE_LEAVING, _WEIGHT_BEFORE_LEAVING = 0.3, 100
"""Of the held-out rows, which every recipe is scored on."""
_MOST_ADDITIVE_STATES = 40
_MOST_COLUMNS = {"search": 100, "additive": 500, "neural": 500, "tan": 2000, "kdb": 2000}
_MOST_CELLS = 1_000_000
_ROWS = 2000, 30_000
"""The least and the most rows that a larger table is cut down to."""


class Tried(NamedTuple):
    """losses: −ln P(the true state) in each held-out row. They end where it left the race."""

    recipe: Recipe
    card: Scorecard
    losses: Floats


class Selection(NamedTuple):
    """rows: those that took part. weights: of the held-out rows. finished: time did not run out."""

    tried: list[Tried]
    split: Split
    rows: int
    weights: Floats
    finished: bool

    @property
    def best(self) -> Recipe:
        """The least log loss among the first recipe and those that are clearly better than it."""
        first, shares = self.tried[0], self.weights / self.weights.sum()

        def is_clearly_better(other: Tried) -> bool:
            if len(other.losses) < len(shares):
                return False
            gain = shares @ (gains := first.losses - other.losses)
            error = np.sqrt(shares @ (gains - gain) ** 2 / self.weights.sum())
            return bool(gain > max(_CLEAR_ERRORS * error, _CLEAR_SHARE * shares @ first.losses))

        better = filter(is_clearly_better, self.tried)
        return min(better, key=lambda own: round(shares @ own.losses, 9), default=first).recipe


def is_hopeless(losses: Floats, first: Floats, weights: Floats) -> bool:
    """Whether a recipe that has these `losses` so far can hardly end clearly better than `first`.

    After a share f of the weight n, the final mean gain is about normal around the present one,
    with the variance of a row's gain times (1 − f) / (f n).
    """
    seen, total = weights[: len(losses)], weights.sum()
    if (weight := seen.sum()) < max(_SHARE_BEFORE_LEAVING * total, _WEIGHT_BEFORE_LEAVING):
        return False
    shares, to_beat = seen / weight, weights @ first / total
    gain = shares @ (gains := first[: len(losses)] - losses)
    error = np.sqrt(shares @ (gains - gain) ** 2 * max(1 / weight - 1 / total, 0))
    # So no recipe that left is reported with a lower log loss than the first.
    is_behind = shares @ losses > to_beat
    return bool(is_behind and gain + _HOPELESS_ERRORS * error < _CLEAR_SHARE * to_beat)


def binned_layout(source: Source, goal: Goal, recipe: Recipe) -> Layout:
    layout = source[0].layout
    if recipe.bins is None:
        return layout
    binning = Binning(recipe.bins, MOST_BINS[recipe.bins], goal.target.name)
    binned = binning.variables(source, [v.name for v in layout.continuous], goal.seed)
    return Layout(binned.get(v.name, v) for v in layout.variables)


def recipes_for(layout: Layout, goal: Goal) -> list[Recipe]:
    """Those that differ on such a table, and that are affordable at its width."""
    columns = len(layout.variables) - 1
    inputs = sum(v.size or MOST_BINS["mdl"] for v in layout.variables)
    found: dict[Recipe, None] = {}
    for recipe in RECIPES:
        compact = recipe.algorithm in discriminative.ALGORITHMS
        if columns > _MOST_COLUMNS.get(recipe.algorithm, columns):
            continue
        if compact and inputs * max(goal.target.size, 16) > goal.max_table_cells:
            continue
        if recipe.algorithm == "additive" and goal.target.size > _MOST_ADDITIVE_STATES:
            continue
        if not layout.continuous:
            recipe = recipe._replace(bins=None)
        if goal.prior and not compact:
            recipe = recipe._replace(smoothing=goal.prior.strength)
        found[recipe] = None
    return list(found)


class _Fold:
    """A fold under one way of binning."""

    def __init__(
        self,
        training: Batch,
        held_out: Batch,
        goal: Goal,
        recipe: Recipe,
        columns: ColumnModel | None,
    ) -> None:
        layout = binned_layout([training], goal, recipe)
        self._training, self._goal, self._columns = training.select(layout), goal, columns
        self._held_out = held_out.select(layout)
        self._graphs = Graphs(self._training, goal)

    @cached_property
    def _completed(self) -> tuple[Batch, discriminative.HeldOut]:
        assert self._columns is not None
        draws, seed = discriminative.draws_for(self._training), self._goal.seed
        held_out = discriminative.HeldOut(self._held_out, self._columns, seed)
        return self._columns.completed(self._training, draws, seed), held_out

    def probabilities(self, recipe: Recipe) -> Floats:
        if recipe.algorithm in discriminative.ALGORITHMS:
            training, held_out = self._completed
            cpd = discriminative.fit_class(training, self._goal, recipe).cpd
            assert cpd is not None
            return held_out.probabilities(cpd)
        task, target = self._graphs.task(recipe), self._goal.target.name
        network = task.network(estimated(task.families, summarised(task.families, self._training)))
        planner = Planner(network, task.most_bytes)
        method, rows = Method(samples=100, seed=self._goal.seed), without(self._held_out, [target])
        return infer(network, planner, rows, [target], None, method).posteriors[target]


def select(
    source: Source, goal: Goal, recipes: Sequence[Recipe], columns: ColumnModel | None
) -> Steps[Selection]:
    """The class must be observed in every row. columns: for recipes with a class node."""
    width, target = len(source[0].variables), goal.target.name
    sample = sample_rows(source, goal.seed, min(max(_MOST_CELLS // width, _ROWS[0]), _ROWS[1]))
    cases = int(min(count_cases([sample]), 2**53))
    folds = min(5 if cases * width <= 30_000 else 3, cases)
    split = Split(folds, 0, target) if cases <= 10_000 else Split(None, 0.3, target)
    parts = [(training[0], held_out[0]) for training, held_out in split.of([sample], goal.seed)]
    truth, weights = (
        np.concatenate(own)
        for own in zip(*((h.column(target), h.row_weights) for _, h in parts), strict=True)
    )
    binned = {
        bins: [_Fold(*part, goal, recipe, columns) for part in parts]
        for bins, recipe in {recipe.bins: recipe for recipe in recipes}.items()
    }
    tried: list[Tried] = []

    def losses_of(found: Sequence[Floats]) -> Floats:
        rows = np.arange((p := np.hstack(found)).shape[1])
        return -np.log(np.maximum(p[truth[rows], rows], _LEAST_PROBABILITY))

    def scored(recipe: Recipe, found: Sequence[Floats]) -> Tried:
        losses, card = losses_of(found), Scorecard(goal.target.states)
        card.add(np.hstack(found), truth[: len(losses)], weights[: len(losses)])
        return Tried(recipe, card, losses)

    def raced(recipe: Recipe) -> Tried:
        found = []
        for fold in binned[recipe.bins]:
            found.append(fold.probabilities(recipe))
            if is_hopeless(losses_of(found), tried[0].losses, weights):
                break
        return scored(recipe, found)

    def progress() -> Progress:
        best = max((own.card.accuracy for own in tried), default=None)
        return Progress(len(tried), best, f"candidate {len(tried) + 1} of {len(recipes)}")

    first, found = recipes[0], []
    for p in ordered_map(methodcaller("probabilities", first), binned[first.bins]):
        found.append(p)
        yield progress()
    tried.append(scored(first, found))
    racing = ordered_map(raced, recipes[1:])
    while len(tried) < len(recipes) and not (yield progress()):
        tried.append(next(racing))
    return Selection(tried, split, sample.rows, weights, len(tried) == len(recipes))
