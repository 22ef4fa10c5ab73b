"""`Classifier` and `Imputer`, by scikit-learn's own checks and on tables as people have them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dagfit
from tests.python.tables import patients

pytest.importorskip("sklearn")

from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    check_set_output_transform_pandas,
    check_transformer_get_feature_names_out_pandas,
)

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = patients(missing=0.1).dropna(subset="stage")
X, Y = FRAME.drop(columns="stage"), FRAME["stage"].astype(int)


@pytest.mark.parametrize(
    "estimator",
    [
        dagfit.Classifier("tan"),
        dagfit.Imputer(),
        dagfit.Regressor(pairs=0),
        # Its hundred fits, each a choice by cross-validation, take a minute.
        pytest.param(dagfit.Classifier(), marks=pytest.mark.faults),
    ],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_the_imputer_names_its_columns():
    check_set_output_transform_pandas("Imputer", dagfit.Imputer())
    check_transformer_get_feature_names_out_pandas("Imputer", dagfit.Imputer())


def test_the_classifier_is_the_method_classifier():
    found = dagfit.Classifier("kdb", random_state=3).fit(X, Y)
    model = dagfit.fit(FRAME, "classifier", target="stage", algorithm="kdb", seed=3)
    assert found.classes_.tolist() == [1, 2, 3]
    assert np.array_equal(found.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "classes", [["NA", "EU", "?"], ["a", "a ", "b"], ["10", "9", "1e0"], [-1.0, 7.0, 1e12]]
)
def test_no_class_is_lost_merged_or_moved(classes):
    y = np.array(classes)[Y - 1]
    plain = dagfit.Classifier("naive_bayes").fit(X, Y).predict(X)
    assert np.array_equal(
        dagfit.Classifier("naive_bayes").fit(X, y).predict(X), np.array(classes)[plain - 1]
    )


def test_more_classes_than_few_integers_and_a_feature_named_as_the_target():
    y = np.arange(200) % 20
    features = pd.DataFrame({"y": y.astype(str) + "th", "weight": y + np.sin(np.arange(200)) / 9})
    fitted = dagfit.Classifier("naive_bayes").fit(features, y, sample_weight=np.full(200, 2))
    assert fitted.score(features, y) == 1


def test_an_unseen_label_is_no_evidence_and_is_not_overwritten():
    rows = X[:2].assign(ward=["north", None])
    fitted = dagfit.Classifier("naive_bayes").fit(X, Y)
    with pytest.warns(dagfit.DagfitWarning, match="'north'"):
        found = fitted.predict_proba(rows)
    assert np.allclose(found, fitted.predict_proba(rows.assign(ward=None)), rtol=1e-12)
    assert dagfit.Imputer().fit(X).transform(rows)["ward"].tolist() in (
        ["north", "east"],
        ["north", " west"],
    )


def test_the_imputer_beats_the_mean_and_keeps_what_was_there():
    truth, holed = patients(), patients(missing=0.2)
    filled = dagfit.Imputer().fit_transform(holed)
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.mask(holed.isna().to_numpy()), holed)
    gaps = holed["volume"].isna().to_numpy()
    assert (filled["volume"].to_numpy() - truth["volume"].to_numpy())[gaps].std() < truth[
        "volume"
    ].std() / 2


def test_constant_and_running_numbers_are_filled_too():
    table = np.column_stack(
        [np.full(40, 2.5), np.arange(40), np.arange(40) * 2 + np.sin(np.arange(40))]
    )
    holed = table.copy()
    holed[3, 0] = holed[20, 1] = np.nan
    assert dagfit.Imputer().fit(table).transform(holed) == pytest.approx(table, abs=0.6)


def test_a_pipeline():
    pipeline = make_pipeline(dagfit.Imputer(), dagfit.Classifier("naive_bayes"))
    assert pipeline.fit(X[:250], Y[:250]).score(X[250:], Y[250:]) > 0.6


@pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")
def test_classes_and_features_may_be_spelt_with_separators():
    X, y = (
        pd.DataFrame({"x": ["1,000", "2,000"] * 20}),
        pd.Series(["500", "1,000"] * 20, name="self"),
    )
    classifier = dagfit.Classifier("tan").fit(X, y)
    assert classifier.score(X, y) == 1
    np.testing.assert_allclose(classifier.predict_proba(X).sum(1), 1)


def test_the_regressor_is_the_method_regressor():
    rows = FRAME.dropna(subset="pulse")
    found = dagfit.Regressor().fit(
        inputs := rows.drop(columns="pulse"), rows["pulse"].astype(float)
    )
    model = dagfit.fit(rows.astype({"pulse": float}), "regressor", target="pulse")
    expected = model.predict_interval(inputs, level=0.8)
    assert np.array_equal(found.predict(inputs), expected["mean"])
    assert np.array_equal(found.predict_interval(inputs, 0.8), expected[["low", "high"]])
    assert np.allclose(found.predict_quantiles(inputs, [0.9, 0.1]), expected[["high", "low"]])
