"""Input as people have it."""

import decimal
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"-" + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "integers": lambda a: a.astype(np.int16),
    "booleans": lambda a: a.astype(bool),
    "objects": lambda a: a.astype(object),
    "decimals": np.vectorize(decimal.Decimal),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "big-endian": lambda a: a.astype(">f8"),
    "long double": lambda a: a.astype(np.longdouble),
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.array,
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
    "nullable": lambda a: (pd.DataFrame(a) if a.ndim == 2 else pd.Series(a)).astype("Int64"),
    "polars": lambda a: pl.DataFrame(a) if a.ndim == 2 else pl.Series(a),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_results(form, rng):
    X, y, weights = (rng.integers(0, 2, shape).astype(float) for shape in ((150, 3), 150, 150))
    plain, model = lw.RLS(ridge=1), lw.RLS(ridge=1)
    assert_allclose(
        model.filter(form(X), form(y), form(weights)).error,
        plain.filter(X, y, weights).error,
        atol=1e-12,
    )
    assert_allclose(model.update(form(X[0]), 1), plain.update(X[0], 1.0))
    assert_allclose(model.update(form(X), form(y)), plain.update(X, y))
    assert_allclose(model.predict(form(X)), plain.predict(X))
    assert model.dtype == np.float64


@pytest.mark.parametrize(
    "X",
    [
        [1, 2, None, 4],
        np.ma.array([1, 2, 99, 4], mask=[0, 0, 1, 0]),
        list(np.ma.masked_equal([[1], [2], [-9999], [4]], -9999)),
        list(np.ma.masked_equal([1, 2, -9999, 4], -9999)),
        pd.Series([1, 2, pd.NA, 4], dtype="Int64"),
        pd.DataFrame({"a": pd.array([1, 2, None, 4], dtype="Float64"), "b": [True] * 4}),
        pl.Series([1, 2, None, 4]),
        pl.DataFrame({"a": [1, 2, 3, 4], "b": [True, True, None, True]}),
    ],
)
def test_every_way_of_being_missing(X):
    assert_allclose(lw.RLS().filter(X, [2, 4, 0, 8]).prediction, [np.nan, np.nan, np.nan, 8])


def test_a_masked_row_is_missing_in_update():
    model = lw.RLS(ridge=1).fit([[1.0, 2.0]], [1.0])
    assert np.isnan(model.update(np.ma.array([1.0, 9.0], mask=[0, 1]), 1.0)) and model.n_rows == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_data_keep_their_type(data, dtype):
    X, y = (a.astype(dtype) * (1 + 1j if np.dtype(dtype).kind == "c" else 1) for a in data)
    model, by_rows = lw.RLS(), lw.RLS()
    trace = model.filter(X, y, stats=["coef", "stderr"])
    assert {a.dtype for a in (trace.prediction, trace.coef, model.coef, model.predict(X))} == {
        np.dtype(dtype)
    }
    assert trace.stderr.dtype.kind == "f"
    assert_allclose(
        [by_rows.update(x, target) for x, target in zip(X, y, strict=True)], trace.error, atol=1e-4
    )
    assert lw.RLS().fit(X, y.tolist()).dtype == by_rows.dtype == dtype


def test_precision_is_never_lost_at_the_start_nor_an_imaginary_part_later(data):
    X, y = data
    assert lw.RLS().fit(X.astype(np.float32), y).dtype == np.float64
    assert lw.RLS().fit(X, y * 1j).partial_fit(X, y).dtype == np.complex128
    model = lw.RLS().fit(X, y)
    for call in (
        lambda: model.partial_fit(X * 1j, y),
        lambda: model.update(X[0], 1j),
        lambda: model.update(X[0], np.complex128(1j)),
        lambda: model.predict(X + 0j),
        lambda: model.filter(X, y, weights=y * 1j),
    ):
        with pytest.raises(TypeError, match="complex"):
            call()


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pd.Series, pl.Series])
def test_integers_are_never_narrowed(form):
    x = np.arange(4, dtype=np.float32)
    y = 1_700_000_000 + 20 * np.arange(4)
    assert_allclose(lw.RLS().fit(x, form(y)).coef, [20])
    assert_allclose(lw.sklearn.RLSRegressor(ridge=0).fit(x[:, None], form(y)).coef_, [20])
    single = lw.RLS().fit(x, form(y % 100))
    assert single.dtype == np.float32
    for X, target in ((x, form(y)), (form(y), x)):
        with pytest.raises(ValueError, match="integer 1700000020.*double precision"):
            single.partial_fit(X, target)


@pytest.mark.parametrize("scale", [0, -9])
def test_decimal_times_are_not_run_together(scale):
    times = pl.Series([decimal.Decimal(1234567890123456789 + i).scaleb(scale) for i in range(2)])
    model = lw.RLS(half_life=10.0**scale, intercept=False)
    with pytest.raises(ValueError, match="Subtract the first time"):
        model.fit([1, 1], [3, 0], time=times)
    assert_allclose(model.fit([1, 1], [3, 0], time=times - times[0]).coef, [1])


def test_indexes_must_agree(rng):
    X = pd.DataFrame({"x": rng.normal(size=50)})
    y, shuffled, model = 2 * X["x"], X.sort_values("x"), lw.RLS().fit([0, 1], [0, 2])
    for call in (model.fit, model.partial_fit, model.filter, model.update, model.remove):
        with pytest.raises(ValueError, match=r"X and y have different.*y\.loc\[X\.index\]"):
            call(shuffled, y)
    with pytest.raises(ValueError, match="X and weights"):
        model.gain(shuffled, y.abs())
    with pytest.raises(ValueError, match="y and time"):
        model.fit(X.to_numpy(), y, time=shuffled["x"])
    assert_allclose(model.fit(shuffled, y.loc[shuffled.index]).coef, [2])
    # Labels that are absent cannot be looked up, so that is not advised.
    with pytest.raises(ValueError, match=r"indexes\. If .* y\.to_numpy\(\)"):
        model.fit(X, y.set_axis(range(1, 51)))
    assert_allclose(model.fit(X, y.set_axis(range(1, 51)).to_numpy()).coef, [2])


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (pa.table, ["a", "b"]),
        (pa.record_batch, ["a", "b"]),
        (pl.DataFrame, ["a", "b"]),
        (pd.DataFrame, ["a", "b"]),
        (pd.DataFrame, [0, 1]),
        (pd.DataFrame, [2020, 2021]),
        (pd.DataFrame, [("a", 1), ("a", 2)]),
    ],
)
def test_columns_cannot_change_places(data, make, names):
    X, y = data[0][:, :2], data[1]
    columns = list(zip(names, X.T, strict=True))
    frame, swapped = make(dict(columns)), make(dict(columns[::-1]))
    model = pickle.loads(pickle.dumps(lw.RLS().fit(frame, y)))
    assert_allclose(model.predict(frame), lw.RLS().fit(X, y).predict(X))
    for call in (model.predict, lambda X: model.partial_fit(X, y)):
        with pytest.raises(ValueError, match="the columns of X are"):
            call(swapped)
    with pytest.raises(ValueError, match="the columns of y are"):
        lw.RLS().fit(y, frame).partial_fit(y, swapped)


@pytest.mark.parametrize("setting", ["ridge", "prior"])
def test_the_index_of_a_ridge_or_a_prior_must_be_the_features(data, setting):
    frame = pd.DataFrame({"a": data[0][:, 0], "b": data[0][:, 1], "y": data[1]})
    given = {"ridge": 1.0} | {setting: pd.Series({"b": 1.0, "a": 2.0})}
    with pytest.raises(ValueError, match=f"the columns of {setting} are"):
        lw.RLS(**given).fit(frame[["a", "b"]], frame["y"])
    with pytest.raises(ValueError, match=f"the columns of {setting} are"):
        lw.Regression(y="y", x=["a", "b"], **given)
    with pytest.raises(ValueError, match="needs x"):
        lw.Regression(y="y", **given)
    model = lw.Regression(y="y", x=["b", "a"], **given).fit(frame)
    expected = lw.RLS(**given).fit(frame[["b", "a"]], frame["y"])
    assert_allclose(model.coefficients()["coef"][1:], expected.coef)


def test_shapes_follow_the_first_data(data):
    X, y = data
    flat, table = lw.RLS().fit(X, y), lw.RLS().fit(X, y[:, None])
    assert (flat.coef.shape, table.coef.shape, table.intercept.shape) == ((4,), (4, 1), (1,))
    assert all(
        type(value) is float
        for value in (flat.intercept, flat.sigma, flat.predict(X[0]), flat.update(X[0], y[0]))
    )
    assert (table.predict(X[0]).shape, table.predict(X).shape, table.update(X[0], y[:1]).shape) == (
        (1,),
        (300, 1),
        (1,),
    )
    assert (flat.update(X[:1], y[:1]).shape, flat.gain(X[:3]).shape) == ((1,), (5, 3))
    single = lw.RLS().fit(X[:, 0], y)
    assert (single.predict(X[:, 0]).shape, type(single.predict(2))) == ((300,), float)
    row = lw.RLS()
    assert row.update(X[0], [1, 2]).shape == (2,) and row.coef.shape == (4, 2)
    empty = flat.filter(X[:0], y[:0], stats=["coef", "interval", "covariance"])
    assert (empty.coef.shape, empty.pred_low.shape, flat.predict(X[:0]).shape) == (
        (0, 4),
        (0,),
        (0,),
    )
    assert lw.RLS().fit(X[:, :0], y).intercept == pytest.approx(y.mean())


def test_before_any_data():
    assert np.isnan(lw.RLS().predict([1, 2]))
    assert lw.RLS(ridge=1, prior=[2, 3]).predict([1, 10]) == 32
    assert_array_equal(lw.RLS(ridge=1, prior=[[2, 3]]).predict([[10]]), [[20, 30]])
    with pytest.raises(lw.NotFittedError):
        _ = lw.RLS().coef


def spoil(array, at, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[at] = value
    return array


@pytest.mark.parametrize("rows", [30, 30_000])
def test_bad_input_says_where_and_changes_nothing(rng, rows):
    X, y, last = rng.normal(size=(rows, 2)), rng.normal(size=rows), rows - 1
    frame = {
        "a": X[:, 0],
        "b": pd.date_range("2020", periods=rows, freq="s").to_numpy("datetime64[us]"),
    }
    cases = [
        (
            (spoil(X, (last, 1), np.inf), y),
            ValueError,
            f"row {last}, column 1 of X: the value is inf",
        ),
        ((X, spoil(y, last, 1e200)), ValueError, f"row {last}, column 0 of y: a value of size"),
        ((X, spoil(y, last, 10**400)), ValueError, f"row {last}, column 0 of y"),
        ((X, y, spoil(y**2, last, -1.0)), ValueError, f"row {last}, weight"),
        (
            (spoil(X, (last, 1), "7"), y),
            TypeError,
            f"row {last}, column 1 of X: '7' is not a number",
        ),
        ((spoil(X, (last, 1), "7").tolist(), y), TypeError, f"row {last}, column 1 of X"),
        ((pd.DataFrame(frame), y), TypeError, "row 0, column 1 of X"),
        ((pl.DataFrame(frame), y), TypeError, "row 0, column 1 of X"),
        (([[1, 2], [3]], [1, 2]), ValueError, "row 1 of X has 1 values"),
        ((X, y[1:]), ValueError, f"rows in y: expected {rows}, got {last}"),
        ((X, y, y[1:] ** 2), ValueError, "number of weights"),
        ((X[None], y), ValueError, "one or two dimensions"),
        ((X, {}), TypeError, "y: {} is not a number"),
    ]
    for model in (lw.RLS(), lw.RLS().fit(X, y)):
        before = pickle.dumps(model)
        for arguments, kind, message in cases:
            for method in (model.fit, model.partial_fit, model.filter, model.update):
                with pytest.raises(kind, match=message):
                    method(*arguments)
        with pytest.raises(ValueError, match=f"row {last}, column 1 of X"):
            model.predict(cases[0][0][0])
        assert pickle.dumps(model) == before


def test_other_bad_arguments(data):
    X, y = data
    model, single = lw.RLS().fit(X, y), lw.RLS().fit(X.astype("f4"), y.tolist())
    cases = [
        (lambda: model.update(X[0, :3], 1.0), ValueError, "columns in X: expected 4, got 3"),
        (lambda: model.update(X[0] * np.inf, 1.0), ValueError, "row 0, column 0 of X"),
        (lambda: model.filter(X, y, stats=["beta"]), ValueError, "choose among coef, "),
        (lambda: model.filter(X, y, batch_size=-1), ValueError, "batch_size"),
        (lambda: lw.RLS().filter(X, y, time=-np.arange(300)), ValueError, "row 1, time"),
        (lambda: lw.RLS().filter(X, y, time=2**60 + np.arange(300)), ValueError, "Subtract"),
        (lambda: lw.RLS().filter(X, y, time=np.arange(300).astype("M8[D]")), TypeError, "of time"),
        (lambda: lw.RLS().fit(X, np.column_stack([y, y * np.nan])), ValueError, "column 1 of y"),
        (lambda: single.partial_fit(X, [1e60] * 300), ValueError, "row 0, column 0 of y"),
        (lambda: lw.RLS(forgetting=1.5), ValueError, "forgetting must be"),
        (lambda: lw.RLS(forgetting=0.9, half_life=3), ValueError, "not both"),
        (lambda: lw.RLS(half_life="60d"), TypeError, "half_life must be a number"),
        (lambda: lw.RLS(prior=1), ValueError, "needs a ridge"),
        (lambda: lw.RLS(window=-3), ValueError, "window must be"),
        (lambda: lw.RLS(window=2.5).fit(X, y), ValueError, "whole number"),
        (lambda: lw.RLS(ridge=[1, 2]).fit(X, y), ValueError, "ridge must be one value or 4"),
        (lambda: lw.RLS().fit(np.zeros((1, 20_000)), [1]), ValueError, "GiB"),
    ]
    for call, kind, message in cases:
        with pytest.raises(kind, match=message):
            call()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_named_columns_label_the_summary_and_must_keep_their_order(data, frame):
    table = frame(dict(zip(["size", "mkt", "ret"], [*data[0].T[:2], data[1]], strict=True)))
    model = lw.RLS().fit(table[["size", "mkt"]], table["ret"])
    assert "ret: sigma" in model.summary() and "\n  mkt " in repr(model.summary())
    for call in (model.predict, lambda X: model.partial_fit(X, table["ret"])):
        with pytest.raises(ValueError, match="the model's are"):
            call(table[["mkt", "size"]])
    with pytest.raises(ValueError, match="the model's are"):
        model.update(pd.Series({"mkt": 1.0, "size": 2.0}), 1.0)


@pytest.mark.parametrize("order", "CF")
def test_a_contiguous_x_is_not_copied(rng, order):
    X, y = np.asarray(rng.normal(size=(20_000, 50)), order=order), rng.normal(size=20_000)
    tracemalloc.start()
    lw.RLS().fit(X, y).filter(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10
