"""Made-up tables that can be stored as datasets, so that a newcomer needs no file."""

import io
from typing import Annotated

from fastapi import Path, Response
from pydantic import BaseModel, Field

from app.budgets.budget import LOCAL, Budget, budget
from app.datasets import service
from app.datasets.stored import DatasetDocument
from app.db.pages import Page
from app.errors import NotFound
from app.http.requests import StoreIn, router
from app.http.retries import RetryIn
from engine.datasets.schemas import UploadOptions
from engine.errors import listing, quoted
from engine.sample_tables import SAMPLE_TABLES

routes = router("datasets")


class SampleTable(BaseModel):
    name: str = Field(examples=["homes"])
    description: str = Field(examples=["Homes, and their prices in thousands."])
    rows: int = Field(examples=[800])


@routes.get("/sample-tables")
@budget(LOCAL)
def list_sample_tables() -> Page[SampleTable]:
    """All of them, on one page."""
    items = [
        SampleTable(name=name, description=table.description, rows=table.rows)
        for name, table in SAMPLE_TABLES.items()
    ]
    return Page(items=items, next=None, total=len(items))


@routes.post("/sample-tables/{table}", status_code=201)
@budget(Budget(seconds="max_stream_seconds", place="process", lane="storing"))
def store_sample_table(
    response: Response,
    store: StoreIn,
    table: Annotated[str, Path(examples=["homes"])],
    retry: RetryIn,
) -> DatasetDocument:
    """Store it as a new dataset, named `sample-` and its name. Its rows are the same each time."""
    if table not in SAMPLE_TABLES:
        message = f"There is no sample table {quoted(table)}, only {listing(list(SAMPLE_TABLES))}."
        raise NotFound("unknown_sample_table", message)
    file = io.BytesIO(SAMPLE_TABLES[table].csv())
    dataset = service.create(store, file, UploadOptions(name=f"sample-{table}"), retry)
    response.headers["Location"] = f"{routes.prefix}/datasets/{dataset.id}"
    return dataset
