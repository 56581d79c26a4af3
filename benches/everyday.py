"""The everyday job: a rolling or fading regression with statistics, on one series or a panel."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars_ds
import screamer

import leastwise as lw
from baselines import Array
from timing import Contender, Row, ns, race, ratio, timed

SIZES = (1, 2, 3, 5, 8, 12)
SERIES_ROWS = 170_000


def related_rows(k: int, rows: int) -> tuple[Array, Array]:
    """Rows in which the features explain half of the target's variance."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, k))
    return X, X.sum(axis=1) / k**0.5 + rng.normal(size=rows)


def on_arrays(X: Array, y: Array, stats: list[str], batch: int = 1, **settings: Any) -> Contender:
    def call() -> object:
        return lw.RLS(threads=1, **settings).filter(X, y, stats=stats, batch_size=batch)

    return timed(call, len(y))


def on_frame(frame: pl.DataFrame, stats: list[str], **settings: Any) -> Contender:
    x = [name for name in frame.columns if name.startswith("x")]

    def call() -> object:
        return lw.Regression("y", x, threads=1, **settings).filter(frame, stats=stats)

    return timed(call, len(frame))


def beside(rounds: int, ours: Contender, theirs: Contender) -> str:
    times = race(rounds, ours=ours, theirs=theirs)
    return f"{ns(times['ours'])} ({ratio(times['theirs'], times['ours'])})"


def series(rounds: int) -> Iterator[Row]:
    """One series with `coef` and `r2`, beside screamer."""
    for k in SIZES:
        X, y = related_rows(k, SERIES_ROWS)
        columns = [y, *np.ascontiguousarray(X.T)]
        jobs = {
            f"window {rows:,}": (
                {"window": rows},
                partial(screamer.RollingMultiRegression, rows, k),
            )
            for rows in (20, 130, 1000)
        }
        jobs["half-life 60"] = (
            {"half_life": 60},
            partial(screamer.EwMultiRegression, k, halflife=60),
        )
        row = {"k": str(k)}
        for name, (settings, peer) in jobs.items():
            theirs = timed(lambda peer=peer, columns=columns: peer()(*columns), len(y))
            row[name] = beside(rounds, on_arrays(X, y, ["coef", "r2"], **settings), theirs)
        yield row


def panel(k: int, groups: Array) -> pl.DataFrame:
    X, y = related_rows(k, len(groups))
    return pl.DataFrame(X, [f"x{j}" for j in range(k)]).with_columns(y=y, g=groups)


def panels() -> dict[str, Array]:
    rows = np.arange(500_000)
    return {"by group": rows // 500, "by date": rows % 1000}


def betas(rounds: int) -> Iterator[Row]:
    """A rolling slope, beside the peers that give nothing else."""
    X, y = related_rows(1, SERIES_ROWS)
    theirs = timed(lambda: screamer.RollingBeta(60)(y, X[:, 0]), len(y))
    ours = on_arrays(X, y, ["coef"], window=60)
    yield {"Job": "One series, beside `RollingBeta`", "ns a row": beside(rounds, ours, theirs)}
    beta = pl.rolling_cov("x0", "y", window_size=60) / pl.col("x0").rolling_var(60)
    for name, groups in panels().items():
        frame = panel(1, groups)
        theirs = timed(partial(frame.with_columns, beta=beta.over("g")), len(frame))
        ours = on_frame(frame, ["coef"], by="g", window=60)
        yield {
            "Job": f"1,000 × 500 {name}, beside Polars",
            "ns a row": beside(rounds, ours, theirs),
        }


def panel_statistics(rounds: int) -> Iterator[Row]:
    """1,000 groups of 500 with `coef`, `t` and `r2`, beside polars-ds's coefficients alone."""
    for k in (1, 3, 6):
        row = {"k": str(k)}
        for name, groups in panels().items():
            frame = panel(k, groups)
            fit = polars_ds.rolling_lin_reg(
                *frame.columns[:k], target="y", window_size=60, add_bias=True
            )
            theirs = timed(partial(frame.with_columns, fit=fit.over("g")), len(frame))
            ours = on_frame(frame, ["coef", "t", "r2"], by="g", window=60)
            row[name] = beside(rounds, ours, theirs)
        yield row


def untidy_panels(rounds: int) -> Iterator[Row]:
    """The same job at k = 4, on panels that are less regular."""
    rng = np.random.default_rng(1)
    tidy = panel(4, np.arange(430_000) // 430)
    sizes = rng.integers(30, 830, size=1000)
    is_missing = pl.Series(rng.random(len(tidy)) < 0.05)
    times = rng.integers(1, 4, size=len(tidy)).cumsum()
    jobs: dict[str, tuple[pl.DataFrame, dict[str, Any]]] = {
        "1,000 × 430, window 45": (tidy, {}),
        "Groups of 30 to 830 rows": (panel(4, np.repeat(np.arange(1000), sizes)), {}),
        "5% missing": (tidy.with_columns(y=pl.when(~is_missing).then("y")), {}),
        "Weights": (tidy.with_columns(w=rng.uniform(0.5, 2, len(tidy))), {"weight": "w"}),
        "Irregular times": (tidy.with_columns(t=times), {"time": "t", "window": 90}),
        "A half-life of 45": (tidy, {"window": None, "half_life": 45}),
    }
    for name, (frame, settings) in jobs.items():
        ours = on_frame(frame, ["coef", "t", "r2"], by="g", **{"window": 45} | settings)
        yield {"Panel": name, "ns a row": ns(race(rounds, ours=ours)["ours"])}


def statistics(rounds: int) -> Iterator[Row]:
    """Each statistic's time, over that of `coef` alone."""
    stats = ("t", "sigma", "r2", "interval", "recursive_residual", "residual")
    for k in (2, 7, 24, 60):
        X, y = related_rows(k, min(SERIES_ROWS, 60_000_000 // k**2))
        models = {
            "half-life": {"half_life": 20 * k},
            "ridge": {"half_life": 20 * k, "ridge": 1.0},
            "window": {"window": 20 * k},
        }
        for name, settings in models.items():
            jobs = {
                stat: on_arrays(X, y, [stat], **settings)
                for stat in ("coef", "stderr", "p", *stats)
            }
            times = race(rounds, **jobs)
            row = {"k": str(k), "Model": name, "`coef`, ns": ns(times["coef"])}
            row |= {f"`{stat}`": ratio(times[stat], times["coef"]) for stat in ("stderr", *stats)}
            yield row | {"`p` over `stderr`": ratio(times["p"], times["stderr"])}


def slowdowns(rounds: int) -> Iterator[Row]:
    """The time of harder jobs, over that of their plain forms."""
    table: dict[str, Row] = {}
    for k in (1, 3, 6, 12):
        X, y = related_rows(k, SERIES_ROWS)
        frame = panel(k, np.zeros(len(y))).drop("g")
        idle = X.copy()
        idle[2000:, -1] = 0
        plain = on_arrays(X, y, [], half_life=100)
        model = lw.Regression("y", frame.columns[:k], threads=1)
        jobs = {
            "`delay=5` with `coef_before`": (
                on_frame(frame, ["coef_before"], half_life=100, delay=5),
                on_frame(frame, ["coef_before"], half_life=100),
            ),
            "A half-life of 5": (on_arrays(X, y, [], half_life=5), plain),
            "Batches of 2": (on_arrays(X, y, [], 2, half_life=100), plain),
            "Batches of 10": (on_arrays(X, y, [], 10, half_life=100), plain),
            "An idle input": (on_arrays(idle, y, [], half_life=100), plain),
            "Withholding": (plain, on_arrays(X, y, [], half_life=100, withhold=False)),
            "Withholding in `predict`": (predicting(X, y), predicting(X, y, withhold=False)),
            "`tune`": (
                timed(partial(lw.tune, frame, model), len(y)),
                on_frame(frame, [], half_life=100),
            ),
            "5,000 groups, a row each in a call": day_by_day(k),
        }
        for name, (slow, usual) in jobs.items():
            times = race(rounds, slow=slow, usual=usual)
            table.setdefault(name, {"Job": name})[f"k = {k}"] = ratio(times["slow"], times["usual"])
    yield from table.values()


def predicting(X: Array, y: Array, **settings: Any) -> Contender:
    return timed(partial(lw.RLS(**settings).fit(X, y).predict, X), len(y))


def day_by_day(k: int) -> tuple[Contender, Contender]:
    """Calls that bring one row for each group, and one call that brings all the rows."""
    frame = panel(k, np.arange(500_000) % 5000)
    model = lw.Regression("y", frame.columns[:k], by="g", half_life=100, threads=1).fit(frame)
    days = [frame.slice(5000 * day, 5000) for day in range(20)]
    each_day = timed(lambda: [model.filter(day) for day in days], 20 * 5000)
    return each_day, on_frame(frame, [], by="g", half_life=100)
