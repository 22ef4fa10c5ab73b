"""The steps of series as a batch, and each step beside the earlier ones that it depends on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.cpd.base import Node
from engine.data import MISSING, Batch, Layout
from engine.data.regimes import Regimes
from engine.timing.timeline import Timeline
from engine.variables import Variable


def arranged(rows: Batch, timeline: Timeline, nodes: Iterable[Node]) -> Batch:
    """Each row at its step, with the calendar filled in where the times give it.

    A skipped step has the weight of its series, which all of that one's rows must have.
    """
    steps, places = rows.layout.blank(timeline.steps), timeline.places
    steps.codes[:, places], steps.values[:, places] = rows.codes, rows.values
    for node in nodes:
        if node.options.calendar and (own := timeline.calendar(node.options.calendar)) is not None:
            steps.column(node.name)[:] = own
        elif node.options.missingness_of:
            column = steps.column(node.name)
            column[column < 0] = node.variable.states.index("missing")
    weights, regimes = None, rows.regimes
    if rows.weights is not None:
        of_series = np.ones(len(timeline.names))
        of_series[timeline.series[places]] = rows.weights
        weights = of_series[timeline.series]
    if regimes is not None:
        of_steps = np.full(timeline.steps, len(regimes.targets))
        of_steps[places] = regimes.of_rows
        regimes = Regimes((*regimes.targets, frozenset()), of_steps)
    return Batch(
        steps.layout, steps.codes, steps.values, weights, rows.sampling, regimes, timeline.positions
    )


def positions_of(steps: Batch) -> Ints:
    assert steps.positions is not None
    return steps.positions


def window_of(nodes: Iterable[Node]) -> list[Variable]:
    """The variables that one step's CPDs read: each node, and each of its parents at its lag."""
    return list(dict.fromkeys(member for node in nodes for member in node.members))


def lagged(steps: Batch, variables: Iterable[Variable]) -> Batch:
    """A column for each of `variables`, missing where its lag reaches back past the start."""
    window = Layout(variables).blank(steps.rows)
    for variable in window.variables:
        column, lag = window.column(variable.name), min(variable.lag, steps.rows)
        column[lag:] = steps.column(variable.node)[: steps.rows - lag]
        if lag:
            column[positions_of(steps) < lag] = MISSING if variable.discrete else np.nan
    return replace(steps, layout=window.layout, codes=window.codes, values=window.values)


def is_initial(node: Node, steps: Batch) -> Flags:
    """(T,): the steps at which its initial CPD applies."""
    return positions_of(steps) < (max(node.most_lag, 1) if node.initial else 0)


def is_scored(node: Node, steps: Batch) -> Flags:
    """(T,): not where the calendar or an experimenter gave its value."""
    if node.options.calendar:
        return steps.missing(node.name)
    if steps.regimes is None:
        return np.ones(steps.rows, np.bool_)
    return ~steps.regimes.rows_setting(node.name) | steps.missing(node.name)


def shows_any_column(nodes: Iterable[Node], steps: Batch) -> Flags:
    """(T,): the steps at which some node other than the calendar's is observed."""
    shown = np.zeros(steps.rows, np.bool_)
    for node in (node for node in nodes if node.is_a_column):
        shown |= ~steps.missing(node.name)
    return shown


def reaches(nodes: Collection[Node]) -> Mapping[str, int]:
    """By node, the greatest lag at which it is a parent."""
    found = dict.fromkeys((node.name for node in nodes), 0)
    for parent in (parent for node in nodes for parent in node.parents):
        found[parent.node] = max(found[parent.node], parent.lag)
    return found


def as_floats(steps: Batch, name: str) -> Floats:
    """Codes or numbers, NaN where missing."""
    return np.where(steps.missing(name), np.nan, steps.column(name))


def blanked(steps: Batch, names: Iterable[str], rows: Flags | slice = slice(None)) -> Batch:
    """A copy with those cells missing."""
    copy = replace(steps, codes=steps.codes.copy(), values=steps.values.copy())
    for name in names:
        copy.column(name)[rows] = MISSING if copy.layout.by_name[name].discrete else np.nan
    return copy
