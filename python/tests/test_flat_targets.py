"""A target that lies flat for any length of time leaves no interval or standard error wild."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leastwise as lw

HALF_LIFE, NOISE, BEFORE, AFTER = 20, 0.3, 500, 500
SETTINGS = {
    "textbook": {"half_life": HALF_LIFE},
    "hc": {"half_life": HALF_LIFE, "cov_type": "hc"},
    "hac": {"half_life": HALF_LIFE, "hac_lags": 3},
    "coverage": {"half_life": HALF_LIFE, "coverage": 0.95},
    "window": {"window": 3 * HALF_LIFE, "coverage": 0.95, "hac_lags": 3},
    "auto": {"half_life": "auto"},
}
FLATS = {"zero": lambda x: 0 * x, "constant": lambda x: 0 * x + 0.7, "exact": lambda x: 1 + x}


def stream(flat, rows, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, BEFORE + rows + AFTER))
    y = 1 + x + NOISE * noise
    y[BEFORE:-AFTER] = FLATS[flat](x[BEFORE:-AFTER])
    return x, y


def trace_of(model, x, y):
    stats = ["interval"] if model.half_life == "auto" else ["interval", "stderr"]
    return model.filter(x, y, stats=stats)


def widths(trace):
    return trace.pred_high - trace.pred_low


def assert_recovers(trace, settings, x, y):
    """The last rows of a trace are those of an ordinary stream, and soon as a fresh model's."""
    x, y = x[-AFTER:], y[-AFTER:]
    fresh = trace_of(lw.RLS(**settings), x, y)
    hits = (trace.pred_low[-AFTER:] <= y) & (y <= trace.pred_high[-AFTER:])
    # A robust fit takes up to 20 rows to believe in any change.
    first = 20 if settings.get("robust") else 0
    assert hits[first : first + 100].mean() >= 0.8
    assert hits[100:].mean() >= 0.9
    # The flat rows are in the fit until they have faded, which takes some half-lives.
    late = slice(200 - AFTER, None)
    ratios = [
        trace.error[late].std() / fresh.error[late].std(),
        widths(trace)[late].mean() / widths(fresh)[late].mean(),
    ]
    if settings.get("half_life") != "auto":
        ratios.append(trace.stderr[late].mean() / fresh.stderr[late].mean())
    assert min(ratios) > 0.7 and max(ratios) < 1.3, ratios


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("flat", FLATS)
def test_a_flat_stretch_leaves_nothing_wild(settings, robust, flat):
    settings = settings | {"robust": robust}
    for seed, half_lives in enumerate([10, 30, 100, 150, 1000, 10_000]):
        x, y = stream(flat, HALF_LIFE * half_lives, seed)
        trace = trace_of(lw.RLS(**settings), x, y)
        assert np.max(abs(trace.prediction[BEFORE:])) < 2 * np.max(abs(y)), half_lives
        assert np.max(widths(trace)[BEFORE:]) < 30 * y[:BEFORE].std(), half_lives
        assert_recovers(trace, settings, x, y)


@pytest.mark.parametrize("name", ["coverage", "auto"])
@pytest.mark.parametrize("robust", [False, True])
def test_a_model_that_was_saved_during_one_recovers(name, robust):
    """The files are from before calibration could restart, after 3,000 flat rows."""
    settings = SETTINGS[name] | {"robust": robust}
    for flat in FLATS:
        path = Path(__file__).parent / f"flat/{flat}-{name}{'-robust' * robust}.lw"
        x, y = (values[-AFTER:] for values in stream(flat, 3000, 0))
        trace = trace_of(lw.load(path), x, y)
        assert np.max(widths(trace)) < 30 * y.std()
        assert_recovers(trace, settings, x, y)


def test_a_model_whose_fits_were_all_guarded_opens_without_the_guard():
    x, y = stream("zero", 3000, 0)
    model = lw.load(Path(__file__).parent / "flat/zero-auto-unguarded.lw")
    settings = {"half_life": "auto", "guard": False}
    assert_recovers(trace_of(model, x[-AFTER:], y[-AFTER:]), settings, x, y)


@pytest.mark.parametrize("steps", [{"delay": 20}, {"batch_size": 25}])
@pytest.mark.parametrize("name", ["coverage", "auto"])
@pytest.mark.parametrize("flat", FLATS)
def test_intervals_that_were_issued_while_it_was_flat_teach_nothing(steps, name, flat):
    x, y = stream(flat, 25 * 100 * HALF_LIFE, 0)
    model = lw.Regression("y", "x", **SETTINGS[name], **steps)
    found = model.filter(pl.DataFrame({"x": x, "y": y}), "interval")[-AFTER:]
    assert (found["y_pred_high"] - found["y_pred_low"]).max() < 30 * y[:BEFORE].std()
    assert found["y"].is_between(found["y_pred_low"], found["y_pred_high"])[100:].mean() > 0.9


def test_the_one_row_left_by_remove_has_no_r2(rng):
    ones = np.ones((40, 1))
    for y in rng.normal(size=(20, 40)):
        assert np.isnan(lw.RLS(intercept=False).fit(ones, y).remove(ones[1:], y[1:]).r2)
