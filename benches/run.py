"""Prints Leastwise's speed as ratios to the baselines, measured side by side on one core.

The contenders in a row of a table take turns over several rounds, and each keeps its best time.
"""

import argparse
import os
import platform
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from baselines import filter_blocks, filter_loop, fit_qr
from threadpoolctl import threadpool_info, threadpool_limits

SIZES = (4, 6, 8, 11, 16, 23, 32, 50, 64, 100, 128, 256, 500, 1024)
SECONDS = 0.1

Contender = Callable[[], float]
"""Returns a time in nanoseconds a row."""


class Leastwise:
    """The Rust timer, running beside this process."""

    def __init__(self, path: str, backend: str | None) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([path], stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.backend = backend or self.ask("backend")

    def ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin)
        return self.process.stdout.readline().strip()

    def job(self, call: str, k: int, flags: str = "", rows: int | None = None) -> Contender:
        if "--half-life" not in flags:
            flags += f" --half-life {half_life(k)}"
        line = f"{call} {k} {rows or rows_for(k)} {flags} --backend {self.backend}"
        return lambda: float(self.ask(f"{line} --seconds {SECONDS}"))


def rows_for(k: int) -> int:
    return max(12_000, min(200_000, 200_000_000 // k**2))


def half_life(k: int) -> int:
    return max(100, 10 * k)


def timed(call: Callable[[], object], rows: float) -> Contender:
    def contender() -> float:
        began, best = time.perf_counter(), np.inf
        while (start := time.perf_counter()) - began < SECONDS:
            call()
            best = min(best, time.perf_counter() - start)
        return best * 1e9 / rows

    return contender


def race(rounds: int, **contenders: Contender) -> dict[str, float]:
    times = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: min(round_[name] for round_ in times) for name in contenders}


def print_table(title: str, rows: Iterable[dict[str, str]]) -> None:
    print(f"\n{title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(row.values()) + " |", flush=True)


def ns(value: float) -> str:
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def against_baselines(ours: Leastwise, k: int, rounds: int) -> dict[str, str]:
    rng, rows = np.random.default_rng(0), rows_for(k)
    X, y, square = rng.normal(size=(rows, k)), rng.normal(size=rows), rng.random((1000, 1000))
    data = (X, y, 0.5 ** (1 / half_life(k)))
    filters = [f for f, fits in ((filter_loop, k <= 256), (filter_blocks, k >= 32)) if fits]
    t = race(
        rounds,
        filter=ours.job("filter", k),
        **{f.__name__: timed(partial(f, *data), rows) for f in filters},
        fit=ours.job("fit", k),
        fit_qr=timed(partial(fit_qr, *data), rows),
        f32=ours.job("filter", k, "--f32"),
        # Counted as the rows whose 2k² flops add up to this product's.
        dgemm=timed(lambda: square @ square, len(square) ** 3 / k**2),
    )
    baseline = min(t[f.__name__] for f in filters)
    shares = f"{t['dgemm'] / t['filter']:.0%}, {t['dgemm'] / t['fit']:.0%}"
    return {
        "k": str(k),
        "`filter`": ns(t["filter"]),
        "best loop": ns(baseline),
        "`filter` ratio": f"{baseline / t['filter']:.2f}×",
        "`fit`": ns(t["fit"]),
        "LAPACK QR": ns(t["fit_qr"]),
        "`fit` ratio": f"{t['fit_qr'] / t['fit']:.2f}×",
        "share of dgemm": shares if k >= 256 else "",
        "f32 speed-up": f"{t['filter'] / t['f32']:.2f}×",
    }


def against_plain(ours: Leastwise, k: int, rounds: int) -> dict[str, str]:
    few = rows_for(k) // 4
    t = race(
        rounds,
        plain=ours.job("filter", k),
        guarded=ours.job("filter", k, "--half-life 100"),
        unguarded=ours.job("filter", k, "--half-life 100 --no-guard"),
        defaults=ours.job("filter", k, "--defaults"),
        outputs=ours.job("filter", k, "--outputs 8"),
        weights=ours.job("filter", k, "--weights"),
        missing=ours.job("filter", k, "--missing 0.05"),
        idle=ours.job("filter", k, "--idle"),
        complex=ours.job("filter", k, "--complex"),
        update=ours.job("update", k, rows=few),
        window=ours.job("filter", k, "--window 250", rows=few),
    )
    names = {
        "defaults": "intercept, no ridge",
        "outputs": "8 outputs",
        "weights": "weights",
        "missing": "5% missing",
        "idle": "idle input",
        "complex": "complex",
        "update": "`update`",
        "window": "window of 250",
    }
    guard = f"{t['guarded'] / t['unguarded']:.2f}×"
    relative = {name: f"{t[key] / t['plain']:.2f}×" for key, name in names.items()}
    return {"k": str(k), "guard": guard} | relative


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", help="the path of the Rust timer")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="K")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--backend", help="avx512, avx2, neon or portable; by default the fastest")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)
    ours = Leastwise(args.timer, args.backend)
    kernels = sorted({str(library.get("architecture")) for library in threadpool_info()})
    print(f"{processor()}; Leastwise on {ours.backend}; BLAS on {', '.join(kernels)}")
    print_table(
        "Against the baselines, in nanoseconds a row:",
        (against_baselines(ours, k, args.rounds) for k in args.sizes),
    )
    print_table(
        "Time with each feature, over the time of a plain `filter`:",
        (against_plain(ours, k, args.rounds) for k in (4, 16, 64)),
    )


if __name__ == "__main__":
    main()
