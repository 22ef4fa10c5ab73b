"""Choosing a recipe by cross-validation, with bins and graphs found anew in each fold."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.arrays import Floats
from engine.classifiers import discriminative
from engine.classifiers.generative import Graphs
from engine.classifiers.recipe import Goal, Recipe
from engine.data import Batch, Layout, Source
from engine.data.cases import count_cases
from engine.inference.answers import Method, infer, without
from engine.inference.exact.planning import Planner
from engine.learn.bins import Binning
from engine.learn.task import estimated, summarised
from engine.learn.validation.folds import Split, sample_rows
from engine.learn.validation.scorecard import Scorecard
from engine.steps import Progress, Steps

MOST_BINS = {"quantile": 5, "mdl": 16}

RECIPES = (
    Recipe("naive_bayes", "mdl", 1.0),
    Recipe("naive_bayes", "mdl", 0.1),
    Recipe("naive_bayes", "quantile", 1.0),
    Recipe("naive_bayes", None, 1.0),
    Recipe("tan", "mdl", 5.0),
    Recipe("tan", "mdl", 30.0),
    Recipe("tan", "quantile", 30.0),
    Recipe("kdb", "mdl", 5.0),
    Recipe("kdb", "mdl", 30.0),
    Recipe("search", "mdl", 3.0),
    Recipe("logistic", "mdl", 1.0),
    Recipe("logistic", "mdl", 10.0),
    Recipe("logistic", None, 1.0),
    Recipe("logistic", None, 10.0),
    Recipe("neural", "mdl", 0.3),
    Recipe("neural", "mdl", 3.0),
    Recipe("neural", None, 0.3),
    Recipe("neural", None, 3.0),
)
"""The simplest first, which wins a tie."""

_MOST_COLUMNS = {"search": 100, "neural": 500, "tan": 2000, "kdb": 2000}
_MOST_CELLS = 1_000_000
_ROWS = 2000, 30_000
"""The least and the most rows that a larger table is cut down to."""


class Tried(NamedTuple):
    recipe: Recipe
    card: Scorecard


class Selection(NamedTuple):
    """rows: those that took part. finished: time did not run out."""

    tried: list[Tried]
    split: Split
    rows: int
    finished: bool

    @property
    def best(self) -> Recipe:
        """By Brier score: less noisy than accuracy, and unlike log loss not ruled by one row."""
        return min(self.tried, key=lambda each: round(each.card.brier, 9)).recipe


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
        if not layout.continuous:
            recipe = recipe._replace(bins=None)
        if goal.prior and not compact:
            recipe = recipe._replace(smoothing=goal.prior.strength)
        found[recipe] = None
    return list(found)


class _Fold:
    """A fold under one way of binning."""

    def __init__(self, training: Batch, held_out: Batch, goal: Goal, recipe: Recipe) -> None:
        layout = binned_layout([training], goal, recipe)
        self._training, self._goal = training.select(layout), goal
        self._unlabelled = without(held_out.select(layout), [goal.target.name])
        self._graphs = Graphs(self._training, goal)
        self._planners: dict[str, Planner] = {}

    def probabilities(self, recipe: Recipe) -> Floats:
        if recipe.algorithm in discriminative.ALGORITHMS:
            network = discriminative.fit(self._training, self._goal, recipe)
            return discriminative.probabilities(network, self._unlabelled, self._goal)
        task, target = self._graphs.task(recipe), self._goal.target.name
        network = task.network(estimated(task.families, summarised(task.families, self._training)))
        planner = self._planners.setdefault(recipe.algorithm, Planner(network, task.most_bytes))
        method = Method(samples=100, seed=self._goal.seed)
        return infer(network, planner, self._unlabelled, [target], None, method).posteriors[target]


def select(source: Source, goal: Goal, recipes: Sequence[Recipe]) -> Steps[Selection]:
    """The class must be observed in every row."""
    columns, target = len(source[0].variables), goal.target.name
    sample = sample_rows(source, goal.seed, min(max(_MOST_CELLS // columns, _ROWS[0]), _ROWS[1]))
    cases = int(min(count_cases([sample]), 2**53))
    folds = min(5 if cases * columns <= 30_000 else 3, cases)
    split = Split(folds, 0, target) if cases <= 10_000 else Split(None, 0.3, target)
    parts = [(training[0], held_out[0]) for training, held_out in split.of([sample], goal.seed)]
    binned: dict[str | None, list[_Fold]] = {}
    tried: list[Tried] = []
    for recipe in recipes:
        if recipe.bins not in binned:
            binned[recipe.bins] = [_Fold(*part, goal, recipe) for part in parts]
        card = Scorecard(goal.target.states)
        for fold, (_, held_out) in zip(binned[recipe.bins], parts, strict=True):
            phase = f"candidate {len(tried) + 1} of {len(recipes)}"
            best = max((each.card.accuracy for each in tried), default=None)
            if (yield Progress(len(tried), best, phase)) and tried:
                return Selection(tried, split, sample.rows, False)
            card.add(fold.probabilities(recipe), held_out.column(target), held_out.row_weights)
        tried.append(Tried(recipe, card))
    return Selection(tried, split, sample.rows, True)
