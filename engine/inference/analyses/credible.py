"""Credible intervals for an answer, from networks drawn from the posterior over parameters."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing
from engine.graph.dag import with_ancestors
from engine.inference.answers import Method, infer
from engine.inference.exact.planning import Planner
from engine.network import Network


def credible_intervals(
    network: Network,
    planner: Planner,
    row: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    method: Method,
    draws: int,
    level: float,
) -> tuple[dict[str, Floats], list[Notice]]:
    """Equal-tailed: (states, 2) for a discrete target, (2, 2) for another's mean and sd."""
    asked = (network.nodes.keys() - row.absent).union(targets, soft)
    relevant = with_ancestors(network.parents, asked)
    cpds = {name: cpd for name, cpd in network.cpds.items() if name in relevant}
    uncertain = {name: cpd for name, cpd in cpds.items() if cpd.has_posterior}
    if not uncertain:
        raise InvalidInput(
            "no_posterior",
            "Intervals need a posterior over the parameters, and the nodes behind this answer "
            "have none. Fit the model with the method `bayesian`.",
            option="intervals",
        )
    rng = np.random.default_rng(method.seed)
    found = []
    for _ in range(draws):
        drawn = network.with_cpds({n: cpd.draw_parameters(rng) for n, cpd in uncertain.items()})
        answers = infer(drawn, planner, row, targets, soft, method)
        if answers.log_evidence[0] > -np.inf:
            found.append(answers.posteriors)
    if not found:
        raise InvalidInput(
            "impossible_evidence",
            "No draw of the parameters gave the evidence any chance.",
            option="evidence",
        )
    tails = [(1 - level) / 2, (1 + level) / 2]
    intervals = {
        name: np.quantile([each[name][:, 0] for each in found], tails, axis=0).T for name in targets
    }
    held = [n for n in cpds if n not in uncertain and not network.nodes[n].options.fixed]
    message = f"The intervals take the CPDs of {listing(held)} as certain: they have no posterior."
    return intervals, [Notice("parameters_held", message, node=held[0])] if held else []
