"""A model as part of a Polars query. Each run of the query goes on from a copy of the model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._arrays import Array
from .._regression import Regression
from .._versions import requiring
from . import Roles, library_named, read

with requiring("polars"):
    import polars as pl
    import polars.selectors as cs
    from polars.io.plugins import register_io_source

    from ._polars import result_frame

Step = Callable[[pl.DataFrame, int], pl.DataFrame]
"""Filters a batch of rows, which comes after so many others."""

# Enough for each of many groups to have a run of rows, and few enough to take little memory.
_BATCH_VALUES = 2**20
_FEWEST_ROWS = 2**12


def expression(start: Regression, stats: list[str], level: float | None) -> pl.Expr:
    """A struct of the result columns."""
    roles, library = Roles(*start._groups.roles()), library_named("polars")
    if roles.numbers is None:
        raise ValueError("an expression must name its columns, so the model needs x")
    names = start._groups.names_ahead(stats, level, "an expression")

    def run(lists: pl.Series) -> pl.Series:
        lengths = lists.list.len().fill_null(0).to_numpy()
        rows = lists.explode(empty_as_null=False, keep_nulls=False)
        table, _ = read(library, rows.struct.unnest(), roles)
        results = start._groups.results_apart(table, lengths.tolist(), stats, level)
        return _as_lists(result_frame(results).to_struct(), lengths)

    # A time's name is either that of a column or a list of several.
    columns = cs.by_name(sorted(roles.names()), require_all=False)
    # The rows go in as one list, or under `over` as a list for each group. No list depends on
    # another, so Polars may pass those of many groups in one call, but it cannot cut one up, or
    # push a later filter or slice in front of it.
    lists = pl.struct(columns).alias("rows").implode()
    dtype = pl.List(pl.Struct(dict.fromkeys(names, pl.Float64)))
    results = lists.map_batches(run, dtype, is_elementwise=True)
    return results.explode(empty_as_null=False).alias("fit")


def _named(names: Iterable[str]) -> list[pl.Expr]:
    """The columns with these very names. `pl.col` would take ``*`` or ``^x$`` for a pattern."""
    return [cs.by_name(name).as_expr() for name in names]


def _as_lists(values: pl.Series, lengths: Array) -> pl.Series:
    """The values cut into lists of these lengths."""
    if len(lengths) == 1:
        return values.implode()
    owners = pl.Series(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)).set_sorted()
    frame = pl.DataFrame({"owner": owners, "values": values})
    lists = frame.group_by("owner", maintain_order=True).agg("values")["values"]
    if lengths.all():
        return lists
    places = np.cumsum(lengths > 0) * (lengths > 0)
    return pl.concat([values.clear().implode(), lists]).gather(places)


def streamed(frame: pl.LazyFrame, begin: Callable[[], Step], needed: set[str]) -> pl.LazyFrame:
    """The batches of `frame`, each through the step that `begin` makes for a run of the query."""
    given = frame.collect_schema()
    schema = begin()(pl.DataFrame(schema=given), 0).schema

    def batches(
        columns: list[str] | None, predicate: Any, limit: int | None, _size: int | None
    ) -> Iterator[pl.DataFrame]:
        shown = list(schema) if columns is None else columns
        rows = frame.select(_named(name for name in given if name in needed or name in shown))
        size = max(_BATCH_VALUES // len(needed | set(shown)), _FEWEST_ROWS)
        step, before, left = begin(), 0, limit
        # The model takes every row. Only its results are filtered and cut short.
        for batch in rows.collect_batches(chunk_size=size):
            results = step(batch, before)
            before += len(batch)
            if left is not None:
                results = results.head(left)
                left -= len(results)
            yield (results if predicate is None else results.filter(predicate)).select(
                _named(shown)
            )
            if left == 0:
                return

    return register_io_source(batches, schema=schema)
