"""Arrow tables and record batches."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._arrays import Array
from ._column import NANOSECONDS, NULL_INTEGER, Column, Holds, as_integers, categories, flat

NAME = "pyarrow"

_TESTS = {
    Holds.REALS: ("floating", "decimal", "null"),
    Holds.INTEGERS: ("integer",),
    Holds.FLAGS: ("boolean",),
    Holds.DATES: ("date", "timestamp", "duration"),
    Holds.TEXT: ("string", "large_string", "string_view", "dictionary"),
}


def columns(frame: Any, exact: Collection[str]) -> list[tuple[str, Any]]:
    return list(zip(frame.column_names, frame.columns, strict=True))


def dtype(column: Any) -> Any:
    return column.type


def holds(column: Any, is_read: bool) -> Holds:
    for kind, names in _TESTS.items():
        if any(getattr(pa.types, f"is_{name}")(column.type) for name in names):
            return kind
    return Holds.OTHER


def numbers(column: Any) -> Array:
    return flat(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.float64)


def exact(column: Any, holds: Holds) -> Column:
    if holds is Holds.REALS:
        return numbers(column)
    if holds is Holds.DATES:
        column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
        zoned = bool(getattr(column.type, "tz", None))
        return _integers(column), NANOSECONDS[column.type.unit], zoned
    if holds is Holds.INTEGERS:
        try:
            return _integers(column)
        except pa.ArrowInvalid:
            pass  # Integers beyond 64 bits go as text.
    if pa.types.is_dictionary(column.type):
        # Its chunks may have different dictionaries, and those may hold nulls.
        column = column.cast(column.type.value_type)
    coded = column.dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return categories(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())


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


def keys(texts: Sequence[str | None], dtype: Any, numeric: bool) -> Any:
    column = pa.array(texts, pa.string())
    try:
        if dtype is not None:
            return column.cast(dtype.value_type if pa.types.is_dictionary(dtype) else dtype)
    except pa.ArrowException:
        pass  # Earlier frames had keys that the latest one's type cannot hold.
    integers = as_integers(texts) if numeric else None
    return column if integers is None else pa.array(integers)


def assemble(columns: dict[str, tuple[Any, Array | None]]) -> Any:
    def column(values: Any, picks: Array | None) -> Any:
        return _array(values) if picks is None else _array(values).take(picks)

    return pa.table({name: column(*parts) for name, parts in columns.items()})
