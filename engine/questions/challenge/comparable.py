"""What two models can be compared on."""

from engine.errors import Notice, listing, quoted
from engine.model import Model
from engine.questions.challenge.scoring import Scoring
from engine.variables import Variable


def shared_target(
    this: Model, other: Model, named: str | None
) -> tuple[tuple[Variable, Variable] | None, list[Notice]]:
    """The one that is named, or else either model's own."""
    if not (name := named or this.report.target or other.report.target):
        return None, []
    first, second = this.find(name), other.find(name)
    if first is None or second is None:
        why = f"{'This' if first is None else 'The other'} model has no node {quoted(name)}"
    elif first.discrete != second.discrete:
        why = f"{quoted(name)} is a number in one model, and has states or bins in the other"
    elif first.cuts != second.cuts:
        why = f"The models put {quoted(name)} in different bins"
    else:
        return (first, second), []
    message = f"{why}, so their predictions are not compared."
    return None, [Notice("target_not_comparable", message, node=name, option="target")]


def shared_columns(this: Scoring, other: Scoring) -> tuple[dict[str, str], Notice | None]:
    """Each scored node's name in the other model, or else why the likelihoods are on two scales."""
    first, second = _scored(this), _scored(other)
    found = ((name, other.model.find(name)) for name in first)
    names = {name: own.name for name, own in found if own and own.name in second}
    if alone := [*sorted(first.keys() - names), *sorted(second.keys() - names.values())]:
        why, node = f"only one of the models has {listing(alone)}", alone[0]
    elif apart := [a for a, b in names.items() if _measure(first[a]) != _measure(second[b])]:
        why = f"the models have other bins, kinds or point masses for {listing(apart)}"
        node = apart[0]
    else:
        return names, None
    message = f"The log-likelihoods are not compared: {why}, which puts them on different scales."
    return {}, Notice("likelihood_not_comparable", message, node=node, option="against")


def _scored(scoring: Scoring) -> dict[str, Variable]:
    """The nodes that have a share in the likelihood of these rows."""
    model = scoring.model
    sent = {own.name for own in map(model.find, map(str.strip, scoring.coded.columns)) if own}
    return {
        name: node.variable
        for name, node in model.network.nodes.items()
        if node.options.missingness_of
        or (name in sent and not (node.options.calendar or node.variable.mass_of))
    }


def _measure(variable: Variable) -> tuple[object, ...]:
    """What its likelihood is a probability or a density of."""
    return variable.discrete, variable.cuts, variable.transform.masses if variable.transform else ()
