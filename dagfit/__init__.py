"""Bayesian networks from DataFrames: the service's engine, in your own process."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from dagfit.datasets import Dataset, read
from dagfit.fitting import fit
from dagfit.model import Model, compare, load
from dagfit.samples import sample_table
from dagfit.warnings import DagfitWarning
from engine.errors import InvalidInput, TooLarge
from engine.errors import Refusal as DagfitError
from engine.limits import Limits
from engine.steps import Progress

if TYPE_CHECKING:
    from dagfit.estimators import Classifier as Classifier
    from dagfit.estimators import Imputer as Imputer
    from dagfit.estimators import Regressor as Regressor

__version__ = version("dagfit")
__all__ = [
    "DagfitError",
    "DagfitWarning",
    "Dataset",
    "InvalidInput",
    "Limits",
    "Model",
    "Progress",
    "TooLarge",
    "compare",
    "fit",
    "load",
    "read",
    "sample_table",
]

_ESTIMATORS = ("Classifier", "Imputer", "Regressor")


def __getattr__(name: str) -> Any:
    """scikit-learn is an extra, so the estimators are imported when they are first used."""
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'dagfit' has no attribute {name!r}")
    try:
        from dagfit import estimators
    except ModuleNotFoundError as error:
        raise ImportError(f"dagfit.{name} needs scikit-learn: install dagfit[sklearn].") from error
    return getattr(estimators, name)
