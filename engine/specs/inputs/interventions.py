"""From a column that says what was done in each row to the variables that were set."""

from typing import NamedTuple

import numpy as np

from engine.arrays import CodedColumn, Ints
from engine.data.regimes import Regimes
from engine.errors import InvalidInput, Notice, Subject, listing, quoted
from engine.reports.training import Interventions
from engine.specs.inputs.names import Names
from engine.variables import Variable


class ExperimentDesign(NamedTuple):
    """Which variables were set, by the value of the column that names a row's experiment.

    regime_of_state: for each state of the column, and last for a missing cell.
    """

    targets: tuple[frozenset[str], ...]
    regime_of_state: Ints

    def regimes(self, codes: CodedColumn) -> Regimes:
        return Regimes(self.targets, self.regime_of_state[codes])


def design_of(
    asked: Interventions, column: Variable, names: Names, notices: list[Notice], inherited: bool
) -> ExperimentDesign:
    """Match the `targets` of `interventions` to the column's states and the fit's variables.

    inherited: `asked` is an earlier model's, so these rows need not show its experiments.
    """
    given = asked.targets
    if given is None:
        given = {state: state for state in column.states if names.matcher.find(state) is not None}
    targets: dict[str, frozenset[str]] = dict.fromkeys(column.states, frozenset())
    absent, controls = [], set(column.states)
    for value, named in given.items():
        found = names.each([named] if isinstance(named, str) else named, "interventions.targets")
        if (at := column.matcher.find(value)) is None:
            absent.append(value)
        else:
            targets[column.states[at]] |= frozenset(found)
            controls.discard(column.states[at])
    where = f"the column {quoted(column.name)}"
    subject = Subject(column=column.name, option="interventions.targets")
    if len(controls) == column.size and not inherited:
        raise InvalidInput(
            "no_interventions",
            f"No value of {where} has a target. Key `interventions.targets` by its values, which "
            f"are {listing(column.states)}.",
            **subject,
        )
    if absent and not inherited:
        message = f"`interventions.targets` has {listing(absent)}, which no row of {where} shows."
        notices.append(Notice("intervention_not_seen", message, **subject))
    # One value without a target is the control group; more may be an oversight.
    if len(others := [state for state in column.states if state in controls]) > 1:
        message = f"Rows with {listing(others)} in {where} have no target: they are observations."
        notices.append(Notice("rows_taken_as_observed", message, **subject))
    distinct = sorted({frozenset[str](), *targets.values()}, key=sorted)
    places = {own: at for at, own in enumerate(distinct)}
    return ExperimentDesign(
        tuple(distinct), np.array([*(places[own] for own in targets.values()), 0])
    )
