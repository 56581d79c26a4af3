"""What live loops need: forget, leverage, sample, strided views and single events."""

import datetime
import pickle
import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw


def gram(X, weights=1.0, ridge=0.0):
    return (X.conj().T * weights) @ X + ridge * np.eye(X.shape[1])


@pytest.mark.parametrize("forgetting", [1, 0.98])
@pytest.mark.parametrize("factor", [1, 0.3, 1e-9])
def test_forget_equals_lighter_rows_and_the_guard_leaves_it(data, forgetting, factor):
    X, y = data
    model = lw.RLS(forgetting=forgetting, ridge=2.0, intercept=False).fit(X[:150], y[:150])
    before = model.coef
    assert_array_equal(model.forget(factor).coef, before)
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[150:], -y[150:])

    weights = forgetting ** np.arange(299.0, -1, -1) * np.repeat([factor, 1], 150)
    A = gram(X, weights, 2 * weights[0])
    assert_allclose(model.coef, np.linalg.solve(A, (X.T * weights) @ np.r_[y[:150], -y[150:]]))
    assert_allclose(model.inverse_gram, np.linalg.inv(A))
    assert model.guard_actions == 0


def test_the_guard_does_not_restore_an_idle_input_after_forget(rng):
    x = np.r_[rng.normal(size=500), np.zeros(3000)]
    kept, forgotten = (lw.RLS(half_life=20, intercept=False).fit(x[:500], x[:500]) for _ in "ab")
    for model in (kept, forgotten.forget(1e-6)):
        assert model.partial_fit(x[500:], x[500:]).held.all()
    assert_allclose(forgotten.leverage(1.0), 1e6 * kept.leverage(1.0))


@pytest.mark.parametrize(
    ("settings", "factor"),
    [
        ({}, 0),
        ({}, 1.5),
        ({}, np.nan),
        ({"window": 9}, 0.5),
        ({"robust": True}, 0.5),
        ({"ridge": 1, "lasting_ridge": True}, 0.5),
    ],
)
def test_forget_refuses(data, settings, factor):
    with pytest.raises(ValueError, match="factor|window|lasting|robust"):
        lw.RLS(**settings).fit(*data).forget(factor)


@pytest.mark.parametrize("unit", [1, 1j])
def test_leverage_and_samples_follow_the_inverse_gram(rng, unit):
    X = rng.normal(size=(30, 2)) @ [[1, 0.8], [0, 0.5]] + unit * rng.normal(size=(30, 2))
    model = lw.RLS(forgetting=0.9).fit(X, rng.normal(size=30))
    terms = np.c_[np.ones(30), X]
    inverse = np.linalg.inv(gram(terms, 0.9 ** np.arange(29.0, -1, -1)))
    expected = np.einsum("ij,jk,ik->i", terms, inverse, terms.conj()).real
    for rows in (X, X.tolist(), np.asfortranarray(X)):
        assert_allclose(model.leverage(rows), expected)
    assert model.leverage(X[0]) == pytest.approx(expected[0])

    draws = np.array([model.sample(rng, scale=2) for _ in range(3000)])
    white = np.linalg.solve(np.linalg.cholesky(4 * inverse), (draws - model.sample(0, scale=0)).T)
    assert_allclose(model.sample(0, scale=0), np.r_[model.intercept, model.coef])
    assert_allclose(white @ white.conj().T / 3000, np.eye(3), atol=0.1)


def test_what_is_unknown_has_infinite_leverage_and_no_samples():
    frame = pl.DataFrame({"a": [2.0, 1, 0, None], "b": [0.0, 0, 1, 0], "y": [1.0] * 4})
    model = lw.RLS(intercept=False).fit(frame[:1, :2], [1.0])
    expected = [1, 0.25, np.inf, np.nan]
    assert_allclose(model.leverage(frame[:, :2]), expected)
    table = lw.Regression("y", ["a", "b"], intercept=False).fit(frame[:1])
    assert_allclose(table.predict(frame, ["leverage"])["y_leverage"].to_numpy(), expected)
    with pytest.raises(ValueError, match="ridge"):
        model.sample(0)
    assert lw.RLS(ridge=[1, 4], intercept=False).sample(0).shape == (2,)


def test_a_mixture_has_no_leverage(data):
    model = lw.RLS(half_life="auto").fit(*data)
    for call in (lambda: model.leverage(data[0][:3]), lambda: model.sample(0)):
        with pytest.raises(ValueError, match="no leverage"):
            call()


def test_the_statistic_is_the_leverage_before_each_row(data):
    X, y = data
    found = lw.RLS(intercept=False, window=40).filter(X, y, stats=["leverage"]).leverage
    expected = [X[t] @ np.linalg.solve(gram(X[max(0, t - 40) : t]), X[t]) for t in range(4, 300)]
    assert_allclose(found, np.r_[[np.inf] * 4, expected])


def test_linucb_chooses_as_the_textbook_does(rng):
    truth, model = rng.normal(size=8), lw.RLS(ridge=1.0, intercept=False)
    A, b = np.eye(8), np.zeros(8)
    for arms in rng.normal(size=(200, 10, 8)):
        inverse = np.linalg.inv(A)
        bounds = arms @ inverse @ b + np.sqrt(np.sum(arms @ inverse * arms, axis=1))
        assert_allclose(model.predict(arms) + np.sqrt(model.leverage(arms)), bounds)
        x = arms[bounds.argmax()]
        reward = x @ truth + rng.normal()
        model.update(x, reward)
        A, b = A + np.outer(x, x), b + reward * x


@pytest.mark.parametrize("step", [1, -1])
def test_a_sliding_window_is_not_copied_whole(rng, step):
    signal = rng.normal(size=40_031)
    X, y = sliding_window_view(signal, 32)[:, ::step], signal[:40_000] + rng.normal(size=40_000)
    model, plain = lw.RLS(forgetting=0.999), lw.RLS(forgetting=0.999)
    tracemalloc.start()
    errors, predictions = model.filter(X, y).error, model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert_allclose(errors, plain.filter(X.copy(), y).error, atol=1e-8)
    assert_allclose(predictions, plain.predict(X.copy()), atol=1e-10)

    signal[-1], before = np.inf, pickle.dumps(model)
    with pytest.raises(ValueError, match="row 39999"):
        model.partial_fit(X, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "settings",
    [
        {"x": ["a", "on"]},
        {"x": "a", "categorical": "on"},
        {"x": "a", "lags": {"y": 2}, "window": 15},
    ],
)
def test_events_equal_a_frame(rng, settings):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(80)]
    a, y = rng.normal(size=(2, 80))
    a[30] = np.nan
    columns = {"a": a, "on": rng.random(80) < 0.5, "y": y, "t": days, "g": [True, False] * 40}
    frame = pl.DataFrame(columns, nan_to_null=True)
    model, whole = (lw.Regression("y", by="g", time="t", withhold=False, **settings) for _ in "ab")
    found = []
    for index, row in enumerate(frame.iter_rows(named=True)):
        target = row.pop("y")
        found.append(model.predict_one(row))
        model.learn_one(*((row, target) if index % 2 else (row | {"y": target},)))
    expected = whole.filter(frame)["y_pred"]
    assert [value is None for value in found] == expected.is_null().to_list()
    assert_allclose(np.array(found, float), expected.to_numpy(), atol=1e-9)


def test_a_bad_event_names_its_column():
    model = lw.Regression(["y", "z"], "x")
    model.learn_one({"x": 1, "y": np.float32(2), "z": None})
    assert model.predict_one({"x": 1.0}) == {"y": 2, "z": None}
    for row in ({"y": 1, "z": 1}, {"x": "NW", "y": 1, "z": 1}, {"x": np.inf, "y": 1, "z": 1}):
        with pytest.raises(ValueError, match='"x"'):
            model.learn_one(row)
    assert model.fits()["rows"].to_list() == [1, 0]


@pytest.mark.filterwarnings("ignore:.*withheld")
def test_river_can_score_a_regression(data):
    from river import evaluate, metrics

    X, y = data
    events = [(dict(enumerate(row)), target) for row, target in zip(X, y, strict=True)]
    score = evaluate.progressive_val_score(events, lw.Regression("y"), metrics.MAE())
    assert score.get() == pytest.approx(np.nanmean(np.abs(lw.RLS().filter(X, y).error)))
