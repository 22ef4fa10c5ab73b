"""The exact plan of a mixture.

A row is listed once for each joint state of the links that it lacks. Given those, its numbers are
one normal in each class, and their density is evidence on the class in an ordinary plan over the
labels. So a row pays only for its own gaps, and one plan serves every pattern of them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from engine.arrays import Flags, Floats, Ints
from engine.cost import Cost, checkpoint
from engine.cpd.regression.scores import values_of
from engine.data import Batch
from engine.errors import quoted
from engine.graph.dag import with_ancestors
from engine.inference.distributions import NormalMixture
from engine.inference.exact.ordering import NotExact, too_wide
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Beliefs, Plan, Purpose
from engine.inference.exact.tracing import Uniforms
from engine.inference.listing import completion_counts, completions
from engine.inference.mixture.shape import MixtureShape, Parameters
from engine.inference.rates import NS, US, row_bytes
from engine.inference.transformed import coarse_scores, in_own_units, moments_cost
from engine.kernels import mixture
from engine.network import Network
from engine.transforms.transform import MASS_SD
from engine.variables import Variable, configurations

MOST_COMPONENTS = 1024
"""Of one row's posterior. Beyond them neighbours are merged, once its mean and sd are taken."""

_FLOATS_AT_ONCE = 2**19
_NEGLIGIBLE = 1e-15

DrawUniforms = Callable[[Ints], Floats]
"""Gives a number in (0, 1) for each of some draws, named by their places. Each call is anew."""


class Listed(NamedTuple):
    """N rows, each `copies` times over with other links. Other arrays are over the N × copies.

    given: (K, N × copies), the numbers' likelihood of each class, less `log_scale`.
    """

    rows: Ints
    copies: int
    labels: Batch
    scores: Floats
    given: Floats
    log_scale: Floats


def inputs_of(network: Network, shape: MixtureShape, asked: frozenset[str]) -> frozenset[str]:
    """The nodes of the body that the head reads, for the sake of the nodes `asked`."""
    needed = with_ancestors(network.parents, asked & shape.head) & shape.head
    return frozenset(p for name in needed for p in network.parents[name]) - shape.head


class MixturePlan(Plan):
    """Exact inference in a mixture, with all its classes side by side.

    It has a head only if that head's inputs are observed.
    """

    def __init__(
        self,
        network: Network,
        shape: MixtureShape,
        purpose: Purpose,
        most_bytes: int,
        reusable: bool,
    ) -> None:
        self.purpose, self._shape, self._most_bytes = purpose, shape, most_bytes
        variables, hidden = network.layout.by_name, shape.hidden
        self._head = self._head_plan(network, most_bytes, reusable)
        self._numbers = [variables[n] for n in purpose.targets if n in shape.positions]
        self._gates = {v.name: shape.gates[v.name] for v in self._numbers if v.name in shape.gates}
        own = shape.labels.by_name.keys()
        free = (gate.name for gate in self._gates.values())
        asked = tuple(
            dict.fromkeys([hidden.name, *(n for n in purpose.targets if n in own), *free])
        )
        soft = tuple(dict.fromkeys([hidden.name, *(name for name in purpose.soft if name in own)]))
        # A link or a companion is filled in wherever a number needs it.
        filled = {v.name for v in shape.labels.variables if v in shape.links or v.mass_of}
        self._labels_purpose = Purpose(
            (purpose.hidden & own).union(asked, soft),
            (purpose.absent & own) - filled,
            asked,
            soft,
            maximising=purpose.maximising,
        )
        labels = shape.parameters(network).labels
        self._labels = Plan(labels, self._labels_purpose, most_bytes, reusable)
        self._given_class: Plan | None = None

        widest = configurations(link for link in shape.links if link.name in purpose.hidden)
        self._floats_per_copy = hidden.size * (6 + 4 * len(self._numbers)) + len(variables)
        if (floats := widest * self._floats_per_copy) > most_bytes // 8:
            raise too_wide([link.name for link in shape.links], floats, most_bytes // 8)
        equations = shape.parameters(network).equations
        self._terms = len(equations.members) + len(equations.labels) + 4 * len(shape.numbers)
        self.cost = self._labels.cost + hidden.size * self._terms
        self.work = self.cost // 4 + (self._head.work if self._head else 0)
        self.floats_per_row = self._labels.floats_per_row + self._floats_per_copy
        self.floats_per_draw = 4 * len(variables) + self._labels.floats_per_row // hidden.size
        self.chunk_rows = max(min(2**26 // (self.cost + 1), 4096), 16)
        self.mixture_chunk_rows = min(self.chunk_rows, 512 // max(len(self._numbers), 1) + 1)
        self.nbytes = 2 * self._labels.nbytes + (self._head.nbytes if self._head else 0)

    def _head_plan(self, network: Network, most_bytes: int, reusable: bool) -> Plan | None:
        purpose, head = self.purpose, self._shape.head
        asked = head if purpose.maximising else head - purpose.absent
        if not (asked := asked | head.intersection([*purpose.targets, *purpose.soft])):
            return None
        if lacking := sorted(inputs_of(network, self._shape, asked) & purpose.hidden):
            name = next(n for n in network.order if n in head and lacking[0] in network.parents[n])
            raise NotExact(
                "no_exact_method",
                f"The {network.nodes[name].family} node {quoted(name)} has no exact answer while "
                f"its parent {quoted(lacking[0])} is missing.",
                node=name,
            )
        return Plan(network, head_purpose(purpose, head), most_bytes, reusable, among=head)

    def pass_cost(
        self, like: Batch, rows: int, kind: Pass = Pass.SUMS, draws: int = 0, mixtures: bool = False
    ) -> Cost:
        shape, some = self._shape, like.take(slice(None, None, like.rows // 64 + 1))
        classes, copies = shape.hidden.size, self._copies(some.with_companions())
        unknown = sum((some.missing(name) for name in shape.core), np.zeros(some.rows))
        asked = sum((some.missing(number.name) for number in self._numbers), np.zeros(some.rows))
        conditioning = self._terms + unknown**2 * (len(shape.numbers) + unknown) / 5
        lanes = conditioning * (1 + (asked > 0) + bool(draws)) + 10 * (unknown > 0) + 60
        each = copies * classes * (lanes + asked * (unknown**2 + 100)) * 0.25 * NS
        for number in (number for number in self._numbers if number.transform):
            each += copies * some.missing(number.name) * moments_cost(classes / 2).seconds
        seconds, listed = (float(own.mean()) * rows if some.rows else 0 for own in (each, copies))
        runs = 1 + len(self._gates) * float(asked.mean() if some.rows else 0) / max(
            len(self._numbers), 1
        )
        labels = self._labels.pass_cost(some, round(listed) + 1).seconds * runs
        groups = min(len(set(copies.tolist())), rows) * (200 + 150 * len(self._numbers)) * US
        seconds += labels + groups + len(like.variables) * (20 * US + rows * 50 * NS)
        seconds += draws * (len(like.variables) * 100 + self._terms) * NS + bool(draws) * 2000 * US
        held = min(listed * self._floats_per_copy, _FLOATS_AT_ONCE * 6)
        held = (
            max(held, copies.max(initial=1) * self._floats_per_copy) + draws * self.floats_per_draw
        )
        held += mixtures * rows * len(self._numbers) * 6 * MOST_COMPONENTS
        cost = Cost(seconds, 8 * held + 3 * rows * row_bytes(like.layout))
        if self._head is None:
            return cost
        return cost + self._head.pass_cost(like, rows, kind, draws, mixtures)

    def tables(self, network: Network) -> Floats:
        return self._labels.tables(self._shape.parameters(network).labels)

    def _copies(self, batch: Batch) -> Ints:
        return np.where(self._needs_links(batch), completion_counts(batch, self._shape.links), 1)

    def _needs_links(self, batch: Batch) -> Flags:
        if self._numbers or self.purpose.maximising:
            return np.ones(batch.rows, np.bool_)
        values = batch.values[batch.layout.slots_of(self._shape.numbers)]
        return np.isnan(values).sum(0) < len(values)

    def listed(self, parameters: Parameters, batch: Batch, scores: Floats) -> Iterator[Listed]:
        """In pieces of bounded size, each of rows with as many copies."""
        copies, labels = self._copies(batch), batch.select(self._shape.labels)
        for count in np.unique(copies).tolist():
            alike = np.flatnonzero(copies == count)
            at_once = max(_FLOATS_AT_ONCE * 6 // (count * self._floats_per_copy), 1)
            for start in range(0, len(alike), at_once):
                checkpoint()
                own = labels.take(rows := alike[start : start + at_once])
                own = completions(own, self._shape.links)[0] if count > 1 else own
                own_scores = scores[rows.repeat(count)]
                logs = mixture.log_densities(parameters.equations, own_scores, own.codes)
                largest = logs.max(1)
                with np.errstate(invalid="ignore"):
                    given = np.ascontiguousarray(np.exp(logs - largest[:, None]).T)
                yield Listed(rows, count, own, own_scores, given, largest)

    def _of_labels(
        self, parameters: Parameters, tables: Floats, listed: Listed, soft: Mapping[str, Floats]
    ) -> Beliefs:
        name = self._shape.hidden.name
        given = listed.given * soft[name][:, None] if name in soft else listed.given
        found = self._labels.beliefs(
            parameters.labels, tables, listed.labels, {**soft, name: given}
        )
        return replace(found, log_evidence=found.log_evidence + listed.log_scale)

    def beliefs(
        self,
        network: Network,
        tables: Floats,
        batch: Batch,
        soft: Mapping[str, Floats],
        mixtures: bool = False,
    ) -> Beliefs:
        self._afford(batch := batch.with_companions(), Pass.SUMS, 0, mixtures)
        parameters, variables = self._shape.parameters(network), network.layout.by_name
        scores, logs = self._shape.scores(batch)
        found = {n: np.zeros((variables[n].size or 2, batch.rows)) for n in self.purpose.targets}
        parts: dict[str, list[tuple[Ints, NormalMixture]]] = {v.name: [] for v in self._numbers}
        for listed in self.listed(parameters, batch, scores):
            own = self._of_labels(parameters, tables, listed, soft)
            total, shares = normalised(own.log_evidence.reshape(-1, listed.copies))
            logs[listed.rows] += total
            for name in found.keys() & own.posteriors.keys():
                by_copy = own.posteriors[name].reshape(-1, *shares.shape)
                found[name][:, listed.rows] = (by_copy * shares).sum(2)
            for number, rows, whole in self._posteriors(
                parameters, tables, listed, soft, own, total
            ):
                posterior = in_own_units(number.transform, whole)
                found[number.name][:, rows] = posterior.mean, posterior.sd
                if mixtures:
                    parts[number.name].append(
                        (rows, coarse_scores(number.transform, whole, MOST_COMPONENTS))
                    )
        wholes = {}
        for number in self._numbers:
            shown, values = ~batch.missing(number.name), batch.column(number.name)
            found[number.name][0, shown] = values[shown]
            if mixtures:
                wholes[number.name] = _placed(parts[number.name], np.nan_to_num(values))
        if self._head is not None:
            head = self._head.beliefs(network, self._head.tables(network), batch, soft, mixtures)
            logs += head.log_evidence
            found, wholes = found | head.posteriors, wholes | head.mixtures
        for posterior_of_target in found.values():
            posterior_of_target[:, logs == -np.inf] = 0
        return Beliefs(logs, found, mixtures=wholes)

    def _posteriors(
        self,
        parameters: Parameters,
        tables: Floats,
        listed: Listed,
        soft: Mapping[str, Floats],
        labels: Beliefs,
        totals: Floats,
    ) -> Iterator[tuple[Variable, Ints, NormalMixture]]:
        """The score of each asked number, in the possible rows that lack it."""
        if not self._numbers:
            return
        shape, copies = self._shape, listed.copies
        asked = np.array([shape.positions[number.name] for number in self._numbers])
        normals = mixture.posteriors(
            parameters.equations, listed.scores, listed.labels.codes, asked
        )
        lacking = np.isnan(listed.scores[::copies]) & (totals > -np.inf)[:, None]
        for at, number in enumerate(self._numbers):
            if not len(rows := np.flatnonzero(lacking[:, asked[at]])):
                continue
            places = (rows[:, None] * copies + np.arange(copies)).ravel()
            shares = np.exp(labels.log_evidence[places] - totals[rows].repeat(copies))
            weights = labels.posteriors[shape.hidden.name][:, places] * shares
            masses = np.empty((0, len(rows)))
            if gate := self._gates.get(number.name):
                by_copy = labels.posteriors[gate.name][1:, places] * shares
                masses = by_copy.reshape(-1, len(rows), copies).sum(2)
                elsewhere = _at_no_mass(listed, places, gate)
                if (
                    elsewhere.labels.column(gate.name) != listed.labels.column(gate.name)[places]
                ).any():
                    again = self._of_labels(parameters, tables, elsewhere, soft)
                    shares = np.exp(again.log_evidence - totals[rows].repeat(copies))
                    weights = again.posteriors[shape.hidden.name] * shares
                weights = weights * (elsewhere.labels.column(gate.name) == 0)
            means, sds = (own[places].reshape(len(rows), -1).T for own in normals[:, at])
            whole = _compacted(weights.T.reshape(len(rows), -1).T, means, sds, masses)
            yield number, listed.rows[rows], whole

    def best(
        self, network: Network, batch: Batch, soft: Mapping[str, Floats] | None = None
    ) -> tuple[Floats, Batch]:
        self._afford(batch := batch.with_companions(), Pass.BEST)
        parameters, filled = self._shape.parameters(network), batch.take(slice(None))
        scores, logs = self._shape.scores(batch)
        slots = batch.layout.slots_of(self._shape.labels.variables)
        for listed in self.listed(parameters, batch, scores):
            given = {self._shape.hidden.name: listed.given}
            own, best = self._labels.best(parameters.labels, listed.labels, given)
            own = (own + listed.log_scale).reshape(-1, listed.copies)
            logs[listed.rows] += own.max(1)
            chosen = np.arange(len(own)) * listed.copies + own.argmax(1)
            filled.codes[slots[:, None], listed.rows] = best.codes[:, chosen]
        if self._head is None:
            return logs, filled
        own, filled = self._head.best(network, filled.take(slice(None)))
        return logs + own, filled

    def draws(
        self, network: Network, batch: Batch, origins: Ints, uniforms: Uniforms
    ) -> tuple[Floats, Batch]:
        logs, drawn = self.body_draws(network, batch, origins, lambda at: uniforms(origins[at]))
        if self._head is None:
            return logs, drawn
        own, head = self._head.draws(network, batch, origins, uniforms)
        for name in self._shape.head:
            drawn.column(name)[:] = head.column(name)
        return logs + own, drawn

    def body_draws(
        self, network: Network, batch: Batch, origins: Ints, uniforms: DrawUniforms
    ) -> tuple[Floats, Batch]:
        """As `draws`, without the head. Its calls of `uniforms` are the same for any rows."""
        self._afford(batch := batch.with_companions(), Pass.DRAWS, len(origins))
        shape, parameters, every = (
            self._shape,
            self._shape.parameters(network),
            np.arange(len(origins)),
        )
        scores, logs = shape.scores(batch)
        tables, fractions = self.tables(network), uniforms(every)
        labels = batch.select(shape.labels).take(origins)
        copy_of = np.zeros(len(origins), np.int64)
        for listed in self.listed(parameters, batch, scores):
            own = self._of_labels(parameters, tables, listed, {})
            total, shares = normalised(own.log_evidence.reshape(-1, listed.copies))
            logs[listed.rows] += total
            weights = (own.posteriors[shape.hidden.name] * shares.ravel()).T.reshape(len(total), -1)
            mine = np.flatnonzero(np.isin(origins, listed.rows))
            rows = np.searchsorted(listed.rows, origins[mine])
            copy_of[mine], classes = np.divmod(
                _chosen(weights, rows, fractions[mine]), shape.hidden.size
            )
            labels.codes[:, mine] = listed.labels.codes[:, rows * listed.copies + copy_of[mine]]
            labels.column(shape.hidden.name)[mine] = classes
        links = labels.codes.copy()
        labels = self._labels_given_class(parameters).draws(
            parameters.labels, labels, every, uniforms
        )[1]

        drawn = batch.weighted(None).take(origins)
        drawn.codes[batch.layout.slots_of(shape.labels.variables)] = labels.codes
        deviates = np.reshape([ndtri(uniforms(every)) for _ in shape.numbers], (-1, len(origins)))
        # Draws that share a row and its links are neighbours, and are conditioned once.
        order = np.lexsort((copy_of, origins))
        firsts = (
            np.diff(origins[order], prepend=-1) + np.abs(np.diff(copy_of[order], prepend=0)) > 0
        )
        found = np.empty(deviates.shape)
        found[:, order] = mixture.draws(
            parameters.equations,
            scores[origins[order[firsts]]],
            links.take(order[firsts], 1),
            firsts.cumsum() - 1,
            labels.column(shape.hidden.name)[order].astype(np.int64),
            labels.codes.take(order, 1),
            deviates.take(order, 1),
        )
        for number, own_scores in zip(shape.numbers, found, strict=True):
            if number.name in batch.incomplete:
                values = values_of(network.nodes[number.name], drawn, np.asarray(own_scores))
                np.copyto(drawn.column(number.name), values, where=drawn.missing(number.name))
        return logs, replace(drawn)

    def _labels_given_class(self, parameters: Parameters) -> Plan:
        """One plan whatever is missing, so that a row's draws do not depend on the others."""
        if self._given_class is None:
            others = frozenset(self._shape.labels.by_name) - {self._shape.hidden.name}
            self._given_class = Plan(parameters.labels, Purpose(others), self._most_bytes)
        return self._given_class


def head_purpose(purpose: Purpose, head: frozenset[str]) -> Purpose:
    """For rows in which the whole body is filled in."""
    return purpose._replace(
        hidden=purpose.hidden & head,
        absent=purpose.absent & head,
        targets=tuple(name for name in purpose.targets if name in head),
        soft=tuple(name for name in purpose.soft if name in head),
    )


def normalised(logs: Floats) -> tuple[Floats, Floats]:
    """Of (N, C) logarithms: (N,) that of each row's sum, and (N, C) the shares of it."""
    largest = logs.max(1, keepdims=True)
    shares = np.exp(logs - np.where(largest > -np.inf, largest, 0.0))
    totals = np.maximum(shares.sum(1, keepdims=True), 1.0)
    return (largest + np.log(totals))[:, 0], shares / totals


def _chosen(weights: Floats, rows: Ints, fractions: Floats) -> Ints:
    """For each draw, where the running share of its row's (N, C) weights passes a fraction."""
    sums = weights.cumsum(1)
    wanted, low = fractions * sums[rows, -1], np.zeros(len(rows), np.int64)
    high = np.full(len(rows), sums.shape[1] - 1)
    for _ in range((sums.shape[1] - 1).bit_length()):
        middle = (low + high) // 2
        passed = sums[rows, middle] > wanted
        low, high = (
            np.where(passed, low, np.minimum(middle + 1, high)),
            np.where(passed, middle, high),
        )
    return high


def _at_no_mass(listed: Listed, places: Ints, gate: Variable) -> Listed:
    """Those copies, with the companion at `other` where it is missing."""
    labels = listed.labels.take(places)
    np.maximum(labels.column(gate.name), 0, out=labels.column(gate.name))
    given = listed.given.take(places, 1)
    return listed._replace(labels=labels, given=given, log_scale=listed.log_scale[places])


def _compacted(weights: Floats, means: Floats, sds: Floats, masses: Floats) -> NormalMixture:
    """The point masses, and after them each row's components that have any weight."""
    rows, cells = np.nonzero(weights.T > _NEGLIGIBLE)
    places = len(masses) + np.arange(len(rows)) - np.searchsorted(rows, rows)
    found = np.zeros((3, max(places.max(initial=0) + 1, len(masses)), weights.shape[1]))
    found[0, : len(masses)], found[2, : len(masses)] = masses, MASS_SD
    found[1, : len(masses)] = np.arange(len(masses))[:, None]
    found[:, places, rows] = weights[cells, rows], means[cells, rows], sds[cells, rows]
    return NormalMixture(*found)


def _placed(parts: list[tuple[Ints, NormalMixture]], values: Floats) -> NormalMixture:
    """Each part at its rows. Any other row is certain of its value."""
    found = np.zeros((3, max((len(own.weights) for _, own in parts), default=1), len(values)))
    found[0, 0], found[1, 0] = 1.0, values
    for rows, own in parts:
        found[:, : len(own.weights), rows] = own.weights, own.means, own.sds
    return NormalMixture(*found)
