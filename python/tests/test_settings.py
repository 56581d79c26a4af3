"""A setting that is assigned takes effect or raises."""

import inspect

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import leastwise as lw
from leastwise._native import Groups
from leastwise._spec import SETTINGS

VALUES = {"half_life": 2, "forgetting": 0.5, "ridge": 9.0, "prior": 4.0, "lasting_ridge": True}
VALUES |= {"window": 7}
TABLE_VALUES = {"by": "g", "time": "t", "weight": "t", "lags": {"y": 1}, "delay": 3, "y": "g"}
TABLE_VALUES |= {"min_rows": 9, "batch_size": 4, "intercept": False}
START = {"half_life": 50, "ridge": 1.0}


def changed(name, value):
    return (START | {"half_life": None} if name == "forgetting" else START) | {name: value}


@pytest.fixture
def frame(data):
    rows = np.arange(300)
    return pl.DataFrame({"x": data[0][:, 0], "y": data[1], "g": rows % 3, "t": rows // 2})


@pytest.mark.parametrize(("name", "value"), (VALUES | TABLE_VALUES).items())
def test_a_regression_takes_settings_while_it_has_no_rows(frame, name, value):
    model = lw.Regression("y", "x", **START)
    before = model.filter(frame)
    with pytest.raises(AttributeError, match=rf"{name} cannot change.*reset\(\)"):
        setattr(model, name, value)
    setattr(model.reset(), name, value)
    expected = lw.Regression(**{"y": "y", "x": "x"} | changed(name, value))
    result = model.filter(frame)
    assert result.equals(expected.filter(frame)) and not result.equals(before)
    assert getattr(model, name) == expected.settings[name]


@pytest.mark.parametrize(("name", "value"), VALUES.items())
def test_an_rls_takes_settings_while_it_has_no_rows(data, name, value):
    model = lw.RLS(**START).fit(*data)
    if name not in ("half_life", "forgetting"):
        with pytest.raises(AttributeError, match=rf"{name} cannot change.*reset\(\)"):
            setattr(model, name, value)
    setattr(model.reset(), name, value)
    assert_array_equal(model.fit(*data).coef, lw.RLS(**changed(name, value)).fit(*data).coef)


def test_a_bad_value_changes_nothing():
    for model in (lw.RLS(window=5), lw.Regression("y", window=5)):
        with pytest.raises(ValueError, match="window"):
            model.window = -1
        assert model.window == 5


@pytest.mark.parametrize("cls", [lw.RLS, lw.Regression, lw.Memory, lw.GazeMemory])
def test_no_setting_can_become_a_plain_attribute(cls):
    names = inspect.signature(cls.__init__).parameters.keys() - {"self"}
    assert {name for name in names if not isinstance(getattr(cls, name, None), property)} == set()


@pytest.mark.parametrize("cls", [lw.RLS, lw.Regression])
def test_the_keywords_and_their_defaults_are_the_native_tables(cls):
    keywords = dict(inspect.signature(cls).parameters)
    table = {name for name, row in SETTINGS.items() if cls is lw.Regression or row.is_for_arrays}
    assert keywords.keys() == table | {"threads"}
    read = Groups({name: keywords[name].default for name in table} | {"y": "y"}).describe()
    for name in table - {"y"}:
        assert read[name] == SETTINGS[name].default, name


@pytest.mark.parametrize(
    "given",
    [
        *({name: value} for name, value in VALUES.items()),
        *({name: False} for name in ("intercept", "guard", "withhold")),
        {"robust": True, "coverage": 0.8, "cov_type": "hac", "hac_lags": 3},
    ],
    ids=str,
)
def test_each_keyword_of_an_rls_reaches_its_own_setting(data, given, tmp_path):
    given = {"ridge": 1.0} | given
    model = lw.RLS(threads=1, **given)
    assert model.settings == lw.RLS().settings | given | {"threads": 1}
    model.fit(*data).save(tmp_path / "model.lw")
    loaded = lw.load(tmp_path / "model.lw")
    for name, value in given.items():
        assert np.all(getattr(loaded, name) == value), name


@pytest.mark.parametrize("name", SETTINGS)
def test_a_value_of_the_wrong_type_is_refused_by_name(name):
    with pytest.raises(TypeError, match=name):
        lw.Regression(**{"y": "y", name: object()})
    if SETTINGS[name].is_for_arrays:
        with pytest.raises(TypeError, match=name):
            lw.RLS(**{name: object()})
