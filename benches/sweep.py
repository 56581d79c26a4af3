"""The tables that time every feature, beside a packaged peer or beside our own plain case."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import padasip
import polars_ds
import statsmodels.api as sm
from river.linear_model import BayesianLinearRegression
from sklearn.linear_model import BayesianRidge, LinearRegression, Ridge
from statsmodels.regression.rolling import RollingOLS

import leastwise as lw
from baselines import Array, fit_qr
from leastwise.sklearn import RLSRegressor
from tables import features, frame_of, online, ours
from timing import (
    Row,
    best_filter,
    forgetting,
    half_life,
    normal_rows,
    ns,
    race,
    ratio,
    rows_for,
    timed,
)

WIDTHS = (1, 2, 3, 5, 11, 23, 50, 100, 300, 2000)
STATS = (
    "coef",
    "coef_before",
    "stderr",
    "p",
    "covariance",
    "sigma",
    "r2",
    "pred_std",
    "interval",
    "recursive_residual",
)
Call = Callable[[], object]


def call(method: str, X: Array, y: Array, settings: dict[str, Any], **arguments: Any) -> Call:
    return lambda: getattr(lw.RLS(**settings, threads=1), method)(X, y, **arguments)


def sizes(rounds: int) -> Iterator[Row]:
    cells = [(k, rows_for(k) if k < 2000 else 4000) for k in WIDTHS]
    for k, rows in [*cells, (5, 10), (5, 1000), (5, 10_000_000)]:
        (X, y), few = normal_rows(k, rows), min(rows, 200_000, 10**9 // k**2)
        settings = {"half_life": half_life(k), "ridge": 1, "intercept": False}
        frame = frame_of(k, few)
        t = race(
            rounds,
            filter=timed(call("filter", X, y, settings), rows),
            loop=best_filter(X, y),
            fit=timed(call("fit", X, y, settings), rows),
            qr=timed(partial(fit_qr, X, y, forgetting(k)), rows),
            frame=timed(ours(frame, half_life=half_life(k), ridge=1), few),
            online=timed(online(frame, half_life=float(half_life(k))), few),
        )
        pairs = {
            "`filter` (best loop)": ("filter", "loop"),
            "`fit` (LAPACK QR)": ("fit", "qr"),
            "Frame (polars-online)": ("frame", "online"),
        }
        times = {name: f"{ns(t[a])} ({ratio(t[b], t[a])})" for name, (a, b) in pairs.items()}
        yield {"k": str(k), "rows": f"{rows:,}"} | times


def variations(k: int, rows: int) -> dict[str, Call]:
    rng, (X, y) = np.random.default_rng(1), normal_rows(k, rows)
    plain: dict[str, Any] = {
        "half_life": half_life(k),
        "ridge": 1,
        "intercept": False,
        "guard": False,
    }
    defaults = {"half_life": half_life(k)}
    gappy, trap, idle = X.copy(), X.copy(), X.copy()
    gappy[rng.random(rows) < 0.05, k // 2] = np.nan
    trap[:, -3:] = np.eye(3)[rng.integers(0, 3, rows)]
    idle[rows // 20 :, k // 2] = 0.7
    run = partial(call, "filter")
    return {
        "plain": run(X, y, plain),
        "Defaults": run(X, y, defaults),
        "Weights": run(X, y, plain, weights=rng.uniform(0.5, 2, rows)),
        "5% missing": run(gappy, y, plain),
        "Irregular times": run(X, y, plain, time=rng.exponential(size=rows).cumsum()),
        "Dummy trap": run(trap, y, defaults),
        "Idle input": run(idle, y, plain | {"guard": True}),
        **{f"{m} outputs": run(X, rng.normal(size=(rows, m)), plain) for m in (3, 100)},
        **{
            f"Half-life {n:,}": run(X, y, plain | {"half_life": n, "guard": True})
            for n in (5, 20, 10_000)
        },
        **{f"Batches of {n:,}": run(X, y, plain, batch_size=n) for n in (2, 10, 100, 10_000)},
        **{f"Window of {n:,}": run(X, y, plain | {"window": n}) for n in (10, 1000, 100_000)},
        **{
            f"`{stat}`": run(X, y, defaults, stats=stat)
            for stat in STATS
            if k < 50 or stat != "covariance"
        },
        "`sigma`, with a ridge": run(X, y, plain, stats="sigma"),
        "`float32`": run(X.astype("f4"), y.astype("f4"), plain),
        "Complex": run(X + 1j * X[::-1], y + 0j, plain),
        "Complex, with `coef`": run(X + 1j * X[::-1], y + 0j, defaults, stats="coef"),
    }


def costs(rounds: int) -> Iterator[Row]:
    columns = {}
    for k, rows in ((5, 200_000), (11, 200_000), (23, 50_000), (100, 12_000)):
        t = race(rounds, **{name: timed(run, rows) for name, run in variations(k, rows).items()})
        columns[f"k = {k}"] = {name: ratio(time, t["plain"]) for name, time in t.items()} | {
            "plain": f"{ns(t['plain'])} ns"
        }
    for name in columns["k = 5"]:
        yield {"Feature": name} | {title: column.get(name, "") for title, column in columns.items()}


def rolling(k: int, rows: int, window: int) -> tuple[Call, Call]:
    """Each row's coefficients in a window: our call and that of polars-ds."""
    (X, y), frame = normal_rows(k, rows), frame_of(k, rows)
    x = features(frame)
    fits = polars_ds.rolling_lin_reg(*x, target="y", window_size=window, add_bias=True)
    return call("filter", X, y, {"window": window}, stats="coef"), partial(frame.select, fits)


def round_sizes(rounds: int) -> Iterator[Row]:
    plain = {"half_life": 100, "ridge": 1, "intercept": False, "guard": False}
    for k in (4, 8, 32, 64):
        (X, y), rows = normal_rows(k, rows_for(k)), rows_for(k)
        calls = dict(zip(("window", "peer"), rolling(k, rows, 250), strict=True)) | {
            "plain": call("filter", X, y, plain),
            "guard": call("filter", X, y, plain | {"guard": True}),
            "outputs": call("filter", X, normal_rows(8, rows)[0], plain),
        }
        t = race(rounds, **{name: timed(run, rows) for name, run in calls.items()})
        yield {
            "k": str(k),
            "The guard": ratio(t["guard"], t["plain"]),
            "8 outputs": ratio(t["outputs"], t["plain"]),
            "Window of 250 (polars-ds)": f"{ns(t['window'])} ({ratio(t['peer'], t['window'])})",
        }


def matches(k: int, rows: int) -> dict[str, tuple[Call, Call]]:
    """For each job, our call and the peer's."""
    (X, y), frame = (
        normal_rows(k, rows),
        frame_of(k, rows, t=np.random.default_rng(1).exponential(size=rows).cumsum()),
    )
    ones, x, dicts = (
        sm.add_constant(X),
        features(frame),
        [dict(enumerate(row)) for row in X.tolist()],
    )
    several = frame.with_columns(y2=frame["y"] * 2, y3=frame["y"].reverse())
    run = partial(call, "filter", X, y)

    def by_update() -> object:
        update = lw.RLS(ridge=1, intercept=False).update
        return [update(row, target) for row, target in zip(X, y.tolist(), strict=True)]

    def by_river() -> Any:
        model = BayesianLinearRegression()
        for row, target in zip(dicts, y.tolist(), strict=True):
            model.learn_one(row, target)
        return model

    arrays = list(X)
    predict, predict_one = lw.RLS(ridge=1).fit(X, y).predict, by_river().predict_one

    expanding = polars_ds.recursive_lin_reg(*x, target="y", start_with=k + 2, add_bias=True)
    return {
        "Each row's coefficients, polars-ds": (
            run({}, stats="coef"),
            partial(frame.select, expanding),
        ),
        "The same in a window of 60, polars-ds": rolling(k, rows, 60),
        "The same in a window of 5,000, polars-ds": rolling(k, rows, 5000),
        "Irregular times, polars-online": (
            ours(frame, time="t"),
            online(frame, clock="t", gap_cap=1e9),
        ),
        "Half-life 5, polars-online": (ours(frame, half_life=5), online(frame, half_life=5.0)),
        "A delay of 5, polars-online": (ours(frame, delay=5), online(frame, embargo=5.0)),
        "Each row's sigma, polars-online": (
            run({"half_life": 100}, stats="sigma"),
            online(frame, emit_sigma=True),
        ),
        "3 targets, polars-online": (
            lambda: lw.Regression(["y", "y2", "y3"], x, half_life=100, threads=1).filter(several),
            online(several, targets=["y", "y2", "y3"]),
        ),
        "Standard errors in a window, statsmodels": (
            run({"window": 250}, stats="stderr"),
            lambda: RollingOLS(y, ones, 250).fit().bse,
        ),
        "Recursive residuals, statsmodels": (
            run({}, stats=["coef", "recursive_residual"]),
            lambda: sm.RecursiveLS(y, ones).fit(),
        ),
        "`filter`, padasip": (
            run({"forgetting": 0.999, "ridge": 1}),
            lambda: padasip.filters.FilterRLS(k, mu=0.999).run(y, X),
        ),
        "`update`, river": (by_update, by_river),
        "`predict` of one row, river": (
            lambda: list(map(predict, arrays)),
            lambda: list(map(predict_one, dicts)),
        ),
        "`predict_std`, `BayesianRidge`": (
            partial(lw.RLS().fit(X, y).predict_std, X),
            partial(BayesianRidge().fit(X, y).predict, X, return_std=True),
        ),
        "`RLSRegressor.fit`, `LinearRegression`": (
            lambda: RLSRegressor().fit(X, y),
            lambda: LinearRegression().fit(X, y),
        ),
        "The same, `Ridge` by normal equations": (
            lambda: RLSRegressor().fit(X, y),
            lambda: Ridge().fit(X, y),
        ),
    }


def peers(rounds: int) -> Iterator[Row]:
    columns, rows = {}, 20_000
    with warnings.catch_warnings(action="ignore"):
        for k in (2, 11, 50):
            times = {
                name: race(rounds, ours=timed(a, rows), theirs=timed(b, rows))
                for name, (a, b) in matches(k, rows).items()
            }
            columns[f"k = {k}"] = {
                name: f"{ns(t['ours'])} ({ratio(t['theirs'], t['ours'])})"
                for name, t in times.items()
            }
    for name in columns["k = 2"]:
        yield {"Job and peer": name} | {title: column[name] for title, column in columns.items()}


def saving(rounds: int) -> Iterator[Row]:
    models: dict[str, Any] = {
        f"`RLS`, k = {k:,}": lw.RLS(ridge=1).fit(*normal_rows(k, 100)) for k in (5, 2000)
    }
    models["100,000 groups, k = 4"] = ours(
        frame_of(4, 10**6, g=np.arange(10**6) % 100_000), "fit", by="g"
    )()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.lw")
        for name, model in models.items():
            t = race(
                rounds,
                save=timed(partial(model.save, path), 1e6),
                load=timed(partial(lw.load, path), 1e6),
            )
            yield {"Model": name, "bytes": f"{path.stat().st_size:,}"} | {
                f"{verb}, ms": f"{time:.2f}" for verb, time in t.items()
            }
