"""From a column's labels to its states."""

from collections.abc import Collection, Iterable

from engine.labels import canonical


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
    return not label or label in markers or canonical(label) in markers
