"""The outcome's mean under each value of the treatment, (2,), by inference or by simulation."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats
from engine.causal.contrast import Contrast
from engine.causal.identification.diagram import Diagram
from engine.cost import afford
from engine.data import Batch, Layout
from engine.inference.answers import Method, infer
from engine.inference.exact.planning import Planner
from engine.inference.given_evidence import PosteriorSampler
from engine.inference.intervention import intervened
from engine.inference.rates import DRAW_FEWER, walk_cost
from engine.network import Network

_MOST_LISTED = 4096


def expected(contrast: Contrast, posterior: Floats) -> Floats:
    """(N,), from the outcome's posterior in N rows."""
    return posterior[0] if contrast.scores is None else contrast.scores @ posterior


class Intervention:
    """Computes the outcome's means by a `do` query for each value of the treatment.

    It needs a treatment without hidden confounders.

    sampled: some answer was not exact.
    """

    def __init__(self, network: Network, contrast: Contrast, how: Method, most_bytes: int) -> None:
        self._contrast, self._how, self._worlds, self.sampled = contrast, how, [], False
        for value in contrast.values:
            (setting := network.layout.blank(1)).column(contrast.treatment.name)[:] = value
            world, row = (
                intervened(network, setting),
                contrast.subgroup_row(setting.take(slice(None))),
            )
            self._worlds.append((world, Planner(world, most_bytes), row))

    def __call__(self, network: Network) -> Floats:
        x, y, found = self._contrast.treatment.name, self._contrast.outcome.name, []
        cpds = {n: c for n, c in network.cpds.items() if x not in (n, c.variable.mass_of)}
        for world, planner, row in self._worlds:
            own = infer(world.with_cpds(cpds), planner, row, [y], self._contrast.allowed, self._how)
            self.sampled |= bool(own.sampled)
            possible = own.log_evidence[0] > -np.inf
            found.append(expected(self._contrast, own.posteriors[y])[0] if possible else math.nan)
        return np.array(found)


def simulated_outcomes(
    network: Network, contrast: Contrast, district: Collection[str], count: int, seed: int
) -> tuple[Floats, Floats]:
    """(count,) shares of the population, and (2, count) their outcomes under each value.

    The treatment's district sees the value that was taken, and the rest the one that is set (Tian
    and Pearl, 2002). Both values meet the same noise, so a linear effect comes out exactly.
    """
    x, held = contrast.treatment, dict(contrast.numbers)
    above = Diagram(network.parents).ancestors([x.name, contrast.outcome.name, *contrast.given])
    afford(walk_cost(network, 2 * count), DRAW_FEWER)
    if contrast.on_treated:
        held[x.name] = contrast.values[1]
    outcomes, shares = np.empty((2, count)), np.zeros(count)
    for arm, value in enumerate(contrast.values):
        natural, setting, logs = (
            network.layout.blank(count),
            network.layout.blank(count),
            np.zeros(count),
        )
        for name, own in held.items():
            natural.column(name)[:] = own
        setting.column(x.name)[:] = value
        natural, setting = natural.with_companions(), setting.with_companions()
        for place, name in enumerate(own for own in network.order if own in above):
            cpd = network.cpds[name]
            owner = cpd.variable.mass_of or name
            rows = natural if owner in district else setting
            if name == contrast.outcome.name:
                outcomes[arm] = _outcome(
                    network, contrast, rows, np.random.default_rng([seed, place])
                )
            elif owner in held:
                rows.column(name)[:] = natural.column(name)
                logs += cpd.log_density(rows)
            else:
                natural.column(name)[:] = cpd.sample(rows, np.random.default_rng([seed, place]))
            if owner != x.name:
                setting.column(name)[:] = natural.column(name)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = softmax(logs + np.log(contrast.membership(natural)))
    return shares, outcomes


def _outcome(network: Network, contrast: Contrast, rows: Batch, rng: np.random.Generator) -> Floats:
    """Its mean at the parents where that is known, which spares the noise of a draw."""
    cpd = network.cpds[contrast.outcome.name]
    if contrast.scores is not None:
        return np.exp(cpd.log_probabilities(rows)) @ contrast.scores
    if cpd.has_normal_scores and not cpd.variable.transform:
        return cpd.normal_scores(rows)[0]
    return cpd.sample(rows, rng) * 1.0


def population(
    network: Network, planner: Planner, row: Batch, names: Sequence[str], how: Method
) -> tuple[Batch, Floats, bool]:
    """Copies of `row` with the cells of `names` filled in, their shares given it, and whether
    those are exact: all the joint states of a few labels, or else draws."""
    unknown = [network.layout.by_name[name] for name in sorted(names) if name in row.absent]
    if all(v.discrete for v in unknown) and math.prod(v.size for v in unknown) <= _MOST_LISTED:
        filled = Layout(unknown).every_row() if unknown else row
        rows = row.take(np.zeros(filled.rows, np.int64))
        for own in unknown:
            rows.column(own.name)[:] = filled.column(own.name)
        found = infer(network, planner, rows := rows.take(slice(None)), method=how)
        possible = found.log_evidence > -np.inf
        shares = softmax(found.log_evidence[possible]) if possible.any() else np.zeros(0)
        return rows.take(possible), shares, not found.sampled
    if not (sampler := PosteriorSampler(network, planner, row, how)).possible:
        return row.take(slice(0)), np.zeros(0), False
    filled, rows = sampler.draw(how.samples), row.take(np.zeros(how.samples, np.int64))
    for own in unknown:
        rows.column(own.name)[:] = filled.column(own.name)
    return rows.take(slice(None)), np.full(how.samples, 1 / how.samples), False


def adjusted(
    network: Network, planner: Planner, contrast: Contrast, covariates: Sequence[str], how: Method
) -> tuple[Floats, bool]:
    """Σ P(covariates) E[outcome | value, covariates], and whether that is exact."""
    x, y, row = contrast.treatment.name, contrast.outcome.name, network.layout.blank(1)
    if contrast.on_treated:
        row.column(x)[:] = contrast.values[1]
    names = [*covariates, *contrast.given]
    rows, shares, exact = population(network, planner, contrast.subgroup_row(row), names, how)
    shares, found = shares * contrast.membership(rows), []
    for value in contrast.values:
        (own := rows.take(slice(None))).column(x)[:] = value
        answers = infer(network, planner, own, [y], method=replace(how, samples=1000))
        # Where the value is impossible, the model says nothing of what it would do.
        kept = shares * (answers.log_evidence > -np.inf)
        means = np.nan_to_num(expected(contrast, answers.posteriors[y]))
        found.append(kept @ means / kept.sum() if kept.sum() > 0.999 * shares.sum() else math.nan)
        exact &= not answers.sampled
    return np.array(found), exact
