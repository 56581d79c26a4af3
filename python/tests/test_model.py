"""The model as a Python object: copies, files, threads, signals and pictures."""

import _thread
import copy
import pickle
import re
import signal
import threading

import matplotlib
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw

matplotlib.use("Agg")

SETTINGS = [
    {},
    {"half_life": 17.0, "guard": False},
    {"forgetting": 0.9, "ridge": [1.0, 2.0, 3.0, 4.0], "prior": 1.0, "lasting_ridge": True},
    {"window": 40, "intercept": False},
]


def through_a_file(model, path):
    model.save(path / "model.lw")
    return lw.load(str(path / "model.lw"))


@pytest.mark.parametrize("settings", SETTINGS)
def test_copies_carry_on_alike_and_apart(data, settings, tmp_path):
    X, y = data[0], data[1][:, None]
    model = lw.RLS(**settings).fit(X[:100], y[:100], batch_size=7)
    copies = [
        copy.copy(model),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        through_a_file(model, tmp_path),
    ]
    expected = model.filter(X[100:], y[100:], batch_size=7).prediction
    for other in copies:
        assert_array_equal(other.filter(X[100:], y[100:], batch_size=7).prediction, expected)
        assert_allclose(other.fit(X, y).coef, lw.RLS(**settings).fit(X, y).coef)
    assert repr(pickle.loads(pickle.dumps(lw.RLS(**settings)))) == repr(lw.RLS(**settings))


def test_files_are_shared_with_rust_and_the_command_line(root, tmp_path):
    saved = sorted((root / "crates/leastwise/tests/models").glob("*.lw"))
    assert {model.dtype.name for model in map(lw.load, saved) if isinstance(model, lw.RLS)} == {
        "float32",
        "float64",
        "complex64",
        "complex128",
    }
    for path in saved:
        model = lw.load(path)
        model.save(tmp_path / "again.lw")
        again = lw.load(tmp_path / "again.lw")
        again.save(tmp_path / "third.lw")
        assert repr(again) == repr(model)
        assert (tmp_path / "third.lw").read_bytes() == (tmp_path / "again.lw").read_bytes()
    (tmp_path / "cut.lw").write_bytes(saved[0].read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut.lw: the model file is cut short"):
        lw.load(tmp_path / "cut.lw")
    with pytest.raises(FileNotFoundError, match="absent.lw"):
        lw.load(tmp_path / "absent.lw")


def test_version_1_files_whose_settings_decide_which_parts_they_have(root):
    def load(name):
        return lw.load(root / f"crates/leastwise/tests/models/v1-table-{name}.lw")

    # Both learned y = 1 + 2u. A delay of 1 holds rows back only where it is a span of time, and
    # lag 0 keeps none.
    for name in ("unit-span", "one-step"):
        predicted = load(name).predict(pl.DataFrame({"t": [9.0], "u": [10.0]}))
        assert predicted["y_pred"][0] == pytest.approx(21)
    expected = lw.Regression("y", half_life="2d", time="t", ridge=3)
    assert load("unused").settings == expected.settings


def test_changes_in_place(data):
    X, y = data
    whole, model = lw.RLS(ridge=2).fit(X, y), lw.RLS(ridge=2)
    for part in (
        lw.RLS(ridge=2).fit(X[:99], y[:99]),
        lw.RLS(ridge=2),
        lw.RLS(ridge=2).fit(X[99:], y[99:]),
    ):
        model.merge(part)
    assert_allclose(model.coef, whole.coef)
    assert_allclose(
        model.remove(X[200:], y[200:]).remove(X[199], y[199]).coef, whole.fit(X[:199], y[:199]).coef
    )
    with pytest.raises(ValueError, match="same shape and settings"):
        model.merge(lw.RLS().fit(X, y))

    model.reset()
    assert model.n_rows == 0 and repr(model) == "RLS(ridge=2)"
    model = lw.RLS(intercept=False).fit([1, 1], [1, 1])
    model.forgetting = 0.5
    assert model.update([1], 5) == 4 and model.coef[0] == pytest.approx(3) and model.half_life == 1
    with pytest.raises(ValueError, match="forgetting must be"):
        model.forgetting = 0
    assert (
        repr(model)
        == "<RLS(forgetting=0.5, intercept=False): 1 feature, 1 output, float64, 3 rows>"
    )


def test_one_row_a_call_equals_filter(data, rng):
    X, y = data
    weights, time = rng.uniform(0, 2, 300), np.sort(rng.integers(0, 200, 300)).astype(float)
    for targets in (y, np.column_stack([y, -y])):
        model = lw.RLS(half_life=30)
        errors = [model.update(*row) for row in zip(X, targets, weights, time, strict=True)]
        assert_allclose(
            errors, lw.RLS(half_life=30).filter(X, targets, weights, time).error, atol=1e-9
        )


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_one_row_is_predicted_as_in_a_table(dtype):
    model = lw.RLS(intercept=False).fit(np.array([[1, 2]], dtype), [5.0])
    rows = np.array([[2, 4], [1, 0], [np.nan, 4]], dtype)
    alone = [model.predict(row) for row in rows]
    assert {type(value) for value in alone} == {complex if "c" in dtype else float}
    assert_allclose(alone, [10, np.nan, np.nan], rtol=1e-6)
    with pytest.raises(ValueError, match="row 0, column 1"):
        model.predict(np.array([1, np.inf], dtype))
    assert lw.RLS().fit([0, 1], [1, 3]).predict(np.array([2.0])).tolist() == [5]


def test_long_calls_equal_short_ones(rng):
    X, y = rng.normal(size=(40_000, 2)), rng.normal(size=40_000)
    whole = lw.RLS(half_life=500).filter(X, y, stats=["coef"], batch_size=9_000)
    model = lw.RLS(half_life=500)
    errors = [
        model.update(X[first : first + 9_000], y[first : first + 9_000])
        for first in range(0, 40_000, 9_000)
    ]
    assert_allclose(whole.error, np.concatenate(errors), atol=1e-12)
    assert_allclose(whole.coef[-1], model.coef)
    with pytest.raises(AttributeError, match=re.escape("pass stats=['stderr']")):
        _ = whole.intercept_stderr


def test_the_guard_reports_what_it_holds(rng):
    X = rng.normal(size=(3000, 2))
    X[500:, 1] = 0.7
    model = lw.RLS(forgetting=0.95).fit(X, X.sum(axis=1))
    assert model.held.tolist() == [False, True] and model.guard_actions > 0
    assert not model.undetermined.any()


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("method", ["filter", "fit"])
def test_a_long_call_lets_other_threads_run_and_answers_ctrl_c(rng, method):
    # The timer's thread can interrupt only if the GIL is free.
    rows, k = 4_000_000, 20
    X, y = np.tile(rng.normal(size=(1000, k)).astype("f4"), (rows // 1000, 1)), np.ones(rows, "f4")
    model = lw.RLS(forgetting=0.5, ridge=1, lasting_ridge=True)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        getattr(model, method)(X, y)
    assert 0 < model.n_rows < rows
    assert str(caught.value) == f"the model has taken the first {model.n_rows} of the {rows} rows"


def test_plot_draws_paths_bands_and_errors(data):
    X, y = data
    trace = lw.RLS().filter(X, np.column_stack([y, -y]), stats=["coef", "stderr"])
    axes = trace.plot(output=1).axes
    assert [panel.get_ylabel() for panel in axes] == ["intercept", "x1", "x2", "x3", "x4", "error"]
    assert_array_equal(axes[2].lines[0].get_ydata(), trace.coef[:, 1, 1])
    assert_array_equal(axes[-1].lines[0].get_ydata(), trace.error[:, 1])
    assert all(panel.collections for panel in axes[:-1])
    assert len(lw.RLS().filter(X, y).plot().axes) == 1
    assert len(lw.RLS(ridge=1).filter(np.tile(X, 3), 1j * y, stats=["coef"]).plot().axes) == 2
