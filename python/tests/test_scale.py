"""Threads give what one thread does."""

import multiprocessing
import os

import numpy as np
import pandas as pd
import pytest
import scenarios
from numpy.testing import assert_allclose

import leastwise as lw

STREAMS = scenarios.IDLE + scenarios.RECOVERY + scenarios.ORDINARY
SETTINGS = {
    "plain": {},
    "ridge": {"ridge": 3, "prior": 1, "weight": "w"},
    "guarded": {"forgetting": 0.99, "ridge": 1, "min_rows": 9},
    "timed": {"half_life": 80, "time": "t", "weight": "w"},
    "dated": {"half_life": 50, "time": "date"},
    "batches": {"half_life": 30, "batch_size": 7},
    "long memory": {"half_life": 30_000, "guard": False, "ridge": 100, "time": "t"},
    "lasting": {"half_life": 1e5, "ridge": 5, "lasting_ridge": True, "guard": False},
    "groups": {"by": "g", "half_life": 2_800, "time": "t"},
    "window": {"by": "g", "window": 60, "lags": {"y": [2]}, "delay": 2},
}


def table(name, rows):
    stream, rng = scenarios.stream(name, rows=rows), np.random.default_rng(1)
    frame = pd.DataFrame(stream.X, columns=["a", "b"]).assign(
        y=stream.y, t=rng.integers(0, 3, rows).cumsum()
    )
    gaps = np.where(rng.random(rows) < 0.02, np.nan, 0)
    return frame.assign(
        z=frame["y"] - frame["b"] + np.where(np.arange(rows) > 0.6 * rows, gaps, 0),
        w=rng.uniform(0.5, 2, rows) + gaps[::-1],
        date=pd.to_datetime(frame["t"], unit="s"),
        g=rng.integers(0, 40, rows),
    )


def regression(settings, **more):
    return lw.Regression(y=["y", "z"], x=["a", "b"], **SETTINGS[settings], **more)


def assert_same(actual, expected):
    assert list(actual.columns) == list(expected.columns) and actual.index.equals(expected.index)
    for name in expected.filter(regex="^[yz]_|^coef$|^stderr$|^rows$|^guard_actions$"):
        assert_allclose(actual[name], expected[name], 1e-9, 1e-9, err_msg=name)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("name", STREAMS)
def test_threads_on_tables(name, settings):
    frame = table(name, 300_000 if settings not in ("window", "lasting") else 40_000)
    one, several = regression(settings, threads=1), regression(settings, threads=3)
    assert_same(several.filter(frame), one.filter(frame))
    for model in (several, regression(settings, threads=3).fit(frame)):
        assert_same(model.coefficients(), one.coefficients())
        assert_same(model.fits(), one.fits())


@pytest.mark.parametrize("name", scenarios.IDLE + scenarios.RECOVERY)
@pytest.mark.parametrize("method", ["fit", "filter"])
def test_the_guard_acts_the_same_after_threads_were_used(name, method):
    calm, later = scenarios.stream("normal", rows=400_000), scenarios.stream(name, seed=1)
    results = []
    for threads in (1, 4):
        model = lw.RLS(forgetting=0.99, threads=threads)
        getattr(model, method)(calm.X, calm.y)
        trace = model.filter(later.X, later.y, stats="sigma")
        results.append(np.r_[trace.prediction, trace.sigma, model.n_rows, model.guard_actions])
    assert_allclose(*results, 1e-9, 1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("settings", [{}, {"half_life": 200}, {"half_life": 1e5, "guard": False}])
def test_threads_on_arrays_with_a_dummy_trap(rng, dtype, settings):
    X = np.c_[rng.normal(size=(200_000, 5)), np.eye(3)[rng.integers(0, 3, 200_000)]].astype(dtype)
    y = (X[:, :2] + rng.normal(size=(200_000, 2))).astype(dtype)
    one, several = (lw.RLS(**settings, threads=threads) for threads in (1, 2))
    traces = [model.filter(X, y, stats=["coef_before", "r2"]) for model in (one, several)]
    tolerance = 1e-4 if dtype == np.float32 else 1e-9
    for name in ("prediction", "error", "coef_before", "r2"):
        assert_allclose(*(getattr(trace, name) for trace in traces), tolerance, tolerance)
    assert_allclose(several.fit(X, y).coef, one.coef, tolerance, tolerance)
    assert several.undetermined.tolist() == [False] * 7 + [True]


@pytest.mark.parametrize("settings", [{}, {"half_life": 50}])
@pytest.mark.parametrize("method", ["partial_fit", "filter"])
def test_threads_name_the_first_bad_row_and_change_nothing(rng, settings, method):
    X, y = rng.normal(size=(400_000, 4)), rng.normal(size=400_000)
    model = lw.RLS(**settings, threads=4).fit(X[:9], y[:9])
    X[[250_001, 399_000], 2] = np.inf
    with pytest.raises(ValueError, match="row 250001, column 2"):
        getattr(model, method)(X, y)
    assert model.n_rows == 9


def slope(seed):
    x = np.random.default_rng(seed).normal(size=1_000_000)
    return lw.RLS(threads=2).fit(x, 3 * x).coef[0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_works_after_threads_were_used():
    assert slope(0) == pytest.approx(3)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(slope, [1, 2]).get(60) == pytest.approx([3, 3])
