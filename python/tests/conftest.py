import os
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
