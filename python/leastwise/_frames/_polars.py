"""Polars frames."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array
from .._native import plain_keys
from ._column import (
    NULL_CODE,
    NULL_INTEGER,
    Column,
    Holds,
    arrow_batches,
    as_datetimes,
    as_durations,
    as_flags,
    as_integers,
    coded,
    flat,
    times,
)

NAME = "polars"
# `fill_null` is slow to start, but then turns nulls into NaN far faster than `to_numpy` does.
_FEWEST_FILLED = 20_000


def columns(frame: pl.DataFrame, exact: Collection[str]) -> list[tuple[str, pl.Series]]:
    return [(column.name, column) for column in frame.get_columns()]


def dtype(column: pl.Series) -> Any:
    return column.dtype


def holds(column: pl.Series, is_read: bool) -> Holds:
    kind: type = type(column.dtype)
    return _held_by(kind)


@functools.cache
def _held_by(kind: type[pl.DataType]) -> Holds:
    if kind.is_integer():
        return Holds.INTEGERS
    if kind.is_decimal():
        return Holds.DECIMALS
    if kind.is_numeric() or issubclass(kind, pl.Null):
        return Holds.REALS
    if issubclass(kind, pl.String | pl.Categorical | pl.Enum):
        return Holds.TEXT
    if issubclass(kind, pl.Date | pl.Datetime):
        return Holds.DATES
    if issubclass(kind, pl.Duration):
        return Holds.DURATIONS
    return Holds.FLAGS if issubclass(kind, pl.Boolean) else Holds.OTHER


def numbers(column: pl.Series) -> Array:
    column = column if isinstance(column.dtype, pl.Float64) else column.cast(pl.Float64)
    is_long = len(column) > _FEWEST_FILLED
    return flat(_filled(column.alias(""), np.nan) if is_long else column.to_numpy(), np.float64)


def exact(column: pl.Series, holds: Holds) -> Column:
    if holds is Holds.REALS:
        return numbers(column)
    # A series' methods look it up by its name, which they might take for a pattern.
    column = column.alias("")
    if holds in (Holds.INTEGERS, Holds.DATES, Holds.DURATIONS):
        counts = column.to_physical().cast(pl.Int64, strict=False)
        # Integers beyond 64 bits go as digits.
        if counts.null_count() == column.null_count():
            values = flat(_filled(counts, NULL_INTEGER), np.int64)
            unit = getattr(column.dtype, "time_unit", "D")
            zone = getattr(column.dtype, "time_zone", None)
            return values if holds is Holds.INTEGERS else times(values, unit, holds, zone)
    if not _has_few_categories(column):
        column = column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = _filled(column.to_physical().cast(pl.UInt32), NULL_CODE)
    return coded(codes, _labels(column).fill_null("").to_list(), holds)


def _has_few_categories(column: pl.Series) -> bool:
    """Categories may be shared with other columns, and far outnumber this one's rows."""
    return isinstance(column.dtype, pl.Categorical | pl.Enum) and len(_labels(column)) <= len(
        column
    )


def _labels(column: pl.Series) -> pl.Series:
    kind = column.dtype
    return kind.categories.to_series() if isinstance(kind, pl.Categorical) else kind.categories  # type: ignore[attr-defined]


def _filled(column: pl.Series, null: float) -> Array:
    return (column.fill_null(null) if column.null_count() else column).to_numpy()


def append(frame: pl.DataFrame, results: list[tuple[str, Array]]) -> pl.DataFrame:
    if type(frame) is not pl.DataFrame:
        return frame.hstack(result_frame(results))
    # `hstack` keeps a subclass, but makes a Python object of every column.
    return pl.concat([frame, result_frame(results)], how="horizontal_extend")


def result_frame(results: list[tuple[str, Array]]) -> pl.DataFrame:
    frames = []
    for names, batch in arrow_batches(results):
        frames.append(pl.DataFrame(batch))
        frames[-1].columns = names
    return functools.reduce(pl.DataFrame.hstack, frames)


def instants(column: Any) -> Any:
    return column.dt.to_string("%T%.f") if isinstance(column.dtype, pl.Time) else column


def take(frame: Any, rows: Array) -> Any:
    return frame[rows]


def keys(texts: Sequence[str | None], dtype: Any, numeric: bool) -> pl.Series:
    column = pl.Series(texts, dtype=pl.String)
    try:
        if dtype == pl.Boolean:
            return pl.Series(as_flags(texts), dtype=dtype)
        if dtype in (pl.Date, pl.Datetime):
            return pl.Series(as_datetimes(texts, getattr(dtype, "time_unit", "D"))).cast(dtype)
        if dtype == pl.Duration:
            return pl.Series(as_durations(texts, dtype.time_unit))
        if dtype is not None and dtype.is_numeric():
            return pl.Series(plain_keys(texts), dtype=pl.String).cast(dtype)
        if dtype is not None:
            return column.cast(dtype)
    except (pl.exceptions.PolarsError, ValueError):
        pass  # Earlier frames had keys that the latest one's type cannot hold.
    integers = as_integers(texts) if numeric else None
    return column if integers is None else pl.Series(integers)


def datetimes(values: Array, zone: str | None) -> Any:
    column = pl.Series(values)
    # Polars has no zones that are only an offset.
    return column.dt.convert_time_zone("UTC" if zone[0] in "+-" else zone) if zone else column


def assemble(columns: dict[str, tuple[Any, Array | None]]) -> pl.DataFrame:
    def column(name: str, values: Any, picks: Array | None) -> pl.Series:
        series = pl.Series("", values, nan_to_null=True)
        return (series if picks is None else series.gather(picks)).alias(name)

    return pl.DataFrame([column(name, *parts) for name, parts in columns.items()])
