"""Series drawn from a dynamic network."""

import numpy as np

from engine.cost import Cost, afford, checkpoint
from engine.data import Batch, Layout
from engine.kernels.series import passes
from engine.network import Network
from engine.series.inference.program import Compiled
from engine.series.inference.sweep import filled_from, stream_of
from engine.series.windows import is_initial, positions_of, window_of


def simulated(network: Network, steps: Batch, most_bytes: int, seed: int) -> Batch:
    """`steps`, which show the calendar alone, with all their other cells drawn."""
    if not all(cpd.table or cpd.linear_in_scores for cpd in network.every_cpd):
        return _step_by_step(network, steps, np.random.default_rng(seed))
    compiled = Compiled(network, steps, most_bytes)
    program, names = compiled.program(network), compiled.outline.names
    work = 4e-8 * (program.sizes.sum() + len(names)) + 5e-9 * len(program.members)
    afford(Cost(steps.rows * work), "Lower `n`.")
    passes.simulate(program, compiled.cells, 0, np.arange(len(names)), stream_of(seed))
    return filled_from(steps, names, compiled.cells.values)


def _step_by_step(network: Network, steps: Batch, rng: np.random.Generator) -> Batch:
    """By each family's own draws, for all the series at once."""
    nodes, positions, filled = network.nodes, positions_of(steps), steps.take(slice(None))
    layout = Layout(window_of(nodes.values()))
    longest = int(positions.max(initial=-1)) + 1
    afford(Cost(len(layout.variables) * (2e-4 * longest + 3e-7 * steps.rows)), "Lower `n`.")
    initial = {name: is_initial(node, steps) for name, node in nodes.items()}
    order = np.argsort(positions, kind="stable")
    for position, at in enumerate(np.split(order, np.bincount(positions).cumsum()[:-1])):
        checkpoint()
        window = layout.blank(len(at))
        for cell in (own for own in layout.variables if own.lag <= position):
            window.column(cell.name)[:] = filled.column(cell.node)[at - cell.lag]
        for name in (name for name in network.order if len(at) and name in steps.incomplete):
            cpd = (network.initials if initial[name][at[0]] else network.cpds)[name]
            with np.errstate(over="ignore", invalid="ignore"):
                window.column(name)[:] = filled.column(name)[at] = cpd.sample(window, rng)
    return filled
