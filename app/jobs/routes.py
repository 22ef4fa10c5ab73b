from typing import Annotated, Any

from fastapi import Body, Header, Query, Request, Response
from pydantic import Field

from app.budgets.budget import JOB, LOCAL, budget
from app.db.pages import Listing, Page
from app.db.search import Sought
from app.http.requests import StoreIn, router
from app.http.retries import RetryIn
from app.jobs import service
from app.jobs.schemas import Job, JobRequest, Refit, State
from app.jobs.waiting import EventStream, waiting_if_preferred
from app.models.loaded import VERSION, Ref
from app.models.schemas import Name

routes = router("jobs")

Prefer = Annotated[
    str | None, Header(description="`wait=N` holds the answer up to N seconds for the job to end.")
]
"""It only documents the header, which `waiting_if_preferred` reads."""

_START: dict[str, Any] = {"model": "candy", "dataset": "the id of a dataset"}
_GRAPH = {"edges": [["Flavor", "Wrapper"]]}
_BAG = {"name": "Bag", "states": [1, 2], "latent": True}
_MIXTURE = {"nodes": [_BAG], "edges": [["Bag", "Flavor"], ["Bag", "Wrapper"], ["Bag", "Hole"]]}
_EXAMPLES: dict[str, Any] = {
    method: {"value": _START | {"method": method} | more}
    for method, more in dict[str, dict[str, Any]](
        mle={"graph": _GRAPH},
        bayesian={"graph": _GRAPH, "prior": {"kind": "bdeu", "ess": 1}},
        em={"graph": _MIXTURE, "restarts": 10},
        sgd={"graph": _MIXTURE, "epochs": 5},
        update={"base": "latest", "decay": 0.9},
        structure={"algorithm": "hill_climb", "validate": {"folds": 5}},
        joint={},
    ).items()
}


@routes.post("/jobs", status_code=202)
@budget(JOB, around=waiting_if_preferred)
def submit_job(
    request: Request,
    response: Response,
    store: StoreIn,
    body: Annotated[JobRequest, Body(openapi_examples=_EXAMPLES)],
    retry: RetryIn,
    prefer: Prefer = None,
) -> Job:
    """Queue a fit. It survives a crash of the service, and makes exactly one version."""
    job = service.submit(store, request.app.state.queue, body, retry)
    response.headers["Location"] = f"{routes.prefix}/jobs/{job.id}"
    return job


@routes.post(VERSION + "/refit", status_code=202)
@budget(JOB, around=waiting_if_preferred)
def refit_version(
    request: Request,
    response: Response,
    store: StoreIn,
    name: str,
    ref: Ref,
    body: Refit,
    retry: RetryIn,
    prefer: Prefer = None,
) -> Job:
    """Queue the version's own request on other datasets. An update's is that of the first fit."""
    job = service.refit(store, request.app.state.queue, name, ref, body, retry)
    response.headers["Location"] = f"{routes.prefix}/jobs/{job.id}"
    return job


class JobFilter(Listing):
    model: Name | None = None
    state: State | None = None
    q: Sought | None = Field(None, description="Text in the model's name or the method.")


@routes.get("/jobs")
def list_jobs(store: StoreIn, wanted: Annotated[JobFilter, Query()]) -> Page[Job]:
    return service.page(store, wanted, wanted.model, wanted.state, wanted.q)


@routes.get("/jobs/{id}")
@budget(LOCAL, around=waiting_if_preferred)
def get_job(store: StoreIn, id: str, prefer: Prefer = None) -> Job:
    return service.get(store, id)


_JOB_AS_TEXT = {
    "type": "string",
    "contentMediaType": "application/json",
    "contentSchema": {"$ref": "#/components/schemas/Job"},
}
_EVENT = {"type": "object", "required": ["data"], "properties": {"data": _JOB_AS_TEXT}}


@routes.get(
    "/jobs/{id}/events",
    response_class=EventStream,
    status_code=200,
    responses={200: {"content": {EventStream.media_type: {"schema": _EVENT}}}},
)
@budget(LOCAL)
def stream_job(request: Request, store: StoreIn, id: str) -> Response:
    """Server-sent events. Each holds the job as JSON; the last is the one in which it has ended."""
    return EventStream(request, service.get(store, id))


@routes.post("/jobs/{id}/cancel")
def cancel_job(store: StoreIn, id: str) -> Job:
    """It leaves no version. A job that has succeeded or failed is a 409."""
    return service.cancel(store, id)
