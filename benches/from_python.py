"""The tables for the Python package."""

from functools import partial

import numpy as np

import leastwise as lw
from baselines import Array, fit_qr, step, step_state
from timing import best_filter, forgetting, normal_rows, ns, race, rows_for, timed


def like_the_baselines(k: int) -> lw.RLS:
    return lw.RLS(forgetting=forgetting(k), ridge=1, intercept=False, threads=1)


def arrays(k: int, rounds: int) -> dict[str, str]:
    X, y = normal_rows(k, rows_for(k))
    model, rate = like_the_baselines(k).fit(X, y), forgetting(k)
    coef, few = model.coef, list(zip(X[:4000], y[:4000].tolist(), strict=True))

    def by_update() -> None:
        update = like_the_baselines(k).fit(X[:0], y[:0]).update
        for x, target in few:
            update(x, target)

    def by_step() -> None:
        state = step_state(k, rate)
        for x, target in few:
            step(state, x, target, rate)

    def ours(method: str, X: Array) -> None:
        getattr(like_the_baselines(k), method)(X, y)

    contenders = {
        "best_filter": best_filter(X, y),
        "update": timed(by_update, len(few)),
        "step": timed(by_step, len(few)),
    }
    for order in "CF":
        laid_out = np.asarray(X, order=order)
        calls = {
            "filter": partial(ours, "filter", laid_out),
            "fit": partial(ours, "fit", laid_out),
            "fit_qr": partial(fit_qr, laid_out, y, rate),
            "predict": partial(model.predict, laid_out),
            "product": partial(np.matmul, laid_out, coef),
        }
        contenders |= {name + order: timed(call, len(y)) for name, call in calls.items()}
    t = race(rounds, **contenders)
    t |= {"best_filter" + order: t["best_filter"] for order in "CF"}

    def ratios(theirs: str, ours: str) -> str:
        return ", ".join(f"{t[theirs + order] / t[ours + order]:.2f}×" for order in "CF")

    return {
        "k": str(k),
        "`filter` (C, F)": ratios("best_filter", "filter"),
        "`fit` (C, F)": ratios("fit_qr", "fit"),
        "`predict` (C, F)": ratios("product", "predict"),
        "`update`, ns": ns(t["update"]),
        "`update` ratio": f"{t['step'] / t['update']:.2f}×",
    }
