"""Every way of fitting, by its `method`."""

from engine.specs.base import FitSpec
from engine.specs.classifier import ClassifierSpec
from engine.specs.joint import JointSpec
from engine.specs.parameters import BayesianSpec, EmSpec, MleSpec, SgdSpec
from engine.specs.regressor import RegressorSpec
from engine.specs.structure import StructureSpec
from engine.specs.update import UpdateSpec

SPECS: dict[str, type[FitSpec]] = {
    "mle": MleSpec,
    "bayesian": BayesianSpec,
    "em": EmSpec,
    "sgd": SgdSpec,
    "update": UpdateSpec,
    "structure": StructureSpec,
    "classifier": ClassifierSpec,
    "regressor": RegressorSpec,
    "joint": JointSpec,
}
