"""Random networks, and plain oracles that share no code with the plans."""

import itertools
import math

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from engine.cpd.additive.cpd import Additive
from engine.cpd.additive.design import Axis, Design, Sums
from engine.cpd.base import Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.logistic import Logistic
from engine.cpd.neural import Neural
from engine.cpd.noisy_or import NoisyOr
from engine.cpd.optimising.examples import input_count, starts
from engine.cpd.table import Table
from engine.network import Network
from engine.variables import Variable, configurations

BYTES = 2**28


def discrete(name, size=2):
    return Variable(name, ("no", "yes", "maybe", "other")[:size])


def random_cpd(family, variable, parents, rng, zeros=False):
    node = Node(variable, tuple(parents))
    rows, size = configurations(parents), variable.size
    if family == "table":
        p = rng.dirichlet(np.ones(size), rows)
        if zeros:
            p *= (rng.random(p.shape) > 0.25) | (p == p.max(1, keepdims=True))
        return Table(variable, node.parents, p / p.sum(1, keepdims=True))
    if family == "gaussian":
        slopes = rng.normal(size=(rows, len(node.continuous_parents)))
        intercept, sd = rng.normal(0, 2, rows), rng.uniform(0.5, 1.5, rows)
        return Gaussian(variable, node.parents, intercept, slopes, sd)
    if family == "logistic":
        return Logistic(variable, node.parents, (rng.normal(size=(input_count(node), size)),))
    if family == "neural":
        layers = rng.normal(size=(input_count(node), 3)), rng.normal(size=(4, size))
        return Neural(variable, node.parents, layers)
    if family == "additive":
        knots = np.array([-3.0, 0.0, 3.0])
        axes = (Axis.of_label(own) if own.discrete else Axis(own, knots) for own in parents)
        design, scored = Design([(axis,) for axis in axes]), tuple(range(size))
        sums = Sums(design, rng.normal(size=(size or 1, design.columns)))
        spread = None if size else Sums(design, rng.normal(0, 0.1, (1, design.columns)))
        return Additive(variable, node.parents, sums, scored, spread)
    p = rng.uniform(0.1, 0.8, input_count(node))
    p[0], p[starts(node)[:-1]] = 0.1, 0.0
    return NoisyOr(variable, node.parents, p, (0,) * len(node.members))


def random_network(rng, nodes=6, gaussians=0, compact=False, zeros=False):
    """Discrete nodes, and below them conditional Gaussian ones."""
    cpds = []
    for at in range(nodes + gaussians):
        chosen = rng.permutation(at)[: rng.integers(min(at, 3) + 1)]
        parents = [cpds[each].variable for each in chosen]
        family = rng.choice(["table", "logistic", "neural", "noisy_or"]) if compact else "table"
        size = 2 if family == "noisy_or" else rng.choice([1, 2, 2, 2, 3, 3])
        variable = discrete(f"d{at}", size)
        if at >= nodes:
            family, variable = "gaussian", Variable(f"x{at}")
        cpds.append(random_cpd(family, variable, parents, rng, zeros))
    return Network.of(cpds[at] for at in rng.permutation(len(cpds)))


def with_gaps(batch, share, rng, absent=()):
    batch = batch.take(slice(None))
    batch.codes[rng.random(batch.codes.shape) < share] = -1
    batch.values[rng.random(batch.values.shape) < share] = np.nan
    for name in absent:
        batch.column(name)[:] = -1 if batch.layout.by_name[name].discrete else np.nan
    return batch


def unfitted(network):
    return [node.with_cpd(None) for node in network.nodes.values()]


def completions(network, batch, row):
    """For each way to fill a row's discrete cells: the states, ln p, and the numbers' moments."""
    layout = network.layout
    cells = zip(layout.discrete, batch.codes[:, row], strict=True)
    for states in itertools.product(*(range(v.size) if c < 0 else [c] for v, c in cells)):
        filled = layout.blank(1)
        filled.codes[:, 0] = states
        named = dict(zip((v.name for v in layout.discrete), states, strict=True))
        log_p = sum(network.cpds[v.name].log_density(filled)[0] for v in layout.discrete)
        density, mean, covariance = _gaussian_part(network, named, batch.values[:, row])
        yield named, log_p + density, mean, covariance


def _gaussian_part(network, states, values):
    """The joint normal x = (I − B)⁻¹ (a + noise), conditioned on the values that are there."""
    size, slots = len(values), network.layout.slots
    a, b, sd = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    for variable in network.layout.continuous:
        cpd, at, row = network.cpds[variable.name], slots[variable.name], 0
        for parent in cpd.discrete_parents:
            row = row * parent.size + states[parent.name]
        a[at], sd[at] = cpd.intercept[row], cpd.sd[row]
        b[at, [slots[parent.name] for parent in cpd.continuous_parents]] = cpd.coefficients[row]
    spread = np.linalg.inv(np.eye(size) - b)
    mean, covariance = spread @ a, spread @ np.diag(sd**2) @ spread.T
    if not (seen := ~np.isnan(values)).any():
        return 0.0, mean, covariance
    inner = covariance[np.ix_(seen, seen)]
    gain = covariance[:, seen] @ np.linalg.inv(inner)
    density = multivariate_normal(mean[seen], inner).logpdf(values[seen])
    return density, mean + gain @ (values - mean)[seen], covariance - gain @ covariance[seen]


def enumerated(network, batch, row):
    """The row's log-probability, and each completion with its posterior probability."""
    found = list(completions(network, batch, row))
    total = logsumexp([log_p for _, log_p, _, _ in found])
    if total == -math.inf:
        return total, []
    return total, [(states, math.exp(log_p - total), *rest) for states, log_p, *rest in found]
