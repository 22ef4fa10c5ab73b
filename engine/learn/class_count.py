"""Choosing how many states each latent node has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.cpd.registry import family_of
from engine.data import Source
from engine.errors import InvalidInput, Notice, quoted
from engine.learn.bins import in_layout
from engine.learn.task import Fitted, Learner, Task
from engine.steps import Progress, Steps, in_phase
from engine.variables import Variable

MOST_CLASSES = 50
_PATIENCE = 2
"""Counts that may fail to improve on the best before the search for one node ends."""


class Tried(NamedTuple):
    """collapsed: a class shrank onto a few equal values, so its likelihood means nothing."""

    states: Mapping[str, int]
    log_likelihood: float
    parameters: int
    bic: float
    collapsed: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Counted(Fitted):
    tried: Sequence[Tried]


def classes(name: str, count: int) -> Variable:
    return Variable(name, tuple(f"class {number}" for number in range(1, count + 1)))


@dataclass(frozen=True)
class ClassCountLearner:
    """`learner` at the counts of greatest BIC. Each node's rises from 1, the others being held."""

    learner: Learner
    names: Sequence[str]
    max_table_cells: int

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        tried: dict[tuple[int, ...], Tried] = {}
        best: tuple[tuple[bool, float], tuple[int, ...], Fitted] | None = None
        counts, notices = (2,) * len(self.names), list[Notice]()
        for at in [*range(len(self.names))] * min(len(self.names), 2):
            for count in range(1, MOST_CLASSES + 1):
                if best and count > best[1][at] + _PATIENCE:
                    break
                own = (*counts[:at], count, *counts[at + 1 :])
                if own in tried:
                    continue
                if (sized := self._sized(task, own, refuse=best is None)) is None:
                    break
                steps = self.learner(sized, in_layout(source, sized.layout))
                fitted = yield from in_phase(steps, f"{count} states of {self.names[at]}")
                tried[own] = _figures(dict(zip(self.names, own, strict=True)), fitted)
                rank = not tried[own].collapsed, round(fitted.bic, 6)
                if best is None or rank > best[0]:
                    best = rank, own, fitted
                if (yield Progress(len(tried), best[0][1], "choosing the states")):
                    return _chosen(best[2], tried, [_OUT_OF_TIME], "time_limit")
            assert best is not None
            counts = best[1]
        assert best is not None
        for name in (
            n for n, count in zip(self.names, counts, strict=True) if count == MOST_CLASSES
        ):
            message = f"{quoted(name)} has the most states that `auto` tries, and may need more."
            notices.append(Notice("most_states", message, node=name, option="states"))
        return _chosen(best[2], tried, notices, best[2].stopped)

    def _sized(self, task: Task, counts: Sequence[int], refuse: bool) -> Task | None:
        """None if a CPD would be too large."""
        sized = {name: classes(name, n) for name, n in zip(self.names, counts, strict=True)}
        nodes = []
        for node in task.nodes:
            nodes.append(node := node.over(sized))
            try:
                family_of(node).check(node, self.max_table_cells)
            except InvalidInput:
                if refuse:
                    raise
                return None
        return replace(task, nodes=nodes)


_OUT_OF_TIME = Notice(
    "time_limit",
    "The `time_limit` passed before every count of states was tried.",
    option="time_limit",
)


def _figures(states: Mapping[str, int], fitted: Fitted) -> Tried:
    collapsed = any(notice.code == "variance_floor" for notice in fitted.notices)
    return Tried(states, fitted.log_likelihood, fitted.parameters, fitted.bic, collapsed)


def _chosen(
    fitted: Fitted, tried: Mapping[tuple[int, ...], Tried], more: list[Notice], stopped: str | None
) -> Counted:
    own = fitted.common_fields
    own |= {"notices": [*fitted.notices, *more], "stopped": stopped}
    return Counted(**own, tried=list(tried.values()))
