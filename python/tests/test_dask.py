"""Dask gives what one pass does."""

import os
import signal
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from test_regression import Case
from test_scale import STREAMS, assert_same, regression, table

import leastwise as lw


def partitioned(frame, cuts):
    ends = [0, *cuts, len(frame)]
    parts = [dask.delayed(frame[first:end]) for first, end in zip(ends, ends[1:], strict=False)]
    return dd.from_delayed(parts, frame[:0], verify_meta=False)


@pytest.mark.parametrize("seed", range(60))
def test_dask_on_every_mix_of_settings(seed):
    case = Case(seed)
    if seed % 2:
        case.settings |= {"window": None, "delay": None, "lags": None}
    frame, stats = case.frame.to_pandas(), ["coef", "coef_before", "sigma"]
    parts, model = partitioned(frame, np.sort([0, 1, *case.rng.integers(0, 90, 6)])), case.model()
    with dask.config.set(scheduler="synchronous"):
        result, fitted = lw.dask.filter(parts, model, stats).compute(), lw.dask.fit(parts, model)
    assert model.n_groups == 0
    expected = model.filter(frame, stats)
    assert_allclose(result.filter(regex="^[yz]_"), expected.filter(regex="^[yz]_"), 1e-7, 1e-8)
    assert_same(fitted.coefficients(), model.coefficients())


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, processes=True, **options) as workers, Client(workers) as client:
        yield client


@pytest.mark.parametrize("settings", ["ridge", "guarded", "long memory", "groups", "window"])
@pytest.mark.parametrize("name", STREAMS)
def test_dask_on_a_cluster(cluster, name, settings):
    frame, model = table(name, 20_000), regression(settings)
    parts = partitioned(frame, [0, 2_990, 3_100, 3_100, 12_000, 19_003])
    result, fitted = lw.dask.filter(parts, model).compute(), lw.dask.fit(parts, model)
    expected = model.filter(frame)
    # A window has no guard. When an input that only jittered wakes, its first predictions reach 1e5
    # SDs beyond the window's rows, and magnify any rounding as many times.
    magnified = ("jitter" in name and settings == "window") & (frame.index >= 19_000)
    assert_same(result[~magnified], expected[~magnified])
    assert_allclose(result["y_pred"], expected["y_pred"], 1e-6, 1e-6)
    assert_same(fitted.coefficients(), model.coefficients())


@pytest.mark.parametrize("settings", ["long memory", "timed"])
def test_partitions_out_of_time_order_are_refused(cluster, settings):
    frame = table("normal", 8_000)
    parts = partitioned(
        pd.concat([frame[:2_000], frame[5_000:], frame[2_000:5_000]]), [2_000, 5_000]
    )
    with pytest.raises(ValueError, match="time order|goes backwards"):
        lw.dask.fit(parts, regression(settings))
    with pytest.raises(ValueError, match="time order|goes backwards"):
        lw.dask.filter(parts, regression(settings)).compute()


def test_dask_reads_parquet_keeps_its_index_and_finds_x(cluster, tmp_path):
    frame = table("normal", 8_000).set_index("date")[["a", "b", "y"]]
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    model = lw.Regression(y="y", time="date", half_life="90s", guard=False)
    assert_same(lw.dask.filter(dd.read_parquet(tmp_path), model).compute(), model.filter(frame))


@pytest.mark.parametrize("settings", ["long memory", "timed"])
def test_dask_on_persisted_and_shuffled_frames(cluster, settings):
    frame = (
        table("normal", 8_000).drop_duplicates("t").set_index("t", drop=False).rename_axis("order")
    )
    sorted_again = dd.from_pandas(
        frame.reset_index().sample(frac=1, random_state=0), 4, sort=False
    ).set_index("order")
    for parts in (dd.from_pandas(frame, 4).persist(), sorted_again):
        assert_same(
            lw.dask.filter(parts, regression(settings)).compute(),
            regression(settings).filter(frame),
        )


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("settings", ["long memory", "groups"])
def test_a_worker_that_dies_changes_nothing(cluster, tmp_path, settings):
    frame, marker = table("normal", 24_000), tmp_path / "killed"
    workers = set(cluster.run(os.getpid).values())

    def die_once(part):
        time.sleep(0.05)
        if part.index[0] == 16_000 and os.getpid() in workers and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    parts = partitioned(frame, range(2_000, 24_000, 2_000)).map_partitions(die_once, meta=frame[:0])
    model = regression(settings)
    assert_same(lw.dask.filter(parts, model).compute(), model.filter(frame))
    assert marker.exists()
    cluster.wait_for_workers(2, timeout=60)


OPERATIONS = {
    "none": lambda frame: frame,
    "fewer partitions": lambda frame: frame.repartition(npartitions=4),
    "more partitions": lambda frame: frame.repartition(npartitions=11),
    "one partition": lambda frame: frame.repartition(npartitions=1),
    "assign": lambda frame: frame.assign(b=2 * frame["b"]),
    "astype": lambda frame: frame.astype({"a": "float32"}),
    "rename": lambda frame: frame.rename(columns={"a": "b", "b": "a"}),
    "some columns": lambda frame: frame[["a", "b", "y", "z", "t", "unused0"]],
    "some rows": lambda frame: frame[frame["unused1"] > 0],
    "some partitions": lambda frame: frame.partitions[1:6],
    "sorted": lambda frame: frame.set_index("row"),
}


@pytest.mark.parametrize(
    ("operation", "files"), [*((name, 8) for name in OPERATIONS), ("assign", 2)]
)
def test_results_do_not_depend_on_the_optimiser(cluster, rng, tmp_path, operation, files):
    unused = {f"unused{number}": rng.normal(size=1_600) for number in range(20)}
    rows = table("normal", 1_600).assign(**unused, row=np.arange(1_600))
    dd.from_pandas(rows, npartitions=files).to_parquet(tmp_path)
    frame = OPERATIONS[operation](dd.read_parquet(tmp_path, calculate_divisions=files == 8))
    rows = frame.compute()
    # With the guard the state is handed on, and without it the partitions' fits merge.
    for guard in (True, False):
        model = lw.Regression(y=["y", "z"], x=["a", "b"], half_life=50, guard=guard)
        lazy, fitted = lw.dask.filter(frame, model), lw.dask.fit(frame, model)
        expected = model.filter(rows)
        assert_same(lazy.compute(), expected)
        assert_same(fitted.coefficients(), model.coefficients())
    assert_same(lazy[["y_pred"]].compute(), expected[["y_pred"]])
    if lazy.known_divisions:
        label = expected.index[len(expected) // 2]
        assert_same(lazy.loc[label:].compute(), expected.loc[label:])
