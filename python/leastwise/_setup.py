"""A model's settings, and the layout that its first data fix."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, as_numbers, cast, model_dtype, per_row
from ._common import thread_count
from ._labels import check_columns, check_rows, labels
from ._native import Model

Data = tuple[Array, Array, Array | None, Array | None]
_TIME = np.dtype(np.float64)
_ZERO = np.zeros(())
# Asking an abstract class is slow, so it comes last.
_NUMBER_OR_NONE = (type(None), float, int, numbers.Real)
_FLAG = (bool, np.bool_)


class Layout(NamedTuple):
    """The shape, type and names of a model's columns."""

    features: int
    outputs: int
    target_table: bool
    dtype: np.dtype[Any]
    feature_names: list[str]
    target_names: list[str]

    @classmethod
    def of(cls, model: Model) -> "Layout":
        found = model._describe()
        table = found["target_table"] or found["outputs"] > 1
        names = found["feature_names"], found["target_names"]
        return cls(len(found["ridge"]), found["outputs"], table, found["prior"].dtype, *names)

    def shaped(self, values: Array, *leading: int) -> Any:
        """Flat results as an array with these axes, and then the outputs if y is a table."""
        array = (
            values.reshape(*leading, self.outputs) if self.target_table else values.reshape(leading)
        )
        return array.item() if array.ndim == 0 else array

    def covariances(self, values: Array, terms: int, *leading: int) -> Array:
        """Flat covariance matrices, which come output by output, with the outputs moved last."""
        matrices = np.moveaxis(values.reshape(*leading, self.outputs, terms, terms), -3, -1)
        return matrices if self.target_table else matrices[..., 0]

    def check_names(self, features: list[str], targets: list[str]) -> None:
        check_columns("X", features, self.feature_names)
        check_columns("y", targets, self.target_names)

    def features_of(self, X: Any) -> tuple[Array, tuple[int, ...]]:
        """Rows to predict, and the leading axes of their results."""
        x = as_numbers(X, "X")
        is_row = x.ndim == 0 or (x.ndim == 1 and self.features != 1)
        self.check_names(labels(X, is_row), [])
        x = cast(_as_table(x, is_row, "X"), self.dtype, "X")
        return x, () if is_row else (len(x),)

    def weights_of(self, weights: Any, rows: int) -> Array | None:
        return (
            None
            if weights is None
            else per_row(weights, rows, np.finfo(self.dtype).dtype, "weights")
        )


class Rows:
    """The arguments of a call that learns, as tables of numbers."""

    def __init__(self, X: Any, y: Any, weights: Any, time: Any, *, vector_is_row: bool) -> None:
        x, targets = as_numbers(X, "X"), as_numbers(y, "y")
        self.is_row = x.ndim == 0 or (x.ndim == 1 and vector_is_row)
        self.target_table = targets.ndim > (0 if self.is_row else 1)
        self.x, self.y = _as_table(x, self.is_row, "X"), _as_table(targets, self.is_row, "y")
        if not self.is_row:
            check_rows(X=X, y=y, weights=weights, time=time)
        self.names = labels(X, self.is_row), labels(y, self.is_row)
        self.given_y, self.weights, self.time = y, weights, time

    def layout(self) -> Layout:
        dtype = model_dtype(self.x, self.y, self.given_y)
        return Layout(self.x.shape[1], self.y.shape[1], self.target_table, dtype, *self.names)

    def data(self, layout: Layout) -> Data:
        layout.check_names(*self.names)
        x, y = cast(self.x, layout.dtype, "X"), cast(self.y, layout.dtype, "y")
        time = per_row(self.time, len(x), _TIME, "time")
        return x, y, layout.weights_of(self.weights, len(x)), time


class Settings(NamedTuple):
    """The arguments of `RLS`."""

    forgetting: float | None = None
    half_life: float | None = None
    ridge: Any = 0.0
    prior: Any = None
    lasting_ridge: bool = False
    intercept: bool = True
    window: float | None = None
    guard: bool = True
    threads: int | None = None

    @classmethod
    def of(cls, model: Model, layout: Layout) -> "Settings":
        found = model._describe()
        ridge, prior = found["ridge"], layout.shaped(found["prior"], layout.features)
        forgets = math.isfinite(found["half_life"])
        return cls(
            forgetting=found["forgetting"] if forgets and not found["from_half_life"] else None,
            half_life=found["half_life"] if forgets and found["from_half_life"] else None,
            ridge=ridge if len(set(ridge)) > 1 else max(ridge, default=0.0),
            prior=prior if np.any(prior) else None,
            **{name: found[name] for name in ("lasting_ridge", "intercept", "window", "guard")},
        )

    def guess_layout(self, features: int | None = None) -> Layout:
        """The layout that the ridge and the prior suggest, for a model that has seen no data."""
        ridge, prior = as_numbers(self.ridge, "ridge"), self._prior()
        sizes = [len(array) for array in (ridge, prior) if array.ndim]
        features = max(sizes, default=1) if features is None else features
        dtype = np.dtype(np.complex128 if prior.dtype.kind == "c" else np.float64)
        return Layout(
            features, prior.shape[1] if prior.ndim > 1 else 1, prior.ndim > 1, dtype, [], []
        )

    def start(self, layout: Layout, *, timed: bool) -> Model:
        """A native model with these settings."""
        ridges, priors, window = self._ridges(layout.features), self._priors(layout), self.window
        if window is not None and not timed and not (1 <= window < 2**63 and window % 1 == 0):
            raise ValueError(f"without times, window must be a whole number of steps, not {window}")
        steps = None if window is None or timed else int(window)
        model = Model()
        model._start(self, layout, (ridges, priors), (steps, window if timed else None))
        model._set_threads(thread_count(self.threads))
        return model

    def check(self) -> None:
        for name in ("forgetting", "half_life", "window"):
            if not isinstance(value := getattr(self, name), _NUMBER_OR_NONE):
                raise TypeError(f"{name} must be a number, not {value!r}")
        for name in ("lasting_ridge", "intercept", "guard"):
            if not isinstance(value := getattr(self, name), _FLAG):
                raise TypeError(f"{name} must be True or False, not {value!r}")
        self.start(self.guess_layout(), timed=True)

    def _ridges(self, features: int) -> list[float]:
        if isinstance(self.ridge, float):
            return [self.ridge] * features
        ridge = cast(as_numbers(self.ridge, "ridge"), _TIME, "ridge")
        if ridge.shape not in ((), (features,)):
            raise ValueError(f"ridge must be one value or {features}, not of shape {ridge.shape}")
        return ridge.tolist() if ridge.ndim else [float(ridge)] * features

    def _priors(self, layout: Layout) -> Array:
        """One for each feature and output, flat and of the model's type."""
        if self.prior is None:
            return np.zeros(layout.features * layout.outputs, layout.dtype)
        prior, shape = self._prior(), (layout.features, layout.outputs)
        if prior.shape not in ((), shape[:1], shape):
            raise ValueError(
                f"prior must be one value or of shape {shape[:1]} or {shape}, not {prior.shape}"
            )
        priors = np.empty(shape, prior.dtype)
        priors.T[...] = prior.T
        return cast(priors, layout.dtype, "prior").ravel()

    def _prior(self) -> Array:
        return _ZERO if self.prior is None else as_numbers(self.prior, "prior")


def _as_table(array: Array, is_row: bool, name: str) -> Array:
    if array.ndim > 2:
        raise ValueError(f"{name} must have one or two dimensions, not the shape {array.shape}")
    if array.ndim == 2:
        return array
    return array.reshape(1, array.size) if is_row else array.reshape(array.size, 1)
