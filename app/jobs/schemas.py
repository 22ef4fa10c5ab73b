"""A job's request, by its method, and the job as it is answered."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, TypeAdapter

from app.http.problems import ProblemDocument
from app.jobs.methods import (
    BayesianJob,
    ClassifierJob,
    Datasets,
    EmJob,
    JobFields,
    JointJob,
    MleJob,
    RegressorJob,
    SgdJob,
    StructureJob,
    UpdateJob,
)
from engine.reports.report import Served
from engine.shapes import Figure

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


def _method_of(request: Any) -> str:
    method = request.get("method") if isinstance(request, dict) else getattr(request, "method", "")
    return f"<{method}>"


JobRequest = Annotated[
    Annotated[MleJob, Tag("<mle>")]
    | Annotated[BayesianJob, Tag("<bayesian>")]
    | Annotated[EmJob, Tag("<em>")]
    | Annotated[SgdJob, Tag("<sgd>")]
    | Annotated[UpdateJob, Tag("<update>")]
    | Annotated[StructureJob, Tag("<structure>")]
    | Annotated[ClassifierJob, Tag("<classifier>")]
    | Annotated[RegressorJob, Tag("<regressor>")]
    | Annotated[JointJob, Tag("<joint>")],
    Discriminator(
        _method_of,
        custom_error_type="unknown_method",
        custom_error_message="should be an object whose `method` is mle, bayesian, em, sgd, "
        "update, structure, classifier, regressor or joint",
    ),
]
JOB_REQUEST: TypeAdapter[JobFields] = TypeAdapter(JobRequest)


class Refit(BaseModel):
    """Any other field of a job replaces that of the version's own request."""

    model_config = ConfigDict(extra="allow")

    dataset: Datasets


class JobProgress(BaseModel):
    step: int = Field(0, examples=[12])
    objective: Figure = Field(None, examples=[-1982.0])
    phase: str | None = Field(None, examples=["run 1 of 8"])


class Job(BaseModel):
    id: str
    state: State
    model: str = Field(examples=["candy"])
    dataset: str = Field(description="If there are several, the first.")
    datasets: list[str] = Field(description="All of them, in order.")
    method: str = Field(examples=["em"])
    progress: JobProgress
    result: Served | None
    error: ProblemDocument | None
    seconds: float | None = Field(description="The time spent running.", examples=[0.04])
    attempts: int = Field(description="How often it was started: a crash starts it again.")
    worker: str | None = Field(description="The worker that runs it, or ran it last.")
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
