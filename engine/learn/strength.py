"""Choosing a prior's strength by held-out likelihood."""

import math
from collections.abc import Callable
from dataclasses import replace

from engine.cluster import each
from engine.data import Source
from engine.data.cases import count_cases
from engine.errors import Notice
from engine.learn.likelihood import log_likelihood
from engine.learn.task import Fitted, Learner, Task
from engine.learn.validation.folds import Split
from engine.steps import Steps, in_phase

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
FOLDS = 5
_PHASE = "choosing the prior"


HeldOutTotals = Callable[[Learner, Task, list[Task], Source], Steps[list[float]]]


def with_chosen_strength(learner: Learner, held_out: HeldOutTotals | None = None) -> Learner:
    """`learner`, under the one of `STRENGTHS` that predicts held-out rows best.

    Each fold is fitted once, under the task's own strength. Its tables are then estimated again
    from their counts, or expected counts, under each candidate.
    """

    def learn(task: Task, source: Source) -> Steps[Fitted]:
        stated = task.prior
        assert stated is not None
        priors = [replace(stated, strength=strength) for strength in STRENGTHS]
        tasks = [replace(task, prior=prior) for prior in priors]
        scoring = (held_out or _held_out_totals)(learner, task, tasks, source)
        totals = yield from in_phase(scoring, _PHASE)
        notices = []
        if math.isfinite(max(totals)):
            # Among equals, as when no node is a table, the nearest to the task's own.
            ranks = [
                (round(t, 9), -abs(math.log(s))) for t, s in zip(totals, STRENGTHS, strict=True)
            ]
            task = tasks[ranks.index(max(ranks))]
        else:
            message = (
                "The held-out likelihood is not finite under any strength, or could not be "
                f"computed, so the prior's strength is {stated.strength:g}."
            )
            notices.append(Notice("strength_not_chosen", message, option="prior"))
        fitted = yield from learner(task, source)
        return replace(fitted, notices=[*notices, *fitted.notices])

    return learn


def _held_out_totals(
    learner: Learner, task: Task, candidates: list[Task], source: Source
) -> Steps[list[float]]:
    folds = Split(int(max(min(FOLDS, count_cases(source, FOLDS)), 2))).of(source, task.seed)

    def score(fold: int) -> Steps[list[float]]:
        training, held_out = folds[fold]
        network, found = (yield from learner(task, training)).network, []
        tables = {n: c for n, c in network.cpds.items() if c.table and c.statistics is not None}
        for candidate in candidates:
            families = candidate.families
            cpds = {
                n: families[n].estimate(c.statistics) for n, c in tables.items() if n in families
            }
            own = yield from log_likelihood(network.with_cpds(cpds), held_out, task.most_bytes)
            found.append(-math.inf if math.isnan(own) else own)
        return found

    totals = [0.0] * len(candidates)
    for scoring in each(score, len(folds), len(source)):
        found = yield from scoring
        totals = [total + own for total, own in zip(totals, found, strict=True)]
    return totals
