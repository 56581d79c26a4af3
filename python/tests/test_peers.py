"""Agreement with other libraries, on inputs where they are right."""

import numpy as np
import padasip
import polars as pl
import polars_ds
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from statsmodels.regression.rolling import RollingOLS

import leastwise as lw


def terms(intercept, coef):
    return np.column_stack([intercept, coef]) if np.ndim(intercept) else np.r_[intercept, coef]


def test_statsmodels_recursive_ls(data):
    X, y = data
    theirs = sm.RecursiveLS(y, sm.add_constant(X)).fit()
    trace = lw.RLS(withhold=False).filter(X, y, stats=["coef", "recursive_residual"])
    assert_allclose(
        terms(trace.intercept, trace.coef)[4:],
        theirs.recursive_coefficients.filtered.T[4:],
        atol=1e-9,
    )
    assert_allclose(trace.prediction[5:], theirs.forecasts[0, 5:], atol=1e-9)
    assert_allclose(trace.recursive_residual[5:], theirs.resid_recursive[5:], atol=1e-9)
    test = trace.cusum()
    assert_allclose(test.cusum[5:], theirs.cusum, atol=1e-8)
    assert_allclose(test.squares[5:], theirs.cusum_squares, atol=1e-10)
    points = np.arange(6, 301)
    assert_allclose(
        test.bound[5:], theirs._cusum_significance_bounds(0.05, points=points)[1], rtol=3e-3
    )
    assert_allclose(
        (test.squares_low[5:], test.squares_high[5:]),
        theirs._cusum_squares_significance_bounds(0.05, points=points),
    )


@pytest.mark.parametrize("window", [8, 60])
def test_statsmodels_rolling_ols(data, window):
    X, y = data
    theirs = RollingOLS(y, sm.add_constant(X), window=window).fit(method="lstsq")
    trace = lw.RLS(window=window).filter(X, y, stats=["coef", "stderr", "t", "r2", "covariance"])
    pairs = [
        (terms(trace.intercept, trace.coef), theirs.params),
        (terms(trace.intercept_stderr, trace.stderr), theirs.bse),
        (terms(trace.intercept_t, trace.t), theirs.tvalues),
        (trace.r2, theirs.rsquared),
        (trace.covariance, theirs.cov_params()),
        (lw.RLS(window=window).filter(X, y, stats="coef").coef, theirs.params[:, 1:]),
    ]
    for ours, expected in pairs:
        assert_allclose(ours[window - 1 :], expected[window - 1 :], rtol=1e-7, atol=1e-9)


def test_statsmodels_wls(data, rng):
    X, y = data
    weights, Y = rng.uniform(0.1, 5, 300), np.column_stack([y**2, y])
    theirs = sm.WLS(y, sm.add_constant(X), weights=weights).fit()
    model = lw.RLS()
    trace = model.filter(X, Y, weights, stats=["p", "sigma", "interval", "pred_std"], level=0.8)
    assert_allclose(terms(model.intercept[1], model.coef[:, 1]), theirs.params)
    assert_allclose(terms(model.intercept_stderr[1], model.stderr[:, 1]), theirs.bse)
    assert_allclose(terms(trace.intercept_p[-1, 1], trace.p[-1, :, 1]), theirs.pvalues)
    assert_allclose(model.covariance[..., 1], theirs.cov_params())
    assert_allclose(model.inverse_gram, theirs.normalized_cov_params)
    assert_allclose([model.sigma[1] ** 2, model.r2[1]], [theirs.scale, theirs.rsquared])
    new = theirs.get_prediction(sm.add_constant(X)[:9], weights=np.ones(9))
    assert_allclose(np.array(model.predict_interval(X[:9]))[..., 1].T, new.conf_int(obs=True))
    assert_allclose(model.predict_std(X[:9])[:, 1], new.se_obs)

    earlier = sm.WLS(y[:-1], sm.add_constant(X)[:-1], weights=weights[:-1]).fit()
    last = earlier.get_prediction(sm.add_constant(X)[-1:], weights=weights[-1:])
    assert_allclose(
        [trace.pred_low[-1, 1], trace.pred_high[-1, 1]], last.conf_int(obs=True, alpha=0.2)[0]
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_scikit_learn_ridge_with_fading_weights(data, intercept):
    X, y = data
    fades = 0.99 ** np.arange(299, -1, -1)
    for lasting, alpha in [(True, 5.0), (False, 5.0 * fades[0])]:
        theirs = Ridge(alpha, fit_intercept=intercept).fit(X, y, sample_weight=fades)
        model = lw.RLS(forgetting=0.99, ridge=5, lasting_ridge=lasting, intercept=intercept).fit(
            X, y
        )
        assert_allclose(terms(model.intercept, model.coef), terms(theirs.intercept_, theirs.coef_))


@pytest.mark.parametrize("window", [None, 20])
def test_polars_ds(data, window):
    frame = pl.DataFrame(data[0], list("abcd")).with_columns(y=data[1])
    if window:
        fit = polars_ds.rolling_lin_reg(*"abcd", target="y", window_size=window, add_bias=True)
    else:
        fit = polars_ds.recursive_lin_reg(*"abcd", target="y", start_with=20, add_bias=True)
    theirs = frame.select(fit.alias("fit")).unnest("fit")["coeffs"][19:].to_list()
    ours = lw.Regression("y", list("abcd"), window=window).filter(frame, stats=["coef"])
    assert_allclose(
        ours.select(f"y_coef_{x}" for x in [*"abcd", "intercept"])[19:], theirs, 0, 1e-8
    )


def test_polars_online(data):
    polars_online = pytest.importorskip("polars_online", reason="it needs Python 3.12 or later")
    rows = np.arange(300)
    frame = pl.DataFrame(data[0], list("abcd")).with_columns(y=data[1], g=rows % 2, t=2.0 * rows)
    spec = polars_online.spec.rls(
        "m",
        targets=["y"],
        features=list("abcd"),
        group="g",
        clock="t",
        half_life=16.0,
        gap_cap=1e9,
    )
    theirs = polars_online.ModelBank([spec]).fit_predict(frame)["m"].struct.field("pred_y")
    ours = lw.Regression("y", list("abcd"), by="g", time="t", half_life=16).filter(frame)
    # By then their ridge has faded for 30 half-lives.
    assert_allclose(ours["y_pred"][240:], theirs[240:], 0, 1e-7)


def test_padasip(data):
    X, y = data
    theirs = padasip.filters.FilterRLS(4, mu=0.98, eps=0.1, w="zeros")
    predictions, errors, history = theirs.run(y, X)
    # Its ridge fades before the first row too.
    model = lw.RLS(forgetting=0.98, ridge=0.1 * 0.98, intercept=False)
    trace = model.filter(X, y, stats=["coef_before"])
    for ours, expected in [
        (trace.prediction, predictions),
        (trace.error, errors),
        (trace.coef_before, history),
        (model.inverse_gram, theirs.R),
    ]:
        assert_allclose(ours, expected, atol=1e-10)
    theirs.adapt(y[1], X[1])
    model.update(X[1], y[1])
    assert_allclose(model.coef, theirs.w)
    assert_allclose(model.gain(X[0]), theirs.R @ X[0] / (0.98 + X[0] @ theirs.R @ X[0]))


def test_numpy_lstsq_on_complex_data_with_times(rng):
    X, Y = (rng.normal(size=(200, k)) + 1j * rng.normal(size=(200, k)) for k in (3, 2))
    time = np.sort(rng.integers(0, 120, 200))
    roots = np.sqrt(0.5 ** ((time[-1] - time) / 30) * (time > time[-1] - 80))[:, None]
    model = lw.RLS(half_life=30, window=80, intercept=False).fit(X, Y, time=time)
    assert_allclose(model.coef, np.linalg.lstsq(roots * X, roots * Y, rcond=None)[0])
