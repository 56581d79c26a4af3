"""A key, a time or a missing value means the same, whatever frame or file carries it."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from carriers import FILES, FRAMES, KEY, KEYS, TIME, TIMES, X, Y, can_carry, table
from numpy.testing import assert_allclose
from table_oracle import one_group
from test_frames import listed

import leastwise as lw

CARRIERS = [*FRAMES, *FILES]
CASES = [case for case in itertools.product(CARRIERS, KEYS) if can_carry(*case)]


def carry_on(run, carrier, frame):
    """The predictions of the model in m.lw, which is saved again."""
    if carrier in FILES:
        FILES[carrier](frame, carrier)
        header = ["--header-line", 1] if carrier.endswith(".csv") else []
        run("filter", carrier, *header, "--resume", "m.lw", "--save", "m.lw", "-o", "out.parquet")
        return pl.read_parquet("out.parquet", columns=[f"{Y}_pred"]).to_series().to_numpy()
    model = lw.load("m.lw")
    result = model.filter(FRAMES[carrier](frame))
    model.save("m.lw")
    return np.asarray(result[f"{Y}_pred"], float)


@pytest.mark.parametrize(("first", "key"), CASES)
def test_a_model_carries_on_in_any_carrier(run, first, key):
    rng = np.random.default_rng(CASES.index((first, key)))
    time = rng.choice([time for time in TIMES if can_carry(first, key, time)])
    chain = [first, *rng.choice([each for each in CARRIERS if can_carry(each, key, time)], 2)]
    frame, groups, days = table(rng, key, time)
    lw.Regression(Y, X, by=KEY, time=TIME, half_life=TIMES[time][1], guard=False).save("m.lw")
    parts = zip(chain, frame.iter_slices(30), strict=True)
    predictions = np.concatenate([carry_on(run, carrier, part) for carrier, part in parts])
    assert lw.load("m.lw").n_groups == len(KEYS[key]), chain
    for group in range(len(KEYS[key])):
        rows = groups == group
        x, y = frame[X].to_numpy()[rows], frame[Y].to_numpy()[rows]
        expected, _ = one_group(x, y, time=days[rows], half_life=("time", 8))
        assert_allclose(predictions[rows], expected, 1e-7, 1e-7, err_msg=f"{chain}, {time}")


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("carrier", FRAMES)
def test_keys_come_back_as_they_were(rng, carrier, key):
    frame, groups, _ = table(rng, key)
    given = FRAMES[carrier](frame)
    keys = listed(lw.Regression(Y, X, by=KEY).fit(given).fits()[KEY])
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    assert keys == [listed(given[KEY])[row] for row in firsts]


def test_a_group_keeps_its_first_spelling():
    def rows(*keys):
        return pl.DataFrame({"g": keys, "y": 1.0})

    model = lw.Regression("y", [], by="g").fit(rows("TRUE", "7.0", "true", "007", "7"))
    model.merge(lw.Regression("y", [], by="g").fit(rows("True", "new")))
    assert model.fits()["g", "rows"].rows() == [("TRUE", 3), ("7.0", 2), ("007", 1), ("new", 1)]


def test_a_chunk_without_keys_does_not_make_codes_numbers():
    model = lw.Regression("y", [], by="g").fit(pd.DataFrame({"g": [None], "y": 1.0}))
    assert model.partial_fit(pd.DataFrame({"g": ["007", "7"], "y": 1.0})).n_groups == 3


@pytest.mark.parametrize("carrier", ["polars", "pandas categories", "pandas.csv", "polars.parquet"])
def test_models_of_format_1_keep_their_groups(root, carrier):
    """Version 0.1.0 saved each from `columns` with y = 1, grouped by all of them."""
    names = ["integer", "single", "decimal", "boolean", "datetime", "zoned", "duration"]
    columns = pl.DataFrame({name: KEYS[name].gather([0, 1]) for name in names})
    model = lw.load(root / f"python/tests/format1/{carrier.replace(' ', '-')}.lw")
    model.partial_fit(columns.with_columns(y=3.0))
    assert_allclose(model.coefficients()["coef"], [2, 2])


def test_groups_that_format_1_doubled_stay_apart(root):
    """Version 0.1.0 saved this from y = 1 with the key "True", and y = 5 with "true"."""
    model = lw.load(root / "python/tests/format1/doubled.lw")
    rows = pl.DataFrame({"g": ["true", "True"], "y": [7.0, 3.0]})
    model.partial_fit(rows).merge(lw.load(root / "python/tests/format1/doubled.lw"))
    assert model.fits()["g", "rows"].rows() == [("True", 3), ("true", 3)]
    assert_allclose(model.coefficients()["coef"], [5 / 3, 17 / 3])
