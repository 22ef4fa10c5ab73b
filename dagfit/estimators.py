"""scikit-learn estimators. They take text, categories and missing cells as they come."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    OneToOneFeatureMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from dagfit.datasets import Dataset, read
from dagfit.fitting import fit
from dagfit.frames import as_frame, is_table, plain_cell
from dagfit.model import Model
from engine.data.states import is_missing
from engine.datasets.reading.numbers.respelling import as_plain_numbers
from engine.labels import DEFAULT_MISSING, canonical, label_of

Array = np.typing.NDArray[Any]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """model_: the fitted `Model`, which answers any other question."""

    model_: Model
    kinds: Mapping[Any, str] | None
    time_limit: float | None
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        """With the columns of the fit, which an array has by position."""
        if not reset:
            check_is_fitted(self)
        if _has_names(X):
            frame = as_frame(X)
            validate_data(self, frame, reset=reset, skip_check_array=True)
        else:
            if isinstance(X, list):  # numpy would turn the numbers beside a string into text.
                X = np.array(X, object if np.array(X).dtype.kind == "U" else None)
            array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            frame = pd.DataFrame(array)
        if reset:
            self._columns, self._had_names = list(frame.columns), _has_names(X)
        return frame.set_axis(self._columns, axis="columns")

    def _fit(self, table: Dataset, method: str, **fields: Any) -> None:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        fields = {"kinds": self.kinds, "time_limit": self.time_limit, "seed": seed} | fields
        given = {name: value for name, value in fields.items() if value is not None}
        self.model_ = fit(table, method, progress=False, **given)

    def _modelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The fit has warned of the other columns."""
        nodes = set(self.model_.nodes)
        return frame.loc[:, [str(name).strip() in nodes for name in frame.columns]]


def _has_names(X: Any) -> bool:
    return is_table(X) and not isinstance(X, np.ndarray | pd.Series)


def _unused_name(name: str, frame: pd.DataFrame) -> str:
    taken: Container[str] = {str(column).strip().casefold() for column in frame.columns}
    while name.casefold() in taken:
        name += "_"
    return name


def _ignored_numbers(table: Dataset) -> list[str]:
    """The columns of numbers that look constant, like ids, or nearly empty."""
    ignored = (column for column in table.stored.columns if column.kind == "ignored")
    return [column.name for column in ignored if column.holds in ("numbers", "few_integers")]


class _Predictor(_Estimator):
    weight_kind: str | None

    def _fit_target(
        self,
        frame: pd.DataFrame,
        y: "pd.Series[Any]",
        sample_weight: Any,
        method: str,
        **fields: Any,
    ) -> None:
        name = y.name.strip() if isinstance(y.name, str) else ""
        table, target, weights = frame.copy(), _unused_name(name or "y", frame), None
        table[target] = y.to_numpy()
        if sample_weight is not None:
            weights, own = _unused_name("weight", table), _weights(sample_weight, len(frame))
            table = table.assign(**{weights: own})[own != 0]
        dataset = read(table)
        features = dataset.stored.columns[: len(frame.columns)]
        if all(column.kind == "ignored" for column in features):
            fields["include"] = [own for own in _ignored_numbers(dataset) if own != weights]
        kind = "categorical" if method == "classifier" else "continuous"
        self._fit(
            dataset,
            method,
            target=target,
            weights=weights,
            weight_kind=weights and self.weight_kind,
            kinds={**(self.kinds or {}), target: kind},
            **fields,
        )


class Classifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """The method `classifier`, whose options these are.

    A label that the fit did not see counts as missing, with a warning.
    """

    def __init__(
        self,
        algorithm: str = "auto",
        *,
        k: int = 2,
        prior: Mapping[str, Any] | None = None,
        discretize: Mapping[str, Any] | None = None,
        weight_kind: str | None = None,
        kinds: Mapping[Any, str] | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.weight_kind = weight_kind
        self.algorithm, self.k, self.prior, self.discretize = algorithm, k, prior, discretize
        self.kinds, self.time_limit, self.random_state = kinds, time_limit, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of 2 is the row twice, unless `weight_kind` is `sampling`."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None.")
        frame, name = self._features(X, reset=True), getattr(y, "name", None)
        y = column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)
        check_classification_targets(y)
        check_consistent_length(frame, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and a classifier needs two.")
        self._states = _states_of(self.classes_)
        self._fit_target(
            frame,
            pd.Series(np.array(self._states, object)[codes], name=name),
            sample_weight,
            "classifier",
            algorithm=self.algorithm,
            k=self.k,
            prior=self.prior,
            discretize=self.discretize,
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`."""
        frame = self._features(X, reset=False)
        found = self.model_.predict_proba(self._modelled(frame), on_unknown="ignore")
        return found.reindex(columns=self._states, fill_value=0.0).to_numpy(copy=True)

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


def _states_of(classes: Array) -> list[str]:
    """Their own labels, unless two would be read as one, or one as something else."""
    states = [canonical(label_of(plain_cell(value))) for value in classes]
    kept = as_plain_numbers(pa.array(states)).to_pylist() == states
    kept &= not any(is_missing(state, DEFAULT_MISSING) for state in states)
    if kept and len(set(states)) == len(states):
        return states
    return [f"class {at}" for at in range(len(classes))]


def _weights(sample_weight: Any, rows: int) -> Array:
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows.")
    if not weights.any():
        raise ValueError("Every sample weight is zero.")
    return weights


class Regressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """The method `regressor`, whose options these are.

    A label that the fit did not see counts as missing, with a warning.
    """

    def __init__(
        self,
        scale: str = "auto",
        *,
        pairs: int | None = None,
        weight_kind: str | None = None,
        kinds: Mapping[Any, str] | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.scale, self.pairs, self.weight_kind = scale, pairs, weight_kind
        self.kinds, self.time_limit, self.random_state = kinds, time_limit, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of 2 is the row twice, unless `weight_kind` is `sampling`."""
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None.")
        frame, name = self._features(X, reset=True), getattr(y, "name", None)
        y = column_or_1d(check_array(y, dtype=float, ensure_2d=False, input_name="y"), warn=True)
        check_consistent_length(frame, y)
        own = pd.Series(y, name=name)
        self._fit_target(frame, own, sample_weight, "regressor", scale=self.scale, pairs=self.pairs)
        return self

    def _predicted(self, X: Any, **fields: Any) -> pd.DataFrame:
        frame = self._features(X, reset=False)
        return self.model_.predict_interval(self._modelled(frame), on_unknown="ignore", **fields)

    def predict(self, X: Any) -> Array:
        """Each row's mean."""
        return self._predicted(X)["mean"].to_numpy(copy=True)

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """(rows, 2): the ends of an equal-tailed interval."""
        return self._predicted(X, level=level)[["low", "high"]].to_numpy(copy=True)

    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> Array:
        """(rows, quantiles)."""
        names = [f"quantile({float(level)})" for level in quantiles]
        return self._predicted(X, quantiles=quantiles)[names].to_numpy(copy=True)


class Imputer(OneToOneFeatureMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """Fills missing cells from a network of all the columns, and changes no other cell.

    method, options: of the fit. fill: `marginal` gives each cell its most probable state or its
    mean, and `joint` each row its most probable completion. Fitted on a DataFrame, it gives one.
    """

    def __init__(
        self,
        method: str = "structure",
        *,
        fill: str = "marginal",
        options: Mapping[str, Any] | None = None,
        kinds: Mapping[Any, str] | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method, self.fill, self.options = method, fill, options
        self.kinds, self.time_limit, self.random_state = kinds, time_limit, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        dataset = read(self._features(X, reset=True))
        fields = {"include": _ignored_numbers(dataset), **(self.options or {})}
        self._fit(dataset, self.method, **fields)
        return self

    def transform(self, X: Any) -> Any:
        frame = self._features(X, reset=False).copy()
        modelled = self._modelled(frame)
        missing = modelled.isna() | modelled.map(_is_marker)
        filled = self.model_.impute(modelled, fill=self.fill, on_unknown="ignore")
        for name in modelled.columns[missing.any()]:
            # A label that the fit did not see is no evidence, but it is not missing either.
            unseen = ~missing[name] & (filled[name] != modelled[name]).fillna(False)
            frame[name] = filled[name].where(~unseen.to_numpy(bool), modelled[name].array)
        return frame if self._had_names and _has_names(X) else frame.to_numpy(copy=True)


def _is_marker(value: Any) -> bool:
    return isinstance(value, str) and is_missing(value.strip(), DEFAULT_MISSING)
