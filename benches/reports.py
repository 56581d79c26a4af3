"""The table for the report, which is to cost at most twice `filter` with `coef` and `stderr`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import leastwise as lw
from tables import features, frame_of
from timing import Row, ns, race, ratio, timed

ROWS = 2_000_000
JOBS: dict[str, dict[str, Any]] = {
    "One series, half-life 100": {"half_life": 100},
    "One series, with CUSUM": {},
    "One series with times, window 100": {"time": "t", "window": 100},
    "4,000 groups in turn, half-life 100": {"by": "in_turn", "half_life": 100},
    "4,000 groups, one after another, half-life 100": {"by": "together", "half_life": 100},
}


def filtered(frame: pl.DataFrame, model: lw.Regression) -> object:
    return model.reset().filter(frame, ["coef", "stderr"])


def against_filter(rounds: int) -> Iterator[Row]:
    rows = np.arange(ROWS)
    for k in (1, 4, 16):
        frame = frame_of(k, ROWS, t=rows, in_turn=rows % 4000, together=rows // 500)
        for name, settings in JOBS.items():
            model = partial(lw.Regression, "y", features(frame), threads=1, **settings)
            times = race(
                rounds,
                filter=timed(partial(filtered, frame, model()), ROWS),
                report=timed(partial(lw.report, frame, model()), ROWS),
            )
            yield {
                "Job": name,
                "k": str(k),
                "`filter`": ns(times["filter"]),
                "Report": ns(times["report"]),
                "Ratio": ratio(times["report"], times["filter"]),
            }
