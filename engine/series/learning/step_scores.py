"""What a dynamic model scores on each step, to be paired with another's."""

import numpy as np

from engine.learn.validation.errors import row_errors
from engine.learn.validation.paired.row_scores import RowScores
from engine.series.inference.answers import Evidence
from engine.series.windows import is_scored, shows_any_column

_STEPS_AT_ONCE = 16_384


def score_steps(evidence: Evidence, target: str | None, columns: list[str]) -> RowScores:
    """As `SeriesEvaluation.add_steps`: each step given the earlier ones."""
    network, steps = evidence.network, evidence.steps
    into = RowScores.blank(steps, target, columns)
    found = evidence.infer("past", [target], True) if target else evidence.infer()
    into.scored[:], into.logs[:] = shows_any_column(network.nodes.values(), steps), found.logs
    if target is None:
        return into
    into.predicted[:] = is_scored(network.nodes[target], steps) & ~steps.missing(target)
    labelled = np.flatnonzero(into.predicted)
    for start in range(0, len(labelled), _STEPS_AT_ONCE):
        truth = steps.column(target)[rows := labelled[start : start + _STEPS_AT_ONCE]]
        if network.nodes[target].variable.discrete:
            p = np.nan_to_num(found.marginals.probabilities(target, rows))
            into.of_target[:-1, rows], into.of_target[-1, rows] = p, -np.inf
        else:
            posterior = found.marginals.distribution(target, rows)
            into.of_target[:, rows] = row_errors(posterior.mean, posterior, truth)
    return into
