"""The kernels that count families' tables, each against a plain count."""

import math
from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scipy.special import xlogy

from engine.kernels.scoring import cells
from engine.kernels.scoring.bitsets import count_slots, fit_with_bitsets, pack_rows
from engine.kernels.scoring.histograms import fit_with_histograms
from engine.kernels.scoring.lattice import cell_sums
from engine.kernels.scoring.state_sets import count_with_state_sets, fit_from_counts
from engine.structure.scores.state_sets import StateSets
from tests.engine.structure.plain_scores import table_fit

# 93 slots, so one column straddles two words.
SIZES = np.array([2, 3, 1, 30, 2, 25, 32, 4, 3])
# Few rows for the cells, a ragged last carry, and cells of more than one block.
each_size = pytest.mark.parametrize("rows", [1, 7, 203, 7001])
each_prior = pytest.mark.parametrize("alpha", [0.0, 0.25])
FAMILIES = [[0], [4, 0], [1, 2, 8, 7]]


def random_codes(rows):
    rng = np.random.default_rng(rows)
    return (rng.random((len(SIZES), rows)) ** 1.5 * SIZES[:, None]).astype(np.int16)


def grouped(codes, members):
    """The members' cells without every fifth row, and the rows that are left."""
    skipped = np.arange(0, codes.shape[1], 5)
    kept = np.setdiff1d(np.arange(codes.shape[1]), skipped)
    return *cells.group_rows(codes, SIZES, np.array(members), skipped), kept


def plain_fit(codes, weights, kept, parents, child, alpha):
    configurations = map(tuple, codes[parents][:, kept].T.tolist())
    return table_fit(
        configurations, codes[child, kept].tolist(), weights[kept], SIZES[child], alpha
    )


def packed(codes):
    bits = np.zeros((2, codes.shape[1]), np.uint64)
    pack_rows(codes, np.arange(len(SIZES)), SIZES, bits)
    return np.ascontiguousarray(bits.T)


@each_size
@pytest.mark.parametrize("members", FAMILIES)
def test_group_rows(rows, members):
    codes = random_codes(rows)
    ordered, keys, bounds, kept = grouped(codes, members)
    key_of = np.ravel_multi_index(codes[members], SIZES[members])
    assert sorted(ordered) == list(range(rows))
    assert sorted(ordered[: bounds[-1]]) == kept.tolist()
    assert keys.tolist() == np.unique(key_of[kept]).tolist()
    assert key_of[ordered[: bounds[-1]]].tolist() == keys.repeat(np.diff(bounds)).tolist()


@each_size
def test_pack_rows_and_count_slots(rows):
    codes = random_codes(rows)
    slots = np.array([c == s for c, n in zip(codes, SIZES, strict=True) for s in range(1, n)])
    bits = packed(codes)
    for slot, expected in enumerate(slots):
        position = slot % 8 * 8 + slot % 64 // 8
        assert (bits[:, slot // 64] >> position & 1 == expected).all()
    assert np.bitwise_count(bits).sum() == slots.sum()
    assert count_slots(bits, len(slots)).tolist() == slots.sum(1).tolist()


@each_size
@each_prior
@pytest.mark.parametrize("members", FAMILIES)
def test_fits_with_one_more_parent(rows, alpha, members):
    codes, columns = random_codes(rows), np.arange(len(SIZES))
    *parents, child = members
    *groups, kept = grouped(codes, members)
    alphas, fits = alpha / SIZES, np.full(len(SIZES), np.nan)

    def expected(weights):
        return [plain_fit(codes, weights, kept, [*parents, x], child, alphas[x]) for x in columns]

    bits, counts = packed(codes), np.arange(rows + 1.0)
    owners = np.append(columns.repeat(SIZES - 1), columns).astype(np.uint32)
    fit_with_bitsets(
        bits, count_slots(bits, (SIZES - 1).sum()), columns, owners, *groups,
        SIZES[child], xlogy(counts, counts), alphas, fits,
    )  # fmt: skip
    assert fits == approx(expected(np.ones(rows)), abs=1e-7)

    weights = np.random.default_rng(0).uniform(0.1, 3, rows)
    cells.fit_with_columns(codes, weights, *groups, SIZES, child, columns, alphas, fits)
    weighted = expected(weights)
    assert fits == approx(weighted, abs=1e-7)

    fits[:] = np.nan
    table, starts = codes.T.astype(np.uint8, "C"), np.append(0, SIZES.cumsum()).astype(np.uint32)
    fit_with_histograms(table, weights, columns, starts, *groups, SIZES[child], alphas, fits)
    assert fits == approx(weighted, abs=1e-7)


@pytest.mark.parametrize("rows", [1, 203, 17_001])  # The last fills more than one block.
@each_prior
@pytest.mark.parametrize("members", [[0], [1, 2, 8, 7]])
def test_state_sets(rows, alpha, members):
    codes, columns, members = random_codes(rows), np.array([0, 2, 5, 8]), np.array(members)
    *parents, child = members
    _, keys, bounds, kept = grouped(codes, members)
    sets = StateSets(codes, SIZES, SIZES < 30)
    usable = sets.rows_without(np.setdiff1d(np.arange(rows), kept))
    counts, joint = count_with_state_sets(sets.bits, sets.first, usable, members, columns)
    assert np.flatnonzero(counts).tolist() == keys.tolist()
    assert counts[keys].tolist() == np.diff(bounds).tolist()

    alphas, fits, n = alpha / SIZES, np.zeros(len(SIZES)), np.arange(rows + 1.0)
    fit_from_counts(joint, sets.first, columns, SIZES[child], xlogy(n, n), alphas, fits)
    for x in columns:
        expected = plain_fit(codes, np.ones(rows), kept, [*parents, x], child, alphas[x])
        assert fits[x] == approx(expected, abs=1e-7)


@each_prior
@pytest.mark.parametrize("members", FAMILIES)
def test_fits_with_one_parent_fewer(alpha, members):
    codes, child = random_codes(203), members[-1]
    _, keys, bounds, kept = grouped(codes, members)
    counts, alphas, fits = np.diff(bounds).astype(float), alpha / SIZES, np.zeros(len(SIZES))
    cells.fit_without_parents(keys, counts, SIZES, np.array(members), alphas, fits)
    for x in members:
        parents = [parent for parent in members[:-1] if parent != x]
        assert fits[x] == approx(plain_fit(codes, np.ones(203), kept, parents, child, alphas[x]))
    assert cells.table_fit(keys, counts, SIZES[child], alphas[child]) == approx(fits[child])


@pytest.mark.parametrize(("prior", "spread"), [(0.0, False), (1.0, False), (2.0, True)])
def test_cell_sums(prior, spread):
    rng = np.random.default_rng(0)
    codes, weights = random_codes(300), rng.choice([1, 2, 0.5], 300)
    sets = np.sort(rng.choice(1 << len(SIZES), 150, replace=False))
    for mask, total in zip(
        sets, cell_sums(codes, weights, SIZES, sets, prior, spread), strict=True
    ):
        members = [at for at in range(len(SIZES)) if mask >> at & 1]
        counts = Counter()
        for cell, weight in zip(codes[members].T.tolist(), weights, strict=True):
            counts[tuple(cell)] += weight
        alpha = prior / SIZES[members].prod() if spread else prior
        terms = (
            math.lgamma(n + alpha) - math.lgamma(alpha) if alpha else n * math.log(n)
            for n in counts.values()
        )
        assert total == approx(sum(terms))
