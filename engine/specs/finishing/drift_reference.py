"""What a fit keeps of its rows, for `drift`."""

from engine.cluster import over_parts
from engine.data import Batch, concatenate
from engine.drift import stored
from engine.drift.reference import reference_of, rows_wanted, sampled_rows, updated
from engine.network import Network
from engine.specs.base import FitInputs, Prepared
from engine.threads import ordered_map


def drift_reference(
    inputs: FitInputs, prepared: Prepared, network: Network, decay: float
) -> str | None:
    """The stored reference of a fit, or that of an update added to its base's.

    decay: what an update's old rows still weigh. If the base kept none of those, nor can it.
    """
    earlier = inputs.base.report if inputs.base and decay else None
    if earlier and earlier.reference is None:
        return None
    rows, share = _rows(inputs, prepared, network)
    if earlier and earlier.reference:
        if earlier.held_weight and prepared.earlier_weight:
            decay = prepared.earlier_weight / earlier.held_weight
        found = updated(stored.loads(earlier.reference), decay, network, rows, share)
    else:
        found = reference_of(network, rows, share)
    return found and stored.dumps(found)


def _rows(inputs: FitInputs, prepared: Prepared, network: Network) -> tuple[Batch, float]:
    """All the steps of series, or else some rows; and their share of the table."""
    if prepared.series:
        return prepared.series.steps.select(network.layout), 1.0
    source, share = prepared.source, min(rows_wanted(network) / inputs.dataset.about.rows, 1.0)

    def part(number: int) -> Batch:
        return source.part(number, lambda rows: sampled_rows(rows, share, number))

    return concatenate(over_parts(part, len(source), ordered_map)).select(network.layout), share
