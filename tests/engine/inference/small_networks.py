"""Networks with stated numbers."""

import numpy as np

import dagfit
from engine.cpd.gaussian import Gaussian
from engine.cpd.logistic import Logistic
from engine.formats.document import network_document
from engine.limits import Limits
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import table
from tests.engine.networks import discrete


def normal(variable, parents=(), means=(0,), sds=(1,), slopes=()):
    """A mean and an sd for each configuration, and the same slopes in all."""
    coefficients = np.tile(np.array(slopes, float), (len(means), 1))
    means, sds = np.array(means, float), np.array(sds, float)
    return Gaussian(variable, tuple(parents), means, coefficients, sds)


def logistic(variable, parents, *weights):
    """The second state's intercept, its weight for each parent state, and then its slopes."""
    return Logistic(variable, tuple(parents), (np.column_stack([np.zeros(len(weights)), weights]),))


def model_of(cpds, **limits):
    return dagfit.load(network_document(Network.of(cpds)), limits=Limits(**limits))


def chain(length, numbers=False):
    nodes = [(Variable if numbers else discrete)(f"n{at}") for at in range(length)]
    pairs = zip(nodes[1:], nodes, strict=False)
    if numbers:
        first = normal(nodes[0], [], [0], [1])
        return Network.of([first, *(normal(b, [a], [0], [0.6], [0.8]) for b, a in pairs)])
    first = table(nodes[0], [], [0.5, 0.5])
    return Network.of([first, *(table(b, [a], [0.9, 0.1], [0.2, 0.8]) for b, a in pairs)])
