"""Minimum description length."""

import math

from engine.structure.scores.bic import Bic


class Mdl(Bic):
    """Minus the bits that describe the parameters, ½ log₂ N each, and then the data: BIC / ln 2."""

    nat = 1 / math.log(2)
