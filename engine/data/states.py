"""From a column's labels to its states."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from engine.labels import canonical

_NUMBER = re.compile(r"(?!0[0-9]+$)[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")


def states_by_label(
    labels: Iterable[str], missing: Collection[str], fold_case: bool
) -> dict[str, str]:
    """The state that each label names. Missing markers have no entry."""
    states = {label: canonical(label) for label in labels if not is_missing(label, missing)}
    if not fold_case:
        return states
    # In sorted order the most lower-case spelling comes last, and so stands for the rest.
    spelling = {state.casefold(): state for state in sorted(states.values())}
    return {label: spelling[state.casefold()] for label, state in states.items()}


def is_missing(label: str, markers: Collection[str]) -> bool:
    """An empty cell is missing whatever the markers are: it could not name a state."""
    if not label or label in markers:
        return True
    numbers = marked_numbers(tuple(markers))
    return bool(numbers and _NUMBER.fullmatch(label) and float(label) in numbers)


@lru_cache(64)
def marked_numbers(markers: tuple[str, ...]) -> frozenset[float]:
    """A marker that is a number stands for every spelling of it: -99.9 also for -99.90."""
    return frozenset(float(marker) for marker in markers if _NUMBER.fullmatch(marker))
