"""The tables for the Rust library."""

import subprocess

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


def against_baselines(ours: Leastwise, k: int, rounds: int) -> dict[str, str]:
    (X, y), (square, _) = normal_rows(k, rows_for(k)), normal_rows(1000, 1000)
    t = race(
        rounds,
        filter=ours.job("filter", k),
        baseline=best_filter(X, y),
        fit=ours.job("fit", k),
        fit_qr=timed(lambda: fit_qr(X, y, forgetting(k)), len(y)),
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
