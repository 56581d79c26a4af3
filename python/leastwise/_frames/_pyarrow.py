"""Arrow tables and record batches."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._arrays import Array
from .._native import plain_keys
from ._column import (
    NULL_INTEGER,
    Column,
    Holds,
    as_durations,
    as_flags,
    as_integers,
    coded,
    flat,
    times,
)

NAME = "pyarrow"

_TYPES = {
    Holds.REALS: ("floating", "null"),
    Holds.DECIMALS: ("decimal",),
    Holds.INTEGERS: ("integer",),
    Holds.FLAGS: ("boolean",),
    Holds.DATES: ("date", "timestamp"),
    Holds.DURATIONS: ("duration",),
    Holds.TEXT: ("string", "large_string", "string_view", "dictionary"),
}
_TESTS = [(getattr(pa.types, f"is_{name}"), kind) for kind in _TYPES for name in _TYPES[kind]]


def columns(frame: Any, exact: Collection[str]) -> list[tuple[str, Any]]:
    return list(zip(frame.column_names, frame.columns, strict=True))


def dtype(column: Any) -> Any:
    return column.type


def holds(column: Any, is_read: bool) -> Holds:
    dtype = column.type
    for is_such, kind in _TESTS:
        if is_such(dtype):
            return kind
    return Holds.OTHER


def numbers(column: Any) -> Array:
    doubles = column if pa.types.is_float64(column.type) else column.cast(pa.float64(), safe=False)
    return flat(doubles.to_numpy(zero_copy_only=False), np.float64)


def exact(column: Any, kind: Holds, /) -> Column:
    if pa.types.is_dictionary(column.type):
        # Its chunks may have different dictionaries, and those may hold nulls.
        column = _decoded(column)
        kind = holds(column, True)
    if kind is Holds.REALS:
        return numbers(column)
    if kind in (Holds.DATES, Holds.DURATIONS):
        column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
        zoned = bool(getattr(column.type, "tz", None))
        return times(_integers(column), column.type.unit, kind, zoned)
    if kind is Holds.INTEGERS:
        try:
            return _integers(column)
        except pa.ArrowInvalid:
            pass  # Integers beyond 64 bits go as digits.
    encoded = (column.cast(pa.string()) if kind is Holds.DECIMALS else column).dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return coded(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist(), kind)


def _decoded(column: Any) -> Any:
    values = _pickable(column.type.value_type)
    return column.cast(pa.dictionary(column.type.index_type, values)).cast(values)


def _pickable(dtype: Any) -> Any:
    """Arrow cannot pick rows out of string views."""
    return pa.large_string() if pa.types.is_string_view(dtype) else dtype


def _integers(column: Any) -> Array:
    filled = column.cast(pa.int64()).fill_null(NULL_INTEGER)
    return flat(filled.to_numpy(zero_copy_only=False), np.int64)


def _array(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        valid = pa.py_buffer(np.packbits(values == values, bitorder="little"))
        return pa.Array.from_buffers(
            pa.float64(), len(values), [valid, pa.py_buffer(flat(values, np.float64))]
        )
    return values if isinstance(values, pa.Array) else pa.array(values)


def append(frame: Any, results: list[tuple[str, Array]]) -> Any:
    for name, values in results:
        frame = frame.append_column(name, _array(values))
    return frame


def instants(column: Any) -> Any:
    return column


def take(frame: Any, rows: Array) -> Any:
    return frame.take(rows)


def keys(texts: Sequence[str | None], dtype: Any, numeric: bool) -> Any:
    column = pa.array(texts, pa.string())
    try:
        if dtype is not None:
            return _typed(texts, dtype.value_type if pa.types.is_dictionary(dtype) else dtype)
    except (pa.ArrowException, ValueError):
        pass  # Earlier frames had keys that the latest one's type cannot hold.
    integers = as_integers(texts) if numeric else None
    return column if integers is None else pa.array(integers)


def _typed(texts: Sequence[str | None], dtype: Any) -> Any:
    kind = holds(pa.nulls(0, dtype), True)
    if kind is Holds.FLAGS:
        return pa.array(as_flags(texts), dtype)
    if kind is Holds.DURATIONS:
        return pa.array(as_durations(texts, dtype.unit))
    return pa.array(texts if kind is Holds.TEXT else plain_keys(texts), pa.string()).cast(dtype)


def datetimes(values: Array, zoned: bool) -> Any:
    return pa.array(values, pa.timestamp("us", "UTC" if zoned else None), from_pandas=True)


def assemble(columns: dict[str, tuple[Any, Array | None]]) -> Any:
    def column(values: Any, picks: Array | None) -> Any:
        array = _array(values)
        if picks is None:
            return array
        return array.cast(_pickable(array.type)).take(picks).cast(array.type)

    return pa.table({name: column(*parts) for name, parts in columns.items()})
