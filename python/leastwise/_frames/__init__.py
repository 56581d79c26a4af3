"""Reading Polars, pandas and Arrow frames, and giving results back as the same kind."""

import functools
import importlib
import importlib.util
from collections.abc import Collection, Sequence
from typing import Any, Protocol, cast

from .._arrays import Array
from ._column import Column, Holds

__all__ = ["Library", "Table", "default_library", "library_named", "library_of", "read"]

Table = tuple[int, list[tuple[str, Column]]]
_LIBRARIES = ("polars", "pandas", "pyarrow")


class Library(Protocol):
    """What each module of this package does for its library's frames."""

    NAME: str

    def columns(self, frame: Any, exact: Collection[str]) -> list[tuple[str, Any]]:
        """The named columns, and any other part of the frame that is named in `exact`."""

    def holds(self, column: Any, is_read: bool) -> Holds:
        """Goes by the values, where the type does not say, only if the column is to be read."""

    def numbers(self, column: Any) -> Array:
        """As float64, with NaN for null."""

    def exact(self, column: Any, holds: Holds, /) -> Column:
        """A column of keys or times, in a form that loses nothing."""

    def append(self, frame: Any, results: list[tuple[str, Array]]) -> Any: ...

    def keys(self, texts: Sequence[str | None], dtype: Any, numeric: bool) -> Any:
        """Group keys as a column of `dtype`, or else of integers if `numeric`, or else of text."""

    def assemble(self, columns: dict[str, tuple[Any, Array | None]]) -> Any:
        """A frame of these columns, each with the positions to take from it, if not all."""

    def dtype(self, column: Any) -> Any: ...


@functools.cache
def library_named(name: str) -> Library:
    name = "pyarrow" if name == "arrow" else name
    if name not in _LIBRARIES:
        raise ValueError(f"the library must be one of {', '.join(_LIBRARIES)}, not {name!r}")
    return cast(Library, importlib.import_module(f"._{name}", __name__))


def default_library() -> Library:
    for name in _LIBRARIES:
        if importlib.util.find_spec(name):
            return library_named(name)
    raise ImportError("tables need Polars, pandas or PyArrow; install one of them")


def library_of(frame: Any) -> Library:
    for cls in type(frame).__mro__:
        name = cls.__module__.partition(".")[0]
        if name in _LIBRARIES and cls.__name__ in ("DataFrame", "Table", "RecordBatch"):
            return library_named(name)
    advice = {"polars": ". Collect it first", "dask": ". Use leastwise.dask"}
    hint = advice.get(type(frame).__module__.partition(".")[0], "")
    raise TypeError(f"expected a Polars, pandas or Arrow frame, not {type(frame).__name__}{hint}")


def read(
    library: Library, frame: Any, numbers: Collection[str] | None, exact: Collection[str]
) -> tuple[Table, dict[str, Any]]:
    """The frame as a table, and the types of its `exact` columns.

    Only the columns named are converted; None means every numeric one.
    """
    table: list[tuple[str, Column]] = []
    dtypes = {}
    for name, column in library.columns(frame, exact):
        is_read = numbers is None or name in numbers or name in exact
        holds = library.holds(column, is_read)
        is_number = holds.is_numeric and (name not in exact if numbers is None else name in numbers)
        if name in exact and holds is not Holds.OTHER and not (is_number and holds is Holds.FLAGS):
            values, dtypes[name] = library.exact(column, holds), library.dtype(column)
        elif is_number:
            values = library.numbers(column)
        else:
            values = "numbers" if holds.is_numeric else holds.value
        table.append((name, values))
    return (len(frame), table), dtypes
