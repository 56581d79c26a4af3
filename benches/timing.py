"""Timing contenders side by side: they take turns over several rounds, and each keeps its best."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from baselines import Array, filter_blocks, filter_loop

SECONDS = 0.1
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

Row = dict[str, str]
Contender = Callable[[], float]
"""Returns a time in nanoseconds a row."""


def rows_for(k: int) -> int:
    return max(12_000, min(200_000, 200_000_000 // k**2))


def half_life(k: int) -> int:
    return max(100, 10 * k)


def timed(call: Callable[[], object], rows: float) -> Contender:
    def contender() -> float:
        began, times = time.perf_counter(), []
        # The first call may have to get its memory from the system, which can be most of its time.
        while (start := time.perf_counter()) - began < SECONDS or len(times) < 2:
            call()
            times.append(time.perf_counter() - start)
        return min(times) * 1e9 / rows

    return contender


def race(rounds: int, **contenders: Contender) -> dict[str, float]:
    times = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: min(round_[name] for round_ in times) for name in contenders}


def print_table(title: str, rows: Iterable[Row]) -> None:
    print(f"\n{title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(row.values()) + " |", flush=True)


def ns(value: float) -> str:
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def ratio(numerator: float, denominator: float) -> str:
    value = numerator / denominator
    return f"{value:.2f}×" if value < 10 else f"{value:.1f}×" if value < 100 else f"{value:,.0f}×"


def pin(cores: int) -> None:
    """Holds this thread, and what it starts, to so many cores."""
    if CORES:
        os.sched_setaffinity(0, CORES[-cores:])


@contextmanager
def all_cores(cores: int = 2) -> Iterator[None]:
    pin(cores)
    try:
        yield
    finally:
        pin(1)


def normal_rows(k: int, rows: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, k)), rng.normal(size=rows)


def forgetting(k: int) -> float:
    return 0.5 ** (1 / half_life(k))


def best_filter(X: Array, y: Array) -> Contender:
    """The faster of the two baselines, of those that can be at this width."""
    k = X.shape[1]
    loops = [f for f, can_win in ((filter_loop, k <= 256), (filter_blocks, k >= 32)) if can_win]
    contenders = [timed(partial(loop, X, y, forgetting(k)), len(y)) for loop in loops]
    return lambda: min(contender() for contender in contenders)
