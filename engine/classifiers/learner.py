"""From raw rows to a fitted classifier: choose a recipe, cut the bins, find the graph, fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from engine.classifiers import dependence, discriminative
from engine.classifiers.generative import Graphs
from engine.classifiers.raking import raked
from engine.classifiers.recipe import Algorithm, Goal, Recipe
from engine.classifiers.selection import Selection, binned_layout, recipes_for, select
from engine.data import Source, concatenate
from engine.data.cases import as_cases, count_cases
from engine.errors import Notice, abridged, counted, quoted
from engine.joint.columns import ColumnModel, fit_columns
from engine.joint.training import measured, unlearned
from engine.learn.bins import in_layout
from engine.learn.complete import fit_complete
from engine.learn.labelled import labelled
from engine.learn.task import Fitted, Learner, Task
from engine.learn.validation.folds import sample_rows
from engine.steps import Progress, Steps
from engine.structure.incomplete.unobserved_pairs import apart_notices
from engine.structure.screening.spikes import Spike

DEFAULTS: dict[Algorithm, Recipe] = {
    "naive_bayes": Recipe("naive_bayes", None, 1.0),
    "tan": Recipe("tan", "mdl", 5.0),
    "kdb": Recipe("kdb", "mdl", 5.0),
    "search": Recipe("search", "mdl", 3.0),
    "additive": Recipe("additive", None, 1.0),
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
    """A task's edges are passed over. around: wraps the last fit of tables.

    recipe: a class node to fit over a joint model of the columns, in place of `algorithm`.
    tables_only: `auto` tries no class node, since such a model has no posterior.
    """

    target: str
    algorithm: Algorithm | Literal["auto"] = "auto"
    k: int = Goal.k
    max_table_cells: int = Goal.max_table_cells
    around: Callable[[Learner], Learner] | None = None
    recipe: Recipe | None = None
    tables_only: bool = False

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        target = task.layout.by_name[self.target]
        goal = Goal(target, task.prior, self.k, task.seed, self.max_table_cells)
        source, rows, notices = labelled(source, self.target)
        source, selection, columns = as_cases(source), None, None
        if self.recipe is None and self.algorithm == "auto" and count_cases(source, 2) >= 2:
            recipes = recipes_for(task.layout, goal)
            tables = [own for own in recipes if own.algorithm not in discriminative.ALGORITHMS]
            if (recipes := tables if self.tables_only else recipes) != tables:
                columns = yield from fit_columns(task, source, self.target)
            selection = yield from select(source, goal, recipes, columns)
            recipe = selection.best
        else:
            recipe = (
                self.recipe
                or DEFAULTS["naive_bayes" if self.algorithm == "auto" else self.algorithm]
            )
            recipe = recipe if task.layout.continuous else recipe._replace(bins=None)
            if self.recipe or recipe.algorithm == "additive":
                columns = yield from fit_columns(task, source, self.target)
        yield Progress(0, phase="fitting")
        source = in_layout(source, binned_layout(source, goal, recipe))
        if recipe.algorithm in discriminative.ALGORITHMS:
            fitted = yield from _fit_class_node(task, source, goal, recipe, columns)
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
        return FittedClassifier(**fitted.common_fields, recipe=recipe, selection=selection)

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


def _fit_class_node(
    task: Task, source: Source, goal: Goal, recipe: Recipe, columns: ColumnModel | None
) -> Steps[Fitted]:
    batch = concatenate(source)
    if columns is None:
        return (
            yield from measured(discriminative.fit_over_roots(batch, goal, recipe), source, task)
        )
    completed = columns.completed(batch, discriminative.draws_for(batch), goal.seed)
    node = discriminative.fit_class(completed, goal, recipe)
    assert node.cpd is not None
    head = columns.node_of(node.cpd, node.options)
    assert head.cpd is not None
    network = replace(columns, network=raked(columns, head.cpd, completed, goal.seed)).beside(head)
    fitted = yield from measured(network, source, task)
    return replace(fitted, notices=[*unlearned(batch), *fitted.notices])
