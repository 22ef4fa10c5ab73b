"""A job's request, so that one which made no version can be mended and sent again."""

from fastapi import Response
from sqlalchemy import Text, cast, select

from app.db.sizes import afford_column
from app.db.store import by_id
from app.db.tables import JobRow, Json
from app.http.requests import StoreIn, router

routes = router("jobs")


@routes.get("/jobs/{id}/request", response_model=Json)
def get_job_request(store: StoreIn, id: str) -> Response:
    """As it was submitted, with the dataset's corrected `kinds`. `POST /jobs` takes it again."""
    with store.database.reading() as session:
        by_id(session, JobRow, id)
        afford_column(session, select(JobRow).filter_by(id=id), JobRow.request)
        text = session.scalar(select(cast(JobRow.request, Text)).where(JobRow.id == id))
        if text is None:
            by_id(session, JobRow, id)  # It has just expired, and this raises the 404.
    return Response(text, media_type="application/json")
