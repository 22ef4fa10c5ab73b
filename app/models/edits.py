"""Changes to a version, as its model's next one."""

from fastapi import Response

from app.budgets.budget import NETWORK_FILE, budget
from app.db.retries import Retry
from app.http.answers import json_answer
from app.http.requests import router
from app.http.retries import RetryIn
from app.models import documents, service
from app.models.loaded import VERSION, Loaded, Ref, VersionsIn
from app.models.routes import Cpds
from app.models.schemas import Version
from engine.cost import afford
from engine.edits.changes import Edit
from engine.edits.edit import edit
from engine.formats import stored
from engine.formats.lazy_document import writing_cost
from engine.reports.report import Report, Served

routes = router("models")


@routes.post(VERSION + "/edit", status_code=201, response_model=Version)
@budget(NETWORK_FILE)
def edit_version(
    versions: VersionsIn, name: str, ref: Ref, body: Edit, retry: RetryIn, cpds: Cpds = True
) -> Response:
    """Apply changes in order, all or none, and store the result as the model's next version."""
    database = versions.store.database

    def make(retry: Retry) -> int:
        packed, report = _packed(versions.get(name, ref), body, cpds)
        with database.writing() as session:
            number = service.publish(session, name, packed, report).number
            retry.record(session, str(number))
        return number

    def made_before(number: str) -> int:
        with database.reading() as session:
            return service.resolve(session, name, number)

    number = retry.once(database, lambda: body.changes, make, made_before)
    answer = json_answer(documents.whole(versions.get(name, number), cpds), 201)
    answer.headers["Location"] = routes.prefix + VERSION.format(name=name, ref=number)
    return answer


def _packed(base: Loaded, body: Edit, cpds: bool) -> tuple[bytes, Report]:
    """Nothing can be refused once it is stored, so the costs of the answer are stated here."""
    model = edit(base, body.changes, Served(**base.served))
    advice = "Nothing was stored. Edit it with `cpds=false`, which leaves them out of the answer."
    afford(writing_cost(model.network, cpds), advice)
    packed = stored.dumps(model.network)
    afford(stored.loading_cost(packed), "Nothing was stored, since it could not be loaded again.")
    return packed, model.report
