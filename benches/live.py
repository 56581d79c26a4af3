"""Loops that make one small call after another."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from river.linear_model import BayesianLinearRegression

import leastwise as lw
from baselines import Array
from everyday import beside, related_rows
from timing import Row, ns, race, timed

STEPS = 2000


def our_bandit(rounds_of_arms: Array, truth: Array) -> None:
    model = lw.RLS(ridge=1.0, intercept=False)
    for arms in rounds_of_arms:
        chosen = arms[np.argmax(model.predict(arms) + np.sqrt(model.leverage(arms)))]
        model.update(chosen, chosen @ truth)


def numpy_bandit(rounds_of_arms: Array, truth: Array) -> None:
    """LinUCB with the Sherman-Morrison update of an inverse."""
    inverse, moments = np.eye(len(truth)), np.zeros(len(truth))
    for arms in rounds_of_arms:
        solved = arms @ inverse
        best = np.argmax(solved @ moments + np.sqrt((solved * arms).sum(axis=1)))
        chosen, gain = arms[best], solved[best]
        inverse -= np.outer(gain, gain / (1 + gain @ chosen))
        moments += (chosen @ truth) * chosen


def each_event(model: Any, events: list[tuple[dict[str, float], float]]) -> None:
    for features, target in events:
        model.predict_one(features)
        model.learn_one(features, target)


def small_filters(X: Array, y: Array) -> None:
    for _ in range(STEPS):
        lw.RLS(half_life=100).filter(X, y)


def loops(rounds: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    arms, truth = rng.normal(size=(STEPS, 10, 8)), rng.normal(size=8)
    ours, theirs = (timed(partial(run, arms, truth), STEPS) for run in (our_bandit, numpy_bandit))
    yield {"Job": "LinUCB, 10 arms of 8 features, NumPy", "ns a step": beside(rounds, ours, theirs)}
    for k in (2, 10, 50):
        (X, y), names = related_rows(k, STEPS), [f"x{j}" for j in range(k)]
        rows = (dict(zip(names, row, strict=True)) for row in X.tolist())
        events = list(zip(rows, y.tolist(), strict=True))
        models = (lw.Regression("y", names, ridge=1.0), BayesianLinearRegression())
        ours, theirs = (timed(partial(each_event, model, events), STEPS) for model in models)
        job = f"`predict_one` and `learn_one`, k = {k}, river"
        yield {"Job": job, "ns a step": beside(rounds, ours, theirs)}
    X, y = related_rows(5, 10)
    small = timed(partial(small_filters, X, y), STEPS)
    yield {
        "Job": "A new `RLS` filters 10 rows",
        "ns a step": ns(race(rounds, small=small)["small"]),
    }
