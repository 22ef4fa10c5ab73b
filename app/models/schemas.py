"""Models, their versions, and what is reported about them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from engine.errors import Notice
from engine.formats.document import GraphDocument
from engine.reports.report import Fit, Lineage, Metrics, Served
from engine.shapes import Body, Whole, optional


def _named_well(name: str) -> str:
    allowed = name.isascii() and name.replace(".", "").replace("_", "").replace("-", "").isalnum()
    if not (allowed and name[0].isalpha() and len(name) <= 64):
        raise ValueError("should be 1 to 64 letters, digits, `.`, `_` and `-`, a letter first")
    return name


Name = Annotated[
    str,
    AfterValidator(_named_well),
    Field(json_schema_extra={"pattern": "^[A-Za-z][A-Za-z0-9._-]{0,63}$"}, examples=["candy"]),
]


def _as_reference(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("should be a version's number, an alias or `latest`")
    return value


Reference = Annotated[
    Any,
    AfterValidator(_as_reference),
    Field(json_schema_extra={"type": ["integer", "string"]}, examples=[1, "latest"]),
]
"""A version's number, an alias or `latest`."""


class VersionReference(Body):
    model: Name
    version: Reference = "latest"


class VersionSummary(Served):
    created_at: datetime
    aliases: list[str]
    method: str
    metrics: Metrics


class Version(Served):
    """It never changes."""

    created_at: datetime
    target: str | None = optional("What `classify` predicts unless it is told otherwise.")
    network: GraphDocument
    metrics: Metrics
    fit: Fit
    lineage: Lineage
    warnings: list[Notice]


class ModelSummary(BaseModel):
    name: str = Field(examples=["candy"])
    latest: int = Field(examples=[3])
    versions: int = Field(description="How many there are.", examples=[3])
    aliases: dict[str, int] = Field(examples=[{"production": 2}])
    created_at: datetime


class AliasTarget(Body):
    version: Whole = Field(ge=1, lt=2**62, examples=[3])


class Alias(Served):
    alias: str = Field(examples=["production"])


class NodeCpd(Served, extra="allow"):
    """The node's `cpd`, whose other fields depend on its family, as in a network."""

    node: str = Field(examples=["Wrapper"])
    states: list[str] | None = Field(examples=[["red", "green"]])
    family: str = Field(examples=["table"])
    parents: list[str] = Field(examples=[["Flavor"]])


class EdgeInfluence(BaseModel):
    edge: tuple[str, str] = Field(examples=[["Flavor", "Wrapper"]])
    influence: float = Field(
        description="The mean total variation distance by which the child's distribution moves "
        "when the parent's value is drawn afresh: from 0 to 1. It is sampled, with a standard "
        "error below 0.01.",
        examples=[0.24],
    )


class Influences(Served):
    edges: list[EdgeInfluence] = Field(description="The strongest first.")
