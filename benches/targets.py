"""Many targets, batches and many small models."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numbagg
import numpy as np
import polars as pl
import polars_ds

import leastwise as lw
from baselines import Array, update_batches
from everyday import beside, on_arrays, panel
from timing import Contender, Row, ns, race, ratio, timed

FEATURES, TARGETS, BATCHES = (5, 24, 100, 512), (10, 100, 1000), (16, 64, 256)
DAYS, WINDOW = 2500, 60


def related_targets(k: int, m: int, rows: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, k))
    return X, X @ rng.normal(size=(k, m)) / k**0.5 + rng.normal(size=(rows, m))


def frame_of(X: Array, Y: Array) -> tuple[pl.DataFrame, list[str], list[str]]:
    """A frame, with the names of its targets and of its features."""
    x, y = [f"x{j}" for j in range(X.shape[1])], [f"y{j}" for j in range(Y.shape[1])]
    return pl.DataFrame(np.hstack([X, Y]), x + y, orient="row"), y, x


def batch_contenders(k: int, m: int, batch: int) -> dict[str, Contender]:
    rows = 256 * max(16, min(100, 20_000_000 // (k * (k + 2 * m)) // 8))
    X, Y = related_targets(k, m, rows)
    forgetting = 0.5 ** (batch / max(1000, 10 * k))
    model = partial(lw.RLS, forgetting=forgetting, ridge=1, intercept=False, threads=1)

    def by_update() -> None:
        update = model().update
        for first in range(0, rows, batch):
            update(X[first : first + batch], Y[first : first + batch])

    return {
        "filter": timed(lambda: model().filter(X, Y, batch_size=batch), rows),
        "update": timed(by_update, rows),
        "numpy": timed(partial(update_batches, X, Y, forgetting, batch), rows),
    }


def batches(rounds: int) -> Iterator[Row]:
    """`filter` and `update` beside NumPy, and `filter`'s share of a matrix product's speed."""
    square = np.random.default_rng(0).normal(size=(1000, 1000))
    operation = race(rounds, dgemm=timed(lambda: square @ square, 2 * len(square) ** 3))["dgemm"]
    for k, m in product(FEATURES, TARGETS):
        row = {"k": str(k), "Targets": f"{m:,}"}
        for batch in BATCHES:
            t = race(rounds, **batch_contenders(k, m, batch))
            share = operation * (2 * k * k + 4 * k * m) / t["filter"]
            ratios = f"{ratio(t['numpy'], t['filter'])}, {ratio(t['numpy'], t['update'])}"
            row[f"Batches of {batch}"] = f"{ratios} ({share:.0%})"
        yield row


def returns(m: int, is_ragged: bool) -> pl.DataFrame:
    """A market and `m` stocks, each of which may start and end at a date of its own."""
    X, Y = related_targets(1, m, DAYS)
    if is_ragged:
        rng, days = np.random.default_rng(1), np.arange(DAYS)[:, None]
        first, left = rng.integers(0, DAYS // 3, size=(2, m))
        Y[(days < first) | (days >= DAYS - left)] = np.nan
    frame = pl.DataFrame(Y, [f"y{j}" for j in range(m)], orient="row", nan_to_null=True)
    return frame.with_columns(market=X[:, 0])


def wide_frame(m: int, is_ragged: bool) -> tuple[Contender, Contender]:
    frame = returns(m, is_ragged)
    stocks, variance = frame.columns[:m], pl.col("market").rolling_var(WINDOW)
    slopes = {
        name: pl.rolling_cov("market", name, window_size=WINDOW) / variance for name in stocks
    }
    model = partial(lw.Regression, stocks, ["market"], window=WINDOW, threads=1)
    ours = timed(lambda: model().filter(frame, stats=["coef"]), m * DAYS)
    return ours, timed(partial(frame.select, **slopes), m * DAYS)


def wide_arrays(m: int) -> tuple[Contender, Contender]:
    X, Y = related_targets(1, m, DAYS)
    market, stocks = X[:, 0].copy(), Y.T.copy()

    def slopes() -> Array:
        variance = numbagg.move_var(market, window=WINDOW)
        return numbagg.move_cov(stocks, market, window=WINDOW) / variance

    ours = on_arrays(X, Y, ["coef"], window=WINDOW)
    return lambda: ours() / m, timed(slopes, m * DAYS)


def wide_betas(rounds: int) -> Iterator[Row]:
    """A rolling slope of each of many columns on one market."""
    for m in (10, 100, 1000):
        yield {
            "Targets": f"{m:,}",
            "A frame, beside Polars": beside(rounds, *wide_frame(m, False)),
            "Each with its own dates": beside(rounds, *wide_frame(m, True)),
            "Arrays, beside numbagg": beside(rounds, *wide_arrays(m)),
        }


def delay_contenders(k: int, m: int) -> dict[str, Contender]:
    X, Y = related_targets(k, m, 8000)
    frame, y, x = frame_of(X, Y)
    model = partial(lw.Regression, y, x, half_life=2000, threads=1)
    jobs = {"none": {}, "classical": {"delay": 24, "cov_type": "classical"}, "hac": {"delay": 24}}
    return {
        name: timed(lambda settings=settings: model(**settings).filter(frame), Y.size)
        for name, settings in jobs.items()
    }


def delays(rounds: int) -> Iterator[Row]:
    """What a delay costs, without and with the sums for standard errors."""
    for k, m in ((168, 24), (8, 24), (8, 240)):
        t = race(rounds, **delay_contenders(k, m))
        yield {
            "k": str(k),
            "Targets": str(m),
            "No delay, ns a value": ns(t["none"]),
            '`delay` with `"classical"` over that': ratio(t["classical"], t["none"]),
            '`"hac"` over `"classical"`': ratio(t["hac"], t["classical"]),
        }


def growth(rounds: int) -> Iterator[Row]:
    """The time of a value, in frames that differ only in their width."""
    jobs = {
        "k = 1, a window, `coef`": (1, ["coef"], {"window": WINDOW}),
        "k = 3, a half-life": (3, [], {"half_life": 100}),
        "The same with `coef`": (3, ["coef"], {"half_life": 100}),
        "k = 20, a half-life and a delay": (20, [], {"half_life": 300, "delay": 5}),
    }
    for name, (k, stats, settings) in jobs.items():
        contenders = {}
        for m in (30, 100, 300, 1000, 3000):
            frame, y, x = frame_of(*related_targets(k, m, DAYS))
            model = partial(lw.Regression, y, x, threads=1, **settings)
            call = partial(filter_afresh, model, frame, stats)
            contenders[f"{m:,} targets"] = timed(call, m * DAYS)
        yield {"Job": name} | {m: ns(time) for m, time in race(rounds, **contenders).items()}


def filter_afresh(
    model: Callable[[], lw.Regression], frame: pl.DataFrame, stats: list[str]
) -> None:
    model().filter(frame, stats=stats)


def small_fits(k: int) -> tuple[Contender, Contender]:
    frame = panel(k, np.arange(2_000_000) // 20)
    x = frame.columns[:k]
    fit = polars_ds.lin_reg(*x, target="y", add_bias=True)
    ours = timed(lambda: lw.Regression("y", x, by="g", threads=1).fit(frame), len(frame))
    return ours, timed(lambda: frame.group_by("g").agg(fit), len(frame))


def small_groups(rounds: int) -> Iterator[Row]:
    """`fit` of 100,000 groups of 20 rows."""
    for k in (1, 3, 6):
        yield {"k": str(k), "Beside polars-ds's `lin_reg`": beside(rounds, *small_fits(k))}


def wide_windows(rounds: int) -> Iterator[Row]:
    """Predictions in a window of 200, where the largest rows take much of a pivot with them."""
    rng = np.random.default_rng(0)
    for k in (24, 50, 100):
        tails = {"Normal rows": rng.normal, "Student's t, 3 degrees": partial(rng.standard_t, 3)}
        contenders = {
            name: on_arrays(draw(size=(20_000, k)), draw(size=20_000), [], window=200)
            for name, draw in tails.items()
        }
        yield {"k": str(k)} | {name: ns(time) for name, time in race(rounds, **contenders).items()}


def tap_contenders(k: int) -> dict[str, Contender]:
    signal = np.random.default_rng(0).normal(size=5000 + k)
    views = [signal[row : row + k][::-1] for row in range(5000)]

    def by_update(rows: list[Array]) -> None:
        update = lw.RLS(half_life=1000).update
        for row, target in zip(rows, signal[k:].tolist(), strict=True):
            update(row, target)

    jobs = {"reversed": views, "contiguous": [view.copy() for view in views]}
    return {name: timed(partial(by_update, rows), len(rows)) for name, rows in jobs.items()}


def reversed_taps(rounds: int) -> Iterator[Row]:
    """`update` on a view of a signal's latest values, newest first."""
    for k in (4, 32, 256):
        t = race(rounds, **tap_contenders(k))
        yield {"Taps": str(k), "Over a contiguous row": ratio(t["reversed"], t["contiguous"])}
