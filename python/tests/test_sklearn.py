import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import leastwise as lw

RLSClassifier, RLSRegressor = lw.sklearn.RLSClassifier, lw.sklearn.RLSRegressor


@pytest.fixture
def digits(root):
    table = np.loadtxt(root / "data/digits.csv", delimiter=",", skiprows=1)
    return table[:, 1:], table[:, 0].astype(int)


@parametrize_with_checks([RLSRegressor(), RLSClassifier(), RLSClassifier(ridge=0.01, lift=50)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("outputs", [(), (3,)])
def test_the_regressor_equals_ridge(data, rng, outputs):
    X, Y, weights = data[0], rng.normal(size=(300, *outputs)), rng.uniform(0, 3, 300)
    theirs, ours = Ridge(alpha=7).fit(X, Y, weights), RLSRegressor(ridge=7)
    for part in np.split(np.arange(300), [1, 120]):
        ours.partial_fit(X[part], Y[part], weights[part])
    assert_allclose(ours.coef_, theirs.coef_)
    assert_allclose(ours.intercept_, theirs.intercept_)
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_threads_reach_the_model(data):
    assert RLSRegressor(threads=1).fit(*data).model_.threads == 1


def test_there_is_always_a_number():
    assert_allclose(RLSRegressor(ridge=0).fit([[2], [2]], [1, 3]).predict([[5]]), [2])


@pytest.mark.parametrize(("classes", "intercept"), [(2, True), (10, True), (10, False)])
def test_class_by_class_equals_joint_training_and_ridge_classifier(digits, rng, classes, intercept):
    X, y = (array[digits[1] < classes] for array in digits)
    y, weights = np.array([f"digit {'i' * label}" for label in y]), rng.uniform(0.5, 2, len(y))
    theirs = RidgeClassifier(alpha=3, fit_intercept=intercept).fit(X, y, weights)
    joint, gradual = (RLSClassifier(ridge=3, intercept=intercept) for _ in range(2))
    joint.fit(X, y, weights)
    for label in rng.permutation(np.unique(y)):
        gradual.partial_fit(
            X[y == label], y[y == label].tolist(), sample_weight=weights[y == label]
        )
        assert label in gradual.predict(X)
    for ours in (joint, gradual):
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_allclose(ours.coef_.ravel(), theirs.coef_.ravel(), atol=1e-9)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
        assert_array_equal(ours.predict(X), theirs.predict(X))


def test_bad_rows_add_no_class():
    model = RLSClassifier().fit([[0], [1]], [0, 1])
    before = model.decision_function([[2]])
    with pytest.raises(ValueError, match="weight"):
        model.partial_fit([[2]], [2], sample_weight=[-1])
    assert model.classes_.tolist() == [0, 1] and model.decision_function([[2]]) == before


@pytest.mark.parametrize("seed", range(3))
def test_lifted_features_read_digits(digits, seed):
    X, y = digits
    held_out = np.arange(len(y)) % 3 == seed
    model = RLSClassifier(lift=2000, random_state=seed).fit(X[~held_out], y[~held_out])
    assert model.score(X[held_out], y[held_out]) >= 0.98
