"""The tensors that a version takes and gives."""

from app.models.loaded import Loaded
from app.oip.schemas import Datatype, Tensor
from engine.learn.validation.evaluation import target_and_indicators
from engine.variables import Variable

EXPLAINING = "contributions", "columns"
"""The outputs that are computed only when they are asked for."""


def inputs(version: Loaded, target: Variable | None) -> list[Tensor]:
    """Each may be left out. A binned node is listed as its raw number."""
    skipped = target_and_indicators(version.network, target.name) if target else ()
    return [
        Tensor(name=name, datatype=_datatype(node.variable), shape=[-1])
        for name, node in version.network.nodes.items()
        if node.is_a_column and name not in skipped
    ]


def _datatype(variable: Variable) -> Datatype:
    return "BYTES" if variable.discrete and not variable.binned else "FP64"


def outputs(version: Loaded, target: Variable | None) -> list[Tensor]:
    states, others = target.size if target else -1, len(version.network.columns) - 1
    return [
        Tensor(name="label", datatype="BYTES", shape=[-1]),
        Tensor(name="probabilities", datatype="FP64", shape=[-1, states]),
        Tensor(name="states", datatype="BYTES", shape=[states]),
        Tensor(name="impossible", datatype="BOOL", shape=[-1]),
        Tensor(name="contributions", datatype="FP64", shape=[-1, others]),
        Tensor(name="columns", datatype="BYTES", shape=[others]),
    ]
