"""From a request's names, values and rows to those of a model."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.causal.contrast import Contrast
from engine.cost import Cost, afford
from engine.data import Batch, Layout, concatenate
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.inference.answers import infer
from engine.labels import label_of
from engine.model import Model
from engine.questions.causal.options import EffectOptions, OnRows
from engine.questions.evidence import evidence_row, state_of
from engine.questions.restrictions import restrictions
from engine.questions.rows.coded_rows import FEWER_ROWS, CodedRows, Rows
from engine.questions.rows.row_warnings import summarised
from engine.variables import Variable

_ABSENT = {"no", "n", "false", "f", "0", "none", "off", "absent", "control", "placebo", "untreated"}
_MOST_COPIES = 20_000


def require_causes(model: Model, route: str) -> None:
    model.refuse_if_dynamic(f"`{route}`", "Its `forecast` takes what is known ahead as `future`.")
    if not model.report.has_causes:
        message = (
            f"`{route}` needs edges that stand for causes, and those of {model.title} only serve "
            "to predict. Fit a graph that you state, or one from `structure`."
        )
        raise InvalidInput("no_causal_graph", message)


def measured_variable(model: Model, name: str, option: str) -> Variable:
    variable = model.variable(name, option)
    if model.network.nodes[variable.name].options.latent or variable.mass_of:
        message = f"`{option}` names {quoted(variable.name)}, which is not measured."
        raise InvalidInput("invalid_request", message, node=variable.name, option=option)
    return variable


def absent_and_present(variable: Variable) -> tuple[int, int]:
    """Of two states: a word such as `no` comes first, or the smaller number, or else the first."""
    if variable.numbers:
        return (1, 0) if variable.numbers[0] > variable.numbers[1] else (0, 1)
    first, second = (state.casefold() in _ABSENT for state in variable.states)
    return (1, 0) if second and not first else (0, 1)


def contrast_of(
    model: Model, options: EffectOptions, warnings: list[Notice]
) -> tuple[Contrast, str | None]:
    """The effect that `options` ask for, and the outcome's state if one is counted."""
    x, y = (
        measured_variable(model, options.treatment, "treatment"),
        measured_variable(model, options.outcome, "outcome"),
    )
    given = restrictions(model, options.given, "given")
    row, far = evidence_row(model, given.values, False, "given")
    warnings += given.warnings + far
    allowed, numbers = dict(given.allowed), {}
    for own in (v for v in row.variables if v.name not in row.absent):
        if own.discrete:
            allowed[own.name] = (np.arange(own.size) == row.column(own.name)[0]) * 1.0
        else:
            numbers[own.name] = float(row.column(own.name)[0])
    scores, state = _scores(y, options.state)
    values, on_treated = (
        _values(model, x, options.values, warnings),
        options.population == "treated",
    )
    return Contrast(x, y, values, scores, on_treated, numbers, allowed, given.ranges), state


def _values(
    model: Model, x: Variable, given: list[Any] | None, warnings: list[Notice]
) -> tuple[float, float]:
    if given is None and x.size == 2:
        return absent_and_present(x)
    if given is None and not x.discrete:
        blank = model.network.layout.blank(1)
        mean = float(infer(model.network, model.planner, blank, [x.name]).posteriors[x.name][0, 0])
        given = [mean, mean + 1]
    found = []
    for value in given or ():
        row, far = evidence_row(model, {x.name: value}, False, "values")
        found += [float(row.column(x.name)[0])] * (x.name not in row.absent)
        warnings += far
    if len({*found}) != 2:
        choices = f", from {listing(x.states)}" * x.discrete
        message = (
            f"`values` needs two different ones of {quoted(x.name)}: the control and the "
            f"treated{choices}."
        )
        raise InvalidInput("invalid_request", message, node=x.name, option="values")
    return found[0], found[1]


def _scores(y: Variable, state: Any) -> tuple[Floats | None, str | None]:
    if state is None and not y.discrete:
        return None, None
    if state is None and y.numbers and {*y.numbers} != {0, 1}:
        return np.array(y.numbers), None
    if state is None and y.size == 2:
        state = y.states[absent_and_present(y)[1]]
    if not (y.discrete and isinstance(state, str | int | float)):
        fault = (
            f"needs one of {listing(y.states)} as `state`"
            if y.discrete
            else "is a number, which has no `state`"
        )
        message = f"The outcome {quoted(y.name)} {fault}."
        raise InvalidInput("invalid_request", message, node=y.name, option="state")
    at = state_of(y, label_of(state), "state")
    return (np.arange(y.size) == at) * 1.0, y.states[at]


def whole_table(model: Model, rows: Rows, options: OnRows, warnings: list[Notice]) -> Batch:
    """The rows that have weight. Sampling weights sum to their effective number."""
    coded = CodedRows(model, rows, options, strict=True, experiments=True)
    cells = coded.count * (len(model.network.nodes) + 1)
    afford(coded.coding + Cost(5e-8 * cells, 32 * cells), FEWER_ROWS)
    parts = [part for part, _ in coded.parts(0)]
    warnings += [*coded.warnings, *summarised(own for p in parts for own in p.warnings_by_piece())]
    table = concatenate(part.batch for part in parts)
    kept = table.row_weights > 0
    if coded.experiments and table.regimes and (was_set := table.regimes.experimental).any():
        kept &= ~was_set
        warnings.append(coded.experiments.left_out(int(was_set.sum())))
    if not (table := replace(table, regimes=None).take(kept)).rows:
        raise InvalidInput("no_rows", "There is no row with weight.", option="rows")
    if table.weights is None:
        return table
    if options.weight_kind == "sampling":
        weights = table.weights / table.weights.max()
        return Batch(
            table.layout,
            table.codes,
            table.values,
            weights * weights.sum() / (weights @ weights),
            True,
        )
    if options.weight_kind is None and (table.weights % 1).any():
        message = (
            "Each weight counts as so many rows, though some are not whole. If they are sampling "
            "weights, set `weight_kind` to `sampling`, or the errors will be wrong."
        )
        warnings.append(Notice("weights_as_counts", message, option="weight_kind"))
    return table


def in_own_order(rows: Batch, names: Collection[str]) -> Batch:
    """Those columns, sorted, so that the rows' order changes no fold. Counts become copies."""
    rows = rows.select(Layout(rows.layout.by_name[name] for name in sorted(names)))
    weights = rows.row_weights
    if not (rows.sampling or (weights % 1).any()):
        share = min(max(_MOST_COPIES, rows.rows) / weights.sum(), 1.0)
        copies = np.ceil(weights * share).astype(np.int64)
        each = (weights / copies).repeat(copies) if share < 1 else None
        rows = rows.take(np.arange(rows.rows).repeat(copies)).weighted(each)
    return rows.take(np.lexsort([rows.row_weights, *rows.codes, *rows.values]))
