"""A model's settings, and the layout that its first data fix."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _spec
from ._arrays import Array, as_numbers, cast, model_dtype, per_row
from ._common import thread_count
from ._labels import check_columns, check_rows, labels
from ._native import Model, check_settings

Data = tuple[Array, Array, Array | None, Array | None]
_TIME = np.dtype(np.float64)
_ZERO = np.zeros(())
# An `RLS` shapes these by its columns, and they may be complex, so they do not go by the table.
_PENALTY: dict[str, Any] = {"ridge": 0.0, "prior": None}
_TABLED = {name: row.default for name, row in _spec.SETTINGS.items() if row.is_for_arrays}
DEFAULTS = _TABLED | _PENALTY | {"threads": None}
_BY_NAME = [name for name in _TABLED if name not in _PENALTY]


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
        ridge, prior = found["settings"]["ridge"], found["settings"]["prior"]
        return cls(len(ridge), found["outputs"], table, prior.dtype, *names)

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

    def features_of(self, X: Any, *, strided: bool = False) -> tuple[Array, tuple[int, ...]]:
        """Rows to predict, and the leading axes of their results."""
        x = as_numbers(X, "X")
        is_row = x.ndim == 0 or (x.ndim == 1 and self.features != 1)
        self.check_names(labels(X, is_row), [])
        x = cast(_as_table(x, is_row, "X"), self.dtype, "X", strided=strided)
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
        # Calls on many steps read a strided X a block at a time.
        self.strided = not vector_is_row

    def layout(self) -> Layout:
        dtype = model_dtype(self.x, self.y, self.given_y)
        return Layout(self.x.shape[1], self.y.shape[1], self.target_table, dtype, *self.names)

    def data(self, layout: Layout) -> Data:
        layout.check_names(*self.names)
        x = cast(self.x, layout.dtype, "X", strided=self.strided)
        y = cast(self.y, layout.dtype, "y")
        time = per_row(self.time, len(x), _TIME, "time")
        return x, y, layout.weights_of(self.weights, len(x)), time


class Settings(dict[str, Any]):
    """The arguments of `RLS`, as they were given."""

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> "Settings":
        settings = cls({name: arguments[name] for name in DEFAULTS})
        features = 1
        if not isinstance(settings["ridge"], float):
            settings["ridge"] = copy.deepcopy(settings["ridge"])
            features = as_numbers(settings["ridge"], "ridge").size
        if settings["prior"] is None:
            check_settings(settings.plain(), settings._ridges(features))
            thread_count(settings["threads"])
        else:
            settings["prior"] = copy.deepcopy(settings["prior"])
            settings.start(settings.guess_layout(), timed=True)
        return settings

    @classmethod
    def of(cls, model: Model, layout: Layout) -> "Settings":
        found = model._describe()["settings"]
        ridge, prior = found["ridge"], layout.shaped(found["prior"], layout.features)
        return cls(
            DEFAULTS | {name: found[name] for name in _BY_NAME},
            ridge=ridge if len(set(ridge)) > 1 else max(ridge, default=0.0),
            prior=prior if np.any(prior) else None,
        )

    def replace(self, **changes: Any) -> "Settings":
        return Settings(self, **changes)

    def plain(self) -> dict[str, Any]:
        """Those that go by the table and are not the defaults, as the native code takes them."""
        return {
            name: plain_for_arrays(name, self[name])
            for name in _BY_NAME
            if self[name] is not DEFAULTS[name]
        }

    def guess_layout(self, features: int | None = None) -> Layout:
        """The layout that the ridge and the prior suggest, for a model that has seen no data."""
        ridge, prior = as_numbers(self["ridge"], "ridge"), self._prior()
        sizes = [len(array) for array in (ridge, prior) if array.ndim]
        features = max(sizes, default=1) if features is None else features
        dtype = np.dtype(np.complex128 if prior.dtype.kind == "c" else np.float64)
        return Layout(
            features, prior.shape[1] if prior.ndim > 1 else 1, prior.ndim > 1, dtype, [], []
        )

    def start(self, layout: Layout, *, timed: bool) -> Model:
        """A native model with these settings."""
        model = Model()
        ridges, priors = self._ridges(layout.features), self._priors(layout)
        model._start(self.plain(), layout, ridges, priors, timed)
        model._set_threads(thread_count(self["threads"]))
        return model

    def _ridges(self, features: int) -> list[float]:
        if isinstance(self["ridge"], float):
            return [self["ridge"]] * features
        ridge = cast(as_numbers(self["ridge"], "ridge"), _TIME, "ridge")
        if ridge.shape not in ((), (features,)):
            raise ValueError(f"ridge must be one value or {features}, not of shape {ridge.shape}")
        return ridge.tolist() if ridge.ndim else [float(ridge)] * features

    def _priors(self, layout: Layout) -> Array:
        """One for each feature and output, flat and of the model's type."""
        if self["prior"] is None:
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
        return _ZERO if self["prior"] is None else as_numbers(self["prior"], "prior")


def plain_for_arrays(name: str, value: Any) -> Any:
    """Arrays have no dates, so a length is a number."""
    if name == "half_life" and isinstance(value, str) and value == "auto":
        return value
    is_length = value is not None and _spec.SETTINGS[name].form == "Length"
    return _spec.number(name, value) if is_length else _spec.plain(name, value)


def _as_table(array: Array, is_row: bool, name: str) -> Array:
    if array.ndim > 2:
        raise ValueError(f"{name} must have one or two dimensions, not the shape {array.shape}")
    if array.ndim == 2:
        return array
    return array.reshape(1, array.size) if is_row else array.reshape(array.size, 1)
