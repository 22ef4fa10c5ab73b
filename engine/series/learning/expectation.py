"""The E-step of a dynamic network: expected statistics, added up over all the steps."""

from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import AnyFamily
from engine.cpd.regression.moments import Moments
from engine.data import concatenate
from engine.inference.exact.planning import Statistics
from engine.learn.likelihood import weighted_sum
from engine.learn.task import Families, initial_key
from engine.network import Network
from engine.series.inference.program import Compiled, Slot
from engine.series.inference.sweep import Sweep
from engine.series.learning.chain import DenseChain
from engine.series.learning.counting import log_likelihood_from
from engine.series.learning.families import TiedFamilies
from engine.variables import configurations

_NEGLIGIBLE_COUNT = 1e-60
"""Less is taken for none, so that scaled probabilities need not carry what has died out."""


class SeriesExpectation:
    """Families that a step shows whole are summarised once. merged: some pass was approximate."""

    def __init__(self, mechanisms: TiedFamilies, network: Network) -> None:
        self._mechanisms, self._network = mechanisms, network
        self.rows, self.weight = mechanisms.used()
        self.observed = mechanisms.statistics(mechanisms.steps)
        self._chain = DenseChain.of(mechanisms, network)
        self.merged = False

    @cached_property
    def compiled(self) -> Compiled:
        mechanisms = self._mechanisms
        return Compiled(self._network, mechanisms.steps, mechanisms.task.most_bytes, pruned=True)

    def __call__(self, network: Network, families: Families) -> tuple[float, Statistics]:
        mechanisms, cpds = self._mechanisms, network.cpds
        hidden: Statistics = {}
        if not mechanisms.steps.incomplete:
            total = log_likelihood_from(mechanisms, cpds, self.observed)
        elif self._chain and (found := self._chain(cpds, families)):
            total, hidden = found
            for key in sorted(mechanisms.every.keys() - self._chain.keys):
                total += mechanisms.every[key].log_likelihood(cpds[key], self.observed[key])
        else:
            total, hidden = self._swept(network, families)
        for counts in (own for key, own in hidden.items() if cpds[key].table):
            counts[counts < _NEGLIGIBLE_COUNT] = 0.0
        seen = self.observed
        return total, {
            key: seen[key] + hidden[key] if key in hidden else seen[key] for key in families
        }

    def _swept(self, network: Network, families: Families) -> tuple[float, Statistics]:
        sweep = Sweep(compiled := self.compiled, network)
        sweep.forward()
        self.merged |= sweep.merged
        if (total := weighted_sum(sweep.logs, compiled.steps.row_weights)) == -np.inf:
            return total, {}
        slots, offsets = list(compiled.slots(network)), sweep.program.offsets
        sizes = np.zeros(len(offsets) + 1, np.int64)
        for slot in (slot for slot in slots if slot.cpd.linear_in_scores):
            width = len(slot.cpd.continuous_parents) + 1
            sizes[slot.number + 1] = configurations(slot.axes) * (1 + width * (width + 1))
        starts, counts = sizes.cumsum(), np.zeros(len(sweep.program.parameters))
        sweep.counted(counts, starts, moments := np.zeros(starts[-1]))
        found, ends = {}, np.append(offsets[1:], len(counts))
        for slot in slots:
            key, at = initial_key(slot.cpd.name) if slot.is_initial else slot.cpd.name, slot.number
            if key in families and slot.cpd.linear_in_scores:
                found[key] = _from_moments(
                    families[key], slot, moments[starts[at] : starts[at + 1]]
                )
            elif key in families:
                found[key] = self._from_counts(families[key], slot, counts[offsets[at] : ends[at]])
        return total, found

    def _from_counts(self, family: AnyFamily, slot: Slot, counts: Floats) -> Any:
        if not slot.by_step:
            return family.from_counts(slot.cpd, [counts])
        weights = counts.reshape(self.compiled.steps.rows, -1)[self.compiled.applies(slot.number)]
        pairs = zip(self.compiled.listed(slot), weights.T, strict=True)
        return family.summarise(
            concatenate(rows.weighted(own).take(own > 0) for rows, own in pairs)
        )


def _from_moments(family: AnyFamily, slot: Slot, flat: Floats) -> Any:
    width, rows = len(slot.cpd.continuous_parents) + 1, flat.reshape(configurations(slot.axes), -1)
    scatter = rows[:, 1 + width :].reshape(-1, width, width)
    moments = Moments(rows[:, 0], rows[:, 1 : 1 + width], (scatter + scatter.swapaxes(1, 2)) / 2)
    return family.from_moments(slot.cpd, moments)
