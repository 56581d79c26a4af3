"""Choosing a half-life, a ridge and a lasso."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _frames, _spec
from ._common import say_features
from ._regression import Regression
from ._spec import Length


def tune(
    frame: Any,
    model: Regression,
    half_lives: Iterable[Length | None] | None = None,
    *,
    ridges: Iterable[float] | None = None,
    lassos: Iterable[float] | None = None,
) -> Any:
    """Score half-lives and penalties by their errors at all horizons.

    Parameters
    ----------
    model : Regression
        Gives the columns and the other settings, and does not change. A row that it withholds is
        scored as if the running mean had predicted it.
    half_lives : iterable of lengths, optional
        By default 5 to 10,000 steps, and no forgetting, which is written as None or infinity. For a
        numeric time column, a step is the power of ten nearest the typical gap between times.
    ridges, lassos : iterable of float, optional
        Lasting ridges and lassos to try in place of the model's, in every combination.

    Returns
    -------
    frame
        ``half_life``, ``ridge`` and ``lasso`` if those are tried, ``rmse`` and ``rows``, best
        first. ``half_life`` is text if any is a duration. For several targets, ``rmse`` is the
        geometric mean of theirs.

    Examples
    --------
    >>> import numpy as np, polars as pl, leastwise as lw
    >>> level = np.random.default_rng(0).normal(size=(2, 5000))
    >>> frame = pl.DataFrame({"y": 0.03 * level[0].cumsum() + level[1]})
    >>> lw.tune(frame, lw.Regression(y="y", x=[]))["half_life"][0]
    20.0
    """
    if not isinstance(model, Regression):
        raise TypeError(f"tune takes a frame and a Regression, not a {type(model).__name__}")
    library, fresh = _frames.library_of(frame), model._fresh()
    given = () if half_lives is None else half_lives
    lengths = [_spec.length("half_lives", np.inf if each is None else each) for each in given]
    table, _ = fresh._read(library, frame)
    ridges, lassos = ([] if each is None else list(each) for each in (ridges, lassos))
    features, scores = fresh._groups.tune(table, lengths, ridges, lassos, model._threads)
    if fresh._groups.chooses_features():
        say_features(features or [])
    tried, ridge, lasso, errors, rows = zip(*scores, strict=True)
    if any(isinstance(each, str) for each in tried):
        tried = tuple(each if isinstance(each, str) else f"{each:.15g}" for each in tried)
    numbers = {"ridge": ridge, "lasso": lasso, "rmse": errors, "rows": rows}
    columns: dict[str, Any] = {"half_life": list(tried)}
    columns |= {name: np.array(each) for name, each in numbers.items() if each[0] is not None}
    return library.assemble({name: (values, None) for name, values in columns.items()})
