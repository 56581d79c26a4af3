"""The tables for frames and for the command line."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars_online

import leastwise as lw
from timing import Row, normal_rows, ns, race, ratio, timed

PEER = """
import sys, polars as pl, polars_online
source, target, kind, keeps = sys.argv[1:]
frame = getattr(pl, f"scan_{kind}")(source)
names = frame.collect_schema().names()
spec = polars_online.spec.rls("m", targets=["y"], features=names[:-1], half_life=100.0)
results = pl.col("m").struct.field("pred_y", "resid_y")
query = frame.online.fit_predict([spec]).select(*names * int(keeps), results)
getattr(query, f"sink_{kind}")(target)
"""


def frame_of(k: int, rows: int, **keys: Any) -> pl.DataFrame:
    X, y = normal_rows(k, rows)
    return pl.DataFrame(X, [f"x{j}" for j in range(k)]).with_columns(y=y, **keys)


def features(frame: Any) -> list[str]:
    return [name for name in frame.columns if name.startswith("x")]


def ours(
    frame: pl.DataFrame, method: str = "filter", threads: int = 1, **settings: Any
) -> partial[Any]:
    settings = {"half_life": 100, "threads": threads} | settings
    return partial(lambda: getattr(lw.Regression("y", features(frame), **settings), method)(frame))


def online(frame: pl.DataFrame, **settings: Any) -> partial[Any]:
    settings = {"targets": ["y"], "features": features(frame), "half_life": 100.0} | settings
    spec = polars_online.spec.rls("m", **settings)
    return partial(lambda: polars_online.ModelBank([spec]).fit_predict(frame))


def groups(rounds: int) -> Iterator[Row]:
    rng, rows = np.random.default_rng(1), np.arange(2_500_000)
    layouts = {
        "5,000 × 500, in turn": rows % 5000,
        "The same, text keys": "T" + pl.Series(rows % 5000).cast(pl.String),
        "The same, shuffled": rng.permutation(rows % 5000),
        "The same, with times": rows % 5000,
        "250,000 × 10": rows % 250_000,
        "3 × 833,333": rows % 3,
        "Skewed: Zipf sizes": rng.zipf(1.3, len(rows)) % 100_000,
    }
    for name, keys in layouts.items():
        row, is_timed = {"Groups": name}, "times" in name
        for k in (4, 8):
            frame = frame_of(k, len(rows), g=keys, t=rows // 5000 * 1.0)
            clock = {"clock": "t", "gap_cap": 1e9} if is_timed else {}
            t = race(
                rounds,
                ours=timed(ours(frame, by="g", time="t" if is_timed else None), len(rows)),
                theirs=timed(online(frame, group="g", **clock), len(rows)),
            )
            row[f"k = {k}"] = f"{ns(t['ours'])} ({ratio(t['theirs'], t['ours'])})"
        yield row


def frames(rounds: int) -> Iterator[Row]:
    for k, rows in (
        (4, 100),
        (4, 200_000),
        (8, 200_000),
        (4, 2_500_000),
        (8, 2_500_000),
        (50, 200_000),
    ):
        frame = frame_of(k, rows)
        X, y, x = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy(), features(frame)
        kinds = {"Polars": frame, "pandas": frame.to_pandas(), "Arrow": frame.to_arrow()}
        filter_ = lambda each, x=x: lw.Regression("y", x, half_life=100, threads=1).filter(each)  # noqa: E731
        t = race(
            rounds,
            arrays=timed(lambda X=X, y=y: lw.RLS(half_life=100, threads=1).filter(X, y), rows),
            **{name: timed(partial(filter_, each), rows) for name, each in kinds.items()},
        )
        shares = {name: ratio(t[name], t["arrays"]) for name in kinds}
        yield {"k": str(k), "rows": f"{rows:,}", "`RLS.filter`, ns": ns(t["arrays"])} | shares


def scaling(rounds: int) -> Iterator[Row]:
    for count, each in (
        (1000, 100),
        (10_000, 100),
        (100_000, 100),
        (1000, 1000),
        (1000, 10_000),
        (100_000, 10),
        (10**6, 10),
    ):
        frame = frame_of(4, count * each, g=np.arange(count * each) % count)
        t = race(rounds, ours=timed(ours(frame, by="g"), len(frame)))
        yield {"groups": f"{count:,}", "rows in each": f"{each:,}", "ns a row": ns(t["ours"])}


def process(*words: object) -> tuple[float, float]:
    """The seconds that a program takes, and its peak memory in MiB."""
    # GNU time starts it afresh. A child of this process would count our memory as its own.
    command = ["/usr/bin/time", "-f", "%e %M", *map(str, words)]
    seconds, kibibytes = subprocess.run(command, capture_output=True, check=True).stderr.split()[
        -2:
    ]
    return float(seconds), int(kibibytes) / 1024


def write_input(folder: str, kind: str) -> Path:
    path = Path(folder, f"in.{kind}")
    getattr(frame_of(8, 2_000_000), f"write_{kind}")(path)
    os.sync()
    return path


def command_line(binary: Path, rounds: int) -> Iterator[Row]:
    for kind in ("csv", "parquet"):
        with tempfile.TemporaryDirectory() as folder:
            source, target = write_input(folder, kind), Path(folder, f"out.{kind}")
            for keeps in (False, True):
                flags = ["-y", "y", "--half-life", 100, "-o", target] + ["--drop-input"] * (
                    not keeps
                )
                runs = {
                    "Leastwise": (binary, "filter", source, *flags),
                    "polars-online": (sys.executable, "-c", PEER, source, target, kind, int(keeps)),
                }
                best = dict.fromkeys(runs, (np.inf, 0.0))
                for name in list(runs) * rounds:
                    target.unlink(missing_ok=True)
                    best[name] = min(best[name], process(*runs[name]))
                row = {"Job": f"{kind}, {'input and results' if keeps else 'results alone'}"}
                row |= {
                    name: f"{seconds:.2f} s, {size:.0f} MiB"
                    for name, (seconds, size) in best.items()
                }
                tenfold = (
                    ""
                    if keeps
                    else f"{process(binary, 'filter', *[source] * 10, *flags)[1]:.0f} MiB"
                )
                yield row | {
                    "ratio": ratio(best["polars-online"][0], best["Leastwise"][0]),
                    "10× the rows": tenfold,
                }
