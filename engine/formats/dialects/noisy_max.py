"""GeNIe's noisy-MAX: the child takes the earliest of the states that its causes propose.

Each parent's state proposes one from a distribution of its own, and so does the leak. So
P(child ≥ k | parents) = Π P(proposal ≥ k), counting states in the file's order. `parameters`
lists each parent's distributions in the order that `strengths` gives its states, then the leak's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD, Node
from engine.cpd.forms import NoisyOrForm
from engine.cpd.noisy_or import NoisyOr
from engine.cpd.table import ROUNDING, Table
from engine.errors import Notice, quoted
from engine.formats.draft import DraftRows, FileFault, Text
from engine.formats.syntax.numbers import line_of, numbers, written_rows
from engine.variables import Variable, configurations

LARGEST_EXPANDED = 4096
"""Up to so many cells a noisy-OR becomes a table, which can be the prior of a fit."""


@dataclass(frozen=True)
class NoisyMax:
    strengths: Text | None
    parameters: Text
    max_cells: int
    notices: list[Notice]

    def rows(self, node: Node) -> DraftRows:
        *causes, tails = (p[:, ::-1].cumsum(1)[:, ::-1] for p in self._proposals(node))
        for cause in causes:
            tails = (tails[:, None] * cause).reshape(-1, node.variable.size)
        message = f"The noisy-MAX node {quoted(node.name)} was read as the table that it defines."
        self.notices.append(
            Notice("cpd_expanded", message, node=node.name, line=self.parameters.line)
        )
        p = np.maximum(-np.diff(tails, append=0.0), 0)
        return DraftRows(p, lambda _: self.parameters.line)

    def compact(self, node: Node) -> NoisyOr | None:
        small = configurations(node.members) <= min(LARGEST_EXPANDED, self.max_cells)
        if small or node.variable.size != 2:
            return None
        *causes, leak = self._proposals(node)
        chances = [cause[:, 0] for cause in causes]
        if any(p.min() > 0 for p in chances):
            return None
        off = (*(int(p.argmin()) for p in chances), 1)
        return NoisyOr(node.variable, node.parents, np.concatenate([leak[:, 0], *chances]), off)

    def _proposals(self, node: Node) -> list[Floats]:
        """(the parent's states, the child's) for each parent, and then the leak's one row."""
        name, size, runs = quoted(node.name), node.variable.size, [self.parameters]
        sizes = [parent.size for parent in node.parents]
        what = f"<parameters> of {name}"
        p = numbers(runs, (sum(sizes) + 1) * size, what, runs[0].line).reshape(-1, size)
        sums = p.clip(0, 2).sum(1)
        if len(wrong := np.flatnonzero((p < 0).any(1) | (np.abs(sums - 1) > ROUNDING))):
            message = f"Distribution {wrong[0] + 1} in {what} does not sum to 1, or is negative."
            raise FileFault(line_of(runs, int(wrong[0]) * size), message, "row_sum")
        if np.abs(sums - 1).max() > 1e-6:
            self.notices.append(
                Notice(
                    "rows_normalised",
                    f"{what} were scaled to sum to 1.",
                    node=node.name,
                    line=self.parameters.line,
                )
            )
        proposals = np.split(p / sums[:, None], np.cumsum(sizes, dtype=np.int64))
        if self.strengths:
            line = self.strengths.line
            listed = iter(numbers([self.strengths], sum(sizes), f"<strengths> of {name}", line))
            for at, parent in enumerate(node.parents):
                order = list(islice(listed, parent.size))
                if sorted(order) != list(range(parent.size)):
                    message = f"<strengths> of {name} must list each state of "
                    raise FileFault(line, message + f"{quoted(parent.name)} once, from 0.")
                proposals[at] = proposals[at][np.argsort(order)]
        return proposals


def noisy_max_fields(form: NoisyOrForm, parents: Sequence[Variable]) -> tuple[str, str]:
    """`strengths` and `parameters`, for a child whose on state is listed first."""
    strengths, chances, start = [], [], 1
    for parent, off in zip(parents, form.off, strict=False):
        order = sorted(range(parent.size), key=lambda state: state == off)
        strengths += order
        chances += [form.p[start + state] for state in order]
        start += parent.size
    on = np.array([*chances, form.p[0]])
    return " ".join(map(str, strengths)), " ".join(written_rows(np.stack([on, 1 - on], 1)))


def with_on_states_first(cpds: Sequence[CPD]) -> Iterator[CPD]:
    """The same network, with the states of each noisy-OR in the order that noisy-MAX needs."""
    turned = {cpd.name for cpd in cpds if cpd.noisy_or and cpd.noisy_or.off[-1] == 0}
    for cpd in cpds:
        for at, member in enumerate(cpd.members):
            if member.name in turned:
                cpd = _with_states_swapped(cpd, at)
        yield cpd


def _with_states_swapped(cpd: CPD, at: int) -> CPD:
    """With the two states of member `at` swapped."""
    members = list(cpd.members)
    members[at] = replace(members[at], states=members[at].states[::-1])
    variable, parents = members[-1], tuple(members[:-1])
    if cpd.table:
        swapped = cpd.table.p.reshape(configurations(members[:at]), 2, -1)[:, ::-1]
        return Table(variable, parents, swapped.reshape(cpd.table.p.shape))
    form = cpd.noisy_or
    assert form is not None
    p, off, start = form.p.copy(), list(form.off), 1 + sum(member.size for member in members[:at])
    p[start : start + 2], off[at] = form.p[start : start + 2][::-1], 1 - off[at]
    return NoisyOr(variable, parents, p, tuple(off))
