"""Parquet and .npy files, as other programs write them, mean what the same rows do in CSV."""

import datetime as dt
import decimal
import io
import json
import struct
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

LINE = {"x": [1.0, 2.0, 4.0, 5.0], "y": [3.0, 5.0, 9.0, 11.0]}


@pytest.fixture
def fit(run):
    return lambda *words: [row["coef"] for row in json.loads(run("fit", *words, "--json"))]


def write(columns, name="in.parquet", **options):
    pq.write_table(pa.table(columns), name, **options)


@pytest.mark.parametrize("kind", ["int32", "uint64", "float64", "string", "decimal", "npy"])
def test_digits_are_dates_in_every_type(run, fit, kind):
    days, y = np.array([20191030, 20191031, 20191101]), [1, 2, 4]
    words = ["in", "-y", "y", "--time", "day", "--half-life"]
    if kind == "npy":
        np.save("in.npy", np.c_[days, y])
        Path("in.npy").rename("in")
        words[1:1] = ["--columns", "day,y"]
    else:
        kind = pa.decimal128(20, 0) if kind == "decimal" else kind
        write({"day": pa.array(days).cast(kind), "y": y}, "in")
    assert "--date-format %Y%m%d" in run("fit", *words, 1, status=1)
    assert_allclose(fit(*words, 1, "--date-format", "%Y%m%d"), [3])
    assert_allclose(fit(*words, "1d"), [3])
    assert_allclose(fit(*words, 1, "--date-format", "number"), [4])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_marker_is_missing_at_every_precision(fit, dtype):
    y = np.array([1, -999.9, 3], dtype)
    write({"y": y})
    np.save("in.npy", y[:, None])
    assert fit("in.parquet", "-y", "y", "--missing=-999.9") == [2]
    assert fit("in.npy", "-y", 1, "--missing=-999.9") == [2]


@pytest.mark.parametrize("dtype", ["m8[s]", "M8[D]"])
def test_nat_is_missing(fit, dtype):
    np.save("in.npy", np.array([[1], [np.iinfo("i8").min], [3]]).view(dtype))
    assert fit("in.npy", "-y", 1) == [2]


def test_an_array_keeps_the_digits_of_its_keys(fit):
    np.save("in.npy", np.array([[2**60, 1], [2**60 + 1, 3]]))
    assert fit("in.npy", "-y", 2, "--by", 1) == [1, 3]


@pytest.mark.parametrize("kind", ["int64", "float32"])
def test_a_marker_is_a_key_like_any_other(run, kind):
    write({"g": pa.array([-999, None], kind), "y": [1, 3]})
    Path("in.csv").write_text("g\n-999\nNA\n")
    run("fit", "in.parquet", "-y", "y", "--by", "g", "--missing=-999", "--save", "m.lw")
    for name in ("in.csv", "in.parquet"):
        out = run("predict", "m.lw", name, "--missing=-999", "--drop-input")
        assert out.split() == ["y_pred", "1.0", "3.0"]


def test_a_zone_applies_to_typed_times(run, fit):
    times = pd.date_range("2024-10-26 23:00", periods=8, freq="30min", tz="UTC")
    write({"t": times, "y": np.arange(8.0)}, "zoned.parquet")
    write({"t": times.tz_convert("Europe/Berlin").tz_localize(None), "y": np.arange(8.0)})
    words = ["-y", "y", "--time", "t", "--half-life", "1h"]
    assert "--time-zone Europe/Berlin" in run("fit", "in.parquet", *words, status=1)
    expected = [np.average(np.arange(8), weights=2 ** (np.arange(8) / 2))]
    assert_allclose(fit("zoned.parquet", *words), expected)
    assert_allclose(fit("in.parquet", *words, "--time-zone", "Europe/Berlin"), expected)


def test_flags_that_cannot_apply_are_refused(run):
    write(LINE | {"t": [dt.date(2024, 1, day) for day in (1, 2, 3, 4)]})
    words = ["fit", "in.parquet", "-y", "y"]
    assert "is for text" in run(*words, "--columns", "a,b,c", status=2)
    assert "are dates" in run(*words, "--time", "t", "--date-format", "number", status=1)
    assert "It is a date" in run(*words, "-x", "t", status=1)


@pytest.mark.parametrize(
    "time", [pa.array([dt.datetime(9999, 12, 31)] * 4), pa.array([1] * 4, pa.timestamp("ns"))]
)
def test_int96_times_pass_through_unchanged(run, time):
    write(LINE | {"until": time}, use_deprecated_int96_timestamps=True, store_schema=False)
    run("filter", "in.parquet", "-y", "y", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["until"].combine_chunks().equals(time)


def test_pandas_finds_its_index_and_types_again(run, fit):
    frame = pd.DataFrame(LINE, index=[7, 3, 9, 4]).astype({"x": "Int64"})
    for named in (frame, frame.rename_axis("id")):
        named.to_parquet("in.parquet")
        assert_allclose(fit("in.parquet", "-y", "y"), [1, 2])
        run("filter", "in.parquet", "-y", "y", "-o", "out.parquet")
        result = pd.read_parquet("out.parquet")
        pd.testing.assert_frame_equal(result[["x", "y"]], named)
        assert_allclose(result["y_pred"].iloc[2:], [9, 11])


@pytest.mark.parametrize("store_schema", [True, False])
def test_logical_types_pass_through(run, store_schema):
    ids = [uuid.UUID(int=17**30 + row % 2) for row in range(4)]
    day = dt.date(2024, 1, 31)
    columns = {
        "day": pa.array([day] * 4, pa.date64()),
        "days": pa.array([[day]] * 4, pa.list_(pa.date64())),
        "id": pa.array([each.bytes for each in ids], pa.uuid()),
        "json": pa.array(["{}"] * 4, pa.json_()),
        "price": [decimal.Decimal("1.50")] * 4,
    }
    write(LINE | columns, store_schema=store_schema)
    words = ["in.parquet", "-y", "y", "-x", "x", "--by", "id"]
    run("filter", *words, "-o", "out.parquet")
    given = pq.read_table("in.parquet")
    assert pq.read_table("out.parquet").select(given.column_names).equals(given)
    assert json.loads(run("fit", *words, "--json"))[0]["id"] == str(ids[0])


def test_a_footer_that_counts_no_rows_is_not_believed(fit):
    write({name: values * 1000 for name, values in LINE.items()})
    data = Path("in.parquet").read_bytes()
    start = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    # The field for the file's 4,000 rows is the footer's first with this value.
    footer = data[start:-8].replace(b"\x16\xc0\x3e", b"\x16\x00", 1)
    Path("in.parquet").write_bytes(data[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")
    assert pq.read_metadata("in.parquet").num_rows == 0
    assert_allclose(fit("in.parquet", "-y", "y"), [1, 2])


@pytest.mark.parametrize("compression", ["snappy", "gzip", "brotli", "lz4", "zstd"])
def test_every_usual_compression_is_read(fit, compression):
    write(LINE, compression=compression)
    assert_allclose(fit("in.parquet", "-y", "y"), [1, 2])


def test_a_column_of_an_unknown_type_may_go_unused(fit):
    pl.DataFrame(LINE).with_columns(big=pl.lit(1, pl.Int128)).write_parquet("in.parquet")
    assert_allclose(fit("in.parquet", "-y", "y"), [1, 2])


def test_dictionaries_may_differ_between_row_groups(run, fit):
    def group(first):
        names = pa.array([f"n{first + row}" for row in range(100)])
        keys = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), names)
        return pa.table({"g": keys, "y": np.arange(100.0) + first})

    with pq.ParquetWriter("in.parquet", group(0).schema) as writer:
        for first in (0, 100, 200):
            writer.write_table(group(first))
    assert fit("in.parquet", "-y", "y", "--by", "g") == list(range(300))
    run("filter", "in.parquet", "-y", "y", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["g"].tolist() == [f"n{row}" for row in range(300)]


def test_a_folder_is_one_table(run, rng):
    frame = pl.DataFrame(rng.normal(size=(108, 2)), schema=["x", "y"]).with_columns(
        month=np.repeat(np.arange(1, 13), 9), site=pl.Series(["007", "a/b c", None] * 36)
    )
    pq.write_to_dataset(frame.to_arrow(), "data", partition_cols=["month", "site"])
    Path("data/_SUCCESS").touch()
    frame.write_csv("in.csv")
    words = ["-y", "y", "-x", "x", "--by", "site", "--time", "month", "--half-life", 2]
    folder, text = (
        pl.read_csv(io.StringIO(run("filter", name, *words))).sort("x")
        for name in ("data", "in.csv")
    )
    assert folder[frame.columns].equals(frame.sort("x"))
    assert_allclose(folder["y_pred"], text["y_pred"], 1e-9)
    part = next(Path("data").rglob("*.parquet"))
    assert "cannot be written" in run("filter", "data", *words, "-o", part, status=2)
    Path("data/notes.txt").write_text("x,y\n1,2\n")
    assert "only Parquet" in run("fit", "data", *words, status=1)


def test_typed_rows_are_checked_for_order_and_reversed(run, fit, rng):
    days = np.datetime64("1900-01-01") + np.arange(30_000)
    values = rng.normal(size=(30_000, 2))
    write({"day": days[::-1], "x": values[::-1, 0], "y": values[::-1, 1]}, row_group_size=7000)
    np.save("forwards.npy", values)
    np.save("in.npy", values[::-1])
    words = ["-y", "y", "--lags", "y:1", "--half-life", 5000]
    assert "--reverse" in run("fit", "in.parquet", *words, status=1)
    expected = fit("forwards.npy", "--columns", "x,y", *words)
    assert_allclose(fit("in.parquet", *words, "--reverse"), expected, 1e-9)
    assert_allclose(fit("in.npy", "--columns", "x,y", *words, "--reverse"), expected, 1e-9)


def test_columns_of_every_layout_are_reversed_and_decoded_whole(run):
    names = ["a", None, "a name too long to be held in a view", "a", None]
    table = pa.table(
        {
            "y": [1.0, 2, 4, 8, 16],
            "count": pa.array([5, None, 3, 2, 1], pa.int16()),
            "at": pa.array([5, 4, None, 2, 1], pa.timestamp("ms", "Europe/Paris")),
            "flag": [True, None, False, False, True],
            "lists": [[1], None, [], [2, 3], [4]],
            "text": pa.array(names),
            "large": pa.array(names, pa.large_string()),
            "view": pa.array(names, pa.string_view()),
            "coded": pa.array(names).dictionary_encode(),
            "blank": pa.array([None] * 5, pa.string()).dictionary_encode(),
        }
    )
    pq.write_table(table, "in.parquet")
    keys = "text,large,view,coded,blank"
    run("filter", "in.parquet", "-y", "y", "-x=", "--by", keys, "--reverse", "-o", "out.parquet")
    result = pq.read_table("out.parquet")
    assert result.select(table.column_names).to_pylist() == table.to_pylist()[::-1]
    assert result["y_pred"].to_pylist() == [None, None, None, 16, 8]
    shown = json.loads(run("fit", "in.parquet", "-y", "y", "-x=", "--by", "coded", "--json"))
    means = {row["coded"]: row["coef"] for row in shown}
    assert means == pytest.approx({"a": 4.5, None: 9, names[2]: 4})
