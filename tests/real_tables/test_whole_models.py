"""The three methods with a hidden class: their answers agree with each other, and with the data."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dagfit
from tests.real_tables.tables import METHODS, fitted, households, records

pytestmark = [
    pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning"),
    pytest.mark.parametrize("method", METHODS),
]

NEW, GAPPY = households(400, seed=1), households(12, seed=2, missing=0.4)


def test_one_observed_column_gives_the_data_s_own_rate(method):
    truth = households(100_000, seed=3)
    for evidence, rows in [
        ({"area": "town"}, truth.query("area == 'town'")),
        ({"age": {"min": 60}}, truth.query("age >= 60")),
    ]:
        answer = fitted(method).query(["owns", "income"], evidence)
        assert answer["marginals"]["owns"]["yes"] == approx(
            (rows["owns"] == "yes").mean(), abs=0.07
        )
        assert answer["moments"]["income"]["mean"] == approx(rows["income"].mean(), rel=0.1)


def test_samples_are_possible_and_follow_the_posterior(method):
    model, evidence = fitted(method), {"visits": 12, "owns": "no"}
    drawn, answer = model.sample(20_000, evidence), model.query(["area", "age"], evidence)
    assert list(drawn) == list(NEW) or set(drawn) == set(NEW)
    assert drawn[["income", "savings"]].min().min() >= 0 and drawn["age"].dtype == np.int64
    assert (drawn["area"] == "town").mean() == approx(answer["marginals"]["area"]["town"], abs=0.04)
    assert drawn["age"].mean() == approx(answer["moments"]["age"]["mean"], abs=1)


def test_a_probability_is_the_ratio_of_two_likelihoods(method):
    model = fitted(method)
    rows = NEW[:20].drop(columns="visits" if method == "joint" else [])
    both = np.exp([model.likelihood(rows.assign(area=state)) for state in ("country", "town")])
    found = model.predict_proba(rows, target="area")[["country", "town"]]
    assert found.to_numpy() == approx((both / both.sum(0)).T)


def test_a_row_with_gaps_has_one_answer_by_every_route_and_in_any_company(method):
    model, rows = fitted(method), GAPPY.assign(income=np.nan)
    means = model.predict(rows, target="income")
    assert model.predict(rows[::-1], target="income")[::-1].to_numpy() == approx(means)
    assert model.impute(rows)["income"].to_numpy() == approx(means, rel=0.03)
    for row, mean in zip(records(rows)[:3], means, strict=False):
        assert model.query("income", row)["moments"]["income"]["mean"] == approx(mean, rel=0.03)


def test_multiple_imputations_keep_what_was_seen_and_vary_as_the_posterior(method):
    model, rows = fitted(method), NEW[1:4].assign(age=np.nan)
    draws = model.impute(rows, draws=400)
    assert all(own["income"].equals(rows["income"]) for own in draws)
    ages, expected = (
        np.array([own["age"] for own in draws]),
        model.predict_interval(rows, target="age"),
    )
    assert (ages % 1 == 0).all()
    assert ages.mean(0) == approx(expected["mean"], abs=2.5)
    assert ages.std(0) == approx(expected["sd"], rel=0.25)


def test_information_ranks_the_true_cause_first(method):
    found = fitted(method).information("owns")["results"]
    assert found[0]["variable"] == "age" and {own["variable"] for own in found} < set(NEW)


def test_a_mistyped_cell_is_ranked_first_and_blamed(method):
    rows = NEW[:40].copy()
    rows.loc[7, "income"] *= 100
    answer = fitted(method).anomalies(records(rows))
    assert answer["ranking"][0] == 7
    assert answer["results"][7]["cells"][0]["column"] == "income"


def test_it_answers_the_same_after_saving_and_after_export(method, tmp_path):
    (model := fitted(method)).save(tmp_path / "model.json")
    for again in (dagfit.load(tmp_path / "model.json"), dagfit.load(model.export())):
        assert again.target == model.target
        assert again.likelihood(GAPPY).to_numpy() == approx(model.likelihood(GAPPY))


def test_an_update_follows_new_rows_and_a_refit_is_the_first_request_again(method):
    model, more = fitted(method), households(600, seed=4).assign(area="town")
    updated = model.update(more)
    assert updated.query("area")["marginals"]["area"]["town"] == approx(0.7, abs=0.04)
    assert updated.target == model.target
    few = households(60, seed=5)
    assert updated.refit(few).network == model.refit(few).network
    assert updated.refit(few).document["fit"]["method"] == method


def test_its_samples_are_faithful_and_copy_nothing(method):
    found = fitted(method).fidelity(NEW, n=2000)
    assert found["mean_column"]["distance"] < 2 * found["mean_column"]["chance"]
    assert found["mean_pair"]["distance"] < 2 * found["mean_pair"]["chance"]
    assert found["nearness"]["copies"] == 0
    assert stats.ks_2samp(fitted(method).sample(4000)["savings"], NEW["savings"]).pvalue > 0.001


def test_a_do_query_is_warned_of(method):
    answer = fitted(method).query("income", do={"age": 30})
    assert "direction_not_identified" in {warning["code"] for warning in answer["warnings"]}


def test_a_table_of_a_few_rows_or_one_value_still_fits(method):
    frame = pd.concat([NEW[:3], NEW[NEW["owns"] == "yes"][:1]]).assign(visits=1)
    model = dagfit.fit(frame, method, **METHODS[method])
    assert np.isfinite(model.likelihood(frame)).all()


@pytest.mark.parametrize("column", ["savings", "income", "visits"])
def test_without_evidence_quantiles_masses_and_ranges_are_those_of_the_samples(method, column):
    """Such a posterior has the most components, so that some are merged."""
    drawn = fitted(method).sample(40_000)[column]
    answer = fitted(method).query(column, samples=5000)
    for level, value in answer["quantiles"][column].items():
        assert (drawn < value).mean() - 0.02 < float(level) < (drawn <= value).mean() + 0.02
    for value, mass in answer.get("masses", {}).get(column, {}).items():
        assert mass == approx((drawn == float(value)).mean(), abs=0.02)
    below = fitted(method).query([], {column: {"max": 12}}, samples=5000)["log_evidence"]
    assert np.exp(below) == approx((drawn <= 12).mean(), abs=0.02)
