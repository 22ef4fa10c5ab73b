"""A new number, where a few integers were only guessed to be states."""

import math

from engine.data.batch import MISSING
from engine.labels import is_number
from engine.variables import Variable


def may_be_quantity(variable: Variable) -> bool:
    """Of a variable whose states are integers. A pair such as 0 and 1 is a flag."""
    return variable.size > 2 or any(abs(float(state)) > 2 for state in variable.states)


def nearest_state(variable: Variable, number: float) -> int:
    """The lower of two that are equally near.

    A number beyond the states by more than half their range is `MISSING`: none stands for it, and
    it may be a code such as 99.
    """
    states = [
        (float(state), code) for code, state in enumerate(variable.states) if is_number(state)
    ]
    if not states:
        return MISSING
    low, high = min(states)[0], max(states)[0]
    if not low - math.ceil((high - low) / 2) <= number <= high + math.ceil((high - low) / 2):
        return MISSING
    return min(states, key=lambda state: (abs(state[0] - number), state[0]))[1]
