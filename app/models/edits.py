"""The route that edits a version, and stores the result as its model's next version."""

from fastapi import Response

from app.budgets.budget import NETWORK_FILE, budget
from app.http.requests import router
from app.http.retries import RetryIn
from app.models import publishing
from app.models.loaded import VERSION, Ref, VersionsIn
from app.models.routes import Cpds
from app.models.schemas import Version
from engine.edits.changes import Edit
from engine.edits.edit import edit
from engine.model import Model
from engine.reports.report import Served

routes = router("models")


@routes.post(VERSION + "/edit", status_code=201, response_model=Version)
@budget(NETWORK_FILE)
def edit_version(
    versions: VersionsIn, name: str, ref: Ref, body: Edit, retry: RetryIn, cpds: Cpds = True
) -> Response:
    """Apply changes in order, all or none, and store the result as the model's next version."""

    def edited() -> Model:
        base = versions.get(name, ref)
        return edit(base, body.changes, Served(**base.served))

    database = versions.store.database
    number = publishing.publish_once(database, name, edited, retry, lambda: body.changes, cpds)
    return publishing.created(versions, name, number, cpds, routes.prefix)
