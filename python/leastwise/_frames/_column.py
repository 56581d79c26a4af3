"""The forms in which columns go to the native code."""

import decimal
import enum
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._arrays import Array
from .._native import LARGE_RESULT, ArrowColumns, plain_keys

Coded = tuple[Array, list[str]]
Times = tuple[Array, int, str | None] | tuple[Array, int]
Column = Array | Times | Coded | list[str | None] | str | None
"""Floats or integers; datetimes as counts of a unit, with the name of any zone; durations as
counts of a unit; codes and their labels; numbers in digits; what an unread column holds; or None
for a time whose name lists the columns that it is in."""

NULL_INTEGER = -(2**63)
NULL_CODE = 2**32 - 1
NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Holds(enum.Enum):
    REALS = "real numbers"
    INTEGERS = "integers"
    DECIMALS = "decimals"
    FLAGS = "booleans"
    DATES = "dates"
    DURATIONS = "durations"
    TEXT = "text"
    OTHER = "values of another type"

    def __init__(self, description: str) -> None:
        self.is_numeric = self.name in ("REALS", "INTEGERS", "DECIMALS", "FLAGS")


def flat(values: Any, dtype: type) -> Array:
    array: Array = np.ascontiguousarray(values, dtype)
    return array if array.flags.aligned else array.copy()


def arrow_batches(results: list[tuple[str, Array]]) -> list[tuple[list[str], ArrowColumns]]:
    """Result columns in batches, with their names. Any column of a batch keeps it all alive."""
    batches = [[it] for it in results] if results[0][1].nbytes >= LARGE_RESULT else [results]
    return [([it[0] for it in batch], ArrowColumns([it[1] for it in batch])) for batch in batches]


def times(counts: Array, unit: str, holds: Holds, zone: str | None) -> Column:
    nanoseconds = NANOSECONDS[unit]
    return (counts, nanoseconds) if holds is Holds.DURATIONS else (counts, nanoseconds, zone)


def coded(codes: Any, labels: Iterable[Any], holds: Holds) -> Column:
    """A column of the labels that `codes` point to. A code of -1 or `NULL_CODE` is null."""
    texts, codes = [str(label) for label in labels], flat(codes, np.uint32)
    if holds is Holds.FLAGS:
        return codes, [text.lower() for text in texts]
    if holds.is_numeric:
        digits: Column = taken([f"{decimal.Decimal(text or 0):f}" for text in texts], codes)
        return digits
    return codes, texts


def taken(column: Any, codes: Array) -> Any:
    """The rows of a `Column` that `codes` point to. A code that is out of range is null."""
    if isinstance(column, tuple):
        return taken(column[0], codes), *column[1:]
    if isinstance(column, list):
        return taken(np.array(column, object), codes).tolist()
    null = {"f": np.nan, "i": NULL_INTEGER, "u": NULL_CODE, "O": None}[column.dtype.kind]
    padded = np.append(column, np.array(null, column.dtype))
    return padded[np.minimum(codes.astype(np.uint32), len(column))]


def as_integers(texts: Sequence[str | None]) -> list[int | None] | None:
    """The keys' values, if they are all integers."""
    try:
        return [None if text is None else int(text) for text in plain_keys(texts)]
    except ValueError:
        return None


def as_flags(texts: Sequence[str | None]) -> list[bool | None]:
    """The keys' values. Raises `ValueError` unless they are all booleans."""
    spellings = ["false", "true", "0", "1"]
    return [None if text is None else spellings.index(text) % 2 == 1 for text in plain_keys(texts)]


def as_datetimes(texts: Sequence[str | None], unit: str) -> Array:
    """The keys' values, in UTC if they have a zone. Raises `ValueError` for any other text."""
    return np.array([text and text.rstrip("Z") for text in plain_keys(texts)], f"M8[{unit}]")


def as_durations(texts: Sequence[str | None], unit: str) -> Array:
    """As `as_datetimes`. The plain spelling of a duration is the datetime that long after 1970."""
    return as_datetimes(texts, unit).view(f"m8[{unit}]")
