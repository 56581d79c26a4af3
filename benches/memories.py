"""The tables for the associative memory."""

import copy
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from scipy.linalg import blas

import leastwise as lw
from baselines import Array
from timing import SECONDS, Contender, ns, race, timed

SIZES = (
    (50, 32),
    (1000, 128),
    (10_000, 384),
    (200, 768),
    (300, 1000),
    (200, 20),
    (3000, 50),
    (100_000, 100),
)
QUERIES = 1000
State = TypeVar("State")


class Textbook:
    """The baseline, which keeps W = (PᵀP + I)⁻¹Pᵀ up to date in place, and checks nothing."""

    def __init__(self, patterns: Array, capacity: int) -> None:
        self.n, d = patterns.shape
        self.S = np.asfortranarray(np.linalg.inv(patterns.T @ patterns + np.eye(d)))
        self.W = np.zeros((d, capacity), order="F")
        self.W[:, : self.n] = self.S @ patterns.T

    def add(self, pattern: Array) -> None:
        u = self.S @ pattern
        gain = u / (1 + pattern @ u)
        blas.dger(-1.0, gain, u, a=self.S, overwrite_a=1)
        if self.n:
            old = self.W[:, : self.n]
            blas.dger(-1.0, gain, pattern @ old, a=old, overwrite_a=1)
        self.W[:, self.n] = gain
        self.n += 1

    def query(self, pattern: Array) -> np.intp:
        return (pattern @ self.W[:, : self.n]).argmax()

    def query_many(self, patterns: Array) -> Array:
        return (patterns @ self.W[:, : self.n]).argmax(axis=1)


Either = lw.Memory | Textbook


class Job:
    """Patterns to store, more to add, and queries: half noisy revisits and half strangers."""

    def __init__(self, n: int, d: int, common: float = 0.0) -> None:
        rng = np.random.default_rng(0)
        self.stored = common + rng.normal(size=(n, d))
        # Enough for the work that adds put off to fall due, and few enough to leave n as it is.
        self.new_rows = common + rng.normal(size=(min(max(n // 4, 16), 400), d))
        self.new = list(self.new_rows)
        self.queries = common + rng.normal(size=(QUERIES, d))
        revisits = self.stored[rng.integers(n, size=QUERIES // 2)]
        self.queries[::2] = revisits + 0.3 * rng.normal(size=revisits.shape)
        self.few = list(self.queries[: len(self.new)])

    def ours(self, forgetting: float = 1.0) -> lw.Memory:
        memory = lw.Memory(forgetting=forgetting, threads=1)
        memory.add_many(self.stored)
        return self.ready(memory)

    def ready(self, memory: lw.Memory) -> lw.Memory:
        memory.query(self.few[0])
        return memory

    def add(self, memory: Either) -> None:
        """It ends with a query, so that whatever was put off is counted."""
        for pattern in self.new:
            memory.add(pattern)
        memory.query(self.few[0])

    def add_many(self, memory: lw.Memory) -> None:
        memory.add_many(self.new_rows)
        memory.query(self.few[0])

    def query(self, memory: Either | lw.Tracker) -> None:
        for pattern in self.few:
            memory.query(pattern)

    def alternate(self, memory: Either) -> None:
        for pattern, query in zip(self.new, self.few, strict=True):
            memory.add(pattern)
            memory.query(query)

    def slide(self, memory: lw.Memory) -> None:
        for oldest, (pattern, query) in enumerate(zip(self.new, self.few, strict=True)):
            memory.add(pattern)
            memory.remove(oldest)
            memory.query(query)

    def afresh(self, start: Callable[[], State], change: Callable[[State], None]) -> Contender:
        """Times a call that changes the memory, each time on a new one."""

        def contender() -> float:
            began, best = time.perf_counter(), np.inf
            while time.perf_counter() - began < SECONDS:
                memory, before = start(), time.perf_counter()
                change(memory)
                best = min(best, time.perf_counter() - before)
            return best * 1e9 / len(self.new)

        return contender

    def copies(self, memory: lw.Memory) -> Callable[[], lw.Memory]:
        return lambda: self.ready(copy.copy(memory))


def against_textbook(size: tuple[int, int], rounds: int) -> dict[str, str]:
    job = Job(*size)
    ours, theirs = job.ours(), Textbook(job.stored, size[0] + len(job.new))
    contenders = {}
    for side, memory, start in (
        ("ours", ours, job.copies(ours)),
        ("theirs", theirs, partial(copy.deepcopy, theirs)),
    ):
        contenders |= {
            f"{side} `add`": job.afresh(start, job.add),
            f"{side} `query`": timed(partial(job.query, memory), len(job.few)),
            f"{side} alternating": job.afresh(start, job.alternate),
            f"{side} `query_many`": timed(partial(memory.query_many, job.queries), QUERIES),
        }
    t = race(rounds, **contenders)
    names = [name.removeprefix("ours ") for name in t if name.startswith("ours")]
    return {"n, d": f"{size[0]:,}, {size[1]:,}"} | {
        name: f"{ns(t['ours ' + name])} ({t['theirs ' + name] / t['ours ' + name]:.1f}×)"
        for name in names
    }


def features(size: tuple[int, int], rounds: int) -> dict[str, str]:
    job, alike = Job(*size), Job(*size, common=5.0)
    plain, fading, crowded, calls = job.ours(), job.ours(0.999), alike.ours(), len(job.few)
    contenders = {
        "`add_many`": job.afresh(job.copies(plain), job.add_many),
        "`nearest` 10": timed(lambda: [plain.nearest(query, 10) for query in job.few], calls),
        "`follow`": timed(partial(job.query, plain.follow()), calls),
        "add, remove, query": job.afresh(job.copies(plain), job.slide),
        "λ < 1: `query`": timed(partial(job.query, fading), calls),
        "λ < 1: alternating": job.afresh(job.copies(fading), job.alternate),
        "common part: `query`": timed(partial(alike.query, crowded), calls),
        "common part: alternating": alike.afresh(alike.copies(crowded), alike.alternate),
    }
    times = race(rounds, **contenders)
    return {"n, d": f"{size[0]:,}, {size[1]:,}"} | {name: ns(t) for name, t in times.items()}
