"""What a Regression should give, by a direct solve for every row. Shares no code with it."""

import numpy as np


def lagged(values, lag):
    return np.r_[np.full(min(lag, len(values)), np.nan), values[: max(len(values) - lag, 0)]]


def solve(X, y, weights, penalty):
    """The coefficients, and a test of whether they determine a row's prediction."""
    A = np.vstack([X * np.sqrt(weights)[:, None], np.diag(np.sqrt(penalty))])
    b = np.r_[y * np.sqrt(weights), np.zeros(len(penalty))]
    coef = np.linalg.lstsq(A, b, rcond=1e-12)[0]
    rank = np.linalg.matrix_rank(A, rtol=1e-12)
    return (
        coef,
        lambda x: rank == len(x) or np.linalg.matrix_rank(np.vstack([A, x]), rtol=1e-12) == rank,
    )


def one_group(
    X, y, *, time=None, weight=None, half_life=None, window=None, delay=None, min_rows=0, ridge=0
):
    """Each row's prediction, and the final coefficients, with an intercept.

    A length is ("steps", n) or ("time", span).
    """
    rows = len(y)
    X = np.column_stack([np.ones(rows), X])
    time = np.arange(rows) if time is None else time
    clocks = {"time": time, "steps": np.unique(time, return_inverse=True)[1]}
    weight = np.ones(rows) if weight is None else weight
    usable = ~np.isnan(X).any(axis=1) & ~np.isnan(y) & (weight > 0)

    def fit(known):
        latest = np.flatnonzero(known)[-1] if known.any() else 0
        age = {unit: clock[latest] - clock for unit, clock in clocks.items()}
        fade = (
            0.5 ** (np.maximum(age[half_life[0]], 0) / half_life[1]) if half_life else np.ones(rows)
        )
        used = known & usable & (age[window[0]] < window[1] if window else True)
        penalty = np.r_[0, np.full(X.shape[1] - 1, ridge * fade[0])]
        return solve(X[used], y[used], (weight * fade)[used], penalty)

    def known_at(row):
        matured = clocks[delay[0]][row] - clocks[delay[0]] >= delay[1] if delay else True
        return (time < time[row]) & matured

    predictions = np.full(rows, np.nan)
    for row in np.flatnonzero(~np.isnan(X).any(axis=1)):
        coef, determines = fit(known := known_at(row))
        if (known & usable).sum() >= min_rows and (
            (ridge and X.shape[1] > 1) or determines(X[row])
        ):
            predictions[row] = X[row] @ coef
    waits = delay and delay != ("steps", 1)
    return predictions, fit(known_at(rows - 1) if waits else np.ones(rows, bool))[0]
