"""Evidence that is no single value: a range, or a list of the states that are allowed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.errors import InvalidInput, Notice, quoted
from engine.inference.ranges import POINTS, Range
from engine.inference.state_numbers import StateNumbers
from engine.labels import is_number, label_of
from engine.model import Model
from engine.questions.evidence import state_of


@dataclass
class Restrictions:
    """Evidence, sorted into single values, sets of states and ranges.

    values: the plain evidence. allowed: by label, the share of each state that is.
    """

    values: dict[str, Any] = field(default_factory=dict)
    allowed: dict[str, Floats] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)


def restrictions(
    model: Model, evidence: Mapping[str, Any], option: str = "evidence"
) -> Restrictions:
    """Read evidence that may hold ranges and lists of states.

    option: the request's field, for messages.
    """
    if model.network.names.issuperset(evidence) and {str}.issuperset(map(type, evidence.values())):
        return Restrictions(dict(evidence))
    found, named = Restrictions(), dict[str, bool]()
    for name, given in evidence.items():
        node, plain = model.network.nodes[model.variable(name, option).name], _is_plain(given)
        if node.name in named and not (plain and named[node.name]):
            raise _refusal(node, option, "is named twice", "duplicate_column")
        named[node.name] = plain
        if plain:
            found.values[name] = given
        elif isinstance(given, list):
            found.allowed[node.name] = _listed(node, option, given)
        elif not given or given.keys() - {"min", "max"}:
            raise _refusal(
                node, option, "needs a value, a list of states, or a range with `min` or `max`"
            )
        elif node.variable.discrete:
            found.allowed[node.name] = _states_between(node, option, given, found.warnings)
        elif (within := _range(node, option, given)).low == within.high:
            found.values[name] = within.low
        else:
            found.ranges[node.name] = within
    if len(found.ranges) > max(POINTS):
        message = f"`{option}` may give ranges to {max(POINTS)} continuous nodes at most."
        raise InvalidInput("invalid_request", message, option=option)
    if len(found.ranges) > 2:
        message = "With three ranges or more, the integral over them may be off in its third digit."
        found.warnings.append(Notice("coarse_ranges", message, option="evidence"))
    found.ranges = dict(sorted(found.ranges.items()))
    return found


def _is_plain(given: Any) -> bool:
    return not isinstance(given, (list, dict))


def _refusal(node: Node, option: str, fault: str, code: str = "invalid_request") -> InvalidInput:
    message = f"In `{option}`, {quoted(node.name)} {fault}."
    return InvalidInput(code, message, node=node.name, option=option)


def _label(node: Node, option: str, value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise _refusal(node, option, "needs text, numbers or booleans as its states")
    return label_of(value)


def _listed(node: Node, option: str, states: list[Any]) -> Floats:
    if not node.variable.discrete:
        raise _refusal(
            node, option, 'is continuous, so it takes a range such as {"min": 1}, and no list'
        )
    if not states:
        raise _refusal(node, option, "has an empty list, which allows no state")
    allowed = np.zeros(node.variable.size)
    allowed[[state_of(node.variable, _label(node, option, state), option) for state in states]] = (
        1.0
    )
    return allowed


def _range(node: Node, option: str, given: Mapping[str, Any]) -> Range:
    def end(name: str, otherwise: float) -> float:
        if (value := given.get(name)) is None:
            return otherwise
        if not is_number(label := _label(node, option, value)) or abs(float(label)) > 1e150:
            raise _refusal(node, option, f"needs a number as its `{name}`, not {quoted(label)}")
        return float(label)

    found = Range(end("min", -math.inf), end("max", math.inf))
    if found.low > found.high:
        raise _refusal(node, option, "has a `min` above its `max`")
    return found


def _states_between(
    node: Node, option: str, given: Mapping[str, Any], warnings: list[Notice]
) -> Floats:
    variable = node.variable
    if (numbers := StateNumbers.of(node)) is None:
        if not variable.ordered:
            raise _refusal(
                node, option, "has states in no order, so it takes a list of them and no range"
            )
        low, high = (
            otherwise
            if given.get(end) is None
            else state_of(variable, _label(node, option, given[end]), option)
            for end, otherwise in (("min", 0), ("max", variable.size - 1))
        )
        if low > high:
            raise _refusal(node, option, "has a `min` above its `max`")
        states = np.arange(variable.size)
        return np.where((states >= low) & (states <= high), 1.0, 0.0)
    within = _range(node, option, given)
    shares = numbers.share_up_to(np.array([np.nextafter(within.low, -np.inf), within.high]))
    allowed = shares[:, 1] - shares[:, 0]
    if variable.binned and ((allowed > 1e-9) & (allowed < 1 - 1e-9)).any():
        message = (
            f"The range of {quoted(node.name)} cuts through a bin, which counts by the share of "
            "its numbers that lie inside. The model cannot tell them apart."
        )
        warnings.append(Notice("range_cuts_bin", message, node=node.name, option="evidence"))
    return allowed
