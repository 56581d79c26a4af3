"""Prints Leastwise's speed as ratios to the alternatives, measured side by side on one core."""

import argparse
import os
import platform
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

import from_python
import from_rust
from timing import print_table

SIZES = (4, 6, 8, 11, 16, 23, 32, 50, 64, 100, 128, 256, 500, 1024)
TABLES = ("rust", "features", "python", "rolling")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", help="the path of the Rust timer")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="K")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--backend", help="for the Rust tables: avx512, avx2, neon or portable")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)
    ours = from_rust.Leastwise(args.timer, args.backend)
    kernels = sorted({str(library.get("architecture")) for library in threadpool_info()} - {"None"})
    print(f"{processor()}; Leastwise on {ours.backend}; BLAS on {', '.join(kernels)}")
    tables = {
        "rust": (
            "From Rust, in nanoseconds a row:",
            partial(from_rust.against_baselines, ours),
            args.sizes,
        ),
        "features": (
            "Time with each feature, over the time of a plain `filter`:",
            partial(from_rust.against_plain, ours),
            (4, 16, 64),
        ),
        "python": (
            "From Python, the alternative's time over ours:",
            from_python.arrays,
            args.sizes,
        ),
        "rolling": (
            "A window of 250 with each row's coefficients, in nanoseconds a row:",
            from_python.rolling,
            (4, 8, 32),
        ),
    }
    for name in args.tables:
        title, row, sizes = tables[name]
        print_table(title, (row(k, args.rounds) for k in sizes))


if __name__ == "__main__":
    main()
