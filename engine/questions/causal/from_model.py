"""An effect from a model's parameters, with an interval from their posterior."""

import math

import numpy as np

from engine.causal.identification.diagram import Diagram
from engine.causal.identification.verdict import Identification
from engine.causal.model_based.posterior import ParameterPosterior
from engine.causal.model_based.routes import Route, route_to
from engine.causal.observed import fit_observed
from engine.cost import Cost, afford
from engine.cpd.posterior.margins import tails
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.inference.rates import walk_cost
from engine.json_text import Json
from engine.network import Network
from engine.questions.causal.asked import POOR_OVERLAP, AskedEffect
from engine.steps import finish

_MOST_SAMPLED_DRAWS = 200


def from_the_model(asked: AskedEffect, found: Identification) -> Json:
    model, options, most = asked.model, asked.options, asked.model.limits.max_inference_bytes
    network, observed = (
        (asked.model.network, asked.model.observed)
        if asked.rows is None
        else _refitted(asked, asked.rows)
    )
    afford(
        walk_cost(network, 40 * options.samples)
        + Cost(options.draws * 1e-4 * (5 + len(network.nodes))),
        "Lower `draws`.",
    )
    route = route_to(network, observed, asked.contrast, found, options.how, most)
    if not np.isfinite(means := route.means(route.network)).all():
        message = (
            "The model gives no chance to the subgroup, or to one of the `values` in a part of "
            "it, so it says nothing of the effect there."
        )
        raise InvalidInput("impossible_evidence", message, option="given")
    asked.exact &= route.exact
    if route.through_latent and model.report.how_trained.origin not in (None, "import"):
        message = (
            "The effect is identified, but was computed through the latent nodes, so it is "
            "only as good as their fit. A `dataset` gives one that does not rest on them."
        )
        asked.warnings.append(Notice("through_latent_fit", message, option="dataset"))
    _warn_of_unseen_values(asked, route.network)
    estimator = "model" if asked.rows is None else "plug_in"
    return {
        "means": means,
        "interval": _interval(asked, route, means[1] - means[0]),
        "estimator": estimator,
    }


def _refitted(asked: AskedEffect, rows: Batch) -> tuple[Network, Network]:
    nodes, hidden = asked.model.network.nodes, asked.diagram.hidden
    network = asked.model.network.with_options(
        {n: nodes[n].options.model_copy(update={"latent": True}) for n in hidden}
    )
    fitting = fit_observed(
        network, [rows], None, rows.incomplete, asked.model.limits.max_inference_bytes
    )
    if (observed := finish(fitting)) is None:
        message = (
            "These rows cannot estimate the effect: too many columns share hidden causes. Ask "
            "the model alone."
        )
        raise InvalidInput("no_estimator", message, option="dataset")
    message = (
        "No set can be adjusted for, so the formula was filled in from the rows, in the "
        "model's families."
    )
    asked.warnings.append(Notice("not_doubly_robust", message, option="dataset"))
    return network, observed


def _warn_of_unseen_values(asked: AskedEffect, network: Network) -> None:
    if (
        (table := network.cpds[asked.x].table) is None
        or table.counts is None
        or not table.counts.any()
    ):
        return
    counts, values = table.counts, [*map(int, asked.contrast.values)]
    cases = counts[:, values[1]] if asked.contrast.on_treated else counts.sum(1)
    if (
        share := cases[(counts[:, values] < 0.5).any(1)].sum() / max(cases.sum(), 1e-300)
    ) > POOR_OVERLAP:
        message = (
            f"For {share:.0%} of the cases, no row with the same causes of {quoted(asked.x)} "
            "took one of the `values`. For them the effect rests on the prior or the graph."
        )
        asked.warnings.append(Notice("poor_overlap", message, node=asked.x))


def _interval(asked: AskedEffect, route: Route, gap: float) -> list[float] | None:
    network, options = route.network, asked.options
    graph, ends = Diagram(network.parents), [asked.x, asked.y, *asked.contrast.given]
    # The treatment's own CPD is beside the point where setting it is all that is done.
    is_cut = not (asked.contrast.on_treated or asked.diagram.hidden or asked.model.unoriented)
    cut = {asked.x} if is_cut else set()
    behind = graph.cut(into=cut).ancestors(ends) - cut
    posterior = ParameterPosterior.of(network, behind)
    if posterior.held:
        on_the_way = not graph.descendants([asked.x]).isdisjoint({*posterior.held} - {asked.x})
        outcome = "There is no interval" if on_the_way else "The interval takes them as certain"
        message = (
            f"The CPDs of {listing(posterior.held)} have no posterior. {outcome}; a `dataset` "
            "gives one."
        )
        asked.warnings.append(
            Notice("parameters_held", message, node=posterior.held[0], option="dataset")
        )
        if on_the_way:
            return None

    def figure(own: Network) -> float:
        try:
            return float(np.diff(route.for_a_draw(own))[0])
        except InvalidInput as error:
            if error.code != "numerical_overflow":
                raise
            return math.nan

    count = (
        options.draws if route.exact or "draws" in options.model_fields_set else _MOST_SAMPLED_DRAWS
    )
    # A draw's own simulation is rough, but meets the same noise as this one.
    draws = posterior.draws(network, figure, count, options.seed) + gap - figure(network)
    if np.isfinite(draws).mean() < options.level:
        message = (
            "There is no interval: too many draws of the parameters overflow, or simulate no "
            "member of the subgroup. A `dataset` gives one."
        )
        asked.warnings.append(Notice("no_interval", message, option="dataset"))
        return None
    low, high = np.quantile(draws[np.isfinite(draws)], tails(options.level)).tolist()
    return [min(low, gap), max(high, gap)]
