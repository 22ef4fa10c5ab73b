"""Samples from the posterior over graphs: P(G | data) ∝ exp(score in nats) × edge_odds^edges.

An `order` search gives the first chain its start. Heated chains then find the families worth
scoring, and the other chains cool from the empty graph, so that their agreement means something.
Sampling is repeated with twice the steps, a few times, until the chains agree.
"""

import math
from dataclasses import replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InvalidInput, Notice, counted
from engine.steps import Steps
from engine.structure.constraints import Constraints, ParentSets
from engine.structure.options import GraphPosterior, SearchOptions, SearchResult
from engine.structure.orderings.iterated_search import order
from engine.structure.posterior.candidate_parents import CandidateParents
from engine.structure.posterior.chains import Chain, Sampler
from engine.structure.problem import Problem

MOST_VARIABLES = 1_000
MOST_DRAWN_FAMILIES = 20_000_000
"""chains × samples × variables, which are all held at once."""
LARGEST_R_HAT = 1.05
LARGEST_ERROR = 0.025

_EXPLORATIONS = 12
_SWEEPS_PER_NODE = 6
_COOLINGS = 8
_STAGES = 3
_HEAT = 0.3
_UNEXPLORED = 0.05


def check_chains(constraints: Constraints, options: SearchOptions) -> None:
    nodes = len(constraints.names)
    if nodes > MOST_VARIABLES:
        raise InvalidInput(
            "too_many_variables",
            f"mcmc takes at most {MOST_VARIABLES:,} variables, not {nodes:,}. Exclude some "
            "columns, or use `bootstrap` with the algorithm 'order'.",
            option="algorithm",
        )
    if not 0 < options.edge_odds <= 1:
        raise InvalidInput(
            "invalid_option",
            f"edge_odds must be above 0 and at most 1, not {options.edge_odds:g}.",
            option="edge_odds",
        )
    if (drawn := options.chains * options.samples * nodes) > MOST_DRAWN_FAMILIES:
        raise InvalidInput(
            "too_many_samples",
            f"chains × samples × variables is {drawn:,}; the limit is {MOST_DRAWN_FAMILIES:,}. "
            "Lower `samples`; `effort` lengthens the chains without keeping more of them.",
            option="samples",
        )


def mcmc(problem: Problem) -> Steps[SearchResult]:
    yield from order(problem)
    if not problem.out_of_time:
        survey = _PosteriorSampling(problem)
        if posterior := (yield from survey.sample()):
            found = problem.found()
            if not posterior.converged and not problem.out_of_time:
                found = replace(found, stopped="max_iterations")
            return replace(found, posterior=posterior, notices=tuple(survey.notices))
    message = "The time limit came before any graph was sampled, so there are no probabilities."
    return replace(problem.found(), notices=(Notice("no_samples", message, option="time_limit"),))


class _PosteriorSampling:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._plausible = CandidateParents(problem)
        self._affinity = np.zeros((problem.nodes, problem.nodes))
        for child, parents in enumerate(problem.best):
            self._affinity[child, parents] = 1.0
        self._chains = [
            Chain(problem.best, rng) for rng in problem.rng.spawn(problem.options.chains)
        ]
        # Scores of rival graphs differ by chance on the scale of √N.
        self._hottest = max(2.0, _HEAT * math.sqrt(problem.sample.batch.total_weight))
        self.notices: list[Notice] = []

    def sample(self) -> Steps[GraphPosterior | None]:
        """None if time runs out too soon."""
        problem, options = self._problem, self._problem.options
        yield from self._plausible.seed(problem.best)
        if problem.out_of_time:
            return None
        sampler = yield from self._explore()
        helped = yield from self._start(sampler)
        kept = None
        for stage in range(_STAGES):
            steps = math.ceil(options.effort * problem.nodes / 2) << stage
            draws = yield from sampler.run(self._chains, np.ones(options.samples), steps)
            if draws.shape[1] < (options.samples if kept else 4):
                break
            self._keep_best(sampler, draws)
            kept = self._posterior(sampler, draws), _unexplored(sampler, draws)
            if problem.out_of_time or stage + 1 == _STAGES:
                break
            if kept[1] > _UNEXPLORED / 5:
                sampler = yield from self._widened(sampler, draws, 5 * _SWEEPS_PER_NODE)
            elif kept[0].converged:
                break
        if kept is None:
            return None
        self._warn(*kept, helped)
        return kept[0]

    def _explore(self) -> Steps[Sampler]:
        """Heat the chains and sweep the families that they visit, until they visit no new ones."""
        problem = self._problem
        sampler = Sampler(problem, self._plausible.catalogue(), self._affinity)
        for _ in range(_EXPLORATIONS):
            self._chains[0].graph = problem.best
            self._chains[-1].graph = problem.constraints.required
            cooling = np.geomspace(self._hottest / 3, 1, 20)
            draws = yield from sampler.run(self._chains, cooling, problem.nodes)
            if problem.out_of_time:
                break
            self._keep_best(sampler, draws)
            finished = sampler.catalogue.explored[draws].all()
            sampler = yield from self._widened(sampler, draws, _SWEEPS_PER_NODE)
            if finished:
                break
        return sampler

    def _widened(self, sampler: Sampler, draws: Ints, sweeps_per_node: int) -> Steps[Sampler]:
        problem, catalogue = self._problem, sampler.catalogue
        self._affinity += catalogue.edge_shares(draws.reshape(-1, problem.nodes))
        visits = catalogue.visits(draws) * ~catalogue.explored
        most = min(np.count_nonzero(visits), sweeps_per_node * problem.nodes)
        leads = np.argsort(-visits, kind="stable")[:most]
        yield from self._plausible.explore(catalogue.families[at] for at in leads)
        return Sampler(problem, self._plausible.catalogue(), self._affinity)

    def _start(self, sampler: Sampler) -> Steps[int]:
        """Burn in. Says how many chains never came near the first and had to start from it."""
        problem = self._problem
        first, *behind = self._chains
        first.graph = problem.best
        settling = np.ones(40)
        draws = yield from sampler.run([first], settling, problem.nodes)
        if problem.out_of_time:
            return 0
        typical: Floats = sampler.logs(draws)
        enough = typical.mean() - 3 * typical.std() - 1
        cooling = np.append(np.geomspace(self._hottest, 1, 100), settling)
        for _ in range(_COOLINGS):
            for chain in behind:
                chain.graph = problem.constraints.required
            draws = yield from sampler.run(behind, cooling, problem.nodes)
            if problem.out_of_time:
                return 0
            reached = sampler.logs(draws[:, -len(settling) // 2 :]).mean(1) >= enough
            if not (behind := [c for c, near in zip(behind, reached, strict=True) if not near]):
                return 0
        for chain in behind:
            chain.graph = problem.best
        yield from sampler.run(behind, settling, problem.nodes)
        return len(behind)

    def _keep_best(self, sampler: Sampler, draws: Ints) -> None:
        """The result's graph is the most probable one seen, under the prior too."""
        problem = self._problem
        draws = np.vstack([sampler.catalogue.state(problem.best).chosen, *draws])
        logs = sampler.logs(draws)
        if logs.max() > logs[0] + problem.tolerance:
            graph = sampler.catalogue.graph(draws[(logs - logs.max()).round(6).argmax()])
            if not problem.offer(graph, score := problem.score.total(graph)):
                problem.best = graph
                problem.trace.append(score)

    def _posterior(self, sampler: Sampler, draws: Ints) -> GraphPosterior:
        problem, names = self._problem, self._problem.sample.names
        r_hat, error = sampler.disagreement(draws)
        pooled = draws.reshape(-1, problem.nodes)
        shares = sampler.catalogue.edge_shares(pooled)
        kept = np.linspace(len(pooled) - 1, 0, min(problem.options.kept_graphs, len(pooled)))

        def named(graph: ParentSets) -> list[tuple[str, str]]:
            return sorted((names[p], names[c]) for c, parents in enumerate(graph) for p in parents)

        return GraphPosterior(
            {(names[p], names[c]): float(shares[c, p]) for c, p in np.argwhere(shares)},
            [named(sampler.catalogue.graph(pooled[int(at)])) for at in kept],
            chains=len(draws),
            samples=draws.shape[1],
            r_hat=r_hat,
            standard_error=error,
            converged=r_hat <= LARGEST_R_HAT and error <= LARGEST_ERROR,
        )

    def _warn(self, posterior: GraphPosterior, unexplored: float, helped: int) -> None:
        if not posterior.converged:
            message = (
                f"The chains disagree: r_hat is {posterior.r_hat:.3f} and the largest standard "
                f"error of an edge's probability is {posterior.standard_error:.3f}; they should "
                f"be at most {LARGEST_R_HAT} and {LARGEST_ERROR}. Raise `effort` or `samples`."
            )
            self.notices.append(Notice("not_converged", message, option="effort"))
        if helped:
            message = (
                f"{helped} of the {counted(posterior.chains, 'chain')} did not reach the best "
                "graphs from the empty one, and started from the best instead. The probabilities "
                "may leave out good graphs that are very different from it."
            )
            self.notices.append(Notice("shared_start", message))
        if unexplored > _UNEXPLORED:
            message = (
                f"The posterior is spread over more parent sets than were scored: {unexplored:.0%} "
                "of those drawn had neighbours that were not. Weak edges may be more probable "
                "than they seem. A lower `edge_odds` or `max_parents` narrows it."
            )
            self.notices.append(Notice("diffuse_posterior", message, option="edge_odds"))


def _unexplored(sampler: Sampler, draws: Ints) -> float:
    """The share of the families drawn whose neighbours may be missing from the catalogue."""
    return 1 - float(sampler.catalogue.explored[draws].mean())
