"""What sets each state of a latent node apart, as the model itself has it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from engine.arrays import Floats
from engine.errors import InvalidInput
from engine.inference.answers import Method, infer
from engine.inference.exact.planning import Planner
from engine.network import Network
from engine.variables import Variable

MOST_DESCRIBED, MOST_TRAITS = 50, 5
_MOST_COLUMNS = 500
_LEAST_DIVERGENCE = 0.005
_HOW = Method(samples=2000)


class Trait(NamedTuple):
    """A state's probability, or a number's mean, in the class and overall.

    divergence: in nats, of the column's distribution in the class from its overall one. A number's
        is that of normal distributions with those means and sds.
    """

    column: str
    state: str | None
    in_class: float
    overall: float
    divergence: float


class Profile(NamedTuple):
    state: str
    share: float
    traits: list[Trait]


def described_latents(network: Network) -> list[Variable]:
    named = (n for n in network.nodes.values() if n.options.latent and not n.options.auxiliary)
    return [n.variable for n in named if 0 < n.variable.size <= MOST_DESCRIBED]


def telling_columns(network: Network, hidden: Variable) -> list[str]:
    near = dict.fromkeys(
        [*network.children[hidden.name], *network.parents[hidden.name], *network.nodes]
    )
    return [name for name in near if network.nodes[name].is_a_column][:_MOST_COLUMNS]


def class_profiles(network: Network, most_bytes: int) -> Iterator[tuple[str, list[Profile]]]:
    """For each latent node with states that the user's graph names."""
    if not (described := described_latents(network)):
        return
    planner = Planner(network, most_bytes)
    for hidden in described:
        try:
            yield hidden.name, _profiles(network, planner, hidden)
        except InvalidInput:
            continue  # The fit stands, even where its classes cannot be asked about.


def _profiles(network: Network, planner: Planner, hidden: Variable) -> list[Profile]:
    columns = telling_columns(network, hidden)
    rows = network.layout.blank(hidden.size)
    rows.column(hidden.name)[:] = np.arange(hidden.size)
    found = infer(network, planner, rows, columns, method=_HOW)
    shares = np.exp(found.log_evidence) / np.exp(found.log_evidence).sum()
    by_class = {network.layout.by_name[name]: found.posteriors[name] for name in columns}
    return profiles_from(hidden, shares, by_class)


def profiles_from(
    hidden: Variable, shares: Floats, by_class: Mapping[Variable, Floats]
) -> list[Profile]:
    """by_class: (states, classes) for a label, and a number's mean and sd, (2, classes)."""
    traits = [_traits(column, own, shares) for column, own in by_class.items()]
    profiles = []
    for at, state in enumerate(hidden.states):
        own = [
            each[at]
            for each in traits
            if shares[at] > 0 and each[at].divergence > _LEAST_DIVERGENCE
        ]
        own.sort(key=lambda trait: (-round(trait.divergence, 9), trait.column))
        profiles.append(Profile(state, float(shares[at]), own[:MOST_TRAITS]))
    return profiles


def _traits(column: Variable, by_class: Floats, shares: Floats) -> list[Trait]:
    overall = by_class @ shares
    if column.discrete:
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.nan_to_num(rel_entr(by_class, overall[:, None]))
        return [
            Trait(
                column.name,
                column.states[s],
                float(by_class[s, at]),
                float(overall[s]),
                float(terms[:, at].sum()),
            )
            for at, s in enumerate(terms.round(12).argmax(0))
        ]
    (means, sds), mean = by_class, float(overall[0])
    variance = max(float(shares @ (sds**2 + (means - mean) ** 2)), 1e-300)
    ratios = np.maximum(sds**2 / variance, 1e-12)
    nats = (ratios - 1 - np.log(ratios) + (means - mean) ** 2 / variance) / 2
    return [
        Trait(column.name, None, *map(float, (m, mean, d)))
        for m, d in zip(means, nats, strict=True)
    ]
