"""Naive Bayes, TAN, kdb and searched graphs, and the informations that link their columns."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import entropy

from engine.classifiers.dependence import conditional_information, linkable
from engine.classifiers.recipe import Goal
from engine.cpd.options import Prior
from engine.data import Batch, Layout
from engine.inference.answers import without
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable
from tests.engine.classifiers.plain_classifiers import LABEL, labelled_rows, trained
from tests.engine.inference.plain_inference import counts_of, table
from tests.engine.learn.plain_learning import codes, family_counts, proportions, refused
from tests.engine.networks import discrete

COLUMNS = "abcde"


def information(batch, first, second, *given):
    """I(first; second | given) on the rows that show them, times those rows' share."""
    counts = counts_of(batch, [first, second, *given])
    a, b, both, neither = (entropy(counts.sum(axes).ravel()) for axes in (1, 0, (), (0, 1)))
    return (a + b - both - neither) * counts.sum() / batch.total_weight


def by_relevance(batch):
    return sorted(COLUMNS, key=lambda name: -information(batch, name, "label"))


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_informations_agree_with_the_entropies_of_the_rows_that_show_each_pair(gaps):
    batch = labelled_rows(gaps=gaps)
    columns = linkable(batch, Goal(LABEL))
    assert [column.name for column in columns] == by_relevance(batch)
    found = conditional_information(batch, columns, "label")
    for (i, first), (j, second) in combinations(enumerate(by_relevance(batch)), 2):
        assert found[i, j] == found[j, i] == approx(information(batch, first, second, "label"))


@pytest.mark.parametrize("seed", range(4))
def test_tan_links_the_columns_by_the_spanning_tree_of_greatest_information(seed):
    batch, weights = labelled_rows(seed=seed), np.zeros((5, 5))
    for i, j in combinations(range(5), 2):
        weights[i, j] = -information(batch, COLUMNS[i], COLUMNS[j], "label")
    edges = zip(*minimum_spanning_tree(weights).nonzero(), strict=True)
    parents = trained(batch, "tan").network.parents
    assert all("label" in parents[name] and len(parents[name]) <= 2 for name in COLUMNS)
    found = {frozenset((name, p)) for name in COLUMNS for p in parents[name] if p != "label"}
    assert found == {frozenset((COLUMNS[i], COLUMNS[j])) for i, j in edges}


@pytest.mark.parametrize("k", [1, 2, 3])
def test_kdb_gives_each_column_the_k_more_relevant_ones_that_tell_most_about_it(k):
    batch = labelled_rows()
    parents, order = trained(batch, "kdb", k=k).network.parents, by_relevance(batch)
    for at, name in enumerate(order):
        ranked = sorted((-information(batch, name, other, "label"), other) for other in order[:at])
        assert set(parents[name]) == {"label", *(other for _, other in ranked[:k])}


@pytest.mark.parametrize("algorithm", ["tan", "kdb", "search"])
def test_no_table_of_a_classifier_passes_the_limit_on_cells(algorithm):
    def largest(**limit):
        cpds = trained(labelled_rows(600), algorithm, **limit).network.cpds
        return max(cpd.p.size for cpd in cpds.values())

    assert 12 < largest(max_table_cells=18) <= 18 < largest()


@pytest.mark.parametrize("algorithm", ["tan", "kdb"])
def test_the_order_of_the_columns_decides_no_tie(algorithm):
    batch = labelled_rows()
    batch.column("c")[:] = batch.column("a")
    backwards = batch.select(Layout(batch.variables[::-1]))
    assert (
        trained(batch, algorithm).network.parents == trained(backwards, algorithm).network.parents
    )


def test_naive_bayes_is_laplaces_rule_on_the_labelled_rows():
    batch = labelled_rows(gaps=0.2)
    batch.column("label")[:20] = -1
    fitted = trained(batch, "naive_bayes")
    assert fitted.network.parents == {"label": ()} | dict.fromkeys(COLUMNS, ("label",))
    for cpd in fitted.network.cpds.values():
        assert cpd.p == approx(proportions(family_counts(batch, cpd) + 1))
    assert fitted.rows_used == 180 and "unlabelled_rows" in codes(fitted.notices)
    with refused("no_usable_rows"):
        trained(without(batch, ["label"]), "naive_bayes")


@pytest.mark.parametrize("algorithm", ["tan", "kdb", "search"])
def test_a_linked_column_is_smoothed_towards_naive_bayes(algorithm):
    batch = labelled_rows(600)
    fitted = trained(batch, algorithm)
    linked = [cpd for cpd in fitted.network.cpds.values() if {*cpd.parent_names} - {"label"}]
    assert linked
    for cpd in linked:
        counts = counts_of(batch, cpd.member_names)
        others = tuple(at for at, name in enumerate(cpd.parent_names) if name != "label")
        naive = proportions(counts.sum(others, keepdims=True) + 1 / cpd.variable.size)
        expected = proportions(counts + fitted.recipe.smoothing * naive)
        assert cpd.p.ravel() == approx(expected.ravel())


def test_unlabelled_rows_take_no_part_in_the_graph_or_the_tables():
    batch = labelled_rows()
    batch.column("label")[:80] = -1
    found, expected = (trained(own, "tan") for own in (batch, batch.take(slice(80, None))))
    assert found.network.parents == expected.network.parents
    assert found.log_likelihood == approx(expected.log_likelihood)


def test_a_stated_prior_replaces_that_smoothing():
    batch = labelled_rows()
    for cpd in trained(batch, "tan", Prior("uniform", 0.5)).network.cpds.values():
        assert cpd.p == approx(proportions(family_counts(batch, cpd) + 0.5))


def test_a_search_makes_the_class_the_child_of_its_two_causes():
    a, b = discrete("a"), discrete("b")
    rows = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]
    cpds = table(a, (), [0.5, 0.5]), table(b, (), [0.5, 0.5]), table(LABEL, [a, b], *rows)
    batch = sample(Network.of(cpds), 1000, np.random.default_rng(0))
    parents = trained(batch, "search").network.parents
    assert (parents["a"], parents["b"], set(parents["label"])) == ((), (), {"a", "b"})


def test_a_number_is_normal_in_naive_bayes_and_cut_between_the_classes_in_tan():
    labels = np.arange(3).repeat(200)
    x = np.random.default_rng(0).normal(20 * labels, 1 + labels).reshape(3, 200)
    batch = Batch.of([Variable("x"), LABEL], {"x": x.ravel(), "label": labels})
    normal = trained(batch, "naive_bayes").network.cpds["x"]
    assert normal.intercept == approx(x.mean(1), abs=0.01)
    assert normal.sd == approx(x.std(1), rel=0.05)
    cuts = trained(batch, "tan").network.layout.by_name["x"].cuts
    assert cuts == approx((x.max(1)[:-1] + x.min(1)[1:]) / 2)
