"""The forms in which columns go to the native code."""

import enum
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._arrays import Array

Column = Array | tuple[Array, int, bool] | tuple[Array, list[str]] | str
"""Floats or integers; counts of a unit, and whether they have a zone; codes and their labels; or
what a column that is not read holds."""

NULL_INTEGER = -(2**63)
NULL_CODE = 2**32 - 1
NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Holds(enum.Enum):
    REALS = "real numbers"
    INTEGERS = "integers"
    FLAGS = "booleans"
    DATES = "dates"
    TEXT = "text"
    OTHER = "values of another type"

    @property
    def is_numeric(self) -> bool:
        return self in (Holds.REALS, Holds.INTEGERS, Holds.FLAGS)


def flat(values: Any, dtype: type) -> Array:
    array: Array = np.ascontiguousarray(values, dtype)
    return array if array.flags.aligned else array.copy()


def categories(codes: Any, labels: Iterable[Any]) -> Column:
    """Code -1 is null. Labels are spelt as the same values in a column of their own would be."""
    return flat(codes, np.uint32), [
        label if type(label) is str else _spelt(label) for label in labels
    ]


def _spelt(label: Any) -> str:
    if isinstance(label, bool | np.bool_):
        return str(label).lower()
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)


def as_integers(texts: Sequence[str | None]) -> list[int | None] | None:
    """The texts' values, if they are all integers."""
    try:
        return [None if text is None else int(text) for text in texts]
    except ValueError:
        return None
