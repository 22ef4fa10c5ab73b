"""All that is kept of a model beside its network."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.errors import Notice
from engine.formats.usage import Usage
from engine.reports.classifier import ClassifierReport
from engine.reports.search import SearchReport
from engine.reports.validation import Validation
from engine.shapes import Figure, optional

REPORT_FORMAT = 1


class Served(BaseModel):
    """A version of a model in a service."""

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
    """missing: the dataset's markers that are not the default ones. target: a classifier's."""

    metrics: Metrics
    fit: Fit
    lineage: Lineage
    warnings: list[Notice]
    missing: list[str] = []
    target: str | None = None

    @property
    def usage(self) -> Usage:
        return Usage(self.missing, self.target)


class SavedModel(BaseModel):
    """What a model that was saved from Python holds beside its network.

    frame: the names and types of the columns that it was fitted on. The engine does not read it.
    """

    format: Literal[1] = 1
    report: Report
    frame: dict[str, Any] | None = None
