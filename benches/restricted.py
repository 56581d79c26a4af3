"""Bounds, the lasso and a lasting ridge, with a solve at every row."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import polars_online
from scipy.optimize import nnls

import leastwise as lw
from baselines import Array
from everyday import beside, on_arrays, on_frame
from quality import bank
from timing import Contender, Row, timed

SIZES = (5, 12, 30, 60)
ROWS, WINDOW, HALF_LIFE, LASSO = 20_000, 250, 200.0, 0.05


def signals(k: int) -> tuple[Array, Array]:
    """Features that share a factor. A third have a positive coefficient, and the rest none."""
    rng = np.random.default_rng(0)
    X = 0.9 * rng.normal(size=(ROWS, k)) + 0.45 * rng.normal(size=(ROWS, 1))
    return X, X[:, ::3].sum(axis=1) / k**0.5 + rng.normal(size=ROWS)


def nnls_loop(X: Array, y: Array) -> None:
    for row in range(WINDOW, len(y)):
        X[row] @ nnls(X[row - WINDOW : row], y[row - WINDOW : row])[0]


def against_peers(rounds: int) -> Iterator[Row]:
    for k in SIZES:
        X, y = signals(k)
        frame = pl.DataFrame(X, [f"x{j}" for j in range(k)], orient="row").with_columns(y=y)
        peer = partial(bank, frame, half_life=HALF_LIFE, solve_every=0.0)
        ours = partial(on_frame, frame, [], half_life=HALF_LIFE)
        lasso = timed(peer(polars_online.spec.lasso, penalties=[LASSO]), ROWS)
        ridge = timed(peer(polars_online.spec.ewridge, ridge=1.0, ridge_scale="mean"), ROWS)
        loop = timed(partial(nnls_loop, X[: WINDOW + 1000], y[: WINDOW + 1000]), 1000)
        bounded = on_arrays(X, y, [], window=WINDOW, bounds=(0, None), intercept=False)
        yield {
            "k": str(k),
            "Lasso, beside polars-online": beside(rounds, ours(lasso=LASSO), lasso),
            "Bounds, beside SciPy's `nnls`": beside(rounds, bounded, loop),
            "Lasting ridge, beside polars-online": beside(
                rounds, ours(ridge=1.0, lasting_ridge=True), ridge
            ),
        }


def tuning(k: int, step: int) -> tuple[Contender, Contender]:
    """Eight ridges together, and one at a time."""
    X, y = (values[: 2000 * min(step, 10)] for values in signals(k))
    frame = pl.DataFrame(X, orient="row").with_columns(y=y)
    model = lw.Regression("y", frame.columns[:k], batch_size=step, threads=1)
    tune, ridges = partial(lw.tune, frame, model, [HALF_LIFE]), np.geomspace(0.01, 100, 8)
    apart = timed(lambda: [tune(ridges=[ridge]) for ridge in ridges], len(y))
    return timed(partial(tune, ridges=ridges), len(y)), apart


def shared_ridges(rounds: int) -> Iterator[Row]:
    for k in SIZES:
        steps = {f"Steps of {step}": beside(rounds, *tuning(k, step)) for step in (1, 10, 100)}
        yield {"k": str(k)} | steps
