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
