import numpy as np
import pytest
from pytest import approx
from scipy import stats

from engine.structure.constraint_based.independence import IndependenceTest, Outcomes, Trial
from engine.structure.constraint_based.registry import TESTS
from engine.structure.scores.sample import ScoredRows
from tests.engine.structure.small_tables import labelled, public_columns, tangled


def plain_table_test(batch, weights, x, y, given, pearson):
    """scipy's test within each stratum, on the states that occur there."""
    statistic = freedom = 0.0
    strata = np.unique(batch.codes[list(given)], axis=1, return_inverse=True)[1] if given else 0
    for stratum in np.unique(strata):
        table = np.zeros((batch.variables[x].size, batch.variables[y].size))
        np.add.at(table, (batch.codes[x], batch.codes[y]), weights * (strata == stratum))
        table = table[table.any(1)][:, table.any(0)]
        if table.size:
            found = stats.chi2_contingency(table, correction=False, lambda_=int(pearson))
            statistic, freedom = statistic + found.statistic, freedom + found.dof
    return statistic, freedom


def plain_fisher_z(batch, weights, x, y, given):
    root = np.sqrt(weights)[:, None]
    design = np.vstack([np.ones(batch.rows), batch.values[list(given)]]).T * root
    pair = batch.values[[x, y]].T * root
    a, b = (pair - design @ np.linalg.lstsq(design, pair)[0]).T
    r = a @ b / np.sqrt((a @ a) * (b @ b))
    return (weights.sum() - len(given) - 3) * np.arctanh(r) ** 2, 1


def plain_mixed(batch, weights, x, y, given):
    """Least squares within each stratum. No state is rare."""
    labels, columns = len(batch.codes), [*batch.codes, *batch.values]
    strata = sum((columns[at] * 10**at for at in given if at < labels), np.zeros(batch.rows))
    statistic = freedom = 0.0
    for stratum in np.unique(strata):
        root = np.sqrt(weights * (strata == stratum))[:, None]
        design = np.transpose([np.ones(batch.rows), *(columns[at] for at in given if at >= labels)])
        blocks = (
            np.eye(batch.variables[at].size)[columns[at]][:, 1:]
            if at < labels
            else columns[at][:, None]
            for at in (x, y)
        )
        left = (
            own * root - design * root @ np.linalg.lstsq(design * root, own * root)[0]
            for own in blocks
        )
        a, b = (np.linalg.qr(own)[0] for own in left)
        statistic += ((root**2).sum() - design.shape[1]) * ((a.T @ b) ** 2).sum()
        freedom += a.shape[1] * b.shape[1]
    if max(x, y, *given) < labels:
        statistic = min(statistic, plain_table_test(batch, weights, x, y, given, pearson=False)[0])
    return statistic, freedom


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("experiments", [False, True])
def test_statistics_match_the_plain_ones(test, weighted, experiments):
    rng, rows = np.random.default_rng(0), 2100
    shape = {"continuous": 6} if test == "fisher_z" else {"sizes": (3, 2, 4, 1, 5, 40)}
    batch = tangled(1, rows, **shape).weighted(rng.exponential(size=rows) if weighted else None)
    if test == "mixed":
        columns = {name: rng.choice([*"pqr"][: 2 + (name == "a")], rows) for name in "abc"}
        columns |= {name: rng.normal(size=rows) + (columns["a"] == "p") for name in "xyz"}
        batch = labelled(columns, "xyz").weighted(batch.weights)
    targets = sorted(batch.layout.by_name)[: 2 * experiments]
    sample = ScoredRows(batch, {name: rng.random(rows) < 0.3 for name in targets})
    run = TESTS[test](sample)
    for x, others, given in [
        (0, [1, 2, 3, 4], ()),
        (2, [0, 1], (4,)),
        (1, [2], (4, 3, 0)),
        (0, [1, 5], (2,)),
        (4, [0], (5,)),
    ]:
        found = run(x, np.array(others), given)
        for y, *outcome in zip(others, *found, strict=True):
            weights = np.minimum(sample.weights_for(x), sample.weights_for(y))
            if test == "fisher_z":
                expected = plain_fisher_z(sample.batch, weights, x, y, given)
            elif test == "mixed":
                expected = plain_mixed(sample.batch, weights, x, y, given)
            else:
                expected = plain_table_test(sample.batch, weights, x, y, given, test == "chi2")
            assert outcome == approx(expected, abs=1e-7)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_neighbourhood_s_distinct_rows_give_the_same_statistics(weighted):
    rng, rows = np.random.default_rng(0), 5000
    batch = tangled(1, rows, sizes=(3, 2, 4, 2, 5, 40))
    sample = ScoredRows(batch.weighted(rng.exponential(size=rows) if weighted else None))
    run = TESTS["g2"](sample)
    run.expect(1, np.array([0, 2, 3, 4]))
    run.expect(5, np.array([0, 2, 3, 4]))
    assert list(run._distinct) == [1]  # The other has too many.
    for x, y, given in [(1, 0, (2, 4)), (1, 4, (3,)), (1, 5, (0, 2)), (5, 0, (2,))]:
        expected = plain_table_test(sample.batch, sample.weights, x, y, given, pearson=False)
        assert np.ravel(run(x, np.array([y]), given)) == approx(expected, abs=1e-7)

    others, sets = np.array([0, 4]), [(2, 4), (3, 2)]
    wanted = np.array([[True, False], [True, True]])
    found = np.stack(run.given_each(1, others, sets, wanted), axis=-1)
    assert found[0, 1, 0] == np.inf
    for row, column in np.argwhere(wanted):
        y, given = others[column], sets[row]
        expected = plain_table_test(sample.batch, sample.weights, 1, y, given, pearson=False)
        assert found[row, column] == approx(expected, abs=1e-7)


@pytest.mark.parametrize("size", range(4))
@pytest.mark.parametrize("seed", range(3))
def test_the_compiled_trial_parts_what_one_test_after_another_does(size, seed):
    rng = np.random.default_rng(seed)
    columns = dict(
        zip("abcdefghi", rng.normal(size=(9, 60)) + rng.normal(size=60) / 2, strict=True)
    )
    test = TESTS["fisher_z"](ScoredRows(labelled(columns, "abcdefghi")))
    others, members = np.array([0, 1, 2, 5, 6, 8]), rng.permutation([0, 2, 3, 5, 7, 8])
    shared, offers, weakest = rng.random((6, 6)) < 0.6, ([], []), np.full((2, 6), np.inf)
    for run, offered, own in zip(
        (type(test).run, IndependenceTest.run), offers, weakest, strict=True
    ):

        def part(y, given, offered=offered):
            offered.append((y, given))
            return y % 2 == 1

        list(run(test, Trial(4, others, members, size, shared, 0.05, part, own)))
    assert sorted(offers[0]) == sorted(offers[1]) != []
    unsettled = others % 2 == 0
    assert weakest[0, unsettled] == approx(weakest[1, unsettled])


def test_deviates_follow_the_chi_squared_tail():
    statistics, freedoms = np.array([3.84, 30.0, 90.0]), np.array([1.0, 12.0, 100.0])
    expected = stats.norm.isf(stats.chi2.sf(statistics, freedoms))
    assert Outcomes(statistics, freedoms).strength == approx(expected, abs=0.03)


@pytest.mark.parametrize("test", TESTS)
def test_a_variable_that_the_given_ones_determine_is_independent_of_all(test):
    cells = np.arange(60) % 3
    continuous = "abc" if test == "fisher_z" else ""
    columns = {"a": cells, "b": 2 * cells, "c": cells + np.arange(60) % 2}
    if not continuous:
        columns = {name: column.astype(str) for name, column in columns.items()}
    run = TESTS[test](ScoredRows(labelled(columns, continuous)))
    assert run(0, np.array([1, 2]), ()).p.max() < 1e-6
    assert run(0, np.array([2]), (1,)).p.tolist() == [1.0]


@pytest.mark.public_data
def test_g_squared_agrees_with_bnlearn():
    sample = ScoredRows(labelled(public_columns("bnlearn-learning.test.csv")))
    a, b, e = (sample.names.index(name) for name in "ABE")
    found = TESTS["g2"](sample)(a, np.array([e]), (b,))
    assert (*found.statistic, *found.freedom, *found.p) == approx(
        (7.583362, 12, 0.816783), abs=1e-6
    )
