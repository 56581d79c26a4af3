"""The command line beside Python, on files that other programs write and read."""

import io
import json
import os

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from test_regression import Case, values

import leastwise as lw


def flags(settings):
    lags = ",".join(
        f"{name}:{'+'.join(f'{lag}-{lag}' for lag in each)}"
        for name, each in settings["lags"].items()
    )
    words = ["-y", ",".join(settings["y"]), "-x", ",".join(settings["x"]), "--no-guard"]
    for name, value in (settings | {"lags": lags}).items():
        if value and name not in ("x", "y"):
            words += [f"--{name.replace('_', '-')}", value]
    return words


@pytest.mark.parametrize("seed", range(40))
def test_files_and_frames_give_the_same_and_share_their_models(run, seed):
    case, kind = Case(seed), ["csv", "parquet"][seed % 2]
    whole = case.model().filter(case.frame, ["coef", "interval"])
    for name, part in (("early", case.frame[:30]), ("late", case.frame[60:])):
        getattr(part, f"write_{kind}")(f"{name}.{kind}")
    output = ["--stats", "coef,interval", "--save", "m.lw", "-o"]
    run("filter", f"early.{kind}", *flags(case.settings), *output, "early.out.parquet")
    model = lw.load("m.lw", continue_step=True)
    middle = model.filter(case.frame[30:60], ["coef", "interval"])
    model.save("m.lw")
    resume = ["--resume", "m.lw", *(["--continue-step"] if model.time else [])]
    run("filter", f"late.{kind}", *resume, *output, "late.out.csv")
    parts = pl.read_parquet("early.out.parquet"), middle, pl.read_csv("late.out.csv")
    assert all(part.columns == whole.columns for part in parts)
    assert_allclose(
        np.vstack([values(part).astype(float) for part in parts]), values(whole), 1e-8, 1e-9
    )
    shown = pl.DataFrame(json.loads(run("show", "m.lw", "--json")), infer_schema_length=None)
    assert shown.equals(lw.load("m.lw").coefficients("polars"))


def test_keys_that_were_numbers_are_found_however_a_file_writes_them(run, tmp_path):
    lw.Regression(y="y", by="g").fit(pl.DataFrame({"g": [7, None], "y": [1, 2]})).save("m.lw")
    (tmp_path / "in.csv").write_text("g\n7.0\n007\nNA\n8\n")
    assert run("predict", "m.lw", "in.csv", "--drop-input") == 'y_pred\n1.0\n1.0\n2.0\n""\n'


def test_parquet_columns_pass_through_with_their_types(run, rng):
    frame = pl.DataFrame(
        {"n": np.arange(50, dtype="i2"), "y": rng.normal(size=50).astype("f4")}
    ).with_columns(
        at=pl.col("n").cast(pl.Int64).cast(pl.Datetime("ms", "Europe/Paris")),
        flag=pl.col("n") > 20,
        kind=(pl.col("n") % 2).cast(pl.String).cast(pl.Categorical),
        price=pl.col("n").cast(pl.Decimal(9, 2)) * pl.col("n"),
        nested=pl.concat_list("n", "n"),
    )
    frame.write_parquet("in.parquet")
    words = [
        "filter",
        "in.parquet",
        "-y",
        "y",
        "--by",
        "kind",
        "--time",
        "at",
        "--half-life",
        "9ms",
    ]
    run(*words, "-o", "out.parquet")
    result = pl.read_parquet("out.parquet")
    expected = lw.Regression(y="y", by="kind", time="at", half_life="9ms").filter(frame)
    assert result[frame.columns].equals(frame)
    assert_allclose(result["y_pred"], expected["y_pred"], 1e-9)
    assert_allclose(pl.read_csv(io.StringIO(run(*words)))["y_pred"], expected["y_pred"], 1e-9)

    with open("in.parquet", "r+b") as file:
        file.seek(4)
        file.write(b"\x15" + bytes(200))
    assert "in.parquet" in run(*words, "-o", "out.parquet", status=1)
    assert pl.read_parquet("out.parquet").equals(result)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_a_memory_reads_arrays_and_opens_in_python(run, rng, dtype, order):
    patterns = rng.integers(0, 100, (700, 300)).astype(dtype, order=order)
    np.save("all.npy", patterns)
    np.save("one.npy", patterns[650])
    run("memory", "add", "m.lw", "all.npy")
    assert lw.load("m.lw").query(patterns[3]).label == 3
    assert pl.read_csv(io.StringIO(run("memory", "query", "m.lw", "one.npy")))[
        "match"
    ].to_list() == [650]
    os.truncate("all.npy", 5000)
    assert "cut short" in run("memory", "add", "m.lw", "all.npy", status=1)


def test_raw_public_files(run, external):
    path, x = external("streams/occupancy_raw.csv"), ["Temperature", "Light"]
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(2, 4, 5))
    fitted = json.loads(
        run("fit", path, "-y", "CO2", "-x", ",".join(x), "--time", "date", "--json")
    )
    expected = np.linalg.lstsq(np.c_[np.ones(len(table)), table[:, :2]], table[:, 2])[0]
    assert_allclose([row["coef"] for row in fitted], expected, 1e-9)

    path = external("streams/gistemp_raw.csv")
    table = np.genfromtxt(path, delimiter=",", skip_header=2, usecols=(0, 13))
    fitted = json.loads(run("fit", path, "-y", "J-D", "-x", "Year", "--missing", "***", "--json"))
    expected = np.polyfit(*table[~np.isnan(table[:, 1])].T, 1)[::-1]
    assert_allclose([row["coef"] for row in fitted], expected, 1e-9)
