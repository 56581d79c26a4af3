"""The tables for threads and for Dask."""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from logging import ERROR
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

import leastwise as lw
from tables import frame_of, ours, process, write_input
from timing import Row, all_cores, normal_rows, ns, race, ratio, timed

PARTITIONS, PARTITION_ROWS, WORKER_MEMORY = 100, 500_000, "1GB"


def arrays(k: int, rows: int, method: str, **settings: Any) -> tuple[int, Callable[[int], object]]:
    X, y = normal_rows(k, rows)
    return rows, lambda threads: getattr(lw.RLS(**settings, threads=threads), method)(X, y)


def table(rows: int, method: str, count: int) -> tuple[int, Callable[[int], object]]:
    frame = frame_of(8, rows, g=np.arange(rows) % count)
    return rows, lambda threads: ours(frame, method, threads, by="g" if count > 1 else None)()


def queries() -> tuple[int, Callable[[int], object]]:
    patterns, memory = normal_rows(128, 6000)[0], lw.Memory()
    for pattern in patterns[:4000]:
        memory.add(pattern)

    def run(threads: int) -> object:
        memory.threads = threads
        return memory.query_many(patterns)

    return len(patterns), run


def threads(binary: Path, rounds: int) -> Iterator[Row]:
    jobs: dict[str, Callable[[], tuple[int, Callable[[int], object]]]] = {
        f"`{method}`, k = {k}, {label}": partial(arrays, k, rows, method, **settings)
        for method in ("fit", "filter")
        for k, rows in ((8, 4_000_000), (64, 500_000))
        for label, settings in (("no forgetting", {}), ("half-life 200", {"half_life": 200}))
    }
    jobs |= {
        "`filter`, k = 8, 1,000 rows": partial(arrays, 8, 1000, "filter"),
        "`filter`, k = 8, 100,000 rows": partial(arrays, 8, 100_000, "filter"),
        "Frame, `filter`, one group": partial(table, 2_500_000, "filter", 1),
        "Frame, `filter`, 5,000 groups": partial(table, 2_500_000, "filter", 5000),
        "Frame, `fit`, 5,000 groups": partial(table, 2_500_000, "fit", 5000),
        "`query_many`": queries,
    }
    with all_cores():
        for name, prepare in jobs.items():
            rows, run = prepare()
            t = race(rounds, one=timed(partial(run, 1), rows), two=timed(partial(run, 2), rows))
            yield {
                "Job": name,
                "1 thread, ns a row": ns(t["one"]),
                "2 threads": ratio(t["one"], t["two"]),
            }
    with tempfile.TemporaryDirectory() as folder:
        source, target = write_input(folder, "csv"), Path(folder, "out.csv")

        def convert(cores: int) -> float:
            target.unlink(missing_ok=True)
            with all_cores(cores):
                flags = ["-y", "y", "--half-life", 100, "--drop-input", "--threads", cores]
                return process(binary, "filter", source, *flags, "-o", target)[0] * 500

        t = race(rounds, one=partial(convert, 1), two=partial(convert, 2))
        yield {
            "Job": "CSV to CSV",
            "1 thread, ns a row": ns(t["one"]),
            "2 threads": ratio(t["one"], t["two"]),
        }


def cluster() -> Iterator[Row]:
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        all_cores(),
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2, memory_limit=WORKER_MEMORY, silence_logs=ERROR, **options
        ) as workers,
        Client(workers),
    ):
        rows = np.arange(PARTITION_ROWS)
        part = frame_of(8, PARTITION_ROWS, g=rows % 1000)
        for index in range(PARTITIONS):
            part.with_columns(t=rows + index * PARTITION_ROWS).write_parquet(
                f"{folder}/{index:03}.parquet"
            )
        frame, x = dd.read_parquet(folder), part.columns[:8]
        models = {
            "One group, merged": {},
            "1,000 groups, merged": {"by": "g", "half_life": 1e6, "guard": False},
            "One group, handed on": {"half_life": 1e6},
            "1,000 groups, handed on": {"by": "g", "half_life": 1e6},
        }
        for name, settings in models.items():
            model, began = (
                lw.Regression("y", x, time="t", threads=1, **settings),
                time.perf_counter(),
            )
            fitted, middle = lw.dask.fit(frame, model), time.perf_counter()
            lw.dask.filter(frame, model)["y_error"].std().compute()
            seconds = {"`fit`": middle - began, "`filter`": time.perf_counter() - middle}
            row = {"Model": name} | {call: f"{total:.1f} s" for call, total in seconds.items()}
            yield row | {"Bytes a state": f"{len(pickle.dumps(fitted)):,}"}
