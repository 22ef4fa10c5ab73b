import numpy as np
from pytest import approx

from engine.classifiers.recipe import Goal, Recipe
from engine.classifiers.selection import is_hopeless, recipes_for, select
from engine.data import Batch, Layout, concatenate
from engine.inference.answers import infer, without
from engine.steps import finish
from engine.variables import Variable
from tests.engine.classifiers.plain_classifiers import LABEL, labelled_rows, trained, training
from tests.engine.inference.plain_inference import counts_of, planned
from tests.engine.learn.plain_learning import codes, proportions
from tests.engine.networks import discrete


def naive_bayes_losses(seen, held, virtual):
    """(N,): each held-out row's log loss."""
    p = proportions(counts_of(seen, ["label"]) + virtual)[:, None]
    for name in "abcde":
        p = p * proportions(counts_of(seen, ["label", name]) + virtual)[:, held.column(name)]
    return -np.log(np.maximum((p / p.sum(0))[held.column("label"), np.arange(held.rows)], 1e-4))


def test_the_first_recipe_gives_way_only_to_a_clearly_lower_held_out_log_loss():
    batch = labelled_rows(100).weighted(None)
    recipes = [Recipe("naive_bayes", None, virtual) for virtual in (100.0, 1.0, 1.1, 0.001)]
    found = finish(select([batch], Goal(LABEL), recipes, None))
    folds = [tuple(map(concatenate, fold)) for fold in found.split.of([batch], 0)]
    losses = [
        np.concatenate([naive_bayes_losses(*fold, recipe.smoothing) for fold in folds]).mean()
        for recipe in recipes
    ]
    assert [each.losses.mean() for each in found.tried] == approx(losses)
    assert found.best == recipes[np.argmin(losses)] != recipes[0]
    worse, better = sorted(found.tried[1:3], key=lambda each: -each.losses.mean())
    assert found._replace(tried=[worse, better]).best == worse.recipe


def test_bins_are_cut_without_the_rows_that_they_are_scored_on():
    """Only the other rows can place the cut, so the one row at the border falls on the far side."""
    label, x = discrete("label"), np.array([*range(19), *range(98, 119)], np.float64)
    batch = Batch.of([Variable("x"), label], {"x": x, "label": np.arange(2).repeat(20)})
    [tried] = finish(select([batch], Goal(label), [Recipe("naive_bayes", "mdl", 1.0)], None)).tried
    assert tried.card.confusion[0, 1] == 1
    assert trained(batch, "tan").network.layout.by_name["x"].cuts == (98.5,)


def test_the_automatic_choice_solves_what_naive_bayes_cannot():
    a, b = np.random.default_rng(0).integers(2, size=(2, 60))
    batch = Batch.of(map(discrete, ("a", "b", "label")), {"a": a, "b": b, "label": a ^ b})
    fitted = trained(batch)
    found = infer(*planned(fitted.network), without(batch, ["label"]), ["label"])
    assert (found.posteriors["label"].argmax(0) == a ^ b).all()
    assert fitted.recipe == fitted.selection.best and fitted.selection.finished


def test_a_choice_out_of_time_fits_the_first_recipe_and_says_so():
    fitted = finish(training(labelled_rows(50)), lambda _: True)
    assert [each.recipe for each in fitted.selection.tried] == [fitted.recipe]
    assert fitted.recipe.algorithm == "additive"
    assert fitted.stopped == "time_limit" and "time_limit" in codes(fitted.notices)


def test_recipes_are_tried_only_where_they_differ_and_are_affordable():
    def recipes(columns):
        return recipes_for(Layout([LABEL, *columns]), Goal(LABEL))

    plain = recipes([discrete("a")])
    assert len(set(plain)) == len(plain) and {recipe.bins for recipe in plain} == {None}
    assert {recipe.bins for recipe in recipes([Variable("x")])} == {None, "mdl"}
    wide = recipes(discrete(f"c{at}") for at in range(3000))
    assert {recipe.algorithm for recipe in wide} == {"naive_bayes", "logistic"}


def test_a_hopeless_recipe_leaves_the_race_and_a_close_one_stays():
    a, b, noise = np.random.default_rng(0).random((3, 500)) < [[0.5], [0.5], [0.1]]
    columns = {"a": a * 1, "b": b * 1, "label": (a ^ noise) * 1}
    batch = Batch.of(map(discrete, columns), columns)
    recipes = [Recipe("naive_bayes", None, virtual) for virtual in (30.0, 3000.0, 1.0)]
    found = finish(select([batch], Goal(discrete("label")), recipes, None))
    assert [len(each.losses) for each in found.tried] == [500, 200, 500]
    assert [each.card.weight for each in found.tried] == [500, 200, 500]
    assert found.best == recipes[2] and found.finished


def test_a_recipe_that_ends_clearly_better_is_seldom_given_up():
    rng, weights, winners, lost = np.random.default_rng(0), np.ones(1000), 0, 0
    for _ in range(400):
        first = rng.exponential(0.3, 1000)
        losses = first - rng.normal(0.015, 0.3, 1000)
        if (first - losses).mean() > 0.015:
            winners += 1
            lost += any(is_hopeless(losses[:seen], first, weights) for seen in (400, 600, 800))
    assert winners > 100 and lost <= 0.01 * winners
    assert is_hopeless(first[:400] + 0.1, first, weights)
    assert not is_hopeless(first[:200] + 9, first, weights)
