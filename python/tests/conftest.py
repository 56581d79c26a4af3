import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def root():
    return Path(__file__).parents[2]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(300, 4))
    return X, 1 + X @ [1.0, -2.0, 0.5, 0.0] + 0.3 * rng.normal(size=300)


@pytest.fixture
def external(root):
    """Finds a data set that may not be redistributed. Without it the test is skipped."""

    def find(name):
        path = Path(os.environ.get("LEASTWISE_DATA", root / "../shared/data"), name)
        if not path.exists() and "LEASTWISE_DATA" not in os.environ:
            pytest.skip(f"{name} is absent")
        return path

    return find


@pytest.fixture(scope="session")
def binary():
    # Built as the Rust tests build it. Other flags would compile every dependency again.
    build = "cargo test --no-run --quiet --workspace --exclude leastwise-py --message-format json"
    lines = subprocess.check_output(build.split(), cwd=os.path.dirname(__file__)).splitlines()
    programs = [message.get("executable") or "" for message in map(json.loads, lines)]
    return next(path for path in programs if Path(path).stem == "leastwise")


@pytest.fixture
def run(binary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*words, status=0):
        done = subprocess.run([binary, *map(str, words)], capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return command
