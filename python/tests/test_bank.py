"""Groups and targets that share the lanes get what they would get a few rows at a time."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw

# A call of so few rows never goes to the bank.
FEW = 7


def panel(rng, sizes, features, targets=1):
    group = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(group), features)) + 0.5
    Y = X[:, :1] + rng.normal(size=(len(group), targets))
    names = [f"x{j}" for j in range(features)] + [f"y{j}" for j in range(targets)]
    frame = pl.DataFrame(np.hstack([X, Y]), names, orient="row")
    return frame.with_columns(g=group).with_columns(t=pl.int_range(pl.len()).over("g"))


def assert_same_in_pieces(frame, stats, **settings):
    """Two long calls, so that the second starts from what the first has handed back."""
    x, y = ([name for name in frame.columns if name[0] == letter] for letter in "xy")
    fast, slow = (lw.Regression(y, x, by="g", threads=1, **settings) for _ in range(2))
    frame = frame.with_row_index().with_columns(place=pl.int_range(pl.len()).over("g"))
    cuts = [(fast, pl.col("place") >= 100), (slow, pl.col("place") // FEW)]
    actual, expected = (
        pl.concat(
            model.filter(part, stats)
            for part in frame.with_columns(call=call).sort("call", "index").partition_by("call")
        )
        .sort("index")
        .drop(*frame.columns, "call")
        for model, call in cuts
    )
    assert_allclose(actual.to_numpy(), expected.to_numpy(), rtol=1e-6, atol=1e-7)
    counts = (model.fits().select("rows", "guard_actions", "withheld") for model in (fast, slow))
    assert_array_equal(*counts)
    return actual


def trouble(rng, frame, kind):
    x, t = pl.col("x1"), pl.col("t")
    chance = pl.Series(rng.random(len(frame)))
    return frame.with_columns(
        x1={
            "none": x,
            "missing": pl.when(chance > 0.05).then(x),
            "duplicate": pl.col("x0"),
            "rare": x * (t % 97 == 50),
            "idle": x * ((t < 60) | (t > 280) | (pl.col("g") % 3 == 0)),
            "outliers": pl.when(chance < 0.01).then(300 * x).otherwise(x),
        }[kind]
    )


@pytest.mark.parametrize("kind", ["none", "missing", "duplicate", "rare", "idle", "outliers"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"half_life": 12},
        {"half_life": 30, "ridge": 0.5, "intercept": False},
        {"window": 25},
        {"window": 40, "half_life": 20, "time": "t", "weight": "w"},
        {"window": 3, "half_life": 3, "batch_size": 30},
        {"half_life": 20, "batch_size": 3, "min_rows": 12},
        {"half_life": 30, "delay": 3},
        {"window": 30, "half_life": 30, "delay": 2, "cov_type": "classical"},
    ],
    ids=str,
)
def test_groups(rng, settings, kind):
    frame = panel(rng, [*rng.integers(20, 400, 9), 1200], 3)
    frame = trouble(rng, frame, kind).with_columns(w=rng.uniform(0.5, 2, len(frame)))
    stats = ["coef", "stderr", "r2", "pred_std", "rows", "held"]
    assert_same_in_pieces(frame.sort("t") if "time" in settings else frame, stats, **settings)


@pytest.mark.parametrize("settings", [{}, {"half_life": 15}, {"window": 30}], ids=str)
@pytest.mark.parametrize("groups", [1, 3])
def test_targets_with_dates_of_their_own(rng, groups, settings):
    frame = panel(rng, [300] * groups, 2, targets=11)
    spans = zip(rng.integers(0, 80, 11), rng.integers(150, 320, 11), strict=True)
    frame = frame.with_columns(
        pl.when(pl.col("t").is_between(*span)).then(f"y{j}") for j, span in enumerate(spans)
    )
    assert_same_in_pieces(frame, ["coef", "sigma", "r2"], **settings)


def test_the_row_of_an_open_step_is_judged_by_its_own_leverage(rng):
    """Every last row is far out. In the first groups that is a plain extrapolation."""
    frame = panel(rng, [60] * 16, 1)
    is_last, is_clean = pl.col("t") == 59, pl.col("g") < 8
    frame = frame.with_columns(x0=pl.when(is_last).then(1e3).otherwise("x0"))
    frame = frame.with_columns(
        y0=pl.when(is_clean).then(pl.col("x0") * 1e5).otherwise(0) + pl.col("y0")
    )
    results = assert_same_in_pieces(frame, ["r2"], window=30, time="t")
    assert results["y0_pred"][59::60].is_null().to_list() == [False] * 8 + [True] * 8


@pytest.mark.parametrize("groups", [5, 13, 43])
@pytest.mark.parametrize("settings", [{"window": 60, "delay": 2}, {"half_life": 40}], ids=str)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_threads_do_not_change_a_group_by_one_bit(rng, groups, settings, is_sorted):
    lengths = rng.choice([3, 700, 1000, 9000], groups, p=[0.1, 0.4, 0.4, 0.1])
    keys = np.repeat(np.arange(groups), lengths)
    x, y = rng.normal(size=(2, len(keys)))
    frame = pl.DataFrame({"g": keys if is_sorted else rng.permutation(keys), "x": x, "y": y})
    one, *others = (
        lw.Regression("y", ["x"], by="g", threads=threads, **settings).filter(frame, ["t"])
        for threads in (1, 2, 3, 7)
    )
    for several in others:
        assert_array_equal(several.to_numpy(), one.to_numpy())
