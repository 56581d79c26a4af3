"""Prints Leastwise's speed as ratios to the alternatives, measured side by side on one core."""

import argparse
import platform
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

import everyday
import from_python
import from_rust
import live
import memories
import queries
import reports
import restricted
import scale
import sweep
import tables
import targets
import widening
from timing import Row, pin, print_table

SIZES = (4, 8, 11, 16, 23, 32, 64, 128, 256, 1024)
TABLES = """series betas panels untidy statistics slowdowns bounds ridges live queries streaming
batches wide delays growth wide-windows small-groups taps tenfold
rust python sizes costs round-sizes peers saving groups frames scaling command threads
dask memory memory-features report"""


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the Rust timer and the command")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="K")
    parser.add_argument("--tables", nargs="+", choices=TABLES.split(), default=TABLES.split())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--backend", help="for the Rust table: avx512, avx2, neon or portable")
    args = parser.parse_args()
    pin(1)
    threadpool_limits(1)
    ours = from_rust.Leastwise(args.programs / "timer", args.backend)
    binary, rounds = args.programs / "leastwise", args.rounds
    kernels = sorted({str(library.get("architecture")) for library in threadpool_info()} - {"None"})
    print(f"{processor()}; Leastwise on {ours.backend}; BLAS on {', '.join(kernels)}")

    def each(row: Callable[..., Row], sizes: Iterable[object]) -> Iterable[Row]:
        return (row(size, rounds) for size in sizes)

    in_brackets = "in nanoseconds a row (the alternative's time over ours)"
    known = {
        "series": (
            f"One series with `coef` and `r2` beside screamer, {in_brackets}",
            everyday.series(rounds),
        ),
        "betas": (f"A rolling beta, {in_brackets}", everyday.betas(rounds)),
        "panels": (
            f"A panel with `coef`, `t` and `r2` beside polars-ds, {in_brackets}",
            everyday.panel_statistics(rounds),
        ),
        "untidy": ("The same on other panels", everyday.untidy_panels(rounds)),
        "statistics": ("Time with a statistic, over that of `coef`", everyday.statistics(rounds)),
        "slowdowns": ("Time over that of the plain job", everyday.slowdowns(rounds)),
        "bounds": (f"A solve at every row, {in_brackets}", restricted.against_peers(rounds)),
        "ridges": (f"`tune` over eight ridges, {in_brackets}", restricted.shared_ridges(rounds)),
        "batches": (
            "NumPy's time over that of `filter` and of `update` (`filter`'s share of dgemm)",
            targets.batches(rounds),
        ),
        "wide": (
            "Rolling betas, in nanoseconds a value (the alternative's time over ours)",
            targets.wide_betas(rounds),
        ),
        "delays": ("Many targets under a delay", targets.delays(rounds)),
        "growth": ("Ever wider frames, in nanoseconds a value", targets.growth(rounds)),
        "wide-windows": ("Wide windows, in nanoseconds a row", targets.wide_windows(rounds)),
        "small-groups": (f"Many small groups, {in_brackets}", targets.small_groups(rounds)),
        "taps": ("`update` on a reversed view", targets.reversed_taps(rounds)),
        "tenfold": ("Time at ten times the size", widening.tenfold(rounds)),
        "live": ("Small calls (the alternative's time over ours)", live.loops(rounds)),
        "queries": (
            "A panel with `coef` in Polars queries, in nanoseconds a row",
            each(queries.grouped, (1, 3, 6)),
        ),
        "streaming": ("Parquet to Parquet through a lazy frame", queries.streaming()),
        "rust": (
            "From Rust, in nanoseconds a row",
            each(partial(from_rust.against_baselines, ours), args.sizes),
        ),
        "python": (
            "From Python, the alternative's time over ours",
            each(from_python.arrays, args.sizes),
        ),
        "sizes": (f"Other sizes from Python, {in_brackets}", sweep.sizes(rounds)),
        "costs": ("Time with each feature, over that of a plain `filter`", sweep.costs(rounds)),
        "round-sizes": ("The guard, outputs and a window, at round k", sweep.round_sizes(rounds)),
        "peers": (f"Beside packaged peers, {in_brackets}", sweep.peers(rounds)),
        "saving": ("Saving and loading", sweep.saving(rounds)),
        "groups": (
            f"Groups in a Polars frame beside polars-online, {in_brackets}",
            tables.groups(rounds),
        ),
        "frames": ("One group in a frame, over `RLS.filter`", tables.frames(rounds)),
        "scaling": ("More groups, and more rows", tables.scaling(rounds)),
        "command": (
            "The command line, on 2 million rows of 9 columns",
            tables.command_line(binary, rounds),
        ),
        "report": (
            "A report beside `filter` with `coef` and `stderr`, in nanoseconds a row (at most 2×)",
            reports.against_filter(rounds),
        ),
        "threads": ("Two threads over one", scale.threads(binary, rounds)),
        "dask": ("Dask, on 50 million rows of Parquet", scale.cluster()),
        "memory": (
            f"The memory from Python, {in_brackets}",
            each(memories.against_textbook, memories.SIZES),
        ),
        "memory-features": (
            "The memory's other uses, in nanoseconds a call",
            each(memories.features, memories.SIZES[:4]),
        ),
    }
    for name in args.tables:
        print_table(*known[name])


if __name__ == "__main__":
    main()
