"""The manual's recipes, on measured data."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import leastwise as lw


def test_a_late_target_on_trading_days_does_not_leak(external):
    panel = pl.read_csv(external("streams/stocks_panel.csv"), try_parse_dates=True)
    panel = panel.with_columns(ahead=pl.col("ret").rolling_sum(5).shift(-5).over("ticker"))

    def backtest(frame, delay):
        model = lw.Regression("ahead", "ret", by="ticker", time="date", window="1y", delay=delay)
        return model.filter(frame.filter(pl.col("date") <= today)).filter(date=today)["ahead_pred"]

    # On a Monday, the targets of the last five rows are still to come.
    today = panel.filter(pl.col("date").dt.weekday() == 1)["date"][1000]
    is_unknown = (pl.col("date").shift(-5) > today).over("ticker")
    known = panel.with_columns(ahead=pl.when(~is_unknown).then("ahead"))
    assert_allclose(backtest(panel, 5), backtest(known, 5))
    assert not np.allclose(backtest(panel, "5d"), backtest(known, "5d"))


def test_a_nightly_job_forecasts_the_next_days_temperature(external, tmp_path):
    hours = pl.read_csv(
        external("streams/beijing_pm25_raw.csv"), null_values="NA", infer_schema_length=None
    )
    hours = hours[-3000:].with_columns(time=pl.datetime("year", "month", "day", "hour"))
    settings = {"categorical": ["hour", "cbwd"], "lags": {"TEMP": ["1h", "24h"]}}
    lw.Regression("TEMP", "DEWP", time="time", half_life="1mo", **settings).save(tmp_path / "m.lw")
    days = []
    for end in range(3000 - 24 * 30, 3000, 24):
        model = lw.load(tmp_path / "m.lw").partial_fit(hours[:end], skip_seen=True)
        model.save(tmp_path / "m.lw")
        days.append(model.forecast(hours[end : end + 24], stats="interval"))
    ahead = pl.concat(days)
    yesterday = hours["TEMP"].diff(24)[-len(ahead) :]
    assert (ahead["TEMP"] - ahead["TEMP_pred"]).abs().mean() < yesterday.abs().mean()
    assert ahead["TEMP"].is_between(ahead["TEMP_pred_low"], ahead["TEMP_pred_high"]).mean() > 0.9


def test_a_converter_is_simulated_from_its_input(external):
    log = pl.read_csv(external("streams/buck_converter.csv"))
    half = len(log) // 2
    plant = lw.Regression("y", [], lags={"y": 4, "input": 4}).fit(log[:half])
    simulated = plant.forecast(log[half:])
    y, u = log["y"].to_numpy().copy(), log["input"].to_numpy()

    def terms(t):
        return np.r_[1, y[t - 4 : t], u[t - 4 : t]]

    coef = np.linalg.lstsq([terms(t) for t in range(4, half)], y[4:half])[0]
    for t in range(half, len(y)):
        y[t] = terms(t) @ coef
    assert_allclose(simulated["y_pred"], y[half:])
