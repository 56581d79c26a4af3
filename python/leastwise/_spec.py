"""The arguments of `Regression`, in the plain forms that the native code takes."""

import datetime
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._arrays import as_numbers
from ._common import whole

Names = str | Iterable[str]
Length = float | str | datetime.timedelta | np.timedelta64
Lags = Mapping[str, int | Iterable[int]]

DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("x", "time", "weight", "delay", "forgetting", "half_life", "window")),
    **{name: [] for name in ("y", "by", "lags", "ridge", "prior")},
    **{"min_rows": 0, "batch_size": 1, "lasting_ridge": False, "intercept": True, "guard": True},
}
_MOST_LAGS = 2**14


def plain(given: Mapping[str, Any]) -> dict[str, Any]:
    for name in ("lasting_ridge", "intercept", "guard"):
        if not isinstance(given[name], bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not {given[name]!r}")
    for name, kind, noun in (
        ("time", str, "a column's name"),
        ("weight", str, "a column's name"),
        ("forgetting", numbers.Real, "a number"),
        ("lags", Mapping, "a dict such as {'y': 2, 'u': [0, 3]}"),
    ):
        if not (given[name] is None or isinstance(given[name], kind)):
            raise TypeError(f"{name} must be {noun}, not {given[name]!r}")
    ridge = _reals("ridge", given["ridge"])
    return {name: given[name] for name in DEFAULTS} | {
        "y": _names("y", given["y"]),
        "x": None if given["x"] is None else _names("x", given["x"]),
        "by": [] if given["by"] is None else _names("by", given["by"]),
        "lags": [(name, _lags(lags)) for name, lags in (given["lags"] or {}).items()],
        "min_rows": whole("min_rows", given["min_rows"], 0),
        "batch_size": whole("batch_size", given["batch_size"], 1),
        "ridge": [] if ridge == [0] else ridge,
        "prior": [] if given["prior"] is None else _reals("prior", given["prior"]),
        **{name: length(name, given[name]) for name in ("delay", "half_life", "window")},
    }


def length(name: str, value: Any) -> Any:
    """A number, or a duration as text."""
    if isinstance(value, datetime.timedelta) and not hasattr(value, "to_timedelta64"):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    if isinstance(value, datetime.timedelta | np.timedelta64):
        exact = value if isinstance(value, np.timedelta64) else value.to_timedelta64()  # type: ignore[attr-defined]
        return f"{int(exact.astype('m8[ns]', casting='same_kind').astype(np.int64))}ns"
    if value is None or isinstance(value, str | numbers.Real):
        return value
    raise TypeError(f"{name} must be a number or a duration such as '60d', not {value!r}")


def _names(role: str, names: Any) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{role} must be a column's name or a list of names")
    return listed


def _lags(lags: Any) -> list[int]:
    if isinstance(lags, Iterable):
        return [whole("a lag", lag, 0) for lag in lags]
    if whole("a count of lags", lags, 1) > _MOST_LAGS:
        raise ValueError(f"there can be at most {_MOST_LAGS} lags, not {lags}")
    return list(range(1, lags + 1))


def _reals(name: str, values: Any) -> list[float]:
    array = as_numbers(values, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real")
    return [float(value) for value in array.ravel()]
