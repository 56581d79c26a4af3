"""Bounds and the lasso, against solvers that work on the weighted rows themselves."""

import itertools
import pickle
import subprocess

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from scipy.optimize import linprog, lsq_linear, nnls
from sklearn.linear_model import ElasticNet, Ridge

import leastwise as lw
from leastwise.sklearn import RLSRegressor

MEMORIES = [{}, {"window": 25}, {"half_life": 15}]


def stream(rng, rows, features):
    X = rng.normal(size=(rows, features)) + rng.normal(size=(rows, 1))
    slopes = 0.3 * rng.normal(size=features) + 0.05 * rng.normal(size=X.shape).cumsum(0)
    return X, 2 + (X * slopes).sum(1) + 0.5 * rng.normal(size=rows)


def fades(rows, window=np.inf, half_life=np.inf):
    ages = np.arange(rows)[::-1]
    return (ages < window) * 0.5 ** (ages / half_life)


def with_ones(X):
    return np.c_[np.ones(len(X)), X]


def frame_of(X, y):
    return pl.DataFrame(X, schema=list("abcdefgh"[: X.shape[1]])).with_columns(y=y)


def paths(results):
    return results.select(pl.col("^y_coef_.*$")).to_numpy()


def best_slope(A, y, w, theta, low, high, lasso, E):
    """The steepest fall of the objective in any allowed direction. At an optimum it is 0."""
    gradient = A.T @ (w * (A @ theta - y)) / w.sum()
    penalty = lasso * (np.arange(len(theta)) > 0)
    up = gradient + penalty * np.where(theta >= 0, 1, -1)
    down = -gradient + penalty * np.where(theta <= 0, 1, -1)
    room = [(0, float(may)) for may in np.r_[theta < high, theta > low]]
    return linprog(np.r_[up, down], A_eq=np.c_[E, -E], b_eq=np.zeros(len(E)), bounds=room).fun


def test_the_smallest_case():
    rows = pl.DataFrame({"a": [1, 0, 1], "b": [0, 1, 1], "y": [2, -1, 1]})
    for constraints, expected in [(None, [1.5, 0]), ("a + b = 1", [1, 0])]:
        model = lw.Regression(
            "y", ["a", "b"], intercept=False, bounds=(0, None), constraints=constraints
        )
        assert_allclose(model.fit(rows).coefficients()["coef"], expected, rtol=1e-14)


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-9), (np.float32, 2e-3)])
def test_bounds_equal_scipy_after_every_row(rng, memory, dtype, tolerance):
    X, y = (values.astype(dtype) for values in stream(rng, 150, 6))
    Y, w = np.c_[y, -y], rng.uniform(0.5, 2, 150).astype(dtype)
    low, high = np.array([0, 0, -0.2, -np.inf, 0.1, -np.inf]), np.r_[np.inf, 0.3, 0.2, 0, 1, np.inf]
    model = lw.RLS(bounds=(low, high), withhold=False, **memory)
    trace = model.filter(X, Y, w, stats=["coef"])
    A = with_ones(X)
    for rows, output in itertools.product(range(9, 150), range(2)):
        root = np.sqrt(w[:rows] * fades(rows, **memory))
        limits = np.r_[-np.inf, low], np.r_[np.inf, high]
        theta = lsq_linear(
            A[:rows] * root[:, None], Y[:rows, output] * root, limits, "bvls", 1e-14
        ).x
        assert_allclose(trace.coef[rows - 1, :, output], theta[1:], atol=tolerance)
        assert_allclose(trace.prediction[rows, output], A[rows] @ theta, atol=10 * tolerance)


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("ridge", [0, 3.0])
def test_the_lasso_and_the_elastic_net_equal_scikit_learn(rng, memory, ridge):
    (X, y), w = stream(rng, 70, 12), rng.uniform(0.5, 2, 70)
    model = lw.RLS(lasso=0.1, ridge=ridge, lasting_ridge=True, withhold=False, **memory)
    trace = model.filter(X, y, w, stats=["coef"])
    for rows in range(2, 70):
        weights = w[:rows] * fades(rows, **memory)
        alpha = 0.1 + ridge / weights.sum()
        other = ElasticNet(alpha, l1_ratio=0.1 / alpha, tol=1e-14, max_iter=10**6)
        other.fit(X[:rows], y[:rows], sample_weight=weights)
        assert_allclose(trace.coef[rows - 1], other.coef_, atol=1e-7)
        assert_allclose(trace.prediction[rows], other.predict(X[[rows]])[0], atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_the_optimality_conditions_hold_on_degenerate_rows_however_they_are_cut(seed):
    rng = np.random.default_rng(seed)
    X, y = stream(rng, 40, 6)
    if seed % 2:
        X, y = X.round(), y.round()
    X[:, 3] = [X[:, 0], X[:, 0] + X[:, 1], 0 * y, 1 - X[:, 2], X[:, 3]][seed % 5]
    choices = [(0, np.inf), (0, 0.5), (-0.25, 0.25), (-np.inf, np.inf), (0.125, 0.125), (-1, 0)]
    low, high = np.array([choices[3], *rng.choice(choices, 6)]).T
    E = rng.integers(-1, 2, (seed % 3, 7)) * (rng.random(7) < 0.8)
    E = E[E.any(1)]
    constants = E @ np.clip(rng.integers(-2, 3, 7) / 4, low, high)
    terms = ["intercept", *"abcdef"]
    sides = [" + ".join(f"{f}*{t}" for f, t in zip(row, terms, strict=True)) for row in E]
    lasso, memory = rng.choice([0, 0.05, 0.3]), MEMORIES[seed // 3 % 3]

    def new():
        equations = [f"{side} = {c}" for side, c in zip(sides, constants, strict=True)]
        settings = dict(bounds=(low[1:], high[1:]), lasso=lasso, constraints=equations)
        return lw.Regression("y", terms[1:], **settings, **memory)

    frame = frame_of(X, y)
    found = paths(new().filter(frame, "coef"))
    model = new()
    afresh = np.vstack([paths(model.filter(frame[[row]], "coef")) for row in range(40)])
    assert_allclose(np.nan_to_num(found), np.nan_to_num(afresh), atol=1e-8)
    for rows, theta in enumerate(np.nan_to_num(found), 1):
        assert ((low <= theta) & (theta <= high)).all()
        assert_allclose(E @ theta, constants, atol=1e-11)
        theta = np.where(np.abs(theta) < 1e-12, 0, theta)
        near = low + 1e-12, high - 1e-12
        A, w = with_ones(X[:rows]), fades(rows, **memory)
        assert best_slope(A, y[:rows], w, theta, *near, lasso, E) > -1e-7, rows


@pytest.mark.parametrize("settings", [{"lasso": 0.1}, {"bounds": (0, None)}, {"bounds": (-5, 5)}])
def test_the_earlier_of_two_equal_columns_takes_the_weight(rng, settings):
    x, other = rng.normal(size=(2, 200))
    trace = lw.RLS(window=30, **settings).filter(np.c_[x, other, x], 2 * x + other, stats=["coef"])
    assert (trace.coef[10:, 0] > 1.5).all() and not np.nan_to_num(trace.coef[10:, 2]).any()


def test_a_large_mean_costs_no_accuracy(rng):
    X, y = stream(rng, 200, 4)
    for settings in [{"lasso": 0.05}, {"bounds": (0, 0.2)}]:
        plain, shifted = (lw.RLS(**settings).fit(X + by, y + by).coef for by in (0, 1e7))
        assert_allclose(shifted, plain, atol=1e-7)


def test_the_free_terms_have_the_statistics_of_the_fit_with_the_others_fixed(rng):
    X = rng.normal(size=(80, 3))
    Y = X @ [[2, 0.5], [0.5, 0.4], [-1, -1]] + rng.normal(size=(80, 2))
    trace = lw.RLS(bounds=(0, 1)).filter(X, Y, stats=["coef", "stderr", "p", "sigma", "r2"])
    for output, free, fixed in [(0, [1], X[:, 0]), (1, [0, 1], 0)]:
        other = sm.OLS(Y[:, output] - fixed, with_ones(X[:, free])).fit()
        assert_allclose(trace.stderr[-1, free, output], other.bse[1:])
        assert_allclose(trace.p[-1, free, output], other.pvalues[1:])
        assert np.isnan(np.delete(trace.stderr[-1, :, output], free)).all()
        assert_allclose(trace.sigma[-1, output], other.scale**0.5)
        assert_allclose(trace.r2[-1, output], 1 - other.ssr / (80 * Y[:, output].var()))


@pytest.mark.parametrize("equation", ["a + b + c = 1", "intercept + 2*b = 1"])
def test_open_bounds_change_nothing_about_constraints(rng, equation):
    frame = frame_of(*stream(rng, 60, 3))
    stats = ["coef", "stderr", "p", "sigma", "interval", "leverage"]
    alone, solved = (
        lw.Regression("y", list("abc"), constraints=equation, withhold=False, bounds=bounds)
        .filter(frame, stats)
        .to_numpy()
        for bounds in (None, (None, None))
    )
    assert_allclose(solved[3:], alone[3:], rtol=1e-8, atol=1e-10)
    assert_array_equal(np.isnan(solved[:, 4]), np.isnan(alone[:, 4]))


def test_constraints_go_with_a_ridge_and_declared_levels(rng):
    X, y = stream(rng, 50, 2)
    day = rng.integers(0, 3, 50)
    settings = dict(categorical={"day": [0, 1, 2]}, constraints="a + b + day[1] = 1")
    A = np.c_[with_ones(X), day == 1, day == 2]
    start, N = np.eye(5)[1], null_space([[0, 1, 1, 1, 0]])
    for ridge in (0, 4):
        rows, targets = np.r_[A, ridge**0.5 * np.eye(5)[1:]], np.r_[y, np.zeros(4)]
        expected = start + N @ np.linalg.lstsq(rows @ N, targets - rows @ start, rcond=None)[0]
        model = lw.Regression("y", ["a", "b"], ridge=ridge, **settings)
        found = model.fit(frame_of(X, y).with_columns(day=day)).coefficients()["coef"]
        assert_allclose(found, expected)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_every_mixture_keeps_to_the_constraints(rng, bounds):
    frame = frame_of(*stream(rng, 300, 3))
    model = lw.Regression(
        "y", list("abc"), constraints="a + b + c = 1", bounds=bounds, half_life="auto"
    )
    slopes = paths(model.filter(frame, "coef"))[10:, 1:]
    assert_allclose(slopes.sum(1), 1)
    assert bounds is None or slopes.min() >= 0
    assert_allclose(model.coefficients()["coef"][1:], slopes[-1])


def test_late_targets_are_revealed_under_bounds_and_constraints(rng):
    frame = frame_of(*stream(rng, 30, 2)).with_row_index("t")
    settings = dict(time="t", delay=3, constraints="a + b = 1", bounds=(0, None))
    late, whole = (lw.Regression("y", ["a", "b"], **settings) for _ in "ab")
    late.fit(frame[:20].with_columns(y=pl.when(pl.col("t") < 18).then("y"))).reveal(frame[18:20])
    assert_allclose(late.filter(frame[20:])["y_pred"], whole.filter(frame)["y_pred"][20:])


def test_they_can_be_assigned_at_any_time_and_are_saved(rng, tmp_path):
    X, y = stream(rng, 100, 3)
    frame = frame_of(X, y).with_columns(g=np.arange(100) % 2)
    kinds = [
        (lambda **it: lw.RLS(**it).fit(X, y), lambda model: model.predict(X)),
        (
            lambda **it: lw.Regression("y", list("abc"), by="g", **it).fit(frame),
            lambda model: model.predict(frame)["y_pred"],
        ),
    ]
    for fitted, predict in kinds:
        model = fitted()
        for settings in [
            {"bounds": ([0, None, 0.1], 0.3), "lasso": 0.1},
            {"bounds": None, "lasso": 0},
        ]:
            model.bounds, model.lasso = settings.values()
            model.save(tmp_path / "model")
            for each in (model, lw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
                assert_allclose(predict(each), predict(fitted(**settings)), rtol=1e-12)
                assert type(each)(**each.settings).lasso == settings["lasso"]
                assert ("bounds" in repr(each)) == (settings["bounds"] is not None)


def test_merging_and_removing_keep_the_optimum(rng):
    X, y = stream(rng, 100, 4)

    def fitted(rows):
        return lw.RLS(lasso=0.05, bounds=(None, 0.2)).fit(X[rows], y[rows])

    first, second = slice(60), slice(60, None)
    assert_allclose(fitted(first).merge(fitted(second)).coef, fitted(slice(None)).coef)
    assert_allclose(fitted(slice(None)).remove(X[second], y[second]).coef, fitted(first).coef)


def test_a_pair_spares_dummies_and_names_reach_any_term(rng):
    frame = frame_of(*stream(rng, 90, 1)).with_columns(day=np.arange(90) % 3)
    frame = frame.with_columns(y=pl.col("y") - 9 * pl.col("day") - 9 * pl.col("a"))

    def coefficients(bounds):
        model = lw.Regression("y", "a", categorical="day", bounds=bounds)
        return model.partial_fit(frame[:1]).partial_fit(frame[1:]).coefficients()["coef"].to_numpy()

    assert coefficients((0, None))[1] == 0 and (coefficients((0, None))[2:] < -5).all()
    assert coefficients({"intercept": (5, 6)})[0] == 5


def test_positive_equals_scikit_learn(rng):
    X, y = stream(rng, 100, 5)
    expected = Ridge(positive=True, tol=1e-12).fit(X, y).coef_
    assert 0 in expected
    assert_allclose(RLSRegressor(positive=True).fit(X, y).coef_, expected, atol=1e-6)
    later = RLSRegressor().partial_fit(X[:50], y[:50]).set_params(bounds=([0] * 5, None))
    assert_allclose(later.partial_fit(X[50:], y[50:]).coef_, expected, atol=1e-6)


def test_tune_scores_each_combination_as_its_own_filter(rng):
    frame = frame_of(*stream(rng, 200, 5))
    model = lw.Regression("y", list("abcde"), withhold=False)
    scores = lw.tune(frame, model, [20, None], ridges=[1, 10], lassos=[0, 0.1])
    assert scores.columns == ["half_life", "ridge", "lasso", "rmse", "rows"] and len(scores) == 8
    for half_life, ridge, lasso, rmse, rows in scores.rows():
        own = dict(half_life=half_life, ridge=ridge, lasso=lasso, lasting_ridge=True)
        errors = lw.Regression(**model.settings | own).filter(frame)["y_error"][-rows:]
        assert_allclose(rmse, (errors**2).mean() ** 0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"robust": True},
        {"horizon": [1, 3], "lags": {"y": 2}},
        {"by": "g", "bounds": (0, None)},
        {"constraints": "a + b = 1", "ridge": 1},
        {"time": "t", "delay": 2, "weight": "w"},
        {"window": 40, "intercept": False},
        {"prior": 0.5, "ridge": 1, "coverage": 0.9, "min_rows": 9},
        {"drift": {"intercept": 5}, "categorical": {"g": [0, 1]}},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "ridges, lassos",
    [(None, np.geomspace(1e-3, 1, 11)), ([30, 0.1, 1e-4, 1, 1e6], None), ([1, 9], [0, 0.01, 0.1])],
)
def test_penalties_that_share_a_fit_score_as_they_do_alone(rng, settings, ridges, lassos):
    rows = np.arange(200)
    frame = frame_of(*stream(rng, 200, 4)).with_columns(g=rows % 2, t=rows // 3, w=1 + rows % 5)
    frame = frame.with_columns(z=np.where(rows % 9 == 0, np.nan, frame["d"]))
    model = lw.Regression(["y", "z"], list("abc"), **settings)
    for score in lw.tune(frame, model, [30], ridges=ridges, lassos=lassos).rows(named=True):
        own = {f"{name}s": [score[name]] for name in ("ridge", "lasso") if name in score}
        assert_allclose(score["rmse"], lw.tune(frame, model, [30], **own)["rmse"][0], 1e-9)


@pytest.mark.parametrize("k", [4, 20])
@pytest.mark.parametrize("ridges", [[1e-12, 1e-3, 0.1, 1, 1e4, 1e20], [1e-25, 1e-2], [0.5, 0.5, 2]])
def test_ridges_that_share_a_fit_score_as_direct_solves(rng, k, ridges):
    """One column is large, one repeats another, and one falls silent for 100 half-lives."""
    X, y = stream(rng, 600, k)
    X[:, 0] *= 1e5
    X[:, 1] = X[:, 2]
    X[50:550, 3] = 0
    frame = pl.DataFrame(X, orient="row").with_columns(y=y)
    scores = lw.tune(frame, lw.Regression("y", frame.columns[:k], guard=False), [5], ridges=ridges)
    A = with_ones(X)
    # Under a fainter ridge, rounding decides between the two equal columns.
    for ridge, rmse in scores.filter(pl.col("ridge") > 1e-6)["ridge", "rmse"].rows():
        errors = [y[0]]
        for t in range(1, 600):
            roots = 0.5 ** (np.arange(t)[::-1] / 10)
            stacked = np.vstack([ridge**0.5 * np.eye(k + 1)[1:], A[:t] * roots[:, None]])
            Q, R = np.linalg.qr(stacked)
            errors.append(y[t] - A[t] @ np.linalg.solve(R, Q[k:].T @ (y[:t] * roots)))
        assert_allclose(rmse, np.mean(np.square(errors)) ** 0.5, 1e-8)


@pytest.mark.parametrize("settings", [{}, {"window": 300}], ids=str)
def test_each_ridge_scores_as_its_own_filter_while_an_input_is_idle(rng, settings):
    X, y = stream(rng, 600, 4)
    X[50:550, 3] = 0
    frame, model = frame_of(X, y), lw.Regression("y", list("abcd"), **settings)
    for ridge, rmse in lw.tune(frame, model, [5], ridges=[1e-6, 1e-2, 1])["ridge", "rmse"].rows():
        own = dict(half_life=5, ridge=ridge, lasting_ridge=True)
        errors = lw.Regression(**model.settings | own).filter(frame)["y_error"]
        assert_allclose(rmse, (errors**2).mean() ** 0.5, 1e-9)


@pytest.mark.parametrize("step", [1, 25])
def test_each_ridge_scores_as_it_does_alone_where_only_a_large_one_is_guarded(rng, step):
    """While `a` explains most of `b`, a large ridge raises the peak of `b`'s pivot."""
    rows = np.arange(3000 * step) / step
    a, own, noise = rng.normal(size=(3, len(rows)))
    b = own + np.maximum(0, 1000 - rows) * a
    frame = pl.DataFrame({"a": a, "b": b, "y": noise + 5 * own * (rows > 1500)})
    model, ridges = lw.Regression("y", ["a", "b"], batch_size=step), [1e-3, 10 * step]
    for ridge, rmse in lw.tune(frame, model, [10], ridges=ridges)["ridge", "rmse"].rows():
        own = dict(half_life=10, ridge=ridge, lasting_ridge=True)
        actions = lw.Regression(**model.settings | own).fit(frame).fits()["guard_actions"][0]
        assert (actions > 0) == (ridge > 1)
        assert_allclose(rmse, lw.tune(frame, model, [10], ridges=[ridge])["rmse"][0], 1e-9)


@pytest.mark.parametrize("settings", [{"bounds": (0, None)}, {"lasso": 0.2}], ids=str)
@pytest.mark.parametrize("unit", [1e-80, 1e80])
def test_coefficients_too_large_or_small_to_square(rng, settings, unit):
    X, y = stream(rng, 60, 3)
    expected = lw.RLS(**settings).filter(X, y).prediction
    model = lw.RLS(**settings)
    by_rows = [model.filter(X[[t]] / unit, y[[t]] * unit).prediction[0] for t in range(60)]
    at_once = lw.RLS(**settings).filter(X / unit, y * unit).prediction
    for actual in (by_rows, at_once):
        assert_allclose(np.divide(actual, unit)[5:], expected[5:], atol=1e-10)


@pytest.mark.parametrize("is_idle", [False, True])
def test_the_command_reads_again_only_if_the_guard_may_act(rng, binary, tmp_path, is_idle):
    X, y = stream(rng, 600, 4)
    X[50:550, 3] *= not is_idle
    frame_of(X, y).write_csv(rows := tmp_path / "rows.csv")
    words = [binary, "tune", "-y", "y", "--half-lives", "20,50", "--ridges", "1e-6,0.01,1"]
    shared = subprocess.run([*words, rows], capture_output=True, check=True)
    # A pipe cannot be read twice, so each of its ridges has a fit of its own.
    apart = subprocess.run([*words, "-"], input=rows.read_bytes(), capture_output=True, check=True)
    assert (b"read again" in shared.stderr) == is_idle and b"read again" not in apart.stderr
    scores = [pl.read_csv(done.stdout).sort("half_life", "ridge") for done in (shared, apart)]
    assert_allclose(*scores, 1e-9)


def test_constraints_have_an_r2_with_open_bounds(rng):
    X, y = stream(rng, 50, 2)
    frame, settings = frame_of(X, y), dict(y="y", x=["a", "b"], constraints="a + b = 1")
    squares = sm.OLS(y - X[:, 1], with_ones(X[:, 0] - X[:, 1])).fit().ssr
    r2 = lw.Regression(**settings, bounds=(None, None)).filter(frame, ["r2"])["y_r2"]
    assert_allclose(r2[-1], 1 - squares / (50 * y.var()))
    with pytest.raises(ValueError, match="even open ones"):
        lw.Regression(**settings).filter(frame, ["r2"])


def test_the_command_takes_them(rng, run, tmp_path):
    frame = frame_of(*stream(rng, 60, 3))
    rows, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    frame.write_csv(rows)
    flags = ["-y", "y", "--bounds", "a:0:,b:-0.1:0.1", "--lasso", "0.02", "--stats", "coef"]
    run("filter", rows, *flags, "-o", out, "--report", tmp_path / "report.html")
    model = lw.Regression("y", list("abc"), bounds={"a": (0, None), "b": (-0.1, 0.1)}, lasso=0.02)
    assert_allclose(paths(pl.read_csv(out)), paths(model.filter(frame, "coef")), atol=1e-12)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"bounds": (0, 0.4), "constraints": "a + b = 1"}, "no coefficients within the bounds"),
        ({"bounds": (1, 0)}, "at most its upper bound"),
        ({"bounds": (np.nan, 1)}, "a bound"),
        ({"bounds": ([0, 0, 0], 1)}, "3 bounds for the features"),
        ({"bounds": {"z": (0, 1)}}, 'bound for "z"'),
        ({"lasso": -1}, "lasso"),
        ({"constraints": "a >= 0"}, "give bounds"),
        ({"bounds": {"intercept": (0, 1)}, "half_life": "auto"}, "moves the intercept"),
    ],
)
def test_what_cannot_be_met_is_refused_when_the_model_is_made(settings, message):
    with pytest.raises(ValueError, match=message):
        lw.Regression("y", ["a", "b"], **settings)


def test_complex_numbers_are_refused():
    for settings in ({"lasso": 1}, {"bounds": (0, 1)}):
        with pytest.raises(ValueError, match="real numbers"):
            lw.RLS(**settings).fit([1j, 2], [1, 2])


@pytest.mark.parametrize("k, targets", [(11, 1), (14, 3), (16, 1), (37, 9)])
def test_a_wide_lasting_ridge_is_exact_after_every_row(rng, k, targets):
    X, Y = 3 + rng.normal(size=(90, k)), rng.normal(size=(90, targets))
    ridge, prior = np.r_[0, rng.uniform(0.1, 30, k - 1)], rng.normal(size=(k, targets))
    prior[0] = 0
    model = lw.RLS(half_life=20, ridge=ridge, prior=prior, lasting_ridge=True, withhold=False)
    found, A = model.filter(X, Y).prediction, with_ones(X)
    penalty = np.c_[np.zeros(k), np.diag(ridge**0.5)]
    for row in range(3, 90):
        roots = 0.5 ** (np.arange(row)[::-1, None] / 40)
        rows, wanted = (
            np.r_[roots * A[:row], penalty],
            np.r_[roots * Y[:row], penalty[:, 1:] @ prior],
        )
        assert_allclose(found[row], A[row] @ np.linalg.lstsq(rows, wanted)[0], 1e-9, 1e-11)


@pytest.mark.parametrize("spread", [1e-2, 1e-3])
@pytest.mark.parametrize("further", ["none", "zeros", "copy", "mean"])
@pytest.mark.parametrize("seed", range(5))
def test_forecasts_that_are_much_alike_are_blended_exactly(seed, further, spread):
    rng = np.random.default_rng(seed)
    level, misses = 1000 + rng.normal(size=100), spread * rng.normal(size=(100, 3))
    wanted = misses @ [0.02, 0.48, 0.5] + 0.3 * spread * rng.normal(size=100)
    X = level[:, None] + misses
    more = {"none": [], "zeros": [0 * level], "copy": [X[:, 0]], "mean": [X.mean(axis=1)]}[further]
    names = list("abcd")[: 3 + len(more)]
    frame = frame_of(np.column_stack([X, *more]), level + wanted)
    settings = {"bounds": (0, 1), "constraints": " + ".join(names) + " = 1", "intercept": False}
    # Without the level, the problem is well conditioned.
    best = nnls(np.r_[misses / spread, [[1e6] * 3]], np.r_[wanted / spread, 1e6])[0]
    least = np.sum((misses @ best - wanted) ** 2)
    for call in "fit", "filter":
        model = lw.Regression("y", names, **settings)
        getattr(model, call)(frame)
        errors = model.predict(frame)["y_pred"].to_numpy() - level - wanted
        assert np.sum(errors**2) <= least * (1 + 1e-6)


def test_equations_that_can_be_met_at_a_corner_are_accepted():
    constraints = ["a + b + c + d = 1", "c + d = 0.7", "a - d = 0"]
    model = lw.Regression("y", list("abcd"), constraints=constraints, bounds=(0, None))
    a, b, c, d = model.fit(frame_of(*stream(np.random.default_rng(0), 40, 4))).coefficients()[
        "coef"
    ][1:]
    assert_allclose([a + b + c + d, c + d, a - d], [1, 0.7, 0], atol=1e-14)


def test_a_pair_for_each_feature_is_not_taken_for_lows_and_highs():
    with pytest.raises(TypeError, match="lows, highs"):
        lw.RLS(bounds=[(0, 1), (2, 3)])


def test_constraints_alone_take_late_targets(rng):
    frame = frame_of(*stream(rng, 40, 2)).with_columns(t=np.arange(40))
    settings = {"constraints": "a + b = 1", "time": "t", "delay": 3}
    live = lw.Regression("y", ["a", "b"], **settings).fit(frame[:30])
    live.partial_fit(frame[30:33].with_columns(y=None))
    live = pickle.loads(pickle.dumps(live)).reveal(frame[30:33])
    expected = lw.Regression("y", ["a", "b"], **settings).filter(frame)[33:]
    assert_allclose(live.filter(frame[33:])["y_pred"], expected["y_pred"])
