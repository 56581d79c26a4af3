"""The first rows of a fit, which one block may take together, against a direct solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastwise as lw


def dependent_chain(X):
    """Each column is nearly the one before, and the last is what tells two of them apart."""
    X[:] = np.round(8 * X)
    faint = X[:, 2].copy()
    X[:, 2] = X[:, 1] + faint / 2**18
    X[:, 1] = X[:, 0] + X[:, 1] / 2**18
    X[:, 3] = faint


def set_column(column, make):
    return lambda X: X.__setitem__((slice(None), column), make(X))


@pytest.mark.parametrize("rows", [9, 20, 200])
@pytest.mark.parametrize(
    "spoil, undetermined",
    [
        (set_column(1, lambda X: 0), 1),
        (set_column(1, lambda X: 0.1), 1),
        (set_column(3, lambda X: X[:, 0] - 3 * X[:, 2]), 3),
        (set_column(2, lambda X: 1e-160 * X[:, 2]), 2),
        (dependent_chain, 3),
    ],
)
def test_a_column_that_adds_nothing_stays_undetermined(rng, rows, spoil, undetermined):
    X = rng.normal(size=(rows, 4))
    spoil(X)
    model = lw.RLS().fit(X, rng.normal(size=rows))
    assert np.flatnonzero(model.undetermined).tolist() == [undetermined]


@pytest.mark.parametrize("rows, k", [(7, 3), (20, 1), (40, 20), (300, 70)])
@pytest.mark.parametrize("scale", [1e-60, 1e-30, 1, 1e60])
@pytest.mark.parametrize("kind", [float, complex])
def test_the_fit_is_exact_in_any_units(rng, rows, k, scale, kind):
    values = rng.normal(size=(2, rows, k + 2))
    X, Y = np.hsplit(values[0] + (1j * values[1] if kind is complex else 0), [k])
    weights = 10 ** rng.uniform(-2, 2, rows) * (np.arange(rows) % 7 != 1)
    roots, terms = weights[:, None] ** 0.5, np.c_[np.ones(rows), X]
    expected = terms @ np.linalg.lstsq(roots * terms, roots * Y, rcond=None)[0]
    model = lw.RLS(withhold=False).fit(scale * X, Y, weights)
    assert_allclose(model.predict(scale * X), expected, atol=1e-10)
