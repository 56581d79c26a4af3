"""The tables for the Rust library."""

import subprocess
from pathlib import Path

from baselines import fit_qr
from timing import (
    SECONDS,
    Contender,
    best_filter,
    forgetting,
    half_life,
    normal_rows,
    ns,
    race,
    rows_for,
    timed,
)


class Leastwise:
    """The Rust timer, running beside this process."""

    def __init__(self, path: Path, backend: str | None) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([path], stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.backend = backend or self.ask("backend")

    def ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin)
        return self.process.stdout.readline().strip()

    def job(self, call: str, k: int, flags: str = "") -> Contender:
        line = (
            f"{call} {k} {rows_for(k)} {flags} --half-life {half_life(k)} --backend {self.backend}"
        )
        return lambda: float(self.ask(f"{line} --seconds {SECONDS}"))


def against_baselines(ours: Leastwise, k: int, rounds: int) -> dict[str, str]:
    (X, y), (square, _) = normal_rows(k, rows_for(k)), normal_rows(1000, 1000)
    t = race(
        rounds,
        filter=ours.job("filter", k),
        baseline=best_filter(X, y),
        fit=ours.job("fit", k),
        fit_qr=timed(lambda: fit_qr(X, y, forgetting(k)), len(y)),
        update=ours.job("update", k),
        f32=ours.job("filter", k, "--f32"),
        # Counted as the rows whose 2k² flops add up to this product's.
        dgemm=timed(lambda: square @ square, len(square) ** 3 / k**2),
    )
    shares = f"{t['dgemm'] / t['filter']:.0%}, {t['dgemm'] / t['fit']:.0%}"
    return {
        "k": str(k),
        "`filter`": ns(t["filter"]),
        "best loop": ns(t["baseline"]),
        "`filter` ratio": f"{t['baseline'] / t['filter']:.2f}×",
        "`fit`": ns(t["fit"]),
        "LAPACK QR": ns(t["fit_qr"]),
        "`fit` ratio": f"{t['fit_qr'] / t['fit']:.2f}×",
        "share of dgemm": shares if k >= 256 else "",
        "`update`": ns(t["update"]),
        "f32 speed-up": f"{t['filter'] / t['f32']:.2f}×",
    }
