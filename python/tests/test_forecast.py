"""Forecasts several steps ahead, against a plain recursion and by simulation."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import leastwise as lw


def plant(rng, groups, rows):
    u = rng.normal(size=(groups, rows))
    y = lfilter([1], [1, -1.2, 0.4], 1 + u + rng.normal(size=u.shape))
    index = np.indices(u.shape)
    return pd.DataFrame(
        {"g": index[0].ravel(), "t": index[1].ravel(), "u": u.ravel(), "y": y.ravel()}
    )


def test_an_arx_model_is_simulated():
    u = [1, 0, 2, 1, 0, 3, 1]
    frame = pl.DataFrame({"u": u, "y": lfilter([0, 1], [1, -0.5], u)})
    model = lw.Regression("y", [], lags={"y": 1, "u": 1}).fit(frame)
    before = pickle.dumps(model)
    ahead = model.forecast(future=pl.DataFrame({"u": [2, 0, 1]}))
    assert_allclose(ahead["y_pred"], [2.766, 3.383, 1.691], atol=5e-4)
    assert pickle.dumps(model) == before


def test_forecasts_and_their_errors_follow_the_recursion(rng):
    frame = plant(rng, 2, 72).sort_values("t", kind="stable")
    past, future = frame[frame.t < 60], frame[frame.t >= 60]
    model = lw.Regression("y", "u", by="g", time="t", lags={"y": [1, 3]}).fit(past)
    ahead = model.forecast(future, stats=["pred_std", "interval"], level=0.9)
    for group, rows in frame.groupby("g"):
        y, u = rows.y.to_numpy(), rows.u.to_numpy()
        X = np.c_[np.ones(57), u[3:60], y[2:59], y[:57]]
        coef, (squares,), *_ = np.linalg.lstsq(X, y[3:60])

        def path(coef, y=y, u=u):
            values = list(y[:60])
            for t in range(60, 72):
                values.append(coef @ [1, u[t], values[-1], values[-3]])
            return np.array(values[60:])

        gradient = np.array([path(coef + 1e-30j * unit).imag * 1e30 for unit in np.eye(4)])
        impulse = lfilter([1], [1, -coef[2], 0, -coef[3]], np.eye(12)[0])
        estimation = np.einsum("ih,ij,jh->h", gradient, np.linalg.inv(X.T @ X), gradient)
        std = np.sqrt(squares / 53 * (np.cumsum(impulse**2) + estimation))
        ours = ahead[ahead.g == group]
        assert_allclose(ours.y_pred, path(coef))
        assert_allclose(ours.y_pred_std, std)
        # Student's 95th percentile with 53 degrees of freedom.
        assert_allclose(ours.y_pred_high - ours.y_pred, 1.6741162 * std, 1e-6)


@pytest.mark.parametrize("settings", [{}, {"half_life": "auto"}], ids=str)
def test_intervals_cover_at_every_horizon(rng, settings):
    frame = plant(rng, 2000, 224)
    model = lw.Regression("y", "u", by="g", lags={"y": 2}, **settings).fit(frame[frame.t < 200])
    ahead = model.forecast(frame[frame.t >= 200], stats="interval")
    covered = ahead.y.between(ahead.y_pred_low, ahead.y_pred_high).groupby(ahead.t).mean()
    # One standard error is 0.005.
    assert len(covered) == 24 and covered.between(0.93, 0.97).all()


def test_steps_get_regular_times_which_serve_as_features(rng):
    months = pd.date_range("2020-01-31", periods=51, freq="ME")
    frame = pd.DataFrame({"t": months, "y": rng.normal(size=51).cumsum()})
    model = lw.Regression("y", "t", time="t", lags={"y": ["1mo", "1y"]}).fit(frame[:48])
    ahead = model.forecast(3, stats="interval")
    assert ahead.t.tolist() == months[48:].tolist()
    given = model.forecast(frame[48:], stats="interval")
    assert_allclose(ahead.filter(like="y_pred"), given.filter(like="y_pred"))
    counted = lw.Regression("y", "t", time="t", lags={"y": [1, 12]}).fit(frame[:48])
    assert_allclose(counted.forecast(3, stats="interval").y_pred_low, ahead.y_pred_low)
    for library in ("polars", "pyarrow"):
        times = pl.DataFrame(model.forecast(1, library))["t"]
        assert times.to_list() == [dt.datetime(2024, 1, 31)]


@pytest.mark.parametrize(
    ("times", "expected"),
    [([2, 4, 6], [8, 10]), ([0.1, 0.2, 0.3], [0.4, 0.5]), ([1, 2, 5], None)],
)
def test_numbers_go_on_where_they_are_regular(times, expected):
    model = lw.Regression("y", [], time="t").fit(pl.DataFrame({"t": times, "y": 1.0}))
    assert model.forecast(2).to_dict(as_series=False).get("t") == expected


def test_what_cannot_be_forecast_is_refused(rng):
    frame = plant(rng, 1, 50)
    model = lw.Regression("y", "u", time="t", lags={"y": 1}).fit(frame[:40])
    with pytest.raises(ValueError, match='row 0, column "t": time goes backwards'):
        model.forecast(frame[30:])
    with pytest.raises(ValueError, match="only statistics"):
        model.forecast(frame[40:], stats="coef")
    both = lw.Regression(["y", "u"], [], lags={"y": 1, "u": 1}).fit(frame)
    assert len(both.forecast(steps=2)) == 2
    with pytest.raises(ValueError, match="correlation"):
        both.forecast(2, stats="interval")


def test_constraints_carry_into_forecasts(rng):
    frame = plant(rng, 1, 50)
    walk = lw.Regression("y", [], lags={"y": 1}, constraints="y_lag1 = 1").fit(frame)
    ahead, moves, horizon = walk.forecast(5, stats="pred_std"), np.diff(frame.y), np.arange(1, 6)
    assert_allclose(ahead.y_pred, frame.y.iloc[-1] + horizon * moves.mean())
    assert_allclose(ahead.y_pred_std, moves.std(ddof=1) * np.sqrt(horizon + horizon**2 / 49))
