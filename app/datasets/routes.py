from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import Query, Request, Response

from app.budgets.budget import DOCUMENT, JOB, READING, TABLE_FILE, budget
from app.datasets import rereading, service
from app.datasets.rows import page_of_rows
from app.datasets.schemas import DatasetChange, DatasetFilter, Reread
from app.datasets.stored import DatasetDocument
from app.db.pages import Page, Paging, Slice
from app.http.answers import spooled
from app.http.etags import UNCHANGED_TOO, tagged
from app.http.requests import StoreIn, file_body, router
from app.http.retries import RetryIn
from app.http.uploads import UploadIn
from engine.datasets.schemas import UploadOptions

routes = router("datasets")

_RECORDS = {"type": "array", "items": {"type": "object"}}
_BODY = file_body(
    "A table. Its format is recognised from the content.",
    {
        "text/csv": {"schema": {"type": "string"}, "example": "A,B\na,x\na,y\nb,y\n"},
        "application/json": {"schema": _RECORDS, "example": [{"A": "a", "B": "x"}, {"A": "b"}]},
    },
)


@routes.post("/datasets", status_code=201, openapi_extra=_BODY)
@budget(TABLE_FILE)
def upload_dataset(
    upload: UploadIn,
    response: Response,
    store: StoreIn,
    options: Annotated[UploadOptions, Query()],
    retry: RetryIn,
) -> DatasetDocument:
    """Store a table, and guess each column's kind."""
    if options.name is None and upload.filename and upload.filename.isprintable():
        options.name = PureWindowsPath(upload.filename).name[:200]
    dataset = service.create(store, upload.file, options, retry, upload.sha256)
    response.headers["Location"] = f"{routes.prefix}/datasets/{dataset.id}"
    return dataset


@routes.get("/datasets")
def list_datasets(
    store: StoreIn, wanted: Annotated[DatasetFilter, Query()]
) -> Page[DatasetDocument]:
    return service.page(store, wanted)


@routes.get("/datasets/{id}", responses=UNCHANGED_TOO)
def get_dataset(request: Request, response: Response, store: StoreIn, id: str) -> DatasetDocument:
    about = service.stored(store, id).about
    response.headers.update(tagged(request, about.sha256, about.name, about.kinds))
    return about


@routes.patch("/datasets/{id}")
@budget(DOCUMENT)
def change_dataset(store: StoreIn, id: str, change: DatasetChange) -> DatasetDocument:
    """Rename it, or correct its columns' kinds for the jobs that are submitted from now on."""
    return service.change(store, id, change)


@routes.post("/datasets/{id}/reread", status_code=201)
@budget(JOB)
def reread_dataset(
    response: Response, store: StoreIn, id: str, options: Reread, retry: RetryIn
) -> DatasetDocument:
    """Read the uploaded file again with other options, as a new dataset with the same `kinds`."""
    dataset = rereading.reread(store, id, options, retry)
    response.headers["Location"] = f"{routes.prefix}/datasets/{dataset.id}"
    return dataset


@routes.get(
    "/datasets/{id}/rows", response_model=Slice[dict[str, str | None]], responses=UNCHANGED_TOO
)
@budget(READING)
def list_rows(
    request: Request, store: StoreIn, id: str, paging: Annotated[Paging, Query()]
) -> Response:
    """The cells as they were uploaded, as text. An empty one is null."""
    dataset = service.stored(store, id)
    headers = tagged(request, dataset.about.sha256)
    return spooled(page_of_rows(dataset, paging), 200, headers, "application/json")


@routes.delete("/datasets/{id}", status_code=204)
def delete_dataset(store: StoreIn, id: str) -> None:
    """Versions fitted on it stay. A dataset that a live job needs is a 409."""
    service.delete(store, id)
