"""The last check of a fit: what would be stored loads again, and answers."""

import numpy as np

from engine.cpd.base import CPD
from engine.data import Layout
from engine.errors import InvalidInput
from engine.formats import stored
from engine.formats.document import cpd_document
from engine.learn.task import unusable
from engine.model import Model
from engine.network import Network
from engine.reports.report import Report

_ROWS = 8


def require_sound(model: Model) -> None:
    """Each CPD, as it is read back, must be valid and give its own draws a density."""
    try:
        network = Network(stored.loads(stored.dumps(model.network)).nodes.values())
    except (InvalidInput, ValueError, TypeError) as error:
        raise unusable(_first_invalid(model.network)) from error
    Report.model_validate(model.report.model_dump(mode="json"))
    if not network.layout.continuous:
        return
    past = dict.fromkeys(own for cpd in network.cpds.values() for own in cpd.parents if own.lag)
    rows, rng = Layout([*network.layout.variables, *past]).blank(_ROWS), np.random.default_rng(0)
    with np.errstate(all="ignore"):
        # A first step of a dynamic network stands for all the past of a later one.
        for cpds in [{**network.cpds, **network.initials}, *[network.cpds] * bool(past)]:
            for name in network.order:
                rows.column(name)[:] = cpds[name].sample(rows, rng)
                if not np.isfinite(cpds[name].log_density(rows)).all():
                    raise unusable(name)
            for cell in past:
                rows.column(cell.name)[:] = rows.column(cell.node)


def _first_invalid(network: Network) -> str | None:
    return next((name for name, cpd in network.cpds.items() if not _is_valid(cpd)), None)


def _is_valid(cpd: CPD) -> bool:
    try:
        cpd.check_parameters()
        cpd.document_type().model_validate(cpd_document(cpd))
    except (InvalidInput, ValueError):
        return False
    return True
