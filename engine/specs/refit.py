"""The request that made a model, to be run again on other rows."""

from collections.abc import Callable
from typing import NamedTuple

from engine.errors import InvalidInput, Notice
from engine.json_text import Json
from engine.reports.report import WITHOUT_CAUSES, Report
from engine.structure.search import ALGORITHMS

_SETTLED_BY_A_NETWORK = "discretize", "kinds", "ordered"


class Refitting(NamedTuple):
    """A request that fits a model again.

    request: without `model` and `dataset`. notices: what it cannot do as was done before.
    """

    request: Json
    notices: list[Notice]


def refitting(
    report: Report, own_graph: Callable[[], Json], changes: Json, graph_is_gone: bool = False
) -> Refitting:
    """That of an update is the first fit's, and that of an edit the first fit's on its own graph.

    own_graph: gives the model's own network, as a request names it. changes: fields that replace
    the request's. graph_is_gone: the request names a graph or a version that was deleted.
    """
    if (request := report.first_request) is None:
        imported = "import" in (report.fit.method, report.how_trained.origin)
        reason = "was imported" if imported else "keeps no request of a first fit"
        message = (
            f"The model {reason}. Fit it as the `graph` of a job, with a method of your choice."
        )
        raise InvalidInput("cannot_refit", message)
    edited = report.was_edited
    if "graph" in changes or not (edited or graph_is_gone):
        return Refitting(request | changes, [])
    asked = request | changes
    method, algorithm = asked.get("method"), asked.get("algorithm")
    startless = [name for name, search in ALGORITHMS.items() if not search.takes_start]
    if edited and (method in WITHOUT_CAUSES or (method == "structure" and algorithm in startless)):
        return Refitting(asked, [_edits_lost(f"`{method}` finds its own graph")])
    notices = [_GRAPH_GONE] * (not edited)
    if isinstance(prior := asked.get("prior"), dict) and prior.get("kind") == "graph":
        if not edited:
            message = "The graph whose tables were the prior has been deleted. Give `graph`."
            raise InvalidInput("cannot_refit", message, option="graph")
        notices.append(_LEARNED_PRIOR)
    if edited and method == "structure":
        notices.append(_edits_lost("A search only starts from the edited graph"))
    kept = {name: value for name, value in request.items() if name not in _SETTLED_BY_A_NETWORK}
    if ignored := [name for name, kind in request.get("kinds", {}).items() if kind == "ignored"]:
        kept["kinds"] = dict.fromkeys(ignored, "ignored")
    return Refitting(kept | {"graph": own_graph()} | changes, notices)


_GRAPH_GONE = Notice(
    "graph_deleted",
    "The graph that the request named has been deleted, so the version's own network stood in for "
    "it, with its states and bins. Give `graph` to use another.",
    option="graph",
)
_LEARNED_PRIOR = Notice(
    "prior_from_edit",
    "The prior is now the edited version's tables, which hold what its own rows taught it. Any of "
    "those rows that are fitted again count twice.",
    option="prior",
)


def _edits_lost(cause: str) -> Notice:
    message = (
        f"{cause}, so the edits may not hold in the new model. To keep its graph, fit the edited "
        "version as the `graph` of the method `bayesian` or `em`."
    )
    return Notice("edits_not_kept", message, option="method")
