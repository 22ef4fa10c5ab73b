"""One way to make a classifier, and what all of them are given."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from engine.cpd.options import Prior
from engine.data import Layout
from engine.variables import Variable

Algorithm = Literal["naive_bayes", "tan", "kdb", "search", "additive", "logistic", "neural"]


class Recipe(NamedTuple):
    """bins: how continuous columns are cut, or None to keep them as Gaussians.

    smoothing: the virtual rows in each row of a table, or the L2 penalty of a class node.
        An additive node learns its own.
    """

    algorithm: Algorithm
    bins: Literal["quantile", "mdl"] | None
    smoothing: float


@dataclass(frozen=True)
class Goal:
    """prior: one that replaces the recipes' smoothing of tables. k: kdb's extra parents."""

    target: Variable
    prior: Prior | None = None
    k: int = 2
    seed: int = 0
    max_table_cells: int = 1_000_000

    def features(self, layout: Layout) -> list[Variable]:
        """By name, so that the order of the columns decides no tie."""
        return sorted((v for v in layout.variables if v != self.target), key=lambda v: v.name)
