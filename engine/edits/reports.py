"""What is still true of a base's report after an edit."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from engine.drift.stored import after_edit
from engine.edits.editing import Editing
from engine.edits.renaming import Renaming
from engine.edits.requests import renamed_interventions, renamed_request
from engine.errors import Notice, abridged, quoted
from engine.formats import stored
from engine.graph.dag import edges
from engine.graph.pag import ARROW, TAIL
from engine.inference.mixture.shape import MixtureShape
from engine.reports.expected_counts import doubts
from engine.reports.report import Fit, Lineage, Metrics, Report
from engine.reports.search import PagEdge
from engine.reports.training import Interventions, Training
from engine.reports.validation import Validation

_QUOTED = re.compile(r"'[^']*'")
_NO_REFIT = Notice(
    "request_dropped",
    "The first fit's request cannot be said in the new names, so this version has no `refit`. "
    "Fit it as the `graph` of a job.",
)


def report_after(editing: Editing, lineage: Lineage) -> Report:
    base, before = editing.base, editing.base.report
    renaming = Renaming(
        {old: new for new, old in editing.origins.items() if old != new},
        {
            name: renamed
            for name, own in editing.labels.items()
            if (renamed := {old: new for old, new in own.items() if old != new})
        },
    )
    notices = [*editing.notices, *doubts(base.network, before)]
    target = before.target and renaming.name(before.target)
    if before.target and before.target not in editing.origins.values():
        message = f"Its target {quoted(before.target)} was removed, so questions must name one."
        target, notices = None, [*notices, Notice("target_removed", message, node=before.target)]
    observed = None
    if editing.same_distribution:
        metrics, fit = _renamed_metrics(before, renaming), _renamed_fit(before.fit, renaming)
        notices += [_renamed_notice(own, renaming) for own in before.warnings]
        observed = base.observed and stored.dumps(renaming.network(base.observed)).decode()
    else:
        metrics, fit = _remaining_metrics(editing), _remaining_fit(editing, renaming)
    training = _training(editing, renaming)
    notices += [_NO_REFIT] * bool(before.first_request and not training.first_request)
    reference = None if _forgets_an_experiment(editing) else before.reference
    return Report(
        metrics=metrics,
        fit=fit,
        lineage=lineage,
        warnings=abridged(dict.fromkeys(notices)),
        missing=before.missing,
        target=target,
        training=training,
        observed=observed,
        reference=after_edit(
            reference, renaming.nodes, renaming.states, editing.touched, editing.restated
        ),
    )


def _forgets_an_experiment(editing: Editing) -> bool:
    """Rows that set a removed node become observations, which the reference took them not for."""
    base = editing.base
    if (experiments := base.report.how_trained.interventions) is None:
        return False
    gone = base.network.nodes.keys() - editing.origins.values()
    if experiments.targets is None:
        return any(base.network.nodes[name].is_a_column for name in gone)
    named = ([own] if isinstance(own, str) else own for own in experiments.targets.values())
    return any(found.name in gone for own in named for found in map(base.find, own) if found)


def _remaining_metrics(editing: Editing) -> Metrics:
    network, before = editing.network, editing.base.report
    free = (cpd for cpd in network.every_cpd if not network.nodes[cpd.name].options.fixed)
    metrics = Metrics(parameters=sum(cpd.parameter_count for cpd in free))
    # A mixture's update fits it anew, which would undo the edit. Without these it is refused.
    if MixtureShape.of(network) is None:
        metrics.total_rows, metrics.total_weight = before.held_rows, before.held_weight
    return metrics


def _remaining_fit(editing: Editing, renaming: Renaming) -> Fit:
    """What updates and causal questions go by."""
    before, left = editing.base.report.fit, set(editing.origins.values())

    def stands(edge: tuple[str, str]) -> bool:
        return left.issuperset(edge) and edge not in editing.cut

    fit = Fit(method="edit", prior=before.prior, estimate=before.estimate, widening=before.widening)
    fit.unoriented = [renaming.edge(e) for e in before.unoriented or () if stands(e)] or None
    if before.pag is not None:
        kept = {renaming.edge(e) for e in edges(editing.base.network.parents) if stands(e)}
        added = [edge for edge in edges(editing.network.parents) if edge not in kept]
        pairs = {frozenset(edge) for edge in added}
        fit.pag = [
            PagEdge(edge=edge, marks=own.marks)
            for own in before.pag
            if stands(own.edge) and stands(own.edge[::-1])
            if frozenset(edge := renaming.edge(own.edge)) not in pairs
        ] + [PagEdge(edge=edge, marks=(TAIL, ARROW)) for edge in added]
    return fit


def _training(editing: Editing, renaming: Renaming) -> Training:
    base, before = editing.base, editing.base.report.how_trained
    left, request = set(editing.origins.values()), base.report.first_request
    if request and renaming:
        # The request still names a removed node, whose name another may have taken.
        taken = (base.network.nodes.keys() - left) & set(renaming.nodes.values())
        request = None if taken else renamed_request(request, base, renaming)
    interventions = None
    if before.interventions:
        own = before.interventions.model_dump()
        for value, named in (own["targets"] or {}).items():
            named = [named] if isinstance(named, str) else named
            found = (variable.name for name in named if (variable := base.find(name)))
            own["targets"][value] = [name for name in found if name in left]
        interventions = Interventions(**renamed_interventions(own, renaming.name))
    guessed = (renaming.name(name) for name in before.guessed_states if name in left)
    variables = editing.network.layout.by_name
    return before.model_copy(
        update={
            "interventions": interventions,
            "guessed_states": [name for name in guessed if variables[name].numbers],
            "origin": before.origin or base.report.fit.method,
            "first_request": request,
        }
    )


def _renamed_metrics(report: Report, renaming: Renaming) -> Metrics:
    metrics = report.metrics.model_copy(
        update={"total_rows": report.held_rows, "total_weight": report.held_weight}
    )
    if report.held_weight is None:
        metrics.rows_used = metrics.weight = None  # Or they would pass for the totals.
    if metrics.validation:
        metrics.validation = _renamed_validation(metrics.validation, renaming)
    return metrics


def _renamed_validation(old: Validation, renaming: Renaming) -> Validation:
    target = old.target or ""

    def by_state(values: dict[str, Any]) -> dict[str, Any]:
        return {renaming.state(target, state): own for state, own in values.items()}

    new = old.model_copy()
    new.by_node = {renaming.name(name): own for name, own in old.by_node.items()}
    new.target = old.target and renaming.name(target)
    new.calibration_of = old.calibration_of and renaming.state(target, old.calibration_of)
    if old.confusion:
        new.confusion = by_state({true: by_state(own) for true, own in old.confusion.items()})
    if old.roc:
        new.roc = by_state(old.roc)
    return new


def _renamed_fit(old: Fit, renaming: Renaming) -> Fit:
    fit, name, edge = (
        old.model_copy(update={"method": "edit"}, deep=True),
        renaming.name,
        renaming.edge,
    )
    for own in _about_edges(fit):
        own.edge = edge(own.edge)
    if fit.unoriented:
        fit.unoriented = [*map(edge, fit.unoriented)]
    if fit.posterior:
        fit.posterior.graphs = [[*map(edge, graph)] for graph in fit.posterior.graphs]
    if graph := fit.averaged_graph:
        graph.nodes = [own | {"name": name(own["name"])} for own in graph.nodes]
        graph.edges = [*map(edge, graph.edges)]
        if graph.lagged_edges:
            graph.lagged_edges = [(name(a), name(b), lag) for a, b, lag in graph.lagged_edges]
    for candidate in fit.candidates or ():
        if isinstance(counts := getattr(candidate, "states", None), dict):
            vars(candidate)["states"] = {name(node): count for node, count in counts.items()}
    for node, profiles in (fit.classes or {}).items():
        for profile in profiles:
            profile.state = renaming.state(node, profile.state)
            for trait in profile.traits:
                trait.state = trait.state and renaming.state(trait.column, trait.state)
                trait.column = name(trait.column)
    if fit.classes:
        fit.classes = {name(node): own for node, own in fit.classes.items()}
    return fit


def _about_edges(fit: Fit) -> Iterator[Any]:
    drawn = fit.posterior.edges if fit.posterior else None
    for listed in (fit.edge_strength, fit.edge_confidence, fit.pag, drawn):
        yield from listed or ()


def _renamed_notice(old: Notice, renaming: Renaming) -> Notice:
    names = {**renaming.states.get(old.node or old.column or "", {}), **renaming.nodes}
    spelt = {quoted(before): quoted(after) for before, after in names.items()}
    return replace(
        old,
        message=_QUOTED.sub(lambda found: spelt.get(found[0], found[0]), old.message),
        node=old.node and renaming.name(old.node),
        column=old.column and renaming.name(old.column),
    )
