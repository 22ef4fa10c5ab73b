"""The one table that a fit reads, from the datasets that its request names."""

from collections.abc import Mapping

from engine.datasets.dataset import Dataset
from engine.datasets.joining.join import joined
from engine.limits import Limits
from engine.specs.base import FitSpec


def table_for(spec: FitSpec, datasets: Mapping[str, Dataset], limits: Limits) -> Dataset:
    """Join the datasets by their columns' names.

    datasets: by their titles in messages. What the request settles is no conflict.
    """
    excluded = [*spec.exclude, *(name for name, kind in spec.kinds.items() if kind == "ignored")]
    weights_given = "weights" in spec.model_fields_set
    return joined(datasets, limits, excluded, [*spec.kinds, *spec.ordered], weights_given)
