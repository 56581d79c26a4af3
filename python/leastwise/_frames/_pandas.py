"""pandas frames. The named levels of an index count as columns of keys or times."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import Array
from ._column import NANOSECONDS, NULL_INTEGER, Column, Holds, as_integers, categories, flat

NAME = "pandas"

_KINDS = {"f": Holds.REALS, "i": Holds.INTEGERS, "u": Holds.INTEGERS, "b": Holds.FLAGS}
_KINDS |= dict.fromkeys("Mm", Holds.DATES) | {"c": Holds.OTHER}
_OBJECTS = dict.fromkeys(("floating", "mixed-integer-float", "decimal", "empty"), Holds.REALS)
_OBJECTS |= dict.fromkeys(("date", "datetime", "datetime64"), Holds.DATES)
_OBJECTS |= {"integer": Holds.INTEGERS, "boolean": Holds.FLAGS}


def columns(frame: Any, exact: Collection[str]) -> list[tuple[str, Any]]:
    named = (name for name in frame.index.names if name in exact and name not in frame)
    levels = [(name, pd.Series(frame.index.get_level_values(name))) for name in named]
    return [(str(name), column) for name, column in frame.items()] + levels


def dtype(column: Any) -> Any:
    is_flags = column.dtype == object and holds(column, True) is Holds.FLAGS
    return pd.BooleanDtype() if is_flags else column.dtype


def holds(column: Any, is_read: bool) -> Holds:
    if column.dtype.kind in _KINDS:
        return _KINDS[column.dtype.kind]
    if not is_read:
        return Holds.TEXT
    return _OBJECTS.get(pd.api.types.infer_dtype(column, skipna=True), Holds.TEXT)


def numbers(column: Any) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return flat(column.to_numpy(), np.float64)
    return flat(column.to_numpy(np.float64, na_value=np.nan), np.float64)


def exact(column: Any, holds: Holds) -> Column:
    if holds is Holds.REALS:
        return numbers(column)
    if holds is Holds.DATES:
        return _instants(column)
    if holds is Holds.INTEGERS and isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        return flat(column.to_numpy(), np.int64)
    if holds is Holds.INTEGERS and all(abs(int(value)) < 2**63 for value in _ends(column)):
        return flat(column.astype("Int64").to_numpy(np.int64, na_value=NULL_INTEGER), np.int64)
    codes, labels = column.factorize()
    return categories(codes, labels.tolist())


def _ends(column: Any) -> list[Any]:
    known = column.dropna()
    return [known.min(), known.max()] if len(known) else []


def _instants(column: Any) -> Column:
    if column.dtype.kind == "m":
        values, zoned = pd.TimedeltaIndex(column).to_numpy(), False
    else:
        index = pd.DatetimeIndex(column)
        zoned = index.tz is not None
        values = (index.tz_convert(None) if zoned else index).to_numpy()
    unit = NANOSECONDS[np.datetime_data(values.dtype)[0]]
    return flat(values.view(np.int64), np.int64), unit, zoned


def append(frame: Any, results: list[tuple[str, Array]]) -> Any:
    joined = pd.concat([frame, pd.DataFrame(dict(results), frame.index, copy=False)], axis=1)
    joined.attrs = frame.attrs
    return joined


def keys(texts: Sequence[str | None], dtype: Any, numeric: bool) -> Any:
    column, integers = pd.Series(texts, dtype=object), as_integers(texts) if numeric else None
    try:
        if isinstance(dtype, pd.CategoricalDtype):
            values = keys(texts, dtype.categories.dtype, True)
            known = values.dropna().isin(dtype.categories).all()
            return values.astype(dtype if known else "category")
        if dtype is not None and dtype.kind == "b":
            return column.map({"true": True, "false": False}).astype(
                "boolean" if None in texts else dtype
            )
        if dtype is not None and dtype.kind == "M":
            return pd.to_datetime(column, format="ISO8601").astype(dtype)
        if dtype is not None and dtype.kind in "iuf":
            return column.astype(dtype)
    except (TypeError, ValueError):
        pass  # Earlier frames had keys that the latest one's type cannot hold.
    if integers is None:
        return pd.Series(texts)
    return pd.Series(integers, dtype="Int64" if None in texts else None)


def assemble(columns: dict[str, tuple[Any, Array | None]]) -> Any:
    def column(values: Any, picks: Array | None) -> Any:
        series = pd.Series(values)
        return series if picks is None else series.take(picks).reset_index(drop=True)

    return pd.DataFrame({name: column(*parts) for name, parts in columns.items()})
