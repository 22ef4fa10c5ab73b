"""What nodes keep of their columns' numbers: the range, and the quantiles within each bin."""

from engine.learn.bins import quantiles_in_bins
from engine.learn.transforming import rows_for_transforms
from engine.network import Network
from engine.specs.inputs.training_rows import TrainingRows


def with_ranges(network: Network, ranges: dict[str, tuple[float, float]], keep: bool) -> Network:
    """So that a question can warn of a number far outside the training range.

    keep: a node's own range is that of earlier rows, which still count.
    """
    options = {}
    for name in ranges.keys() & network.nodes.keys():
        own, ends = network.nodes[name].options, ranges[name]
        if not own.fixed:
            seen = (*ends, *(own.range or ())) if keep else ends
            options[name] = own.model_copy(update={"range": (min(seen), max(seen))})
    return network.with_options(options)


def with_numbers_in_bins(network: Network, source: TrainingRows, seed: int) -> Network:
    """So that a bin can stand for a number again. A node that has them keeps them."""
    lacking = (n for n in network.nodes.values() if not (n.options.within_bins or n.options.fixed))
    if not (
        binned := [node for node in lacking if node.variable.binned and node.name in source.ranges]
    ):
        return network
    rows = rows_for_transforms(source.as_numbers([node.name for node in binned]), seed)
    options = {
        node.name: node.options.model_copy(update={"within_bins": found})
        for node in binned
        if (found := quantiles_in_bins(node.variable, rows))
    }
    return network.with_options(options)
