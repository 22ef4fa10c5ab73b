"""Models, their versions, and what is reported about them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from app.models.classifier_report import ClassifierReport
from app.models.search_report import SearchReport
from app.models.validation import Validation
from engine.errors import Notice
from engine.formats.document import GraphDocument
from engine.formats.usage import Usage
from engine.shapes import Body, Figure, Whole, optional

REPORT_FORMAT = 1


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


class Served(BaseModel):
    model: str = Field(examples=["candy"])
    version: int = Field(examples=[3])


class Metrics(BaseModel):
    """An imported network has only `parameters`."""

    log_likelihood: Figure = Field(
        None, description="Of the stored parameters on the rows used.", examples=[-1982.0]
    )
    bic: Figure = Field(None, examples=[-2006.2])
    parameters: int = Field(description="The free ones. A fixed node has none.", examples=[7])
    rows: int | None = Field(None, examples=[1000])
    rows_used: int | None = Field(None, examples=[1000])
    weight: float | None = Field(None, description="Of the rows used: the N of BIC.")
    score: Figure = Field(None, description="A search's own score.")
    scores: dict[str, Figure] = Field({}, description="Every score that applies to the fit.")
    validation: Validation | None = None


class PriorUsed(BaseModel):
    kind: Literal["uniform", "bdeu", "graph"]
    alpha: float | None = optional()
    ess: float | None = optional()


class Fit(SearchReport, ClassifierReport):
    method: str = Field(description="The job's method, or `import`.", examples=["em"])
    prior: PriorUsed | None = Field(None, description="With the strength that `auto` chose.")
    estimate: Literal["mean", "map"] | None = optional()
    trace: list[Figure] = Field([], description="The objective before each step, and at the end.")
    stopped: str | None = Field(
        None, description="`converged`, `max_iterations`, `epochs` or `time_limit`."
    )
    runs: list[Figure] | None = optional("The objective that each run of EM reached.")


class Lineage(BaseModel):
    job: str | None = None
    dataset: str | None = None
    request: dict[str, Any] | None = Field(None, description="The job's request.")
    base: Served | None = optional("The version that was updated, or that gave the graph.")
    imported: dict[str, str] | None = optional("The `format` and `sha256` of an imported file.")


class Report(BaseModel):
    """All that is stored of a version beside its network.

    missing: the dataset's markers that are not the default ones. target: a classifier's.
    """

    metrics: Metrics
    fit: Fit
    lineage: Lineage
    warnings: list[Notice]
    missing: list[str] = []
    target: str | None = None

    @property
    def usage(self) -> Usage:
        return Usage(self.missing, self.target)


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
