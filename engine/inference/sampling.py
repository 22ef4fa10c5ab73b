"""Forward sampling, and likelihood weighting: the same walk with observed values held."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.exact.plan import Beliefs
from engine.network import Network
from engine.variables import Variable

_CELLS_AT_ONCE = 2**22


def sample(network: Network, rows: int, rng: np.random.Generator) -> Batch:
    """Independent rows from the network's joint distribution."""
    batch = network.layout.blank(rows)
    for name in network.order:
        batch.column(name)[:] = network.cpds[name].sample(batch, rng)
    return batch


def weighted_completions(
    network: Network, batch: Batch, draws: int, rng: np.random.Generator, only: Collection[str]
) -> tuple[Batch, Floats]:
    """Each row `draws` times over, its missing values among `only` drawn from their parents.

    Also returns (N, draws): ln Π p(observed value | parents), the weight of each completion.
    """
    filled = batch.weighted(None).take(np.repeat(np.arange(batch.rows), draws))
    log_weights = np.zeros(filled.rows)
    for name in (name for name in network.order if name in only):
        cpd, missing = network.cpds[name], np.repeat(batch.missing(name), draws)
        if name in batch.incomplete:
            np.copyto(filled.column(name), cpd.sample(filled, rng), where=missing)
        if name not in batch.absent:
            log_weights += np.where(missing, 0.0, cpd.log_density(filled))
    return filled, log_weights.reshape(batch.rows, draws)


@dataclass(frozen=True, eq=False)
class Precision:
    """The standard errors of one row's sampled answer.

    posteriors: (states,) for a discrete target's probabilities, (1,) for another's mean.
    """

    samples: int
    effective_sample_size: float
    log_evidence: float
    posteriors: dict[str, Floats] = field(default_factory=dict)


class Estimates(NamedTuple):
    """draws: (samples,), of each continuous target. weights: (samples,), summing to 1 or to 0."""

    beliefs: Beliefs
    precision: Precision
    draws: dict[str, Floats]
    weights: Floats


def likelihood_weighting(
    network: Network,
    row: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    samples: int,
    seed: int,
) -> Estimates:
    """With normalised weights w, an estimate Σ w f has the variance Σ w² (f − Σ w f)²."""
    rng = np.random.default_rng(seed)
    asked = (network.nodes.keys() - row.absent).union(targets, soft)
    relevant = with_ancestors(network.parents, asked)
    at_once = max(_CELLS_AT_ONCE // len(network.nodes), 256)
    logs, drawn = [], []
    averaged = _averaged(network, row, targets, soft, relevant, samples)
    for start in range(0, samples, at_once):
        draws = min(at_once, samples - start)
        filled, [log_weights] = weighted_completions(network, row, draws, rng, relevant)
        for name, likelihoods in soft.items():
            with np.errstate(divide="ignore"):
                log_weights += np.log(likelihoods)[filled.column(name)]
        logs.append(log_weights)
        if averaged:
            drawn.append([np.exp(network.cpds[targets[0]].log_probabilities(filled))])
        else:
            drawn.append([filled.column(name).copy() for name in targets])

    log_weights = np.concatenate(logs)
    largest = log_weights.max()
    possible = largest > -np.inf
    weights = np.exp(log_weights - largest) if possible else np.zeros(samples)
    log_evidence = largest + np.log(weights.mean()) if possible else -np.inf
    weights /= weights.sum() or 1.0
    squares = float(weights @ weights)
    posteriors, errors = {}, {}
    numbers: dict[str, Floats] = {}
    for name, *columns in zip(targets, *drawn, strict=True):
        variable, values = network.layout.by_name[name], np.concatenate(columns)
        posteriors[name], errors[name] = _estimate(variable, values, weights)
        numbers |= {} if variable.discrete else {name: values}
    error = float(np.sqrt(max(squares - 1 / samples, 0.0)))
    precision = Precision(samples, 1 / squares if possible else 0.0, error, errors)
    return Estimates(Beliefs(np.array([log_evidence]), posteriors), precision, numbers, weights)


def _averaged(
    network: Network,
    row: Batch,
    targets: Sequence[str],
    soft: Collection[str],
    relevant: Collection[str],
    samples: int,
) -> bool:
    """Whether the one target has no evidence at or below it.

    Its probabilities given each sample are then averaged, which is more precise than counting
    draws, and gives a rare state its chance.
    """
    if len(targets) != 1 or (name := targets[0]) in soft or name not in row.absent:
        return False
    childless = all(name not in network.parents[other] for other in relevant)
    return childless and 0 < network.nodes[name].variable.size * samples <= 4 * _CELLS_AT_ONCE


def _estimate(variable: Variable, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    if values.ndim == 2:
        means = weights @ values
        return means[:, None], np.sqrt(weights**2 @ (values - means) ** 2)
    if variable.discrete:
        p = np.bincount(values, weights, variable.size).astype(np.float64)
        own = np.bincount(values, weights**2, variable.size)
        variance = own * (1 - p) ** 2 + (own.sum() - own) * p**2
        return p[:, None], np.sqrt(np.maximum(variance, 0))
    mean = weights @ values
    squares = (values - mean) ** 2
    return np.array([[mean], [np.sqrt(weights @ squares)]]), np.sqrt([weights**2 @ squares])
