"""The tables for Polars queries: expressions, lazy frames and their memory."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds

import leastwise as lw
from tables import features, frame_of
from timing import Row, ns, race, ratio, timed

GROUPS, GROUP_ROWS = 1000, 500

STREAM = r"""
import re, sys, time, polars as pl, leastwise as lw
model = lw.Regression("y", ["x0", "x1", "x2"], by="g", half_life=100)
start = time.perf_counter()
model.filter(pl.scan_parquet(sys.argv[1])).sink_parquet(sys.argv[2])
seconds = time.perf_counter() - start
print(seconds, re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""


def grouped(k: int, rounds: int) -> Row:
    rows = GROUPS * GROUP_ROWS
    frame = frame_of(k, rows, g=np.arange(rows) // GROUP_ROWS)
    x = features(frame)

    def model(by: str | None = "g") -> lw.Regression:
        return lw.Regression("y", x, by=by, window=60, threads=1)

    theirs = polars_ds.rolling_lin_reg(*x, target="y", window_size=60, add_bias=True)
    calls = {
        "eager": lambda: model().filter(frame, "coef"),
        "expr": lambda: frame.with_columns(model().expr("coef")),
        "lazy": lambda: model().filter(frame.lazy(), "coef").collect(),
        "over": lambda: frame.with_columns(model(None).expr("coef").over("g")),
        "peer": lambda: frame.with_columns(theirs.over("g").alias("fit")),
    }
    t = race(rounds, **{name: timed(call, rows) for name, call in calls.items()})
    return {
        "k": str(k),
        "`filter`": ns(t["eager"]),
        "`expr` (over `filter`)": f"{ns(t['expr'])} ({ratio(t['expr'], t['eager'])})",
        "Lazy (over `filter`)": f"{ns(t['lazy'])} ({ratio(t['lazy'], t['eager'])})",
        "`over`": ns(t["over"]),
        "polars-ds (over `over`)": f"{ns(t['peer'])} ({ratio(t['peer'], t['over'])})",
    }


def streaming() -> Iterator[Row]:
    """Parquet to Parquet, which takes 5 GB in a temporary folder."""
    part = frame_of(3, 10**6, g=np.arange(10**6) % GROUPS).lazy()
    for count in (5, 50):
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "in.parquet"), Path(folder, "out.parquet")
            pl.concat([part] * count).sink_parquet(source)
            printed = subprocess.check_output([sys.executable, "-c", STREAM, source, target])
        seconds, kibibytes = map(float, printed.split())
        yield {
            "Rows": f"{count} million",
            "Nanoseconds a row": ns(seconds * 1e3 / count),
            "Peak memory": f"{kibibytes * 1024 / 1e6:,.0f} MB",
        }
