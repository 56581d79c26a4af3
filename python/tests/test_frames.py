"""Regression as users meet it: each kind of frame, real data, and mistakes."""

import datetime as dt
import decimal
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from table_oracle import lagged, one_group

import leastwise as lw

KINDS = {
    "polars": lambda frame: frame,
    "chunked polars": lambda frame: pl.concat([frame[:7], frame[7:]], rechunk=False),
    "pandas": lambda frame: frame.to_pandas(),
    "pandas on arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "nullable pandas": lambda frame: frame.to_pandas().convert_dtypes(),
    "arrow": lambda frame: pa.concat_tables([frame[:7].to_arrow(), frame[7:].to_arrow()]),
    "arrow batch": lambda frame: frame.rechunk().to_arrow().to_batches()[0],
}
KEYS = {
    "text": pl.Series(["007", "7", None]),
    "integer": pl.Series([-3, 2**60 + 1, 2**60]),
    "small integer": pl.Series([1, 2, None], dtype=pl.Int16),
    "huge integer": pl.Series([1, 2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
    "categorical": pl.Series(["b", None, "a"], dtype=pl.Categorical),
    "enum": pl.Series(["b", None, "a"], dtype=pl.Enum(["a", "unused", "b"])),
    "boolean": pl.Series([True, False, None]),
    "real": pl.Series([0.5, 2.0, None]),
    "date": pl.Series([dt.date(2024, 1, 31), dt.date(1600, 1, 1), None]),
    "zoned": pl.Series([0, 3_600_000_001, None]).cast(pl.Datetime("us", "Asia/Tokyo")),
}


def column(frame, name):
    values = frame[name]
    return np.asarray(
        values.to_numpy(zero_copy_only=False)
        if isinstance(values, pa.Array)
        else values.to_numpy(),
        float,
    )


def listed(values):
    values = values.to_pylist() if hasattr(values, "to_pylist") else values.to_list()
    return [None if pd.isna(value) else value for value in values]


@pytest.fixture
def frame(rng):
    x, flag = rng.normal(size=60), rng.random(60) < 0.5
    y = np.where(rng.random(60) < 0.1, np.nan, x + flag + rng.normal(size=60))
    columns = {"id": np.arange(60) % 3, "day": np.arange(60) // 3, "x": x, "flag": flag, "y": y}
    return pl.DataFrame(columns, nan_to_null=True).with_columns(note=pl.lit("text"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("key", KEYS)
def test_every_frame_and_key_gives_the_same(frame, kind, key):
    given = KINDS[kind](frame.with_columns(id=KEYS[key].gather(frame["id"])))
    model = lw.Regression(y="y", x=["x", "flag"], by="id", half_life=9)
    result = model.filter(given)
    assert (
        type(result) is type(given)
        and type(model.coefficients()).__module__.split(".")[0]
        == type(given).__module__.split(".")[0]
    )
    for group in range(3):
        part = frame[group::3]
        expected = lw.RLS(half_life=9).filter(part["x", "flag"], part["y"]).prediction
        assert_allclose(column(result, "y_pred")[group::3], expected, 1e-10)
    assert listed(model.coefficients()["id"])[::3] == listed(given["id"])[:3]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "dtype",
    [
        pl.Date,
        pl.Datetime("ms"),
        pl.Datetime("ns", "America/New_York"),
        pl.String,
        pl.Duration("us"),
    ],
)
def test_every_kind_of_time_gives_the_same(frame, kind, dtype):
    days = (2 * frame["day"] + 19_780).cast(pl.Date)
    days = days - days[0] if dtype == pl.Duration else days
    settings = {"y": "y", "x": "x", "by": "id", "time": "day"}
    model = lw.Regression(
        **settings, half_life="8d", window=dt.timedelta(20), delay=np.timedelta64(96, "h")
    )
    result = model.filter(KINDS[kind](frame.with_columns(days.cast(dtype))))
    expected = lw.Regression(**settings, half_life=4, window=10, delay=2).filter(frame)
    assert_allclose(column(result, "y_pred"), column(expected, "y_pred"), 1e-10)


def test_decimal_times_count_as_written():
    frame = pl.DataFrame({"t": np.arange(500) / 10, "y": np.arange(500.0)})
    result = lw.Regression(y="y", x=[], time="t", window=0.3).filter(frame, "coef")
    assert_allclose(result["y_coef_intercept"][2:], np.arange(1, 499))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [0, -9])
def test_long_decimal_times_keep_their_digits(frame, kind, scale):
    days = [decimal.Decimal(1234567890123456789 + day).scaleb(scale) for day in frame["day"]]
    settings = {"y": "y", "x": "x", "time": "day"}
    given = KINDS[kind](frame.with_columns(day=pl.Series(days)))
    result = lw.Regression(**settings, half_life=4 * 10.0**scale).filter(given)
    expected = lw.Regression(**settings, half_life=4).filter(frame)
    # Fractions are kept to 1e-16, which is 1e-7 of a step here.
    assert_allclose(column(result, "y_pred"), column(expected, "y_pred"), 1e-6)


def test_a_named_zone_is_used():
    # The clocks went forward in between, so these are 23 hours apart.
    times = ["2020-03-07T09:00[America/New_York]", "2020-03-08T09:00[America/New_York]"]
    model = lw.Regression(y="y", x=[], time="t", half_life="23h")
    model.fit(pl.DataFrame({"t": times, "y": [3.0, 0.0]}))
    assert model.coefficients()["coef"][0] == pytest.approx(1)


def test_pandas_keeps_its_index_and_lends_its_levels(frame):
    expected = lw.Regression(y="y", x="x", by="id", time="day", half_life=5).filter(frame)
    repeated = frame.to_pandas().set_axis([5] * 60)
    for given in (repeated, repeated.set_index(["day", "id"]), repeated.astype(object)):
        result = lw.Regression(y="y", x="x", by="id", time="day", half_life=5).filter(given)
        assert result.index.equals(given.index) and "y_pred" not in given
        assert_array_equal(column(result, "y_pred"), column(expected, "y_pred"))


def test_several_keys_unseen_groups_and_a_change_of_library(frame):
    model = lw.Regression(y="y", x="x", by=["id", "flag"]).fit(frame)
    assert model.coefficients().columns == [
        "id",
        "flag",
        "target",
        "term",
        "coef",
        "stderr",
        "t",
        "p",
    ]
    assert model.fits()["rows"].sum() == frame["y"].count() and model.n_groups == 6
    asked = pd.DataFrame({"id": [1.0, 9.0, np.nan], "flag": True, "x": 2.0})
    part = frame.filter("flag", id=1)
    assert_allclose(
        model.predict(asked)["y_pred"],
        [*lw.RLS().fit(part["x"], part["y"]).predict([2]), np.nan, np.nan],
    )


def test_without_x_it_says_which_columns_it_uses(frame, caplog):
    model = lw.Regression(y="y", by="id", time="day").fit(frame)
    assert model.x == ["x", "flag"] and "x=['x', 'flag']" in caplog.text
    assert model.fit(frame.drop("flag")).x == ["x"]


def test_flat_groups():
    frame = pl.DataFrame({"g": list("AAABBB"), "x": [1, 2, 3, 2, 2, 2], "y": [7, 7, 7, 1, 2, 3]})
    model = lw.Regression(y="y", x="x", by="g").fit(frame)
    assert model.coefficients()["coef"].round(9).to_list() == [7, 0, 2, None]
    assert model.fits()["r2"][0] is None and 'Group "B": 3 rows' in model.summary()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x": "X"}, 'no column "X". Did you mean "x"'),
        ({"x": "zebra"}, 'The columns are "id", "day"'),
        (
            {"x": "note"},
            'holds text, not numbers.*categorical. The numeric columns are "id", "day", "x"',
        ),
        ({"time": "note"}, 'row 0, column "note": "text" is not a date'),
        ({"time": "x"}, "time goes backwards, from"),
        ({"time": "day", "half_life": "3d"}, "The time column holds numbers"),
        ({"half_life": "3d"}, "needs a column of dates"),
        ({"half_life": "3mo 2d"}, "mixes months"),
        ({"window": "soon"}, "neither a number nor a duration"),
        ({"window": 2.5}, "whole number of steps"),
        ({"time": "day", "lags": {"y": 1}}, "lags need one row a step"),
        ({"lags": {"y": [0]}}, "lag 0 of a target"),
        ({"lags": {"y": 2}, "delay": 2}, "shorter than the delay"),
        (
            {"by": "id", "time": "day", "lags": {"y": [2]}, "delay": 3},
            "row 6.*shorter than the delay",
        ),
        ({"x": None, "delay": 2}, "with a delay, give x"),
        ({"x": ["x", "y"]}, "given twice"),
        ({"weight": "x"}, 'column "x": a weight cannot be negative'),
        ({"ridge": [1, 2]}, "ridge values"),
        ({"window": 10**12}, "GiB"),
    ],
)
def test_mistakes_are_named(frame, settings, message):
    with pytest.raises(ValueError, match=message):
        lw.Regression(**{"y": "y", "x": "x"} | settings).filter(frame)


def test_a_clash_of_names_and_fitting_a_lazy_frame_are_refused(frame):
    model = lw.Regression(y="y", x="x")
    with pytest.raises(ValueError, match='already has a column "y_pred"'):
        model.filter(frame.with_columns(y_pred=1))
    with pytest.raises(TypeError, match="Collect it first"):
        model.fit(frame.lazy())
    assert model.n_groups == 0


@pytest.mark.parametrize("rows", [30, 600_000])
@pytest.mark.parametrize("settings", [{}, {"window": 5}, {"lags": {"x": 1}}, {"delay": 3}])
def test_a_bad_row_changes_nothing(frame, rng, rows, settings):
    model = lw.Regression(y="y", x="x", by="id", **settings).fit(frame)
    before, x = pickle.dumps(model), np.r_[rng.normal(size=rows - 1), np.inf]
    with pytest.raises(ValueError, match=f'row {rows - 1}, column "x": the value is infinite'):
        model.filter(pl.DataFrame({"id": np.arange(rows) % 5, "x": x, "y": 1.0}))
    assert pickle.dumps(model) == before


def test_yesterdays_rows_are_not_counted_twice(frame, tmp_path):
    path, last = tmp_path / "model.lw", frame[57:]
    lw.Regression(y="y", x="x", time="day").fit(frame[:58]).save(path)
    model = pickle.loads(pickle.dumps(lw.load(path)))
    with pytest.raises(ValueError, match="the model has rows up to 19, and this is at 0"):
        model.partial_fit(frame)
    with pytest.raises(ValueError, match="already has rows at 19.*continue_step"):
        model.filter(last)
    whole = lw.Regression(y="y", x="x", time="day").filter(frame)
    assert_allclose(model.filter(last[1:], continue_step=True)["y_pred"], whole["y_pred"][58:])


def test_removing_rows_equals_never_having_had_them(frame):
    removed = lw.Regression(y="y", x="x", by="id", time="day").fit(frame).remove(frame[10:20])
    rest = lw.Regression(y="y", x="x", by="id").fit(pl.concat([frame[:10], frame[20:]]))
    assert_allclose(
        removed.coefficients()["coef", "stderr"], rest.coefficients()["coef", "stderr"], 1e-9
    )


def test_tune_scores_every_half_life_on_the_same_rows(frame):
    settings = {"y": "y", "x": "x", "by": "id", "min_rows": 4}
    scores = lw.tune(frame, lw.Regression(**settings), [3, np.inf, 10])
    assert scores["rmse"].is_sorted() and sorted(scores["half_life"]) == [3, 10, np.inf]
    for half_life, rmse, rows in scores.rows():
        errors = lw.Regression(**settings, half_life=half_life).filter(frame)["y_error"]
        assert rows == errors.count() and rmse == pytest.approx((errors**2).mean() ** 0.5)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory from /proc")
def test_a_million_groups_fit_in_a_gibibyte():
    program = """
import numpy as np, pyarrow as pa, leastwise as lw
rng, model = np.random.default_rng(0), lw.Regression(y="y", by="g", time="t", half_life=50)
for first in range(0, 10**6, 10**4):
    columns = dict(zip("abcdy", rng.normal(size=(5, 80_000))))
    rows = np.arange(80_000)
    model.partial_fit(pa.table(columns | {"g": first + rows % 10**4, "t": rows // 10**4}))
print(model.n_groups, *[line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line])
"""
    groups, kibibytes = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert groups == 10**6 and kibibytes < 2**20


@pytest.mark.skipif(os.name != "posix", reason="needs a timer signal")
def test_ctrl_c_keeps_whole_rows_and_says_how_many(rng):
    frame = pl.DataFrame(rng.normal(size=(400_000, 30))).with_columns(g=np.arange(400_000) % 3)
    model = lw.Regression(y="column_0", by="g", delay=2, x=frame.columns[1:-1], window=300)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt, match=r"the first \d+ of the 400000 rows") as caught:
        model.filter(frame)
    signal.signal(signal.SIGALRM, previous)
    done = int(str(caught.value).split()[6])
    expected = lw.Regression(**model.settings).fit(frame[:done])
    assert_allclose(model.coefficients()["coef"], expected.coefficients()["coef"], 1e-9)


def test_sunspots_forecast(root):
    frame = pl.read_csv(root / "data/sunspots_yearly.csv")
    model = lw.Regression(y="SUNACTIVITY", time="YEAR", lags={"SUNACTIVITY": 2}).fit(frame)
    y = list(frame["SUNACTIVITY"])
    coef = np.linalg.lstsq(np.c_[np.ones(len(y) - 2), y[1:-1], y[:-2]], y[2:])[0]
    for _ in range(11):
        y.append(coef @ [1, y[-1], y[-2]])
    assert_allclose(model.forecast(11)["SUNACTIVITY_pred"], y[-11:], 1e-10)
    # Rows that do not follow on take no lags from the end of the series.
    assert model.predict(frame)["SUNACTIVITY_pred"].null_count() == 2
    with pytest.raises(ValueError, match="not known ahead"):
        lw.Regression(y="SUNACTIVITY", x="YEAR").fit(frame).forecast(1)


def test_stocks_by_ticker_and_pooled(external):
    frame = pl.read_csv(external("streams/stocks_panel.csv"))
    days = frame["date"].str.to_date().to_physical().to_numpy()
    x, y = frame["mkt"].to_numpy(), frame["ret"].to_numpy()
    settings = {"y": "ret", "x": "mkt", "time": "date", "half_life": "60d"}
    for by, rows in (("ticker", np.flatnonzero(frame["ticker"] == "IBM")), (None, np.arange(1500))):
        expected, _ = one_group(x[rows], y[rows], time=days[rows], half_life=("time", 60))
        result = lw.Regression(**settings, by=by).filter(frame)["ret_pred"]
        assert_allclose(result.to_numpy()[rows], expected, 1e-8, 1e-10)


def test_buck_converter_arx(external):
    frame = pd.read_csv(external("streams/buck_converter.csv"))
    model = lw.Regression(y="y", time="sampling_time", lags={"y": 2, "input": 2}).fit(frame)
    lags = [lagged(frame[name].to_numpy(), lag) for name in ("y", "input") for lag in (1, 2)]
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(frame)), *lags])[2:], frame["y"][2:])[0]
    assert model.x == ["y_lag1", "y_lag2", "input_lag1", "input_lag2"]
    assert_allclose(model.coefficients()["coef"], expected, 1e-8)


def test_beijing_with_missing_targets(external):
    frame, x = (
        pd.read_csv(external("streams/beijing_pm25_raw.csv")),
        ["DEWP", "TEMP", "PRES", "Iws", "Is", "Ir"],
    )
    frame["when"] = pd.to_datetime(frame[["year", "month", "day", "hour"]])
    model = lw.Regression(y="pm2.5", x=x, time="when", half_life="365d").fit(frame)
    known = frame.dropna()
    roots = 0.5 ** ((len(frame) - known["No"].to_numpy()) / 8760 / 2)
    expected = np.linalg.lstsq(
        np.c_[np.ones(len(known)), known[x]] * roots[:, None], known["pm2.5"] * roots
    )[0]
    assert_allclose(model.coefficients()["coef"], expected, 1e-8)
    assert model.fits()["rows"][0] == len(known)


@pytest.mark.parametrize("is_batch", [False, True])
@pytest.mark.parametrize("seen", [0, 3, 8])
@pytest.mark.parametrize("key", [pl.String, pl.Categorical])
def test_arrow_views_can_skip_what_was_seen(is_batch, seen, key):
    frame = pl.DataFrame(
        {"g": list("abababab"), "t": [0, 5, 1, 6, 2, 7, 3, 8], "y": np.arange(8.0)}
    )
    frame = frame.with_columns(bytes=pl.col("g").cast(pl.Binary), nested=pl.struct("g"))
    frame = frame.cast({"g": key})
    table = frame.to_arrow(compat_level=pl.CompatLevel.newest())
    assert "string_view" in str(table["g"].type)
    table = table.to_batches()[0] if is_batch else pa.concat_tables([table[:5], table[5:]])
    ours, theirs = (
        lw.Regression("y", [], by="g", time="t").fit(frame.sort("t")[:seen]) for _ in "ab"
    )
    found = ours.filter(table, skip_seen=True)
    assert type(found) is type(table) and found.schema.types[:5] == table.schema.types
    assert found.to_pylist() == theirs.filter(frame, skip_seen=True).to_dicts()
    assert ours.coefficients()["g"].to_pylist() == theirs.coefficients()["g"].to_list()


def test_names_that_are_numbers_are_refused_with_the_remedy():
    wide = pd.DataFrame({"mkt": [0.0, 1, 2], 10001: [1.0, 3, 5]})
    with pytest.raises(TypeError, match=r"not 10001\. .*rename\(columns=str\)"):
        lw.Regression(wide.columns[1:], "mkt")
    with pytest.raises(TypeError, match="a list of names, not None$"):
        lw.Regression(["y", None], "mkt")
    wide = wide.rename(columns=str)
    assert_allclose(lw.Regression(wide.columns[1:], "mkt").fit(wide).coefficients()["coef"], [1, 2])


def test_a_key_with_the_name_of_a_result_is_named():
    model = lw.Regression("y", [], by="term").fit(pl.DataFrame({"term": ["a"], "y": [1.0]}))
    with pytest.raises(ValueError, match='two columns called "term"'):
        model.coefficients()


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_results_are_null_in_the_right_rows_and_are_freed_with_their_frame(rng, make):
    x, y = rng.normal(size=(2, 300_001))
    x[[63, 64, 1000, 1001, 300_000]] = np.nan
    frame = make({"x": x, "a\0b": y})
    lw.Regression("a\0b", ["x"]).filter(frame)
    tracemalloc.start()
    try:
        result = lw.Regression("a\0b", ["x"], withhold=False).filter(frame)
        nulls = np.flatnonzero(np.asarray(result["a\0b_pred"].is_null()))
        held = tracemalloc.get_traced_memory()[0]
        del result
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert nulls.tolist() == [0, 1, 63, 64, 1000, 1001, 300_000]
    assert held > 2 * y.nbytes and left < y.nbytes / 10


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_long_result_column_does_not_keep_the_others_alive(rng, make):
    x, y = rng.normal(size=(2, 600_000))
    frame = make({"x": x, "y": y})
    tracemalloc.start()
    try:
        errors = lw.Regression("y", ["x"]).filter(frame, ["coef"])["y_error"]
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert y.nbytes <= held < 1.5 * y.nbytes
    assert_allclose(errors.to_numpy()[-100:], y[-100:], atol=0.05)
