"""do(X = x): X loses its parents and takes its value for certain."""

import math
from dataclasses import replace

import numpy as np

from engine.cpd.base import CPD, Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.options import NodeOptions
from engine.cpd.score_gaussian import ScoreGaussian
from engine.cpd.table import Table
from engine.data import Batch
from engine.errors import InvalidInput, quoted
from engine.network import Network
from engine.variables import Variable

_SD_OF_DENSITY_ONE = 1 / math.sqrt(2 * math.pi)


def intervened(network: Network, settings: Batch) -> Network:
    """The mutilated network of an intervention.

    The one row's observed cells are set. Observing them then has a likelihood of 1.
    """
    settings = settings.with_companions()
    return Network.unchecked(
        node if name in settings.absent else _fixed(_at(node.variable, settings.column(name)[0]))
        for name, node in network.nodes.items()
    )


def _fixed(cpd: CPD) -> Node:
    return replace(Node.of(cpd), options=NodeOptions(fixed=True))


def _at(variable: Variable, value: float) -> CPD:
    if variable.discrete:
        return Table(variable, (), (np.arange(variable.size) == value)[None].astype(np.float64))
    score, log_slope = np.array([value]), np.zeros(1)
    if variable.transform:
        score, log_slope = variable.transform.score(score)
        if log_slope[0] == -np.inf:
            message = f"{quoted(variable.name)} is on a `log` scale, so `do` needs a value above 0."
            raise InvalidInput("out_of_range", message, node=variable.name, option="do")
    sd = _SD_OF_DENSITY_ONE * np.exp(log_slope)
    plain = Gaussian(Variable(variable.name), (), score, np.empty((1, 0)), sd)
    return ScoreGaussian(variable, (), (), plain) if variable.transform else plain
