"""Steps with their gaps drawn from a fitted model, for choices that need complete rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.cpd.lags import with_parents
from engine.cpd.options import Prior
from engine.data import Batch
from engine.errors import InvalidInput
from engine.inference.exact.ordering import NotExact
from engine.learn.iterative.em import EmOptions
from engine.learn.task import Fitted, Task
from engine.network import Network
from engine.series.inference.answers import Evidence
from engine.series.inference.sweep import stream_of
from engine.series.learning.counting import fit_by_counting
from engine.series.learning.em import fit_by_em, started_from
from engine.series.learning.starts import interpolated
from engine.steps import Steps, finish
from engine.variables import Variable

ROUGHLY = EmOptions(max_iterations=10, tolerance=1e-3, restarts=1)

_MOST_REGRESSORS, _STEPS_FOR_A_REGRESSOR = 60, 10


def linked(task: Task, parents: Mapping[str, Sequence[Variable]]) -> Task:
    """With those parents, and without the parts of the calendar that are none."""
    used = {parent.node for own in parents.values() for parent in own}
    nodes = [
        node if node.options.calendar else with_parents(node, parents[node.name])
        for node in task.nodes
        if node.name in used or not node.options.calendar
    ]
    return replace(task, nodes=nodes)


def fit_with_gaps(task: Task, steps: Batch, filled: Batch, options: EmOptions) -> Steps[Fitted]:
    """By EM from what `filled` gives, or where EM has no exact step, from the observed cells."""
    steps = steps.select(task.layout)
    if steps.incomplete:
        counted = yield from fit_by_counting(task, [filled.select(task.layout)])
        try:
            return (yield from fit_by_em(started_from(task, counted.network), [steps], options))
        except InvalidInput as error:
            if error.code not in ("too_wide", "no_exact_method"):
                raise
    return (yield from fit_by_counting(task, [steps]))


def with_gaps_drawn(network: Network, steps: Batch, task: Task, turn: int) -> Batch:
    """In the layout of `steps`. Where no exact draw is to be had, gaps are interpolated."""
    filled = interpolated(steps)
    try:
        sweep = Evidence(network, steps.select(network.layout), task.most_bytes).sweep()
    except NotExact:
        return filled
    path = sweep.path(stream_of(task.seed, turn))
    for name in steps.incomplete:
        filled.column(name)[:] = path.column(name)
    return filled


def first_completion(task: Task, steps: Batch, lags: int) -> Batch:
    """From a model that omits little: a full vector autoregression, and a chain for each label."""
    if not steps.incomplete:
        return steps
    numbers = sorted(task.layout.continuous, key=lambda variable: variable.name)
    most = min(_MOST_REGRESSORS, steps.rows // _STEPS_FOR_A_REGRESSOR)
    shared = min(lags, most // max(len(numbers), 1) - 1)
    parents = {v.name: [v.lagged(1)] for v in task.layout.variables}
    for at, number in enumerate(numbers if shared > 0 else ()):
        past = (other.lagged(lag) for other in numbers for lag in range(1, shared + 1))
        parents[number.name] = [*numbers[:at], *past]
    calendar = {node.name for node in task.nodes if node.options.calendar}
    own = linked(
        replace(task, prior=Prior("bdeu", 1.0)),
        {n: its for n, its in parents.items() if n not in calendar},
    )
    return with_gaps_drawn(
        finish(fit_with_gaps(own, steps, interpolated(steps), ROUGHLY)).network, steps, task, 0
    )
