"""From a request's names and values to those of a model."""

from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.causal.contrast import Contrast
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.inference.answers import infer
from engine.labels import label_of
from engine.model import Model
from engine.questions.causal.options import EffectOptions
from engine.questions.evidence import evidence_row, state_of
from engine.questions.restrictions import restrictions
from engine.variables import Variable

_ABSENT = {"no", "n", "false", "f", "0", "none", "off", "absent", "control", "placebo", "untreated"}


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
