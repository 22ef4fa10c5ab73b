"""How a node is to be fitted: the job's prior, and the options on the node itself."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from engine.cpd.documents import Amount, Document, Label, Number, Positive


@dataclass(frozen=True)
class Prior:
    """Virtual counts for tables, and whether to report the posterior's mean or its mode.

    uniform: `strength` in each cell. bdeu: `strength` spread over the table.
    graph: `strength` in each row of the node's own CPD, or that row's `alpha`.
    """

    kind: Literal["uniform", "bdeu", "graph"]
    strength: float
    estimate: Literal["mean", "map"] = "mean"


class NormalInverseGamma(Document):
    """σ² ~ InverseGamma(shape, scale); each coefficient ~ Normal(its mean, σ² / precision)."""

    intercept: Number = Field(0.0, description="The intercept's prior mean.")
    coefficients: dict[Label, Number] = Field({}, description="Prior means by parent; else 0.")
    precision: Positive = Field(1.0, description="How many rows the means are worth.")
    shape: Positive = 2.0
    scale: Positive = 1.0


GaussianPrior = NormalInverseGamma | Literal["weak"]
HiddenLayers = Annotated[
    list[Annotated[int, Field(strict=True, ge=1, le=256)]], Field(min_length=1, max_length=3)
]


class NodeOptions(Document):
    latent: bool = Field(False, description="Never observed. Needs `states`.")
    missingness_of: Label | None = Field(
        None, description="This node tells whether that one is `observed` or `missing`."
    )
    fixed: bool = Field(False, description="Keep `cpd` while fitting.")
    range: tuple[Number, Number] | None = Field(
        None, description="The least and the greatest number that it was fitted on."
    )
    prior: GaussianPrior | None = Field(
        None, description="gaussian: its prior. `weak`, the Bayesian default, scales to the data."
    )
    min_sd: Positive | None = Field(None, description="gaussian: the least `sd` to report.")
    l2: Amount | None = Field(None, description="logistic, noisy_or, neural: the L2 penalty.")
    hidden: HiddenLayers | None = Field(None, description="neural: the hidden layers' widths.")
    off: dict[Label, Label] | None = Field(
        None, description="noisy_or: the state that means absent, for the node and its parents."
    )


SHARED_OPTIONS = frozenset({"latent", "missingness_of", "fixed", "range"})
INDICATOR_STATES = ("observed", "missing")
