"""Absurd predictions are withheld in every interface, and good ones are not."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_oracle import one_group

import leastwise as lw

STREAMS = [
    "air_quality_co",
    "bike_hourly",
    "debutanizer",
    "heat_exchanger",
    "inflation_monthly",
    "load_france_weekly",
    "occupancy",
    "trump_approval",
    "water_flow",
    "wind_power",
]
ADVICE = "withhold=False"
# The exact line through the first five rows of WAKING, at its last.
WILD = 1.8 - 0.6 / 5.2 * (5000 - 0.4)
# x jitters, and then wakes.
WAKING = pl.DataFrame({"x": [0.0, 0.001, -0.001, 0.002, 0.0, 5.0], "y": [1.0, 3, 2, 1, 2, 2]})


def wild_rows(rng, rows):
    """Inputs with very heavy tails, and a target that hardly depends on them."""
    X = rng.standard_cauchy((rows, 2)) ** 3
    return X, rng.normal(size=rows)


def worst(errors):
    return np.nanmax(np.abs(errors))


@pytest.mark.parametrize("seed", range(12))
def test_the_rule_is_the_oracles(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_cauchy((150, 2)), rng.normal(size=150)
    X[rng.random(150) < 0.1] *= 30
    y += rng.choice([0, 0.3]) * X[:, 0]
    lengths = [{}, {"half_life": 4}, {"window": 7}, {"window": 12, "half_life": 6}][seed % 4]
    lengths |= {"delay": 3} if seed % 3 == 0 else {}
    weight = rng.choice([0, 1, 50], 150, p=[0.1, 0.6, 0.3]) if seed % 2 else np.ones(150)
    in_steps = {name: ("steps", length) for name, length in lengths.items()}
    expected, _ = one_group(X, y, weight=weight, **in_steps)

    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "w": weight})
    model = lw.Regression("y", ["a", "b"], weight="w", guard=False, **lengths)
    bare = lw.Regression(**model.settings | {"withhold": False})
    found, all_given = (each.filter(frame)["y_pred"].to_numpy() for each in (model, bare))
    assert_allclose(found, expected, rtol=1e-6, atol=1e-8)
    assert model.withheld == np.sum(np.isnan(found) & ~np.isnan(all_given))
    assert model.withheld > 0 or not lengths
    assert model.coefficients().equals(bare.coefficients())


@pytest.mark.filterwarnings("ignore:.*withheld")
@pytest.mark.parametrize("settings", [{}, {"half_life": 5}, {"window": 8}])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_filter_update_predict_and_cuts_agree(rng, settings, dtype):
    X, y = (values.astype(dtype) for values in wild_rows(rng, 400))
    whole, stepped, cut = (lw.RLS(**settings) for _ in range(3))
    trace = whole.filter(X, y)
    steps = [
        (stepped.predict(x), stepped.update(x, target)) for x, target in zip(X, y, strict=True)
    ]
    parts = np.split(np.arange(400), [1, 2, 9, 70, 71, 300])
    pieces = np.concatenate([cut.filter(X[part], y[part]).prediction for part in parts])
    for found in (*np.transpose(steps), pieces):
        assert_array_equal(np.isnan(found), np.isnan(trace.prediction))
    assert whole.withheld == stepped.withheld == cut.withheld > 0


@pytest.mark.parametrize("settings", [{}, {"half_life": 20, "guard": False}, {"window": 30}])
def test_threads_withhold_the_same_rows(rng, settings):
    X, y = rng.normal(size=(400_000, 2)), rng.normal(size=400_000)
    X[3::40_000, 0] = 100.0 ** np.arange(1, 11) ** 0.5 * 1e3
    one, many = (lw.RLS(threads=threads, **settings) for threads in (1, 4))
    assert_array_equal(*(np.isnan(model.filter(X, y).prediction) for model in (one, many)))
    assert one.withheld == many.withheld > 0


@pytest.mark.parametrize("memory", [None, "half_life", "window"])
def test_real_streams_have_no_wild_error_and_few_nulls(external, memory):
    withheld = rows = 0
    for name in STREAMS:
        table = pd.read_csv(external(f"forecast/{name}.csv")).to_numpy(float)
        X, y = table[:, 1:], table[:, 0]
        model = lw.RLS(**{memory: 3 * table.shape[1]} if memory else {})
        errors = model.filter(X, y).error
        assert worst(errors) <= 4 * worst(y - np.nanmean(y)) + 3 * np.nanstd(y), name
        if name == "load_france_weekly" and not memory:
            assert worst(errors) < 4 * np.nanstd(y)
        withheld, rows = withheld + model.withheld, rows + len(y)
    assert withheld < 0.002 * rows


def test_the_model_beats_the_running_mean_in_beijing(external):
    table = pd.read_csv(external("streams/beijing_pm25_raw.csv"))
    X, y = table[["DEWP", "TEMP", "PRES", "Iws", "Is", "Ir"]], table["pm2.5"]
    assert np.nanmean(lw.RLS(half_life=200).filter(X, y).error ** 2) < 67**2
    assert np.nanmean(lw.RLS(half_life=200, withhold=False).filter(X, y).error ** 2) > 92**2


@pytest.mark.parametrize("settings", [{"half_life": "30m"}, {"window": "2h"}])
def test_the_morning_after_a_night(rng, settings):
    minutes = (1440 * np.arange(60)[:, None] + np.arange(390)).ravel()
    X = rng.normal(size=(3, len(minutes)))
    y = X.sum(axis=0) + rng.normal(size=len(minutes))
    time = minutes.astype("M8[m]").astype("M8[ms]")
    frame = pl.DataFrame(dict(zip("abc", X, strict=True)) | {"y": y, "t": time})
    results = lw.Regression("y", list("abc"), time="t", **settings).filter(frame)
    assert worst(results["y_error"].to_numpy()) < 30


@pytest.mark.filterwarnings("ignore:.*withheld")
@pytest.mark.parametrize("seed", range(5))
def test_a_line_of_taps_that_starts_from_silence(seed):
    signal, noise = np.random.default_rng(seed).normal(size=(2, 200))
    X = np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(63), signal], 64)[:, ::-1]
    y = signal + 1e-3 * noise
    trace = lw.RLS(intercept=False).filter(X, y)
    assert worst(trace.error) < 6
    model, predicted = lw.RLS(intercept=False), []
    for x, target in zip(X, y, strict=True):
        predicted.append(model.predict(x))
        model.update(x, target)
    assert_array_equal(np.isnan(predicted), np.isnan(trace.prediction))


@pytest.mark.parametrize("half_life", [None, 200])
@pytest.mark.parametrize("idling", ["jitter", "cycle", "creep"])
def test_an_input_that_wakes(rng, idling, half_life):
    t = np.arange(2050)
    day, (jitter, noise, moves) = np.sin(2 * np.pi * t / 24), rng.normal(size=(3, len(t)))
    idle, besides = {
        "jitter": (1e-6 * jitter, 0),
        "cycle": (1e-6 * (day + 0.3 * jitter), day),
        "creep": (1e-8 * t, t / 1000),
    }[idling]
    x = 1 + np.where(t < 2000, idle, moves)
    y = 0.5 * x + besides + noise
    assert worst(lw.RLS(half_life=half_life).filter(x, y).error[10:]) < 20
    assert worst(lw.RLS(half_life=half_life, withhold=False, guard=False).filter(x, y).error) > 1e3


def test_a_sure_prediction_survives_however_far_out(rng):
    x = rng.normal(size=100)
    model = lw.RLS().fit(x, 2 * x + 1e-9 * rng.normal(size=100))
    assert_allclose(model.predict([1e3, -1e8]), [2e3, -2e8], rtol=1e-6)


def test_a_yearly_holiday_survives_a_half_life_of_a_month(rng):
    holiday = np.arange(6 * 365) % 365 == 100
    y = 100 - 40 * holiday + rng.normal(size=len(holiday))
    predictions = lw.RLS(half_life=30).filter(holiday, y).prediction
    assert_allclose(predictions[holiday][1:], 60, atol=5)


@pytest.mark.parametrize("seed", range(20))
def test_a_short_noisy_trend_survives_two_spans_ahead(seed):
    t = np.arange(12.0)
    y = t + 1.5 * np.random.default_rng(seed).normal(size=12)
    assert_allclose(lw.RLS().fit(t, y).predict([33.0]), np.polyval(np.polyfit(t, y, 1), 33))


def test_a_step_test_survives_after_dither(rng):
    x = np.r_[0.01 * rng.choice([-1, 1], 1000), np.ones(20)]
    model = lw.RLS()
    errors = model.filter(x, 2 * x + 0.02 * rng.normal(size=len(x))).error
    assert np.all(np.abs(errors[1000:]) < 0.3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("settings", [{}, {"half_life": 10}, {"window": 20}])
@pytest.mark.parametrize("level", [0, 19.99])
def test_a_flat_target_survives(rng, dtype, settings, level):
    X = rng.normal(size=(500, 3)).astype(dtype)
    predictions = lw.RLS(**settings).filter(X, np.full(500, level, dtype)).prediction
    assert_allclose(predictions[4:], level, rtol=1e-4)


def test_a_ridge_means_a_prediction_until_it_has_faded(rng):
    x, y = np.r_[1e-3 * rng.normal(size=300), 1e3], rng.normal(size=301)
    for half_life, count in ((50, 0), (20, 1)):
        model = lw.RLS(ridge=1e-6, half_life=half_life, guard=False)
        assert np.isnan(model.filter(x, y).prediction).sum() == model.withheld == count


def test_rounding_is_no_evidence():
    y = np.r_[21, 18, 20, np.full(60, 19.99)]
    trace = lw.RLS(window=20).filter(np.arange(63), y, stats=["coef", "t", "p"])
    assert worst(trace.coef[22:]) < 1e-13
    assert np.isnan([trace.t[22:], trace.p[22:]]).all()
    assert np.isfinite([trace.t[2:22], trace.p[2:22]]).all()


def test_min_rows_counts_the_rows_in_the_fit_and_covers_every_result(rng):
    frame = pl.DataFrame(rng.normal(size=(2, 70)), schema=["x", "y"], orient="col")
    results = lw.Regression("y", "x", window=60, min_rows=60).filter(frame, ["coef_before", "coef"])
    assert results["y_coef_before_x"].is_null().to_list() == [True] * 60 + [False] * 10
    assert results["y_coef_x"].is_null().to_list() == [True] * 59 + [False] * 11

    frame = pl.DataFrame({"x": [0.0, 1, 2, 3, 4, 4.1, 9], "y": [0, 1, 2, None, 4, 5, 9]})
    results = lw.Regression("y", "x", window=3, min_rows=3, withhold=False).filter(frame)
    assert results["y_pred"].is_null().to_list() == [True] * 3 + [False] + [True] * 3
    with pytest.raises(ValueError, match="min_rows"):
        lw.Regression("y", "x", window=3, min_rows=4)


def test_arrays_count_warn_and_can_be_told_not_to(tmp_path):
    X, y = np.c_[WAKING["x"], np.zeros(6)], WAKING["y"].to_numpy()
    model = lw.RLS()
    trace = model.filter(X, np.c_[y, X[:, 0]], stats=["interval"])
    assert_allclose(trace.prediction[5], [np.nan, 5])
    assert trace.pred_low[5, 0] < -1000 and model.withheld.tolist() == [1, 0]
    assert "; 1 prediction withheld" in model.summary()

    model.fit(X[:5], y[:5]).save(tmp_path / "model.lw")
    for each in (model, lw.load(tmp_path / "model.lw"), pickle.loads(pickle.dumps(model))):
        for rows in (X[5], X[5:]):
            with pytest.warns(RuntimeWarning, match=ADVICE) as caught:
                assert np.isnan(each.predict(rows))
            assert caught[0].filename == __file__
        assert each.withheld == 0 and np.isfinite(each.predict_interval(X[5])).all()
        each.withhold = False
        each.save(tmp_path / "bare.lw")
        for bare in (each, copy.copy(each), lw.load(tmp_path / "bare.lw")):
            assert not bare.withhold
            assert bare.predict(X[5]) == pytest.approx(
                np.polyval(np.polyfit(X[:5, 0], y[:5], 1), 5)
            )
        each.withhold = True
        assert np.isnan(each.update(X[5], y[5])) and each.withheld == 1


def test_tables_count_warn_and_can_be_told_not_to(tmp_path):
    frame = pl.concat([WAKING.with_columns(g=0), WAKING[:5].with_columns(g=1)])
    model, row = lw.Regression("y", "x", by="g"), WAKING[5:].with_columns(g=1)
    assert model.filter(frame)["y_pred"][5] is None
    assert model.fits()["withheld"].to_list() == [1, 0] and model.withheld == 1
    model.save(tmp_path / "model.lw")
    for each in (model, lw.load(tmp_path / "model.lw")):
        with pytest.warns(RuntimeWarning, match=ADVICE):
            assert each.predict(row)["y_pred"][0] is None
        each.withhold = False
        bare = pickle.loads(pickle.dumps(each))
        assert (
            bare.predict(row)["y_pred"][0] == each.filter(row)["y_pred"][0] == pytest.approx(WILD)
        )
        assert each.withheld == 1


def test_scikit_learn_gives_the_mean():
    from leastwise.sklearn import RLSRegressor

    model = RLSRegressor(ridge=0).fit(WAKING[:5, ["x"]].to_numpy(), WAKING["y"][:5])
    with pytest.warns(RuntimeWarning, match=ADVICE):
        assert_allclose(model.predict([[5.0]]), 1.8)
    assert model.set_params(withhold=False).predict([[5.0]]) == pytest.approx(WILD)


@pytest.mark.parametrize("settings", [{}, {"window": 9}, {"withhold": False}])
def test_dask_withholds_what_one_pass_does(rng, settings):
    import dask.dataframe as dd

    X, y = wild_rows(rng, 300)
    frame = pd.DataFrame({"a": X[:, 0], "y": y, "g": np.arange(300) % 10})
    model = lw.Regression("y", "a", by="g", **settings)
    found = lw.dask.filter(dd.from_pandas(frame, npartitions=5), model).compute()
    assert_array_equal(found["y_pred"].isna(), model.filter(frame)["y_pred"].isna())
    assert (model.withheld > 0) == model.withhold


def test_tune_scores_a_withheld_row_as_the_running_mean(rng):
    X, y = wild_rows(rng, 300)
    frame = pl.DataFrame({"a": X[:, 0], "y": y + 5 * (np.arange(300) % 2), "g": np.arange(300) % 2})
    running_mean = pl.col("y").cum_sum() / pl.col("y").cum_count()
    mean = frame.select(running_mean.shift().over("g")).to_series()
    scores = lw.tune(frame, lw.Regression("y", "a", by="g"), [3, 30])
    for half_life, rmse, rows in scores.iter_rows():
        model = lw.Regression("y", "a", by="g", half_life=half_life)
        errors = (frame["y"] - model.filter(frame)["y_pred"].fill_null(mean))[4:]
        assert model.withheld > 0 and rows == 296
        assert rmse == pytest.approx((errors**2).mean() ** 0.5)


def test_the_rows_own_residual_its_count_and_adjusted_r2(data):
    X, y = data
    trace = lw.RLS(window=50).filter(X, y, stats=["residual", "rows", "adj_r2"])
    A = np.c_[np.ones(50), X[-50:]]
    residuals = y[-50:] - A @ np.linalg.lstsq(A, y[-50:])[0]
    assert_array_equal(trace.rows, np.minimum(np.arange(1, 301), 50))
    assert trace.residual[-1] == pytest.approx(residuals[-1])
    assert trace.adj_r2[-1] == pytest.approx(1 - residuals.var(ddof=5) / y[-50:].var(ddof=1))


def test_a_summary_escapes_names():
    frame = pl.DataFrame({"x\x1b[2J\n": [0, 1, 2], "y\x07": [1, 3, 4], "g": ["\x1b"] * 3})
    summary = lw.Regression("y\x07", "x\x1b[2J\n", by="g").fit(frame).summary()
    assert summary.replace("\n", "").isprintable() and r"x\u001b[2J\n" in summary
