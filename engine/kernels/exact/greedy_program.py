"""Order, tree and program in one call: for a small elimination, calls take longer than the work."""

from engine.arrays import Ints
from engine.kernels import kernel
from engine.kernels.exact.contraction_tree import bucket_tree
from engine.kernels.exact.elimination import Program
from engine.kernels.exact.elimination_order import DONE, greedy_order
from engine.kernels.exact.elimination_program import Factors, Sizes, write_program


@kernel
def greedy_program(
    factors: Factors,
    watched: Ints,
    most_cells: float,
    most_cost: float,
    edges: int,
    offsets: int,
) -> tuple[Program, Sizes, float, int] | None:
    """By weighted min-fill, with the order's cost and the tree's nodes.

    None unless the order costs less than `most_cost`.
    most_cells, edges: the limits of `greedy_order`. offsets: the room of `write_program`.
    """
    starts, members, sizes = factors.starts, factors.members, factors.sizes.copy()
    for observed in range(factors.hidden, len(sizes)):
        sizes[observed] = 1
    outcome, order, cost, width = greedy_order(starts, members, sizes, sizes, most_cells, edges)
    if outcome != DONE or cost >= most_cost:
        return None
    tree = bucket_tree(starts, members, sizes, factors.kinds, order, width)
    program, found = write_program(factors, tree, watched, offsets)
    return program, found, cost, len(tree.children)
