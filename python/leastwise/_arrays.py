"""Turning whatever users have into arrays of numbers."""

import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Single precision holds every integer up to this.
_WHOLE_IN_SINGLE = 2**24


def as_numbers(values: Any, name: str) -> Array:
    """An array of booleans or numbers, with NaN for missing values. Arrays are not copied."""
    if type(values) is np.ndarray and values.dtype.kind in "biufc":
        return values
    _check_polars_types(values, name)
    values = unmasked(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(_describe_ragged(values, name)) from error
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        # NumPy has turned the numbers beside the text into text too.
        array = np.asarray(values, dtype=object)
    return array if array.dtype.kind in "biufc" else _from_objects(array, name)


def unmasked(values: Any, name: str) -> Any:
    """The values with NaN for any that are masked. NumPy drops the masks of a list's items."""
    if (masked := sys.modules.get("numpy.ma")) is None:
        return values
    if isinstance(values, masked.MaskedArray):
        return np.where(masked.getmaskarray(values), np.nan, as_numbers(values.data, name))
    is_list = isinstance(values, list | tuple)
    if is_list and any(issubclass(kind, masked.MaskedArray) for kind in set(map(type, values))):
        return [unmasked(item, name) for item in values]
    return values


def cast(array: Array, dtype: np.dtype[Any], name: str, *, in_blocks: bool = False) -> Array:
    """The array in this type, aligned, and contiguous in either order.

    A view that is not contiguous is left as it is, if it will be read `in_blocks`.
    """
    flags = array.flags
    is_contiguous = flags.c_contiguous or flags.f_contiguous
    if array.dtype == dtype and flags.aligned and is_contiguous:
        return array
    if array.dtype.kind == "c" and dtype.kind != "c":
        advice = ". Start from complex data to get a complex model" if name in ("X", "y") else ""
        raise TypeError(f"{name} is complex, but must be real here{advice}")
    if in_blocks and not is_contiguous:
        return array
    if name in ("X", "y") and dtype.char in "fF" and array.dtype.kind in "iu":
        _check_held_in_single(array, name, dtype)
    # A value that overflows becomes infinite, and is then reported with its row and column.
    with np.errstate(over="ignore"):
        return array.astype(dtype, order="F" if flags.f_contiguous else "C")


def per_row(values: Any, rows: int, dtype: np.dtype[Any], name: str) -> Array | None:
    """Weights or times: one for each row, or one for all."""
    if values is None:
        return None
    array = as_numbers(values, name)
    if array.ndim > 1:
        raise ValueError(f"{name} must have one value a row, not the shape {array.shape}")
    result = cast(np.full(rows, array) if array.ndim == 0 else array, dtype, name)
    if name == "time":
        _check_times_kept(np.asarray(values), result)
    return result


def _check_times_kept(given: Array, times: Array) -> None:
    """Refuses integers and decimals that floats would run together."""
    if given.dtype.kind in "iuO" and np.any(np.abs(times) >= 2.0**53):
        raise ValueError("time has integers too large to tell apart. Subtract the first time")
    if given.dtype == object and given.ndim:
        ties = np.flatnonzero(times[1:] == times[:-1])
        if np.any(given[ties] != given[ties + 1]):
            raise ValueError("time has decimals too long to tell apart. Subtract the first time")


def model_dtype(X: Array, y: Array, given_y: Any) -> np.dtype[Any]:
    """The type of a model whose first data are these. Python floats take the precision of X."""
    is_single = X.dtype.char in "efF" and (y.dtype.char not in "dDgG" or _is_plain(given_y))
    is_single = is_single and not _lost_in_single(y).size
    if "c" in (X.dtype.kind, y.dtype.kind):
        return np.dtype(np.complex64 if is_single else np.complex128)
    return np.dtype(np.float32 if is_single else np.float64)


def _lost_in_single(array: Array) -> Array:
    """The whole numbers in the array that single precision would change."""
    if array.dtype.kind == "c" or array.dtype.char in "?bBhHef":
        return np.empty(0)
    large = array[np.abs(array.astype(float)) > _WHOLE_IN_SINGLE]
    with np.errstate(over="ignore", invalid="ignore"):
        lost: Array = large[
            (large % 1 == 0) & (large.astype(np.float32).astype(large.dtype) != large)
        ]
    return lost


def _check_held_in_single(array: Array, name: str, dtype: np.dtype[Any]) -> None:
    if (lost := _lost_in_single(array)).size:
        raise ValueError(
            f"{name} has the integer {lost[0]}, which this {dtype} model cannot hold. Start from "
            "data in double precision"
        )


def _is_plain(values: Any) -> bool:
    return isinstance(values, float | complex | list | tuple)


def _check_polars_types(values: Any, name: str) -> None:
    """Polars would turn dates beside numbers into numbers, and numbers beside text into text."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(values, polars.DataFrame):
        return
    for column, (label, dtype) in enumerate(values.schema.items()):
        if not (dtype.is_numeric() or dtype in (polars.Boolean, polars.Null)):
            raise TypeError(f"row 0, column {column} of {name}: {label!r} is {dtype}, not numbers")


def _describe_ragged(values: Any, name: str) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in values]
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            return f"row {row} of {name} has {length} values, but row 0 has {lengths[0]}"
    return f"{name} is not a table of numbers"


def _from_objects(array: Array, name: str) -> Array:
    absent = getattr(sys.modules.get("pandas"), "NA", None)
    converted: list[complex] = []
    for index, value in np.ndenumerate(array):
        if value is None or value is absent:
            converted.append(np.nan)
        elif isinstance(value, numbers.Number | np.bool_) and not isinstance(value, np.timedelta64):
            kind: Any = complex if isinstance(value, complex | np.complexfloating) else float
            try:
                converted.append(kind(value))
            except OverflowError:
                converted.append(np.inf)
        else:
            place = ", ".join(f"{axis} {i}" for axis, i in zip(_AXES, index, strict=False))
            shown = f"{value!r:.60}"
            raise TypeError(f"{place + ' of ' if place else ''}{name}: {shown} is not a number")
    return np.array(converted).reshape(array.shape)


_AXES = ("row", "column")
