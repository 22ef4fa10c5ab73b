"""Linear Gaussians under one hidden class, with the classes as the contiguous axis.

Number f has one equation in each class, whose value is standard normal:
intercepts[f] + Σ shifts[its labels' states] + Σ weights[member] · score[member].
A row's missing scores are integrated out by a Cholesky factor of their precision, for all K
classes at once. Every label that an equation reads must be filled in.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner

_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)
_KNOWN, _AT_A_MASS, _BARREN = -1, -2, -3
_LEAST_SHARE = 1e-3


class Equations(NamedTuple):
    """F numbers, parents first.

    members: for each number in turn its continuous parents, and then itself. starts: (F + 1,).
    weights: (members, K). intercepts, constants: (F, K), the latter being −ln(sd √2π).
    labels: (L, 2), the slot in `codes` and first row in `shifts` of each additive label, for each
        number in turn. label_starts: (F + 1,).
    gates: (F,), the slot of each one's companion, or −1. core: (F,), 1 if another reads it.
    """

    members: Ints
    starts: Ints
    weights: Floats
    intercepts: Floats
    constants: Floats
    labels: Ints
    label_starts: Ints
    shifts: Floats
    gates: Ints
    core: Ints


class _Work(NamedTuple):
    """One row. places: (F,), an unknown's position, or why it has none.

    root: (M, M, K), the factor L, with the inverses of its diagonal. pull: (M, K), L⁻¹ times the
    gradient, so the unknowns' means are −L⁻ᵀ pull.
    """

    z: Floats
    places: Ints
    held: Ints
    root: Floats
    pull: Floats
    residual: Floats
    spare: Floats
    logs: Floats


@kernel
def _work(equations: Equations) -> _Work:
    (numbers, classes), most = equations.intercepts.shape, equations.core.sum() + 1
    return _Work(
        np.empty(numbers),
        np.empty(numbers, np.int64),
        np.empty(numbers, np.int64),
        np.empty((most, most, classes)),
        np.empty((most, classes)),
        np.empty(classes),
        np.empty((most, classes)),
        np.empty(classes),
    )


@inner
def _residual(equations: Equations, codes: Codes, row: int, number: int, work: _Work) -> int:
    """The equation with its unknowns at zero. Returns how many those are; `held` lists them."""
    residual, shifts, weights = work.residual, equations.shifts, equations.weights
    for k in range(len(residual)):
        residual[k] = equations.intercepts[number, k]
    for at in range(equations.label_starts[number], equations.label_starts[number + 1]):
        state = codes[equations.labels[at, 0], row]
        if state != 0:
            shift = equations.labels[at, 1] + state
            for k in range(len(residual)):
                residual[k] += shifts[shift, k]
    count = 0
    for at in range(equations.starts[number], equations.starts[number + 1]):
        member = equations.members[at]
        z = work.z[member]
        if work.places[member] >= 0:
            work.held[count] = at
            count += 1
        elif z != 0:
            for k in range(len(residual)):
                residual[k] += weights[at, k] * z
    return count


@inner
def _forward(work: _Work, unknowns: int, vector: Floats) -> None:
    """vector ← L⁻¹ vector."""
    root = work.root
    for i in range(unknowns):
        for j in range(i):
            for k in range(root.shape[2]):
                vector[i, k] -= root[i, j, k] * vector[j, k]
        for k in range(root.shape[2]):
            vector[i, k] *= root[i, i, k]


@inner
def _condition(equations: Equations, scores: Floats, codes: Codes, row: int, work: _Work) -> int:
    """Fills `work`, whose `logs` are the density of the observed scores. Returns the unknowns."""
    z, places, held, root, pull, residual, spare, logs = work
    weights, classes, unknowns = equations.weights, len(logs), 0
    for number in range(len(z)):
        gate, z[number], places[number] = equations.gates[number], scores[row, number], _KNOWN
        if gate >= 0 and codes[gate, row] > 0:
            z[number], places[number] = codes[gate, row] - 1.0, _AT_A_MASS
        elif math.isnan(z[number]):
            z[number], places[number] = 0.0, unknowns if equations.core[number] else _BARREN
            unknowns += equations.core[number]
    logs[:], pull[:unknowns] = unknowns * _HALF_LOG_TAU, 0.0
    for i in range(unknowns):
        root[i, : i + 1] = 0.0
    for number in range(len(z)):
        if places[number] < _KNOWN:
            continue
        count = _residual(equations, codes, row, number, work)
        for k in range(classes):
            logs[k] += equations.constants[number, k] - 0.5 * residual[k] * residual[k]
        for first in range(count):
            a = held[first]
            i = places[equations.members[a]]
            for k in range(classes):
                pull[i, k] += weights[a, k] * residual[k]
            for second in range(first + 1):
                b = held[second]
                j = places[equations.members[b]]
                for k in range(classes):
                    root[i, j, k] += weights[a, k] * weights[b, k]
    spare[0] = 1.0
    for i in range(unknowns):
        for j in range(i + 1):
            for between in range(j):
                for k in range(classes):
                    root[i, j, k] -= root[i, between, k] * root[j, between, k]
            if j < i:
                for k in range(classes):
                    root[i, j, k] *= root[j, j, k]
        for k in range(classes):
            root[i, i, k] = 1 / math.sqrt(root[i, i, k])
            spare[0, k] *= root[i, i, k]
        if i % 16 == 15 or i == unknowns - 1:
            for k in range(classes):
                logs[k] += math.log(spare[0, k])
                spare[0, k] = 1.0
    _forward(work, unknowns, pull)
    for i in range(unknowns):
        for k in range(classes):
            logs[k] += 0.5 * pull[i, k] * pull[i, k]
    return unknowns


@inner
def _shows_a_score(equations: Equations, scores: Floats, codes: Codes, row: int) -> bool:
    for number in range(scores.shape[1]):
        gate = equations.gates[number]
        if not (math.isnan(scores[row, number]) or (gate >= 0 and codes[gate, row] > 0)):
            return True
    return False


@kernel
def log_densities(equations: Equations, scores: Floats, codes: Codes) -> Floats:
    """(N, K), of scores (N, F). A row that shows none may lack its labels too."""
    work = _work(equations)
    found = np.zeros((len(scores), len(work.logs)))
    for row in range(len(scores)):
        if _shows_a_score(equations, scores, codes, row):
            _condition(equations, scores, codes, row, work)
            for k in range(len(work.logs)):
                found[row, k] = work.logs[k]
    return found


@kernel
def posteriors(equations: Equations, scores: Floats, codes: Codes, asked: Ints) -> Floats:
    """(2, A, N, K): the mean and sd of each missing score in `asked`, unless it is at a mass."""
    work = _work(equations)
    vector, weights, classes = work.spare, equations.weights, len(work.logs)
    found = np.zeros((2, len(asked), len(scores), classes))
    for row in range(len(scores)):
        unknowns = -1
        for at, number in enumerate(asked):
            if not math.isnan(scores[row, number]):
                continue
            if unknowns < 0:
                unknowns = _condition(equations, scores, codes, row, work)
            mean, variance, place = found[0, at, row], found[1, at, row], work.places[number]
            if place == _AT_A_MASS:
                continue
            vector[:unknowns] = 0.0
            if place >= 0:
                vector[place] = 1.0
            else:
                own = weights[equations.starts[number + 1] - 1]
                for held in work.held[: _residual(equations, codes, row, number, work)]:
                    for k in range(classes):
                        vector[work.places[equations.members[held]], k] = -weights[held, k] / own[k]
                for k in range(classes):
                    mean[k], variance[k] = -work.residual[k] / own[k], 1 / (own[k] * own[k])
            _forward(work, unknowns, vector)
            for i in range(unknowns):
                for k in range(classes):
                    mean[k] -= vector[i, k] * work.pull[i, k]
                    variance[k] += vector[i, k] * vector[i, k]
            for k in range(classes):
                variance[k] = math.sqrt(variance[k])
    return found


@inner
def _backward(work: _Work, unknowns: int, k: int, vector: Floats) -> None:
    """vector ← L⁻ᵀ vector, in one class."""
    for i in range(unknowns - 1, -1, -1):
        for j in range(i + 1, unknowns):
            vector[i] -= work.root[j, i, k] * vector[j]
        vector[i] *= work.root[i, i, k]


@kernel
def draws(
    equations: Equations,
    scores: Floats,
    codes: Codes,
    origins: Ints,
    classes: Ints,
    drawn_codes: Codes,
    deviates: Floats,
) -> Floats:
    """(F, D): the scores of the rows `origins`, each in its class and with all its labels drawn.

    deviates: (F, D), standard normal. Draws of one row should be neighbours.
    """
    work, found = _work(equations), np.empty(deviates.shape)
    z, vector = np.empty(len(found)), np.empty(len(found))
    last, unknowns, informed = -1, 0, False
    for draw in range(len(origins)):
        row, k = origins[draw], classes[draw]
        if row != last:
            last, informed = row, _shows_a_score(equations, scores, codes, row)
            unknowns = _condition(equations, scores, codes, row, work) if informed else 0
        for number in range(len(z) if unknowns else 0):
            place = work.places[number]
            if place >= 0:
                vector[place] = deviates[number, draw] - work.pull[place, k]
        _backward(work, unknowns, k, vector)
        for number in range(len(z)):
            gate, own = equations.gates[number], equations.starts[number + 1] - 1
            if gate >= 0 and drawn_codes[gate, draw] > 0:
                z[number] = drawn_codes[gate, draw] - 1.0
            elif not math.isnan(scores[row, number]):
                z[number] = scores[row, number]
            elif informed and work.places[number] >= 0:
                z[number] = vector[work.places[number]]
            else:
                total = equations.intercepts[number, k]
                for at in range(equations.label_starts[number], equations.label_starts[number + 1]):
                    slot, first = equations.labels[at, 0], equations.labels[at, 1]
                    total += equations.shifts[first + drawn_codes[slot, draw], k]
                for at in range(equations.starts[number], own):
                    total += equations.weights[at, k] * z[equations.members[at]]
                z[number] = (deviates[number, draw] - total) / equations.weights[own, k]
            found[number, draw] = z[number]
    return found


@inner
def _add_scores(sums: Floats, first: int, values: Floats, ones: Ints, weight: float) -> None:
    for i in range(len(values)):
        line, value = sums[first + i], weight * values[i]
        for place in ones:
            line[np.uint64(place)] += value
        scores = line[first:]
        for j in range(i + 1):
            scores[j] += value * values[j]


@kernel
def add_scatters(
    equations: Equations,
    scores: Floats,
    codes: Codes,
    shares: Floats,
    weights: Floats,
    links: Ints,
    groups: Ints,
    out: Floats,
) -> None:
    """Add the expected Σ w u uᵀ of each group and class to the lower triangles of `out`.

    u = (1, the indicators of `links`, the first scores, the group's own score).
    shares: (N, K), the classes' posteriors. A class with almost none of a row is passed over.
    links: (L, 2), each label's slot and the place in u of its state 0, which has no indicator.
    groups: (G, 3): the number whose rows count, how many scores come before its own, and the place
        in u of the first score. The core numbers are the first.
    """
    work, core = _work(equations), equations.core.sum()
    z, mean = np.empty(scores.shape[1]), np.empty(core + 1)
    inverse, unknown = np.empty((core + 1, core + 1)), np.empty(core + 1, np.int64)
    covariance = np.empty((core + 1, core + 1))
    ones, values = np.empty(len(links) + 1, np.int64), np.empty(core + 1)
    for row in range(len(scores)):
        if not _shows_a_score(equations, scores, codes, row):
            continue
        unknowns, count, ones[0] = 0, 1, 0
        for link in range(len(links)):
            state = codes[links[link, 0], row]
            if state != 0:
                ones[count] = links[link, 1] + state
                count += 1
        for number in range(len(z)):
            z[number] = scores[row, number]
        for number in range(core):
            gate = equations.gates[number]
            if gate >= 0 and codes[gate, row] > 0:
                z[number] = codes[gate, row] - 1.0
            elif math.isnan(z[number]):
                unknown[unknowns] = number
                unknowns += 1
        if unknowns:
            _condition(equations, scores, codes, row, work)
        for k in range(shares.shape[1]):
            if shares[row, k] < _LEAST_SHARE:
                continue
            weight = shares[row, k] * weights[row]
            for i in range(unknowns):
                mean[i], inverse[i, :unknowns] = -work.pull[i, k], 0.0
                inverse[i, i] = 1.0
                _backward(work, i + 1, k, inverse[i])
            _backward(work, unknowns, k, mean)
            for i in range(unknowns):
                z[unknown[i]] = mean[i]
                for j in range(i + 1):
                    total = 0.0
                    for between in range(i, unknowns):
                        total += inverse[between, i] * inverse[between, j]
                    covariance[i, j] = weight * total
            for group in range(len(groups)):
                number, before, first = groups[group, 0], groups[group, 1], groups[group, 2]
                gate = equations.gates[number]
                if math.isnan(z[number]) or (gate >= 0 and codes[gate, row] > 0):
                    continue
                sums, values[before] = out[group, k], z[number]
                for i in range(before):
                    values[i] = z[i]
                for i in range(count):
                    for j in range(i + 1):
                        sums[ones[i], ones[j]] += weight
                _add_scores(sums, first, values[: before + 1], ones[:count], weight)
                for i in range(unknowns):
                    if unknown[i] < before or unknown[i] == number:
                        for j in range(i + 1):
                            sums[first + unknown[i], first + unknown[j]] += covariance[i, j]
