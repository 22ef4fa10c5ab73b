"""EM for dynamic networks. On a hidden Markov model it is the Baum-Welch algorithm."""

from dataclasses import replace

import numpy as np

from engine.data import Batch, Source
from engine.errors import InvalidInput
from engine.inference.exact.ordering import NotExact
from engine.learn.iterative.em import EmOptions, EmProblem, run_em
from engine.learn.iterative.symmetry import tied_in
from engine.learn.task import Fitted, Task
from engine.network import Network
from engine.series.inference.sweep import Sweep
from engine.series.learning.counting import APPROXIMATE
from engine.series.learning.expectation import SeriesExpectation
from engine.series.learning.families import KeyedNetwork, TiedFamilies
from engine.series.learning.starts import guessed_steps, starting_network
from engine.series.windows import lagged, positions_of, window_of
from engine.steps import Steps, in_phase

_STEPS_TO_COMPARE_STARTS, _PIECES = 20_000, 10
_ROWS_TO_SHOW_A_TIE = 200


def excerpt(steps: Batch, most: int) -> Batch:
    """A few stretches from all over the steps, each as a series of its own."""
    if steps.rows <= most:
        return steps
    length = most // _PIECES
    within = np.tile(np.arange(length), _PIECES)
    rows = np.linspace(0, steps.rows - length, _PIECES).astype(np.int64).repeat(length) + within
    return replace(steps.take(rows), positions=np.minimum(positions_of(steps)[rows], within))


def started_from(task: Task, network: Network) -> Task:
    return replace(task, nodes=[network.nodes[node.name] for node in task.nodes])


def fit_by_em(task: Task, source: Source, options: EmOptions | None = None) -> Steps[Fitted]:
    """On many steps, the starts are compared on an excerpt, and only the best sees them all."""
    options, steps = options or EmOptions(), source[0]
    unstarted = any(family.node.cpd is None for family in task.families.values())
    if (
        steps.rows > 2 * _STEPS_TO_COMPARE_STARTS
        and task.latent
        and unstarted
        and options.restarts != 1
    ):
        few = [excerpt(steps, _STEPS_TO_COMPARE_STARTS)]
        first = yield from in_phase(
            fit_by_em(task, few, replace(options, tolerance=1e-6)), "starts"
        )
        # Its zeros may only be what the excerpt lacks, and EM would keep them.
        task, options = (
            started_from(task, _without_zeros(first.network)),
            replace(options, restarts=1),
        )
    mechanisms = TiedFamilies(task, steps)
    network, guessed = starting_network(mechanisms, 0)
    expect, latent = SeriesExpectation(mechanisms, network), set(task.latent)
    families = {key: own.for_iteration(guessed[key]) for key, own in mechanisms.free.items()}
    for key, family in families.items():
        if family.has_floor and latent.isdisjoint(own.node for own in family.node.members):
            families[key] = family.floored_by(expect.observed[key])
    problem = EmProblem(
        expect,
        families,
        network,
        lambda run: starting_network(mechanisms, run)[0],
        lambda reached: _tied(mechanisms, reached),
    )
    try:
        fitted = yield from run_em(task, problem, options)
    except NotExact as error:
        raise _no_exact_step(error) from None
    assert isinstance(fitted.network, KeyedNetwork)
    notices = mechanisms.notices(fitted.network, list(fitted.notices))
    return replace(
        fitted, network=fitted.network.plain(), notices=notices + [APPROXIMATE] * expect.merged
    )


def _without_zeros(network: Network) -> Network:
    keyed = KeyedNetwork.of_network(network)
    lifted = {
        key: cpd.with_table(0.999 * cpd.table.p + 0.001 / cpd.variable.size)
        for key, cpd in keyed.cpds.items()
        if cpd.table and not network.nodes[cpd.name].options.fixed
    }
    return keyed.with_cpds(lifted).plain()


def _tied(mechanisms: TiedFamilies, network: Network) -> list[str]:
    def rows() -> Batch:
        window = lagged(guessed_steps(mechanisms, 0), window_of(network.nodes.values()))
        window = window.take(window.observed(window.incomplete))
        return window.take(slice(None, None, max(window.rows // _ROWS_TO_SHOW_A_TIE, 1)))

    return tied_in(mechanisms.task, network, rows)


def check_exact_steps(task: Task, steps: Batch) -> None:
    """Refuse, before it is queued, a fit whose E-step has no closed form."""
    if steps.incomplete:
        network = starting_network(mechanisms := TiedFamilies(task, excerpt(steps, 2000)), 0)[0]
        try:
            Sweep(SeriesExpectation(mechanisms, network).compiled, network)
        except NotExact as error:
            raise _no_exact_step(error) from None


def _no_exact_step(error: NotExact) -> InvalidInput:
    advice = (
        "Use fewer parents or shorter lags, or count what is observed with `mle` or `bayesian`."
    )
    return InvalidInput(error.code, f"{error.message} {advice}", node=error.node, option="method")
