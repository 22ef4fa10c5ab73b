"""All that is kept of a model beside its network."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.errors import Notice
from engine.formats.usage import Usage
from engine.reports.classifier import Candidate, ClassifierReport
from engine.reports.hidden_classes import ClassCount, ClassProfile
from engine.reports.joint import JointCandidate, JointReport, RegressorCandidate, RegressorReport
from engine.reports.search import SearchReport
from engine.reports.series import SeriesCandidate, SeriesReport
from engine.reports.training import Training
from engine.reports.validation import Validation
from engine.shapes import Figure, optional
from engine.structure.options import Edge

REPORT_FORMAT = 5
"""2 adds `training` and the totals of `metrics`, 3 other kinds of `candidates`, 4 what is said of
series and of hidden causes, and 5 `reference` and the lineage of edits and of several datasets. An
earlier report reads as one without them."""

UNSHOWN = {"missing", "observed", "reference"}
"""The fields of a report that a version's document leaves out."""

WITHOUT_CAUSES = "classifier", "regressor", "joint"
"""The methods whose edges only serve to predict."""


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
    total_rows: int | None = optional("`rows_used`, with those of the versions that it updates.")
    total_weight: float | None = optional("`weight`, with theirs after any decay.")
    score: Figure = Field(None, description="A search's own score.")
    scores: dict[str, Figure] = Field({}, description="Every score that applies to the fit.")
    validation: Validation | None = None


class PriorUsed(BaseModel):
    kind: Literal["uniform", "bdeu", "graph"]
    alpha: float | None = optional()
    ess: float | None = optional()


class Fit(SearchReport, ClassifierReport):
    method: str = Field(description="The job's method, `import` or `edit`.", examples=["em"])
    prior: PriorUsed | None = Field(None, description="With the strength that `auto` chose.")
    estimate: Literal["mean", "map"] | None = optional()
    trace: list[Figure] = Field([], description="The objective before each step, and at the end.")
    stopped: str | None = Field(
        None, description="`converged`, `max_iterations`, `epochs` or `time_limit`."
    )
    candidates: (
        list[Candidate]
        | list[ClassCount]
        | list[JointCandidate]
        | list[RegressorCandidate]
        | list[SeriesCandidate]
        | None
    ) = optional("What a classifier's `auto`, `states: auto`, `joint` or `regressor` tried.")
    joint: JointReport | None = optional("The joint model that was fitted.")
    regressor: RegressorReport | None = optional("The regressor that was fitted.")
    classes: dict[str, list[ClassProfile]] | None = optional("The states of each latent node.")
    series: SeriesReport | None = optional("What a dynamic model was fitted on.")
    widening: float | None = optional("The factor on every sd that held-out steps called for.")
    runs: list[Figure] | None = optional("The objective that each run of EM reached.")


class Lineage(BaseModel):
    job: str | None = None
    dataset: str | None = Field(None, description="If there were several, the first.")
    datasets: list[str] | None = optional("All of them, if there were several.")
    request: dict[str, Any] | None = Field(None, description="The job's request.")
    base: Served | None = optional("The version that was updated or edited, or gave the graph.")
    changes: list[dict[str, Any]] | None = optional("Those that an edit made to `base`.")
    imported: dict[str, str] | None = optional("The `format` and `sha256` of an imported file.")

    @property
    def dataset_ids(self) -> list[str]:
        return self.datasets or ([self.dataset] if self.dataset else [])


class Report(BaseModel):
    """missing: the dataset's markers that are not the default ones. target: a classifier's.

    observed: beside latent nodes, the distribution of the measured ones, as a stored network.
    reference: what `drift` compares new rows with, as `engine.drift.stored` writes it.
    """

    metrics: Metrics
    fit: Fit
    lineage: Lineage
    warnings: list[Notice]
    missing: list[str] = []
    target: str | None = None
    training: Training | None = None
    observed: str | None = optional()
    reference: str | None = optional()

    @property
    def how_trained(self) -> Training:
        return self.training or Training.of_request(self.lineage.request or {})

    @property
    def has_causes(self) -> bool:
        """Whether its edges may stand for causes, and do not only serve to predict."""
        return not {self.fit.method, self.how_trained.origin} & {*WITHOUT_CAUSES}

    @property
    def first_request(self) -> dict[str, Any] | None:
        """That of the fit before any update, with the very version that gave its graph."""
        if self.fit.method == "update" or (request := self.lineage.request) is None:
            return self.how_trained.first_request
        own = {name: value for name, value in request.items() if name not in ("model", "dataset")}
        return own | ({"graph": self.lineage.base.model_dump()} if self.lineage.base else {})

    @property
    def was_edited(self) -> bool:
        """Since its first fit."""
        return self.fit.method == "edit" or self.how_trained.edited

    def holds_any(self, tables: Iterable[str]) -> bool:
        """Whether it was fitted on one of these tables, which are given by fingerprint or id."""
        return not {*self.how_trained.datasets, *self.lineage.dataset_ids}.isdisjoint(tables)

    @property
    def held_rows(self) -> int | None:
        """All that its statistics come from. An update of the first release does not know."""
        metrics = self.metrics
        return metrics.total_rows or (None if self.fit.method == "update" else metrics.rows_used)

    @property
    def held_weight(self) -> float | None:
        metrics = self.metrics
        return metrics.total_weight or (None if self.fit.method == "update" else metrics.weight)

    def unoriented(self, edges: Iterable[Edge]) -> list[Edge]:
        """Those of its network's `edges` whose direction came from neither user nor data."""
        if self.fit.method in WITHOUT_CAUSES or (
            self.training and self.training.origin in WITHOUT_CAUSES
        ):
            return sorted(edges)
        return sorted(set(edges).intersection(self.fit.unoriented or ()))

    @property
    def usage(self) -> Usage:
        return Usage(self.missing, self.target)


class SavedModel(BaseModel):
    """What a model that was saved from Python holds beside its network.

    frame: the names and types of the columns that it was fitted on. The engine does not read it.
    Its format is that of its report.
    """

    format: Literal[1, 2, 3, 4, 5] = 5
    report: Report
    frame: dict[str, Any] | None = None
