"""How well a network predicts rows: their log-likelihood, its share by node, and a target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from engine.arrays import Floats
from engine.data import Batch, Source
from engine.errors import Notice, counted, listing, quoted
from engine.inference.answers import Answers, Method, infer, without
from engine.inference.exact import Planner
from engine.inference.ordering import NotExact
from engine.learn.folds import Split
from engine.learn.likelihood import weighted_sum
from engine.learn.scorecard import Scorecard
from engine.learn.task import Learner, Task
from engine.network import Network
from engine.steps import Progress, Steps, in_phase

_CELLS_AT_ONCE = 2**20
_MOST_NODES_PLANNED = 40_000
"""A node with a missing parent takes two plans over the whole network."""


@dataclass
class Evaluation:
    """Weighted sums over the rows added so far. −∞ marks an impossible row, NaN an unknown.

    by_node: Σ ln p(node | the observed nodes before it, parents first). By the chain rule these
        add up to `log_likelihood`, and where a row shows a node's parents it is the CPD's own.
    card: over the rows that show `target`.
    variance: of `log_likelihood`, from the rows that were sampled.
    """

    target: str | None = None
    method: Method = field(default_factory=Method)
    rows: int = 0
    weight: float = 0.0
    log_likelihood: float = 0.0
    impossible_rows: int = 0
    by_node: dict[str, float] = field(default_factory=dict)
    card: Scorecard | None = None
    sampled_rows: int = 0
    variance: float = 0.0
    least_effective_samples: float = math.inf

    def add(self, network: Network, planner: Planner, batch: Batch) -> None:
        if batch.weights is not None:
            batch = batch.take(batch.weights > 0)
        if not batch.rows:
            return
        answers = infer(network, planner, batch, method=self.method)
        self.rows += batch.rows
        self.weight += batch.total_weight
        self.log_likelihood += weighted_sum(answers.log_evidence, batch.row_weights)
        self.impossible_rows += int((answers.log_evidence == -np.inf).sum())
        self._note_sampling(answers, batch.row_weights)
        for name, share in _shares(network, planner, batch):
            self.by_node[name] = self.by_node.get(name, 0.0) + share
        if self.target is not None:
            self._classify(network, planner, batch.take(~batch.missing(self.target)), self.target)

    def _note_sampling(self, answers: Answers, weights: Floats) -> None:
        self.sampled_rows += len(answers.sampled)
        for row, precision in answers.sampled.items():
            self.variance += (weights[row] * precision.log_evidence) ** 2
            least = min(self.least_effective_samples, precision.effective_sample_size)
            self.least_effective_samples = least

    def _classify(self, network: Network, planner: Planner, batch: Batch, target: str) -> None:
        if not batch.rows:
            return
        unlabelled = without(batch, telling_of(network, target))
        p = infer(network, planner, unlabelled, [target], method=self.method).posteriors[target]
        self.card = self.card or Scorecard(network.nodes[target].variable.states)
        self.card.add(p, batch.column(target), batch.row_weights)

    def notices(self) -> Iterator[Notice]:
        if self.impossible_rows:
            yield Notice(
                "impossible_rows",
                f"The model gives no chance to {counted(self.impossible_rows, 'held-out row')}, "
                "so figures in logarithms are null. A `prior` keeps every row possible.",
            )
        if unknown := [name for name, share in self.by_node.items() if math.isnan(share)]:
            yield Notice(
                "likelihood_not_computed",
                f"`by_node` is null for {listing(unknown)}: their missing parents could not be "
                "summed out exactly at a reasonable cost.",
            )
        if self.target is not None and self.card is None:
            message = f"No held-out row shows {quoted(self.target)}, so none was classified."
            yield Notice("no_labelled_rows", message)


def telling_of(network: Network, target: str) -> list[str]:
    """What may not be evidence about a target: itself, and whether it is missing."""
    return [target, *(n.name for n in network.nodes.values() if n.options.missingness_of == target)]


def _shares(network: Network, planner: Planner, batch: Batch) -> Iterator[tuple[str, float]]:
    orphans = sum(not batch.incomplete.isdisjoint(own) for own in network.parents.values())
    affordable = orphans * len(network.nodes) <= _MOST_NODES_PLANNED
    for at, name in enumerate(network.order):
        cpd = network.cpds[name]
        shown = batch.showing(cpd.member_names)
        rows = batch if shown.all() else batch.take(shown)
        share = weighted_sum(cpd.log_density(rows), rows.row_weights)
        if (open_rows := ~shown & ~batch.missing(name)).any():
            rows = without(batch.take(open_rows), network.order[at + 1 :])
            share += _given_earlier(network, planner, rows, name) if affordable else math.nan
        yield name, share


def _given_earlier(network: Network, planner: Planner, rows: Batch, name: str) -> float:
    try:
        joint, earlier = (
            infer(network, planner, batch, method=Method("exact")).log_evidence
            for batch in (rows, without(rows, [name]))
        )
    except NotExact:
        return math.nan
    # A row that is impossible already is charged to the earlier node alone.
    possible = earlier > -np.inf
    return weighted_sum(joint[possible] - earlier[possible], rows.row_weights[possible])


def validate(learner: Learner, task: Task, source: Source, split: Split) -> Steps[Evaluation]:
    """Every held-out row is scored by a fit that did not see it."""
    found = Evaluation(split.target, Method(samples=1000, seed=task.seed))
    for number, (training, held_out) in enumerate(split.of(source, task.seed), 1):
        phase = f"validation {number} of {split.count}"
        network = (yield from in_phase(learner(task, training), phase)).network
        planner = Planner(network, task.most_bytes)
        rows = max(_CELLS_AT_ONCE // len(network.nodes), 1)
        for step, batch in enumerate((c for part in held_out for c in part.chunks(rows)), 1):
            found.add(network, planner, batch.select(network.layout))
            yield Progress(step, phase=phase)
    return found
