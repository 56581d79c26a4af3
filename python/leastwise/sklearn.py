"""Recursive least squares as scikit-learn estimators.

Unlike `leastwise.RLS`, they follow scikit-learn's rules: X is a table, NaN is an error, and there
is always a prediction, with 0 for any coefficient that is undetermined.
"""

import copy
import numbers
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._rls import RLS
from ._setup import Layout

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_random_state, check_scalar
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    message = "leastwise.sklearn needs scikit-learn 1.6 or later: pip install -U scikit-learn"
    raise ImportError(message) from error

__all__ = ["RLSClassifier", "RLSRegressor"]

_Self = TypeVar("_Self", bound="_Estimator")
_DTYPES = [np.float64, np.float32]


class _Estimator(BaseEstimator):
    model_: RLS

    def __init__(
        self,
        ridge: ArrayLike = 1.0,
        *,
        forgetting: float | None = None,
        half_life: float | None = None,
        lasting_ridge: bool = False,
        intercept: bool = True,
        guard: bool = True,
        lift: int | None = None,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.ridge = ridge
        self.forgetting = forgetting
        self.half_life = half_life
        self.lasting_ridge = lasting_ridge
        self.intercept = intercept
        self.guard = guard
        self.lift = lift
        self.random_state = random_state
        self.threads = threads

    def fit(
        self: _Self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Forget all earlier rows, and learn these in order."""
        return self._attempt(X, y, sample_weight, afresh=True)

    def _attempt(self: _Self, X: Any, y: Any, weights: Any, *, afresh: bool, **more: Any) -> _Self:
        """Learn the rows or, if they are bad, stay as before."""
        before = dict(vars(self))
        try:
            X, y = validate_data(self, X, y, reset=afresh, dtype=_DTYPES, **self._y_checks)
            if weights is not None:
                weights = check_array(
                    np.full(len(X), weights) if np.isscalar(weights) else weights,
                    ensure_2d=False,
                    input_name="sample_weight",
                )
                if afresh and not np.any(weights):
                    raise ValueError("every sample_weight is zero, so there is nothing to fit")
            if afresh:
                self._start(X.shape[1])
            self._learn(self._lifted(X), y, weights, afresh=afresh, **more)
        except (ValueError, TypeError):
            self.__dict__ = before
            raise
        return self

    def _start(self, features: int) -> None:
        settings = {
            name: value
            for name, value in self.get_params().items()
            if name not in ("lift", "random_state")
        }
        self.model_, self.projection_ = RLS(**settings), None
        if self.lift is not None:
            check_scalar(self.lift, "lift", numbers.Integral, min_val=1)
            # The last row is the offsets. Nothing here depends on the data, or on the order of its
            # rows.
            normal = check_random_state(self.random_state).normal(size=(features + 1, self.lift))
            self.projection_ = normal / np.sqrt(features * self.lift)

    def _lifted(self, X: Array) -> Array:
        if self.projection_ is None:
            return X
        return np.asarray(np.maximum(X @ self.projection_[:-1] + self.projection_[-1], 0))

    def _outputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        layout = self.model_._fitted()
        x, axes = layout.features_of(
            self._lifted(validate_data(self, X, reset=False, dtype=_DTYPES))
        )
        return np.asarray(layout.shaped(self.model_._predict(x, False), *axes))


class RLSRegressor(RegressorMixin, _Estimator):
    """Ridge regression that learns row by row, and can forget.

    Without forgetting, ``RLSRegressor(ridge=alpha)`` equals ``Ridge(alpha)``, however the rows are
    cut into calls to `partial_fit`.

    Parameters
    ----------
    ridge : float or array_like, default 1
    forgetting, half_life, lasting_ridge, intercept, guard, threads
        As in `leastwise.RLS`.
    lift : int, optional
        Fit on this many random ReLU features of X, which makes the model non-linear. X should have
        columns of similar scale.
    random_state : int, RandomState or None, default 0
        The seed of those features.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    model_ : leastwise.RLS
        The model itself, with its statistics.

    Examples
    --------
    >>> from leastwise.sklearn import RLSRegressor
    >>> model = RLSRegressor(ridge=0).partial_fit([[0], [1]], [1, 3]).partial_fit([[2]], [5])
    >>> model.predict([[10]]).round(6)
    array([21.])
    """

    _y_checks = {"multi_output": True, "y_numeric": True}

    def partial_fit(
        self: _Self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Learn the rows after those so far."""
        return self._attempt(X, y, sample_weight, afresh=not hasattr(self, "model_"))

    def predict(self, X: ArrayLike) -> Array:
        """Predict the rows."""
        return self._outputs(X)

    @property
    def coef_(self) -> Array:
        return self.model_.coef.T

    @property
    def intercept_(self) -> Any:
        return self.model_.intercept

    def _learn(self, X: Array, y: Array, weights: Array | None, *, afresh: bool) -> None:
        self.model_.partial_fit(X, y.astype(X.dtype) if afresh else y, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class RLSClassifier(ClassifierMixin, _Estimator):
    """A ridge classifier that learns row by row, and takes new classes at any time.

    Without forgetting, ``RLSClassifier(ridge=alpha)`` equals ``RidgeClassifier(alpha)`` in whatever
    order the rows come, so learning class by class equals learning them together.

    Parameters
    ----------
    ridge, forgetting, half_life, lasting_ridge, intercept, guard, lift, random_state, threads
        As in `RLSRegressor`.

    Attributes
    ----------
    classes_ : ndarray
        The classes so far, sorted.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes

    Examples
    --------
    >>> from leastwise.sklearn import RLSClassifier
    >>> model = RLSClassifier().partial_fit([[0, 1], [0, 2]], ["up", "up"])
    >>> model.partial_fit([[1, 0], [2, 0]], ["right", "right"]).predict([[3, 1]]).tolist()
    ['right']
    """

    _y_checks: dict[str, bool] = {}
    classes_: Array

    def partial_fit(
        self: _Self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> _Self:
        """Learn the rows after those so far. `classes` may name classes ahead of their rows."""
        afresh = not hasattr(self, "model_")
        return self._attempt(X, y, sample_weight, afresh=afresh, classes=classes)

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's score or, for two classes, the second one's."""
        scores = self._outputs(X)[:, self._scored()]
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
        )

    @property
    def coef_(self) -> Array:
        return self.model_.coef.T[self._scored()]

    @property
    def intercept_(self) -> Array:
        return np.asarray(self.model_.intercept[self._scored()])

    def _scored(self) -> slice:
        return slice(2 if len(self.classes_) == 2 else 1, None)

    def _learn(
        self, X: Array, y: Array, weights: Array | None, *, afresh: bool, classes: Any = None
    ) -> None:
        # Each class has an output whose target is 1 for its rows and -1 for the others. Output 0 is
        # that of a class with no rows, so a new class starts as a copy of it.
        check_classification_targets(y)
        known = [] if afresh else [self.classes_]
        self.classes_ = unique_labels(y, *known, *([] if classes is None else [classes]))
        if known and len(self.classes_) > len(known[0]):
            picks = np.zeros(len(self.classes_) + 1, dtype=int)
            picks[1 + np.searchsorted(self.classes_, known[0])] = np.arange(1, len(known[0]) + 1)
            self.model_ = copy.copy(self.model_)
            self.model_._select_outputs(picks.tolist())
            self.model_._layout = Layout.of(self.model_)
        targets = np.full((len(y), len(self.classes_) + 1), -1, dtype=X.dtype)
        targets[np.arange(len(y)), 1 + np.searchsorted(self.classes_, y)] = 1
        self.model_.partial_fit(X, targets, weights)
