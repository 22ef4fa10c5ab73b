"""How well a network predicts rows: their log-likelihood, its share by node, and a target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from engine.arrays import CodedColumn, Floats, Ints
from engine.cluster import each
from engine.cost import Cost, afford
from engine.data import Batch, Layout, Source
from engine.errors import Notice, counted, listing, quoted
from engine.inference.answers import (
    Answers,
    Method,
    Routes,
    advice_for,
    infer,
    inference_cost,
    without,
)
from engine.inference.approximate.precision import Precision, SumError, too_few_samples
from engine.inference.approximate.rows import FEWER_DRAWS, MOST_SAMPLED_CELLS
from engine.inference.distributions import Distribution
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.planning import Planner
from engine.inference.overflow import numbered
from engine.inference.prediction import predicted, typical_components
from engine.inference.rates import NS, US, densities_cost, over, row_bytes
from engine.learn.experiments import Planners, Regime, by_regime, unknown_settings
from engine.learn.likelihood import weighted_sum
from engine.learn.task import Learner, Task
from engine.learn.validation.comparability import coded_differently
from engine.learn.validation.errors import Errors, errors_cost
from engine.learn.validation.folds import Split, sample_rows
from engine.learn.validation.scorecard import Scorecard
from engine.network import Network
from engine.steps import Progress, Steps, in_phase

_CELLS_AT_ONCE = 2**20
_ROWS_FOR_BINS = 5000
_PREDICTED_AT_ONCE = 2048
_MOST_NODES_PLANNED = 40_000
"""A node with a missing parent takes two plans over the whole network."""
_CLOSE_CALL = 4.0
"""The standard errors by which more draws might move a probability."""
_ONE_CLOSE_CALL_IN = 10


class Classified(NamedTuple):
    """As `Scorecard` takes them."""

    states: tuple[str, ...]
    p: Floats
    truth: CodedColumn
    weights: Floats
    log_p: Floats


class Scored(NamedTuple):
    """One batch's share of an `Evaluation`. sampled: each such row's weight and precision."""

    rows: int
    weight: float
    log_likelihood: float
    impossible_rows: int
    by_node: dict[str, float]
    sampled: list[tuple[float, Precision]]
    classified: Classified | None
    errors: tuple[int, Errors] | None = None
    set_targets: int = 0
    unknown_settings: int = 0


@dataclass
class Evaluation:
    """Weighted sums over the rows added so far. −∞ marks an impossible row, NaN an unknown.

    by_node: Σ ln p(node | the observed nodes before it, parents first). By the chain rule these
        add up to `log_likelihood`, and where a node's parents are observed it is the CPD's own.
    card, errors: over the rows in which `target` is observed, as a class or as a number.
    error: of `log_likelihood`, from the rows that were sampled.
    set_targets, unknown_settings: rows in which `target` was set, or a set node has no value.
    incomparable: nodes that some fold coded otherwise than the model on all the rows does.
    """

    target: str | None = None
    method: Method = field(default_factory=Method)
    rows: int = 0
    weight: float = 0.0
    log_likelihood: float = 0.0
    impossible_rows: int = 0
    by_node: dict[str, float] = field(default_factory=dict)
    card: Scorecard | None = None
    errors: Errors | None = None
    sampled_rows: int = 0
    error: SumError = field(default_factory=SumError)
    least_effective_samples: float = math.inf
    labelled_rows: int = 0
    set_targets: int = 0
    unknown_settings: int = 0
    incomparable: set[str] = field(default_factory=set)

    def cost(self, network: Network, planners: Planners, batch: Batch) -> Cost:
        """Of `add`."""
        total = Cost()
        for regime in by_regime(batch):
            total = total.then(self._cost_of(regime.mutilated(network), planners[regime], regime))
        return total

    def _cost_of(self, network: Network, planner: Planner, regime: Regime) -> Cost:
        batch, target = regime.batch, None if self.target in regime.stand_ins else self.target
        cost = inference_cost(network, planner, batch, method=self.method)
        if target and (labelled := batch.take(~batch.missing(target))).rows:
            rows = without(labelled, target_and_indicators(network, target))
            of_class = Routes(network, planner, rows, [target], None, self.method)
            states = network.layout.by_name[target].size
            card = Cost(states * (100 * US + rows.rows * 60 * NS), 32 * states * rows.rows)
            if not states:
                components = typical_components(network, rows, target)
                card = errors_cost(rows.rows, components)
            if states and of_class.approximate and self.method.budget is not None:
                some = rows.take(slice(None, None, _ONE_CLOSE_CALL_IN))
                fully = replace(
                    self.method, budget=0 if _is_too_much(network, some.rows, self.method) else None
                )
                card += inference_cost(network, planner, some, [target], None, fully)
            cost = cost.then(of_class.cost + card)
        copies = Cost(memory=3 * batch.rows * row_bytes(batch.layout))
        return cost.then(_shares_cost(network, planner, batch)) + copies

    def add(self, network: Network, planners: Planners, batch: Batch) -> None:
        afford(self.cost(network, planners, batch), f"Send fewer rows. {advice_for(self.method)}")
        for scored in _scored_by_regime(network, planners, batch, self.target, self.method):
            self.include(scored)

    def include(self, scored: Scored) -> None:
        self.rows += scored.rows
        self.weight += scored.weight
        self.log_likelihood += scored.log_likelihood
        self.impossible_rows += scored.impossible_rows
        self.set_targets += scored.set_targets
        self.unknown_settings += scored.unknown_settings
        self.sampled_rows += len(scored.sampled)
        self.error.add(scored.sampled)
        for _, precision in scored.sampled:
            samples = precision.effective_sample_size
            self.least_effective_samples = min(self.least_effective_samples, samples)
        for name, share in scored.by_node.items():
            self.by_node[name] = self.by_node.get(name, 0.0) + share
        if (own := scored.classified) is not None:
            self.labelled_rows += len(own.truth)
            self.card = self.card or Scorecard(own.states)
            self.card.add(own.p, own.truth, own.weights, own.log_p)
        if scored.errors is not None:
            self.labelled_rows += scored.errors[0]
            self.errors = scored.errors[1] + self.errors if self.errors else scored.errors[1]

    def notices(self) -> Iterator[Notice]:
        yield from too_few_samples(self.least_effective_samples)
        yield from unknown_settings(self.unknown_settings)
        if self.impossible_rows:
            yield Notice(
                "impossible_rows",
                f"The model gives no chance to {counted(self.impossible_rows, 'held-out row')}, "
                "so figures in logarithms are null. A `prior` keeps every row possible.",
                option="prior",
            )
        if unknown := [name for name, share in self.by_node.items() if math.isnan(share)]:
            yield Notice(
                "likelihood_not_computed",
                f"`by_node` is null for {listing(unknown)}: their missing parents could not be "
                "summed out exactly at a reasonable cost.",
                node=unknown[0],
            )
        if self.target is not None and self.set_targets:
            message = (
                f"An experiment set {quoted(self.target)} in {counted(self.set_targets, 'row')}, "
                "so it was not predicted there."
            )
            yield Notice("target_was_set", message, column=self.target)
        unlabelled = self.rows - self.labelled_rows - self.set_targets
        if self.target is not None and not (self.card or self.errors):
            message = f"No held-out row shows {quoted(self.target)}, so none was predicted."
            yield Notice("no_labelled_rows", message, column=self.target)
        elif self.target is not None and unlabelled > 0:
            message = (
                f"{unlabelled:,} of {counted(self.rows, 'row')} had no {quoted(self.target)}. They "
                "count in `rows` and the log-likelihood, but in no figure of the target."
            )
            yield Notice("unlabelled_rows", message, column=self.target)
        if names := sorted(self.incomparable):
            yield Notice(
                "likelihood_not_comparable",
                f"The held-out log-likelihood is null: some folds chose other bins for "
                f"{listing(names)} than the model has, or none, which puts it on another scale. "
                "`discretize.cuts` fixes the bins.",
                node=names[0],
                option="discretize",
            )


def target_and_indicators(network: Network, target: str) -> list[str]:
    """What may not be evidence about a target: itself, and whether it is missing."""
    return [target, *(n.name for n in network.nodes.values() if n.options.missingness_of == target)]


def _scored_by_regime(
    network: Network, planners: Planners, batch: Batch, target: str | None, method: Method
) -> Iterator[Scored]:
    """A node that was set has lost its parents, and is neither scored nor predicted."""
    if batch.weights is not None:
        batch = batch.take(batch.weights > 0)
    for regime in by_regime(batch) if batch.rows else ():
        rows, asked = regime.batch, None if target in regime.stand_ins else target
        with numbered(regime.rows):
            found = _scored(regime.mutilated(network), planners[regime], rows, asked, method)
        total, shares = found.log_likelihood, dict(found.by_node)
        for name, cpd in regime.stand_ins.items():
            shown = rows.take(~rows.missing(name))
            share = weighted_sum(cpd.log_density(shown), shown.row_weights)
            shares[cpd.variable.mass_of or name] -= share
            total -= share
        yield found._replace(
            log_likelihood=total,
            by_node=shares,
            set_targets=rows.rows * (asked != target),
            unknown_settings=regime.unknown_settings,
        )


def _scored(
    network: Network, planner: Planner, batch: Batch, target: str | None, method: Method
) -> Scored:
    answers, weights = infer(network, planner, batch, method=method), batch.row_weights
    classified, errors, sampled = None, None, answers.sampled
    if target is not None and not network.nodes[target].variable.discrete:
        errors = _errors(network, planner, batch, target, method)
    elif target is not None:
        classified = classify_labelled(network, planner, batch, target, method, answers)
    return Scored(
        batch.rows,
        batch.total_weight,
        weighted_sum(answers.log_evidence, weights),
        int((answers.log_evidence == -np.inf).sum()),
        dict(_shares(network, planner, batch, method, answers.log_evidence)),
        [(float(weights[row]), precision) for row, precision in sampled.items()],
        classified,
        errors,
    )


def classify_labelled(
    network: Network, planner: Planner, batch: Batch, target: str, method: Method, answers: Answers
) -> Classified | None:
    """The rows that show `target`. answers: of whole rows; their `sampled` gains those here."""
    labelled, sampled = batch.take(~batch.missing(target)), answers.sampled
    if not labelled.rows:
        return None
    unlabelled = without(labelled, target_and_indicators(network, target))
    with numbered(places := np.flatnonzero(~batch.missing(target))):
        of_class = _class_of(network, planner, unlabelled, target, method)
    for at, precision in of_class.sampled.items():
        own = sampled.get(row := int(places[at])) or replace(precision, log_evidence=0.0)
        size = min(own.effective_sample_size, precision.effective_sample_size)
        sampled[row] = replace(own, effective_sample_size=size)
    states, truth = network.nodes[target].variable.states, labelled.column(target).copy()
    joint = answers.log_evidence[places]
    log_p = joint - np.where(joint > -np.inf, of_class.log_evidence, 0.0)
    p = of_class.posteriors[target]
    if target_and_indicators(network, target) == [target]:
        _resolve_rare_labels(of_class, target, truth, answers.log_evidence[places])
    return Classified(states, p, truth, labelled.row_weights, log_p)


def predict_labelled(
    network: Network, planner: Planner, batch: Batch, target: str, method: Method
) -> Iterator[tuple[Ints, Floats, Distribution]]:
    """Some of the rows that show `target` at a time: their places, means and distributions."""
    places = np.flatnonzero(~batch.missing(target))
    for start in range(0, len(places), _PREDICTED_AT_ONCE):
        rows = batch.take(own := places[start : start + _PREDICTED_AT_ONCE])
        with numbered(own):
            rest = without(rows, target_and_indicators(network, target))
            answers, posterior = predicted(network, planner, rest, target, method)
        mean = np.where(answers.log_evidence > -np.inf, answers.posteriors[target][0], np.nan)
        yield own, mean, posterior


def _errors(
    network: Network, planner: Planner, batch: Batch, target: str, method: Method
) -> tuple[int, Errors] | None:
    truth, weights = batch.column(target), batch.row_weights
    parts = [
        Errors.of(mean, posterior, truth[rows], weights[rows])
        for rows, mean, posterior in predict_labelled(network, planner, batch, target, method)
    ]
    return (int((~batch.missing(target)).sum()), sum(parts[1:], parts[0])) if parts else None


def _class_of(
    network: Network, planner: Planner, rows: Batch, target: str, method: Method
) -> Answers:
    """Where rows got fewer draws, the close calls get all, and so the label of `classify`."""
    found = infer(network, planner, rows, [target], method=method)
    p = found.posteriors[target]
    fewer = {row: own for row, own in found.sampled.items() if own.samples < method.samples}
    distinct = len({own.stream for own in fewer.values()})
    if _is_too_much(network, distinct, method):
        return found  # `classify` draws fewer too.
    close = [row for row, own in fewer.items() if _is_close(p[:, row], own, target)]
    if close:
        with numbered(places := np.array(close)):
            fully = replace(method, budget=None)
            again = infer(network, planner, rows.take(places), [target], method=fully)
        p[:, places] = again.posteriors[target]
        found.sampled.update({close[at]: own for at, own in again.sampled.items()})
    return found


def _is_too_much(network: Network, rows: int, method: Method) -> bool:
    return rows * method.samples * len(network.nodes) > MOST_SAMPLED_CELLS


def _is_close(p: Floats, precision: Precision, target: str) -> bool:
    errors, best = precision.posteriors[target], p.argmax()
    return bool((p[best] - p <= _CLOSE_CALL * (errors + errors[best])).sum() > 1)


def _resolve_rare_labels(found: Answers, target: str, truth: CodedColumn, logs: Floats) -> None:
    """A probability that is lost in its own error may have any logarithm, and so any log loss.

    It is taken from `logs`, the rows' log-likelihoods with their labels, which the draws seek out.
    """
    p = found.posteriors[target]
    for row, precision in found.sampled.items():
        margin = _CLOSE_CALL * precision.posteriors[target][label := truth[row]]
        if p[label, row] < margin and found.log_evidence[row] > -np.inf:
            ratio = math.exp(min(logs[row] - found.log_evidence[row], 0.0))
            if ratio < margin < p[:, row].max():
                p[label, row] = ratio
                p[:, row] /= p[:, row].sum()


def _orphans(network: Network, batch: Batch) -> tuple[list[str], bool]:
    """The nodes that lack a parent in some row, and whether they are few enough to be planned."""
    names = [n for n, own in network.parents.items() if not batch.incomplete.isdisjoint(own)]
    return names, len(names) * len(network.nodes) <= _MOST_NODES_PLANNED


def _shares_cost(network: Network, planner: Planner, batch: Batch) -> Cost:
    orphans, affordable = _orphans(network, batch)
    cost = densities_cost(network.cpds.values(), batch.rows)
    cost += Cost(len(network.nodes) * (30 * US + batch.rows * 20 * NS))

    def of_orphan(name: str) -> Cost:
        open_rows = ~batch.observed(network.parents[name]) & ~batch.missing(name)
        if not open_rows.any():
            return Cost()
        rows = without(batch.take(open_rows), network.order[network.order.index(name) + 1 :])
        joint = inference_cost(network, planner, rows, method=Method("exact"))
        return (joint + planner.planning_cost.repeated(0.5)).repeated(2)

    return cost + over(orphans, of_orphan) if affordable else cost


def _shares(
    network: Network, planner: Planner, batch: Batch, method: Method, logs: Floats
) -> Iterator[tuple[str, float]]:
    """logs: each row's log-likelihood. A companion's share is part of its number's."""
    if planner.mixture:
        yield from _shares_in_a_mixture(network, planner, batch, method, logs)
        return
    found: dict[str, float] = {}
    for name, share in _shares_by_node(network, planner, batch.with_companions()):
        name = network.layout.by_name[name].mass_of or name
        found[name] = found.get(name, 0.0) + share
    yield from found.items()


def _shares_in_a_mixture(
    network: Network, planner: Planner, batch: Batch, method: Method, logs: Floats
) -> Iterator[tuple[str, float]]:
    """Every column has a hidden parent, so its share is what it adds to those before it."""
    assert planner.mixture is not None
    head, affordable = planner.mixture.head, _orphans(network, batch)[1]
    names = [name for name in network.order if not network.nodes[name].options.auxiliary]
    names.sort(key=head.__contains__)
    before = np.zeros(batch.rows)
    for at, name in enumerate(names, 1):
        if not affordable:
            yield name, math.nan
            continue
        after = logs
        if at < len(names):
            after = infer(network, planner, without(batch, names[at:]), method=method).log_evidence
        possible = before > -np.inf
        yield name, weighted_sum(after[possible] - before[possible], batch.row_weights[possible])
        before = after


def _shares_by_node(
    network: Network, planner: Planner, batch: Batch
) -> Iterator[tuple[str, float]]:
    _, affordable = _orphans(network, batch)
    for at, name in enumerate(network.order):
        cpd = network.cpds[name]
        observed = batch.observed(cpd.member_names)
        rows = batch if observed.all() else batch.select(Layout(cpd.members)).take(observed)
        share = weighted_sum(cpd.log_density(rows), rows.row_weights)
        if not (open_rows := ~observed & ~batch.missing(name)).any():
            yield name, share
        elif affordable:
            rows = _blanked(batch.take(open_rows), network.order[at + 1 :])
            yield name, share + _given_earlier(network, planner, rows, name)
        else:
            yield name, math.nan


def _blanked(batch: Batch, names: Sequence[str]) -> Batch:
    """Unlike `without`, it leaves a number's companion, which comes before it."""
    rows = without(batch, names)
    for companion, _ in batch.layout.companions:
        if companion.name not in names:
            rows.column(companion.name)[:] = batch.column(companion.name)
    return rows


def _given_earlier(network: Network, planner: Planner, rows: Batch, name: str) -> float:
    try:
        joint, earlier = (
            infer(network, planner, batch, method=Method("exact")).log_evidence
            for batch in (rows, _blanked(rows, [name]))
        )
    except NotExact:
        return math.nan
    # A row that is impossible already is charged to the earlier node alone.
    possible = earlier > -np.inf
    return weighted_sum(joint[possible] - earlier[possible], rows.row_weights[possible])


def validate(
    learner: Learner, task: Task, source: Source, split: Split, final: Layout | None = None
) -> Steps[Evaluation]:
    """Every held-out row is scored by a fit that did not see it.

    final: that of the fit on all the rows, with which the log-likelihood has to be comparable.
    """
    found = Evaluation(split.target, Method(samples=FEWER_DRAWS, seed=task.seed, budget=0))
    folds = split.of(source, task.seed)

    raw_rows = cache(partial(sample_rows, source, task.seed, _ROWS_FOR_BINS))

    def fit(fold: int) -> Steps[Network]:
        return (yield from learner(task, folds[fold][0])).network

    for fold, fitting in enumerate(each(fit, len(folds), len(source))):
        phase = f"validation {fold + 1} of {len(folds)}"
        network = yield from in_phase(fitting, phase)
        if final is not None and network.layout.by_name != final.by_name:
            found.incomparable.update(coded_differently(final, network.layout, raw_rows()))
        for scoring in _scorings(network, task, folds[fold][1], found.target, found.method):
            for scored in (yield from in_phase(scoring, phase)):
                found.include(scored)
    if source[0].weights is not None:
        # What was held out are cases, but a row's copies are no rows of the table.
        counts = [_row_counts(batch, split.target) for batch in source]
        rows, labelled, were_set = np.sum(counts, 0)
        share = 1 if split.folds else split.holdout
        found.rows = max(round(rows * share), 1)
        found.labelled_rows = max(round(labelled * share), 1) if found.card or found.errors else 0
        found.set_targets = max(round(were_set * share), 1) if found.set_targets else 0
    return found


def _row_counts(batch: Batch, target: str | None) -> tuple[int, int, int]:
    """Those with weight, and of them those in which `target` was observed, and was set."""
    rows = batch.row_weights > 0
    if target is None:
        return int(rows.sum()), 0, 0
    was_set = rows & (batch.regimes.rows_setting(target) if batch.regimes else False)
    return (
        int(rows.sum()),
        int((rows & ~was_set & ~batch.missing(target)).sum()),
        int(was_set.sum()),
    )


def _scorings(
    network: Network, task: Task, source: Source, target: str | None, method: Method
) -> Iterator[Steps[list[Scored]]]:
    planners = Planners(network, task.most_bytes, Planner(network, task.most_bytes))
    rows = max(_CELLS_AT_ONCE // len(network.nodes), 1)

    def score(part: int) -> Steps[list[Scored]]:
        found: list[Scored] = []
        for batch in source[part].chunks(rows):
            found += _scored_by_regime(
                network, planners, batch.select(network.layout), target, method
            )
            yield Progress(part + 1)
        return found

    return each(score, len(source))
