"""Arrow tables and record batches."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._arrays import Array
from .._native import ArrowColumns, plain_keys
from ._column import (
    NULL_INTEGER,
    Column,
    Holds,
    arrow_batches,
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
        return times(_integers(column), column.type.unit, kind, getattr(column.type, "tz", None))
    if kind is Holds.INTEGERS:
        try:
            return _integers(column)
        except pa.ArrowInvalid:
            pass  # Integers beyond 64 bits go as digits.
    if not len(column):
        return coded([], [], kind)  # PyArrow 16 cannot join no chunks of a dictionary.
    encoded = (column.cast(pa.string()) if kind is Holds.DECIMALS else column).dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return coded(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist(), kind)


def _decoded(column: Any) -> Any:
    values = column.type.value_type
    if not pa.types.is_string_view(values):
        return column.cast(values)
    # PyArrow cannot cast string views before version 18, or pick rows out of them.
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    texts = (pa.array(chunk.dictionary.to_pylist(), pa.large_string()) for chunk in chunks)
    decoded = [labels.take(chunk.indices) for labels, chunk in zip(texts, chunks, strict=True)]
    return pa.chunked_array(decoded, pa.large_string())


def _integers(column: Any) -> Array:
    filled = column.cast(pa.int64()).fill_null(NULL_INTEGER)
    return flat(filled.to_numpy(zero_copy_only=False), np.int64)


def _array(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return pa.record_batch(ArrowColumns([flat(values, np.float64)])).column(0)
    return values if isinstance(values, pa.Array) else pa.array(values)


def append(frame: Any, results: list[tuple[str, Array]]) -> Any:
    fields = [*frame.schema, *(pa.field(name, pa.float64()) for name, _ in results)]
    batches = [pa.record_batch(batch) for _, batch in arrow_batches(results)]
    arrays = [*frame.columns, *(column for batch in batches for column in batch.columns)]
    return type(frame).from_arrays(arrays, schema=pa.schema(fields, frame.schema.metadata))


def instants(column: Any) -> Any:
    return column.cast(pa.string()) if pa.types.is_time(column.type) else column


def take(frame: Any, rows: Array) -> Any:
    taken = [_take(column, rows) for column in frame.columns]
    return type(frame).from_arrays(taken, schema=frame.schema)


def _take(column: Any, rows: Array) -> Any:
    try:
        return column.take(rows)
    except pa.ArrowNotImplementedError:
        # Views of text or bytes, even within a list or a struct, can only be sliced.
        whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        return pa.concat_arrays([whole.slice(run[0] if len(run) else 0, len(run)) for run in runs])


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
    if kind is Holds.TEXT:
        return pa.array(texts, dtype)
    return pa.array(plain_keys(texts), pa.string()).cast(dtype)


def datetimes(values: Array, zone: str | None) -> Any:
    return pa.array(values, pa.timestamp("us", zone), from_pandas=True)


def assemble(columns: dict[str, tuple[Any, Array | None]]) -> Any:
    def column(values: Any, picks: Array | None) -> Any:
        array = _array(values)
        if picks is None:
            return array
        if pa.types.is_string_view(array.type):
            return pa.array(np.array(array.to_pylist(), object)[picks].tolist(), array.type)
        return array.take(picks)

    return pa.table({name: column(*parts) for name, parts in columns.items()})
