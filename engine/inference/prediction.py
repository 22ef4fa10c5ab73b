"""The posterior of a numeric node in each row, whether it is continuous or has states."""

import numpy as np

from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.answers import MOST_COMPONENTS, Answers, Method, infer, infer_distributions
from engine.inference.distributions import Distribution
from engine.inference.exact.planning import Planner
from engine.inference.state_numbers import OverStates, StateNumbers
from engine.network import Network
from engine.variables import configurations


def predicted(
    network: Network, planner: Planner, batch: Batch, target: str, method: Method
) -> tuple[Answers, Distribution]:
    """The answers for a numeric target, and its whole posterior in each row.

    In the answers, the target's posterior is its mean and sd.
    """
    if not network.nodes[target].variable.discrete:
        answers = infer_distributions(network, planner, batch, [target], None, method)
        return answers, answers.distributions[target]
    answers = infer(network, planner, batch, [target], None, method)
    numbers = StateNumbers.of(network.nodes[target])
    assert numbers is not None
    posterior = OverStates(numbers, answers.posteriors[target])
    for row, precision in answers.sampled.items():
        gaps = numbers.means - posterior.mean[row]
        precision.posteriors[target] = np.array(
            [np.linalg.norm(gaps * precision.posteriors[target])]
        )
    answers.posteriors[target] = np.stack([posterior.mean, posterior.sd])
    return answers, posterior


def typical_components(network: Network, batch: Batch, target: str) -> int:
    """Of that posterior, for an estimate of costs."""
    if size := network.nodes[target].variable.size:
        return size
    names = with_ancestors(network.parents, [target]) - {target}
    if batch.incomplete.isdisjoint(network.parents[target]) and not network.children[target]:
        return 1
    hidden = (network.layout.by_name[name] for name in names & batch.incomplete)
    return min(2 * configurations(hidden), MOST_COMPONENTS // 4)
