"""From raw rows to a fitted classifier: choose a recipe, cut the bins, find the graph, fit."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Literal

from engine.classifiers import dependence, discriminative
from engine.classifiers.generative import Graphs
from engine.classifiers.recipe import Algorithm, Goal, Recipe
from engine.classifiers.selection import Selection, binned_layout, recipes_for, select
from engine.data import Source, concatenate
from engine.data.cases import as_cases, count_cases
from engine.errors import InvalidInput, Notice, abridged, counted, quoted
from engine.learn.bins import in_layout
from engine.learn.complete import fit_complete
from engine.learn.likelihood import likelihood_notices, log_likelihood
from engine.learn.task import Fitted, Learner, Task
from engine.learn.validation.folds import Subset, sample_rows
from engine.steps import Progress, Steps
from engine.structure.incomplete.apart import apart_notices
from engine.structure.screening.spikes import Spike

DEFAULTS: dict[Algorithm, Recipe] = {
    "naive_bayes": Recipe("naive_bayes", None, 1.0),
    "tan": Recipe("tan", "mdl", 5.0),
    "kdb": Recipe("kdb", "mdl", 5.0),
    "search": Recipe("search", "mdl", 3.0),
    "logistic": Recipe("logistic", None, 1.0),
    "neural": Recipe("neural", None, 1.0),
}

_CELLS_FOR_GRAPHS = 20_000_000
"""A larger table gives its graph from a sample. Its tables are fitted on every row."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedClassifier(Fitted):
    recipe: Recipe
    selection: Selection | None


@dataclass(frozen=True)
class ClassifierLearner:
    """A task's edges are passed over. around: wraps the last fit of tables."""

    target: str
    algorithm: Algorithm | Literal["auto"] = "auto"
    k: int = Goal.k
    max_table_cells: int = Goal.max_table_cells
    around: Callable[[Learner], Learner] | None = None

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        target = task.layout.by_name[self.target]
        goal = Goal(target, task.prior, self.k, task.seed, self.max_table_cells)
        source, rows, notices = _labelled(source, self.target)
        source, selection = as_cases(source), None
        if self.algorithm != "auto" or count_cases(source, 2) < 2:
            recipe = DEFAULTS["naive_bayes" if self.algorithm == "auto" else self.algorithm]
            recipe = recipe if task.layout.continuous else recipe._replace(bins=None)
        else:
            selection = yield from select(source, goal, recipes_for(task.layout, goal))
            recipe = selection.best
        yield Progress(0, phase="fitting")
        source = in_layout(source, binned_layout(source, goal, recipe))
        if recipe.algorithm in discriminative.ALGORITHMS:
            fitted = yield from _fit_class_node(source, goal, recipe, task.most_bytes)
        else:
            fitted = yield from self._fit_tables(source, goal, recipe, task.most_bytes)
        if selection and not selection.finished:
            tried = counted(len(selection.tried), "candidate")
            notices.append(
                Notice("time_limit", f"The `time_limit` passed after {tried}.", option="time_limit")
            )
            fitted = replace(fitted, stopped="time_limit")
        # Smoothing is there for the parent configurations that are never observed.
        notices += [each for each in fitted.notices if each.code != "unseen_configuration"]
        fitted = replace(fitted, notices=notices, rows_used=rows)
        own = {field.name: getattr(fitted, field.name) for field in fields(Fitted)}
        return FittedClassifier(**own, recipe=recipe, selection=selection)

    def _fit_tables(
        self, source: Source, goal: Goal, recipe: Recipe, most_bytes: int
    ) -> Steps[Fitted]:
        layout = source[0].layout
        sample = sample_rows(source, goal.seed, _CELLS_FOR_GRAPHS // len(layout.variables))
        graphs = Graphs(sample, goal)
        task = replace(graphs.task(recipe), most_bytes=most_bytes)
        learner: Learner = partial(fit_complete, advise_em=False)
        fitted = yield from (self.around(learner) if self.around else learner)(task, source)
        spikes = [_spike_notice(s, s.column in graphs.unlinked) for s in graphs.spikes]
        fitted = replace(fitted, notices=[*fitted.notices, *abridged(spikes, "column")])
        if recipe.algorithm != "naive_bayes":
            apart = apart_notices(graphs.apart, sample)
            fitted = replace(fitted, notices=[*fitted.notices, *apart])
        if recipe.algorithm not in ("tan", "kdb"):
            return fitted
        alone = sum(v.size > 1 for v in goal.features(layout)) - len(graphs.linked)
        message = (
            f"{counted(alone, 'column')} depend on the class alone: only those with the most "
            f"information about it are linked, up to {dependence.MOST_LINKED_STATES:,} states."
        )
        more = [Notice("columns_not_linked", message)] if alone else []
        return replace(fitted, notices=[*fitted.notices, *more])


def _spike_notice(spike: Spike, unlinked: bool) -> Notice:
    outcome = (
        "Its other values are too few to tell the classes apart, so it is not linked to the class."
        if unlinked
        else "Its other values can make the classifier far too sure."
    )
    message = (
        f"{quoted(spike.column)} is {spike.value:g} in most rows, which no Gaussian describes "
        f"well. {outcome} `discretize` may suit it better."
    )
    return Notice("mostly_one_value", message, column=spike.column, option="discretize")


def _labelled(source: Source, target: str) -> tuple[Source, int, list[Notice]]:
    kept, unlabelled = [], 0
    for batch in source:
        counts, lacking = batch.row_weights > 0, batch.missing(target)
        kept.append(counts & ~lacking)
        unlabelled += int((counts & lacking).sum())
    if not (rows := sum(int(part.sum()) for part in kept)):
        raise InvalidInput(
            "no_usable_rows", f"No row with weight shows {quoted(target)}.", column=target
        )
    message = f"{counted(unlabelled, 'row')} had no {quoted(target)} and took no part."
    notices = [Notice("unlabelled_rows", message, column=target)] if unlabelled else []
    return source if all(part.all() for part in kept) else Subset(source, kept), rows, notices


def _fit_class_node(source: Source, goal: Goal, recipe: Recipe, most_bytes: int) -> Steps[Fitted]:
    batch = concatenate(source)
    network = discriminative.fit(batch, goal, recipe)
    own = yield from log_likelihood(network, source, most_bytes)
    return Fitted(
        network, own, own, batch.rows, batch.total_weight, notices=likelihood_notices(own)
    )
