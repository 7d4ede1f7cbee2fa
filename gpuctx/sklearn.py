"""Estimators for scikit-learn. They take arrays and dataframes, with text and missing values.

Given an array on a GPU, they give their numbers back there.
"""

import numbers
from typing import Any, Self

import numpy as np

from gpuctx.context.context import Context
from gpuctx.errors import InputError
from gpuctx.prediction.classifier import classifier
from gpuctx.prediction.encoding import Encoding
from gpuctx.roughsets.greedy import reduct
from gpuctx.runtime.backend import HOST, Array, Place, adopted, is_array, place_of, to_host
from gpuctx.runtime.fallback import falls_back
from gpuctx.selection.preparation import prepare
from gpuctx.sources.source import source_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.metrics import accuracy_score
    from sklearn.utils import Tags, _safe_indexing, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        _check_feature_names_in,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError("gpuctx.sklearn needs scikit-learn; install gpuctx[sklearn]") from error

__all__ = ["EvidenceClassifier", "EvidenceEncoder", "ReductSelector"]


def _place(data: Any) -> Place:
    return place_of(array) if is_array(array := adopted(data)) else HOST


def _on_host(data: Any) -> Any:
    """scikit-learn's own checks and scores take no device arrays."""
    return data if _place(data) == HOST else to_host(adopted(data))


class _Estimator(BaseEstimator):  # type: ignore[misc]
    nominal: Any
    backend: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def _in_fitted_order(self, X: Any) -> Any:
        """Match a dataframe's columns by name, where scikit-learn would insist on their order."""
        check_is_fitted(self)
        fitted = list(getattr(self, "feature_names_in_", ()))
        given = list(getattr(X, "column_names", getattr(X, "columns", ())))
        if given != fitted and len(given) == len(fitted) and set(given) == set(fitted):
            return _safe_indexing(X, fitted, axis=1)
        return X

    def _context(self, X: Any, labels: np.ndarray | None = None) -> Any:
        """Return rows to fit to, or with no labels, new ones."""
        X = self._in_fitted_order(X) if labels is None else X
        is_plain = _place(X) == HOST and not hasattr(X, "columns")
        checks = {"skip_check_array": not is_plain, "reset": labels is not None}
        X = validate_data(self, X, dtype=None, ensure_all_finite=False, **checks)
        names = _check_feature_names_in(self).tolist()
        nominal = []
        for given in np.atleast_1d(np.array(() if self.nominal is None else self.nominal, object)):
            is_position = isinstance(given, numbers.Integral) and not isinstance(given, bool)
            if not (isinstance(given, str) or (is_position and 0 <= given < len(names))):
                raise InputError(f"nominal takes columns' names or positions, not {given!r}")
            nominal.append(names[given] if is_position else given)
        if labels is None:  # what was fitted knows how to read them
            return source_of(X, names)
        return Context(X, labels, names=names, nominal=nominal, backend=self.backend)

    def _labelled(self, X: Any, y: Any) -> tuple[Context, np.ndarray]:
        """Return a context whose decision is each label's position in `classes_`, and those."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = column_or_1d(_on_host(y), warn=True)
        if y.dtype == object and len({type(label) for label in y}) > 1:
            raise InputError("y has missing labels, or labels of several types; drop or mend them")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._context(X, labels), labels


class EvidenceClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`gpuctx.classifier` as an estimator. The fitted one is `classifier_`.

    Args:
        nominal: Columns of numbers to treat as labels, by name or position.
        backend: `"cpu"`, `"cuda"` or `"auto"`.
    """

    def __init__(self, nominal: Any = (), backend: str = "auto") -> None:
        self.nominal, self.backend = nominal, backend

    def fit(self, X: Any, y: Any) -> Self:
        self.classifier_ = classifier(self._labelled(X, y)[0])
        return self

    def predict_proba(self, X: Any) -> Array:
        context = self._context(X)
        chances = self.classifier_.predict_proba(context)
        if len(self.classes_) > 2:
            return chances
        return place_of(chances).xp.concat([1 - chances, chances], axis=1)[:, : len(self.classes_)]

    def predict(self, X: Any) -> Array:
        context = self._context(X)
        labels = np.asarray(self.classes_[to_host(self.classifier_.predict(context))])
        return _place(X).put(labels) if labels.dtype.kind in "biuf" else labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        y, predicted, sample_weight = map(_on_host, (y, self.predict(X), sample_weight))
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


class EvidenceEncoder(TransformerMixin, _Estimator):  # type: ignore[misc]
    """Replaces each value by its weight of evidence, ln LS. Numbers are first cut into intervals.

    Two classes give a column for each attribute, about the second class. More give one for each
    attribute and class. A value that was never seen becomes 0.

    `fit_transform` weighs each row by the other folds alone, so that its own label cannot leak
    into its features. It therefore differs from `fit` followed by `transform`.

    Args:
        cv: The number of folds.
        random_state: Seeds the folds.
        nominal: Columns of numbers to treat as labels, by name or position.
        backend: `"cpu"`, `"cuda"` or `"auto"`.
    """

    def __init__(
        self, cv: int = 5, random_state: Any = 0, nominal: Any = (), backend: str = "auto"
    ) -> None:
        self.cv, self.random_state, self.nominal, self.backend = cv, random_state, nominal, backend

    @falls_back
    def fit(self, X: Any, y: Any) -> Self:
        self.encoding_ = Encoding.of(self._labelled(X, y)[0])
        return self

    @falls_back
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        context, labels = self._labelled(X, y)
        self.encoding_ = Encoding.of(context)
        seed = int(check_random_state(self.random_state).randint(2**31))
        return _place(X).put(self.encoding_.out_of_fold(context, labels, self.cv, seed))

    @falls_back
    def transform(self, X: Any) -> Array:
        context = self._context(X)
        return _place(X).put(self.encoding_.encode(context))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        if len(self.classes_) > 2:
            names = [f"{name}_{label}" for name in names for label in self.classes_]
        return np.asarray(names, object)


class ReductSelector(SelectorMixin, _Estimator):  # type: ignore[misc]
    """Keeps the columns of a reduct, found with numbers cut and ids set aside.

    Args:
        measure: What the columns must keep: `"dependency"` or `"entropy"`.
        epsilon: The share of it that may be lost.
        nominal: Columns of numbers to treat as labels, by name or position.
        backend: `"cpu"`, `"cuda"` or `"auto"`.
    """

    def __init__(
        self,
        measure: str = "dependency",
        epsilon: float = 0.0,
        nominal: Any = (),
        backend: str = "auto",
    ) -> None:
        self.measure, self.epsilon, self.nominal, self.backend = measure, epsilon, nominal, backend

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @falls_back
    def fit(self, X: Any, y: Any) -> Self:
        context, _ = self._labelled(X, y)
        classes = prepare(context, cut_decisions=False).informative
        self.reduct_ = reduct(classes, measure=self.measure, epsilon=self.epsilon)
        self.support_ = np.isin(context.attributes, self.reduct_)
        return self

    def transform(self, X: Any) -> Any:
        if (place := _place(X)) == HOST and not hasattr(X, "columns"):
            return super().transform(X)
        X = validate_data(self, self._in_fitted_order(X), skip_check_array=True, reset=False)
        if place != HOST:
            return place.xp.take(adopted(X), place.put(np.flatnonzero(self.support_)), axis=1)
        # A dataframe stays one: its columns may have no type in common.
        return _safe_indexing(X, np.flatnonzero(self.support_).tolist(), axis=1)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_
