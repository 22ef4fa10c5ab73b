"""The most exact way to an identified effect's two means, from the parameters of a model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from engine.arrays import Floats
from engine.causal.contrast import Contrast
from engine.causal.identification.diagram import Diagram
from engine.causal.identification.verdict import Identification, is_fixable
from engine.causal.model_based.means import Intervention, adjusted, simulated_outcomes
from engine.causal.model_based.tables import Tables, TooWide
from engine.inference.answers import Method
from engine.inference.exact.planning import Planner
from engine.network import Network

_ROWS_FOR_A_DRAW = 2000


@dataclass(frozen=True, eq=False)
class Route:
    """One way to compute an effect's two means from a network's parameters.

    network: whose parameters `means` takes. for_a_draw: the same, perhaps less precise.

    through_latent: it goes by the fit of latent nodes.
    """

    network: Network
    means: Callable[[Network], Floats]
    for_a_draw: Callable[[Network], Floats]
    exact: bool
    through_latent: bool = False


def route_to(
    network: Network,
    observed: Network | None,
    contrast: Contrast,
    found: Identification,
    how: Method,
    most_bytes: int,
) -> Route:
    """Choose among intervention, adjustment, the estimand's tables and simulation.

    observed: the distribution of the measured nodes, if that was fitted by itself.
    """
    x, asked = contrast.treatment.name, [contrast.outcome.name, *contrast.given]
    diagram = Diagram.of(network).above([x, *asked])
    latent = bool(diagram.hidden) and observed is None
    base = observed if observed and diagram.hidden else network
    measured = Diagram.of(base).ancestors(diagram.order) == {*diagram.order}
    plain = not (contrast.on_treated or contrast.ranges)
    fewer = replace(how, samples=min(how.samples, _ROWS_FOR_A_DRAW))

    def by_intervention(own: Network) -> Route:
        ask = Intervention(own, contrast, how, most_bytes)
        ask(own)
        rough = Intervention(own, contrast, fewer, most_bytes)
        return Route(own, ask, rough, not ask.sampled, own is network and bool(diagram.hidden))

    def by_simulation(own: Network, district: frozenset[str]) -> Route:
        def means(drawn: Network, count: int = 10 * how.samples) -> Floats:
            shares, outcomes = simulated_outcomes(drawn, contrast, district, count, how.seed)
            return outcomes @ shares

        hidden = own is network and bool(diagram.hidden)
        return Route(own, means, lambda drawn: means(drawn, fewer.samples), False, hidden)

    def by_adjustment(covariates: list[str]) -> Route:
        planner = Planner(base, most_bytes)
        return Route(
            base,
            lambda own: adjusted(own, planner, contrast, covariates, how)[0],
            lambda own: adjusted(own, planner, contrast, covariates, fewer)[0],
            adjusted(base, planner, contrast, covariates, fewer)[1],
            latent,
        )

    def by_tables(own: Network) -> Floats:
        assert found.term is not None
        tables = Tables(own, diagram)
        return (
            tables.means_on_treated(contrast)
            if contrast.on_treated
            else tables.means(contrast, found.term)
        )

    if found.term is None:
        return by_adjustment(found.efficient or [])
    if plain and (latent or (measured and diagram.district(x) == {x})):
        return by_intervention(base)
    behind = Diagram(base.parents).ancestors(diagram.order)
    if all(base.layout.by_name[name].discrete for name in behind):
        with suppress(TooWide):
            by_tables(base)
            return Route(base, by_tables, by_tables, True, latent)
    if measured and is_fixable(diagram, x):
        return by_simulation(base, diagram.district(x))
    if found.efficient is not None and not latent:
        return by_adjustment(found.minimal[0])
    return by_intervention(network) if plain else by_simulation(network, frozenset([x]))
