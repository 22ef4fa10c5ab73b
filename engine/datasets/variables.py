"""The variable that a column becomes."""

from engine.data.states import states_by_label
from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, quoted
from engine.labels import in_natural_order
from engine.variables import Variable


def variable_of(
    dataset: Dataset, column: int, name: str, discrete: bool, max_states: int
) -> Variable:
    """Continuous if it holds numbers, unless `discrete` overrules that."""
    about, read = dataset.columns[column], dataset.about.read
    if about.holds == "nothing":
        raise InvalidInput(
            "empty_column",
            f"The column {quoted(about.name)} has no values. Leave it out, or give its node "
            "`states` and make it `latent`.",
            column=about.name,
        )
    if about.holds == "numbers" and not discrete:
        return Variable(name)
    if about.states is not None:
        return Variable(name, tuple(about.states))
    most = 4 * max_states
    labels = dataset.labels(column, most)
    states = set(states_by_label(labels, read.missing, read.fold_case).values())
    if len(states) > max_states or len(labels) > most:
        raise InvalidInput(
            "too_many_states",
            f"The column {quoted(about.name)} has more than {max_states:,} different values, the "
            "limit for states (max_states). Leave it out, or model its numbers as gaussian.",
            column=about.name,
            option="max_states",
        )
    return Variable(name, tuple(in_natural_order(states)))
