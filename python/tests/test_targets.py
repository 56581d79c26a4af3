"""Many targets: wide frames, batches and delays, against a direct solve for each target alone."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_oracle import one_group

import leastwise as lw


def related(rng, rows, features, targets):
    X = rng.normal(size=(rows, features))
    return X, 1 + X @ rng.normal(size=(features, targets)) + rng.normal(size=(rows, targets))


def frame_of(X, Y):
    x, y = [f"x{j}" for j in range(X.shape[1])], [f"y{j}" for j in range(Y.shape[1])]
    return pl.DataFrame(np.hstack([X, Y]), x + y, orient="row"), y, x


@pytest.mark.parametrize("memory", [{"window": 20}, {"half_life": 30}, {"window": 20, "delay": 3}])
def test_each_column_of_a_wide_frame_may_have_its_own_dates(rng, memory):
    X, Y = related(rng, 380, 1, 40)
    for column in range(0, 40, 3):
        first, end = rng.integers(0, 110), rng.integers(150, 380)
        Y[:first, column] = Y[end:, column] = np.nan
    Y[90:140, 4] = Y[90:140, 7] = np.nan
    frame, y, x = frame_of(X, Y)
    model = lw.Regression(y, x, **memory)
    early = model.filter(frame[:100], ["coef", "rows"])
    results = pl.concat(
        [early, pickle.loads(pickle.dumps(model)).filter(frame[100:], ["coef", "rows"])]
    )
    lengths = {name: ("steps", length) for name, length in memory.items()}
    for column in [0, 1, 3, 4, 7, 15, 16, 17, 39]:
        expected, _ = one_group(X, Y[:, column], **lengths)
        assert_allclose(results[f"y{column}_pred"], expected, 1e-7, 1e-9)
        alone = lw.Regression(y[column], x, **memory)
        rows = pl.concat(alone.filter(frame[row], ["coef", "rows"]) for row in range(len(frame)))
        for name in (f"y{column}_coef_x0", f"y{column}_rows"):
            assert_allclose(results[name], rows[name], 1e-7, 1e-9)


def test_a_very_wide_frame_finds_each_column_by_its_name(rng):
    X, Y = related(rng, 30, 1, 300)
    frame, y, x = frame_of(X, Y)
    slopes = lw.Regression(y[::-1], x).fit(frame).coefficients().filter(term="x0")["coef"]
    assert_allclose(slopes[::-1], np.polyfit(X[:, 0], Y, 1)[0])
    with pytest.raises(ValueError, match='already has a column "y7_pred"'):
        lw.Regression(y, x).filter(frame.with_columns(y7_pred=0))


def test_the_guard_heeds_neither_later_gaps_nor_the_order_of_the_targets(rng):
    """It lets go of the quiet input for all the targets, once the first refutes its coefficient."""
    x = rng.normal(size=3000) * np.where(np.arange(3000) < 500, 1, 0.005)
    changed = np.where(np.arange(3000) < 1500, 1, 401) * x + 0.3 * rng.normal(size=3000)
    Y = np.column_stack([changed, *[x + 0.3 * rng.normal(size=3000)] * 20])

    def slopes():
        frame, y, features = frame_of(x[:, None], Y)
        results = lw.Regression(y, features, half_life=50).filter(frame, "coef")
        return results.select("y0_coef_x0", "y1_coef_x0", "y20_coef_x0").to_numpy()[10:-1]

    expected = slopes()
    assert abs(expected[-1, 0] - 401) < 30
    assert_allclose(expected[:, 1], expected[:, 2], 1e-8)
    Y[-1, 0] = np.nan
    assert_allclose(slopes(), expected, 1e-8)


def test_a_wide_window_takes_events_after_a_long_run(rng):
    X, Y = related(rng, 302, 1, 40)
    Y[7, 3::5] = np.nan
    frame, y, x = frame_of(X, Y)
    model = lw.Regression(y, x, window=30).fit(frame[:300])
    model.learn_one(frame.row(300, named=True))
    predicted = model.predict_one(frame.row(301, named=True))
    expected = [1, X[301, 0]] @ np.linalg.lstsq(np.c_[np.ones(30), X[271:301]], Y[271:301], None)[0]
    assert_allclose([predicted[name] for name in y], expected)


@pytest.mark.parametrize(("features", "targets"), [(17, 1), (20, 3), (3, 18)])
def test_a_wide_model_under_a_delay(rng, features, targets):
    X, Y = related(rng, 330, features, targets)
    X[[90, 200], 1], Y[[120, 121, 250]] = np.nan, np.nan
    time, weight = rng.integers(0, 3, 330).cumsum(), rng.uniform(0.5, 2, 330)
    frame, y, x = frame_of(X, Y)
    settings = dict(time="t", weight="w", half_life=150, delay=6, cov_type="classical")
    results = lw.Regression(y, x, **settings).filter(frame.with_columns(t=time, w=weight))
    lengths = dict(half_life=("time", 150), delay=("time", 6))
    expected, _ = one_group(X, Y[:, -1], time=time, weight=weight, **lengths)
    assert_allclose(results[f"{y[-1]}_pred"], expected, 1e-7, 1e-9)


@pytest.mark.parametrize("trouble", ["none", "missing", "outliers", "tails", "rare", "times"])
@pytest.mark.parametrize(
    ("features", "targets", "dtype"), [(39, 1, "f8"), (47, 1, "f8"), (50, 19, "f8"), (48, 2, "f4")]
)
def test_a_wide_window_forgets_the_rows_that_have_left(rng, features, targets, dtype, trouble):
    rows, window = 3300, 230
    X, Y = related(rng, rows, features, targets)
    time = rng.integers(0, 3, rows).cumsum() if trouble == "times" else np.arange(rows)
    if trouble == "missing":
        X[rng.random(rows) < 0.03, 0], Y[rng.random(rows) < 0.03] = np.nan, np.nan
    elif trouble == "outliers":
        X[300, 1], Y[1100] = 1e3, 1e5
    elif trouble == "tails":
        X, Y = rng.standard_t(2.5, X.shape), rng.standard_t(2.5, Y.shape)
    elif trouble == "rare":
        X[np.arange(rows) % 61 > 0, 2] = 0
    X, Y, weights = X.astype(dtype), Y.astype(dtype), rng.uniform(0.5, 2, rows).astype(dtype)
    model = lw.RLS(window=window, withhold=False)
    ours = model.filter(X, Y, weights=weights, time=time.astype(float)).prediction[:, -1]
    A, y = np.c_[np.ones(rows), X], Y[:, -1].astype(float)
    for row in range(150, rows, 23):
        latest = time[time < time[row]][-1]
        inside = (time <= latest) & (time > latest - window) & ~np.isnan(A.sum(axis=1) + y)
        roots = np.sqrt(weights[inside].astype(float))
        coef = np.linalg.lstsq(A[inside] * roots[:, None], y[inside] * roots, rcond=None)[0]
        size = np.abs(y[inside]).max() + np.nansum(np.abs(A[row] * coef))
        assert_allclose(ours[row], A[row] @ coef, 0, 300 * np.finfo(dtype).eps * size)
    assert_allclose(model.sigma, lw.RLS(window=window).fit(X, Y, weights, time=time).sigma, 1e-4)


@pytest.mark.parametrize(("features", "window", "call"), [(2, 8200, 700), (130, 170, 1000)])
def test_a_window_slides_in_blocks_through_heavy_tails(rng, features, window, call):
    rows = 2 * window + 3 * call
    X, y = rng.standard_t(2.5, (rows, features)), rng.standard_t(2.5, rows)
    A, model = np.c_[np.ones(rows), X], lw.RLS(window=window, withhold=False)
    for first in range(0, rows, call):
        last = min(first + call, rows) - 1
        ours = model.filter(X[first : last + 1], y[first : last + 1]).prediction[-1]
        inside = slice(max(last - window, 0), last)
        coef = np.linalg.lstsq(A[inside], y[inside], rcond=None)[0]
        assert_allclose(ours, A[last] @ coef, 0, 1e-11 * np.abs(A[last] * coef).sum())


@pytest.mark.parametrize(("features", "window"), [(39, 400), (47, 400), (100, 141)])
def test_a_wide_window_of_float32_predicts_to_its_last_digit(rng, features, window):
    X, Y = (values.astype("f4") for values in related(rng, 6000, features, 1))
    ours = lw.RLS(window=window, withhold=False).filter(X, Y[:, 0]).prediction
    A, y, errors = np.c_[np.ones(6000), X], Y[:, 0].astype("f8"), []
    for row in range(1000, 6000, 97):
        coef = np.linalg.lstsq(A[row - window : row], y[row - window : row], rcond=None)[0]
        errors.append(abs(ours[row] - A[row] @ coef) / np.abs(A[row] * coef).sum())
    assert np.median(errors) < np.finfo("f4").eps / 8


@pytest.mark.parametrize("batch", [7, 100, 300])
def test_a_long_call_for_very_many_targets_gives_the_errors_of_each_batch(rng, batch):
    X, Y = related(rng, 1500, 13, 300)
    long, short = lw.RLS(half_life=40), lw.RLS(half_life=40)
    cuts = [slice(0, 130), slice(130, 1500)]
    actual = np.vstack([long.filter(X[rows], Y[rows], batch_size=batch).error for rows in cuts])
    batches = [slice(first, first + batch) for first in range(0, 1500, batch)]
    expected = np.vstack([short.update(X[rows], Y[rows]) for rows in batches])
    assert_allclose(actual, expected, 1e-8, 1e-9)


def test_a_bad_value_late_in_a_long_call_for_very_many_targets_changes_nothing(rng):
    X, Y = related(rng, 1500, 30, 300)
    model = lw.RLS(half_life=400).fit(X, Y)
    before = pickle.dumps(model)
    Y[1400, 299] = np.inf
    with pytest.raises(ValueError, match="1400"):
        model.filter(X, Y)
    assert pickle.dumps(model) == before


def test_what_the_guard_has_heard_against_a_coefficient_goes_with_a_reset(rng):
    X, Y = related(rng, 3000, 2, 20)
    X[500:, 1] *= 1e-4
    used = lw.RLS(half_life=20).fit(X, Y)
    assert used.guard_actions > 0
    used.reset()
    fresh = lw.RLS(half_life=20)
    assert_array_equal(used.filter(X, Y).error, fresh.filter(X, Y).error)
    assert pickle.dumps(used) == pickle.dumps(fresh)


@pytest.mark.parametrize("targets", [40, 270])
def test_a_wide_frame_has_the_statistics_of_arrays_once_it_has_its_rows(rng, targets):
    X, Y = related(rng, 700, 2, targets)
    frame, y, x = frame_of(X, Y)
    found = lw.Regression(y, x, half_life=50, min_rows=140).filter(frame, stats=["coef", "t"])
    trace = lw.RLS(half_life=50).filter(X, Y, stats=["coef", "t"])
    for label, expected, nulls in [
        ("pred", trace.prediction, 140),
        ("coef_x1", trace.coef[:, 1], 139),
        ("t_x0", trace.t[:, 0], 139),
    ]:
        expected[:nulls] = np.nan
        assert_allclose(found[[f"{name}_{label}" for name in y]].to_numpy(), expected, 1e-8, 1e-9)


@pytest.mark.parametrize("features", [15, 18, 27, 33])
def test_a_wide_models_sandwich_is_the_sum_of_its_scores(rng, features):
    rows, lags, forgetting = 700, 4, 0.96
    X, Y = related(rng, rows, features, 2)
    settings = dict(cov_type="hac", hac_lags=lags, forgetting=forgetting)
    residuals = lw.RLS(**settings).filter(X, Y, stats=["recursive_residual"]).recursive_residual
    A, fades = np.c_[np.ones(rows), X], forgetting ** np.arange(rows)[::-1]
    # The first rows have no residuals, and have faded to nothing.
    scores = A * (fades * np.nan_to_num(residuals[:, 1]))[:, None]
    kernel = np.maximum(1 - np.abs(np.arange(rows) - np.arange(rows)[:, None]) / (lags + 1), 0)
    inverse = np.linalg.inv(A.T * fades @ A)
    expected = np.sqrt(np.diag(inverse @ scores.T @ kernel @ scores @ inverse))[1:]
    effective = fades.sum() ** 2 / np.sum(fades**2)
    actual = lw.RLS(**settings).fit(X, Y).stderr[:, 1]
    assert_allclose(actual, expected * np.sqrt(effective / (effective - features - 1)), 1e-6)


@pytest.mark.parametrize("half_life", [None, 25.0])
@pytest.mark.parametrize("lags", [None, 1e-320, 0.5, 7.0, 150.0])
def test_a_wide_sandwich_follows_irregular_times_however_calls_are_cut(rng, lags, half_life):
    rows, features = 1100, 20
    X, Y = related(rng, rows, features, 3)
    time = np.cumsum(rng.choice([0, 0.3, 1, 2, 12], rows, p=[0.2, 0.3, 0.3, 0.19, 0.01]))
    X[:, 2] += 1e6
    Y[rng.random(rows) < 0.05] = np.nan
    weights = rng.uniform(0.5, 2, rows)
    settings = dict(cov_type="hac" if lags else "hc", hac_lags=lags, half_life=half_life)
    # Asking for each row's standard errors has the scores summed a row at a time.
    expected = lw.RLS(**settings).filter(X, Y, weights=weights, time=time, stats=["stderr"]).stderr
    model, first = lw.RLS(**settings), 0
    for end in (70, 71, 400, 403, 1100):
        model.partial_fit(X[first:end], Y[first:end], weights[first:end], time=time[first:end])
        model, first = pickle.loads(pickle.dumps(model)), end
        assert_allclose(model.stderr, expected[end - 1], 1e-7)


@pytest.mark.parametrize("lags", [None, 4])
@pytest.mark.parametrize("half_life", [None, 15])
def test_a_wide_sandwich_keeps_its_digits_after_the_features_jump(rng, half_life, lags):
    X, Y = related(rng, 1024, 18, 1)
    X[600:] += 1e5
    # Either the model forgets, or the weights do the same.
    weights = np.ones(1024) if half_life else 0.5 ** (np.arange(1024)[::-1] / 15)
    settings = dict(half_life=half_life, cov_type="hac" if lags else "hc", hac_lags=lags)
    long, short = (lw.RLS(**settings, guard=False) for _ in range(2))
    for x, y, weight in zip(X, Y, weights, strict=True):
        short.update(x, y, weight)
    assert_allclose(long.fit(X, Y, weights).stderr, short.stderr, 1e-9)


@pytest.mark.parametrize("settings", [{}, {"cov_type": "classical"}, {"coverage": 0.9}])
def test_a_wide_model_under_a_delay_gives_the_intervals_of_short_calls(rng, settings):
    X, Y = related(rng, 600, 19, 18)
    X[rng.random(600) < 0.03, 4] = Y[rng.random(600) < 0.03] = np.nan
    X[:300, 7] = 0
    frame, y, x = frame_of(X, Y)
    long, short = (lw.Regression(y, x, delay=5, half_life=90, **settings) for _ in range(2))
    stats = ["interval", "sigma", "leverage"]
    expected = pl.concat(short.filter(rows, stats=stats) for rows in frame.iter_slices(3))
    assert_allclose(long.filter(frame, stats=stats).to_numpy(), expected.to_numpy(), 1e-7, 1e-9)
    assert_allclose(long.coefficients()["stderr"], short.coefficients()["stderr"], 1e-7)


def test_a_subclass_of_a_polars_frame_keeps_its_type():
    class Prices(pl.DataFrame):
        pass

    frame = Prices({"x": [1.0, 2.0, 4.0], "y": [1.0, 2.0, 3.0]})
    assert type(lw.Regression("y", ["x"]).filter(frame)) is Prices


def test_nulls_in_a_long_polars_column_are_missing_values(rng):
    X, Y = related(rng, 30_000, 1, 1)
    X[::7] = Y[::11] = np.nan
    frame = pl.DataFrame({"*": X[:, 0], "y": Y[:, 0]}, nan_to_null=True)
    found = lw.Regression("y", ["*"], window=50).filter(frame)["y_pred"].to_numpy()
    assert_allclose(found, lw.RLS(window=50).filter(X, Y[:, 0]).prediction, 1e-8, 1e-9)


@pytest.mark.parametrize("targets", [(), (1,), (21,)])
def test_update_takes_arrays_as_it_takes_lists(rng, targets):
    X, Y = rng.normal(size=(90, 3)), rng.normal(size=(90, *targets))
    weights = rng.uniform(size=90)
    direct, converted = lw.RLS(half_life=9), lw.RLS(half_life=9)
    for rows in (slice(0, 2), slice(2, 3), slice(3, 30), slice(30, 90)):
        expected = converted.update(X[rows].tolist(), Y[rows].tolist(), weights[rows].tolist())
        assert_array_equal(direct.update(X[rows], Y[rows], weights[rows]), expected, strict=True)


def test_update_takes_a_reversed_view_of_taps(rng):
    signal, viewed, copied = rng.normal(size=60), lw.RLS(), lw.RLS()
    for now in range(9, 60):
        taps = signal[now - 1 : now - 9 : -2]
        assert_array_equal(
            viewed.update(taps, signal[now]), copied.update(taps.copy(), signal[now])
        )
