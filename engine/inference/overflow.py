"""Refusals of answers that floating point cannot hold, which would otherwise pass for zeros."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.gaussian import Gaussian
from engine.data import Batch
from engine.errors import InvalidInput, quoted
from engine.inference.exact.plan import Beliefs
from engine.network import Network
from engine.variables import configurations

FLAT_SD = 1e150
"""No value that can be read lies many such sds from zero."""
_LEAST_SD = 1e-153
"""Its square still has all its digits."""


def overflow(node: str | None = None, row: int | None = None) -> InvalidInput:
    """The refusal of a figure that floating point cannot hold.

    row: from 0.
    """
    subject = "The probability of the evidence" if node is None else f"The value of {quoted(node)}"
    return InvalidInput(
        "numerical_overflow",
        f"{subject} cannot be computed: it takes numbers too large or too small for floating "
        "point. Look for extreme values in the evidence, or rescale the model's variables.",
        node=node,
        row=None if row is None else row + 1,
    )


@contextmanager
def numbered(places: Ints | range) -> Iterator[None]:
    """For work on some rows of many: a refusal names its row's place, from 0, among them all."""
    try:
        yield
    except InvalidInput as refusal:
        if refusal.code == "numerical_overflow" and refusal.row is not None:
            among = refusal.row <= len(places)
            refusal.row = int(places[refusal.row - 1]) + 1 if among else None
        raise


def require_log_probabilities(logs: Floats, places: Ints | None = None) -> None:
    """Refuse a log-probability that is NaN or +∞.

    places: each row's own, for the refusal.
    """
    if not (good := logs < np.inf).all():
        raise overflow(row=None if places is None else int(places[good.argmin()]))


def require_representable(
    found: Beliefs,
    rows: Batch,
) -> None:
    """Of the beliefs about `rows`."""
    if not found.log_evidence.max(initial=0) < np.inf:
        require_log_probabilities(found.log_evidence, np.arange(rows.rows))
    for name, posterior in found.posteriors.items():
        if not rows.layout.by_name[name].discrete:
            known = ~rows.missing(name) | (found.log_evidence == -np.inf)
            known |= rows.layout.by_name[name].transform is not None  # It may be one value.
            good = np.isfinite(posterior).all(0) & (known | (posterior[1] > _LEAST_SD))
            if not good.all():
                raise overflow(name, int(good.argmin()))


def require_finite_draws(rows: Batch) -> None:
    if not (finite := np.isfinite(rows.values).all(1)).all():
        raise overflow(rows.layout.continuous[finite.argmin()].name)


def with_flat_gaussians(network: Network) -> Network:
    """A Gaussian rules nothing out, so a row that is possible in this network is in the other."""
    flat = {}
    for name, cpd in network.cpds.items():
        if cpd.linear_gaussian and cpd.linear_in_scores:
            rows = configurations(cpd.parents)
            slopes = np.zeros((rows, len(cpd.continuous_parents)))
            sds = np.full(rows, FLAT_SD)
            flat[name] = Gaussian(cpd.variable, cpd.parents, np.zeros(rows), slopes, sds)
    return network.with_cpds(flat)
