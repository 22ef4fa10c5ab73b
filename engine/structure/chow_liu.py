"""The best graph in which no node has more than one parent.

Chow and Liu's maximum spanning tree, with the score's gain as an edge's weight. An edge that
does not pay for its parameters is left out, so the result may be a forest. Constraints and
some scores make the two directions differ, so the tree is found as a directed one, by the
algorithm of Chu, Liu and Edmonds.
"""

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InvalidInput, counted, quoted
from engine.steps import Steps
from engine.structure.constraints import Constraints, ParentSet
from engine.structure.options import SearchOptions, SearchResult
from engine.structure.problem import Problem


def check_tree(constraints: Constraints, options: SearchOptions) -> None:
    if options.start is not None and any(options.start.values()):
        raise InvalidInput(
            "unsupported_option",
            "chow_liu builds its tree from nothing and takes no starting graph. Leave the graph's "
            "edges out, or list those to keep under `required`.",
            option="graph",
        )
    for name, parents in zip(constraints.names, constraints.required, strict=True):
        if len(parents) > 1:
            raise InvalidInput(
                "conflicting_constraints",
                f"chow_liu gives a node at most one parent, but {quoted(name)} has "
                f"{counted(len(parents), 'required parent')}. Use another algorithm.",
                node=name,
                option="algorithm",
            )


def chow_liu(problem: Problem) -> Steps[SearchResult]:
    nodes = problem.nodes
    # The last node stands for having no parent. Weights are in whole tolerances, so that
    # rounding does not choose between the equivalent ways to direct a tree.
    weights = np.full((nodes + 1, nodes + 1), -np.inf)

    def weigh(child: int, required: ParentSet, sweep: Floats) -> None:
        if required:
            weights[child, required[0]] = 0.0
        else:
            gains = np.round((sweep - sweep[child]) / problem.tolerance)
            weights[child] = np.append(np.where(gains > 0, gains, -np.inf), 0.0)

    if not (yield from problem.sweep_all(enumerate(problem.constraints.required), weigh)):
        parents = best_arborescence(weights).tolist()
        graph = [() if parent == nodes else (parent,) for parent in parents]
        problem.offer(graph, problem.score.total(graph))
    return problem.found()


def best_arborescence(weights: Floats) -> Ints:
    """Each node's parent in the heaviest tree rooted at the last node, in O(n²).

    weights: (n + 1, n + 1), by [child, parent], −∞ where there is no edge. It is overwritten.
    """
    root = len(weights) - 1
    # A cycle is contracted into a group that takes over the row of one of its members.
    group_of = np.arange(root + 1)
    row_of = list(range(root + 1))
    heads = np.arange(root + 1, dtype=np.int16).repeat(root + 1).reshape(weights.shape)
    entering: dict[int, tuple[int, int]] = {}
    within: dict[int, int] = {}
    rooted = {root}
    for start in range(root):
        path = [] if group_of[start] in rooted else [start]
        while path:
            group, row = path[-1], row_of[path[-1]]
            weights[row, group_of == group] = -np.inf
            parent = int(weights[row].argmax())
            entering[group] = (parent, int(heads[row, parent]))
            weights[row] -= weights[row, parent]
            source = int(group_of[parent])
            if source in rooted:
                rooted.update(path)
                break
            if source in path:
                cycle, path = path[path.index(source) :], path[: path.index(source)]
                source = len(row_of)
                row_of.append(row)
                for member in cycle:
                    better = weights[row_of[member]] > weights[row]
                    weights[row, better] = weights[row_of[member], better]
                    heads[row, better] = heads[row_of[member], better]
                    group_of[group_of == member] = source
                    within[member] = source
            path.append(source)

    # From the outside in, the edge that enters a group displaces those of the groups it lands in.
    parents = np.zeros(root, np.int64)
    displaced: set[int] = set()
    for group in sorted(entering, reverse=True):
        if group not in displaced:
            parent, inner = entering[group]
            parents[inner] = parent
            while inner != group:
                displaced.add(inner)
                inner = within[inner]
    return parents
