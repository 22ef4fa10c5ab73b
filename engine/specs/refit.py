"""The request that made a model, to be run again on other rows."""

from engine.errors import InvalidInput
from engine.json_text import Json
from engine.reports.report import Report


def request_to_refit(report: Report) -> Json:
    """Without `model` and `dataset`. That of an update is the first fit's."""
    if (request := report.first_request) is not None:
        return request
    reason = "was imported" if report.fit.method == "import" else "keeps no request of a first fit"
    message = f"The model {reason}. Fit it as the `graph` of a job, with a method of your choice."
    raise InvalidInput("cannot_refit", message)
