"""The command line beside Python, on files that other programs write and read, and in a browser."""

import html.parser
import io
import json
import os
import re
import shutil
import subprocess
import sys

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
    run("filter", f"late.{kind}", "--resume", "m.lw", "--continue-step", *output, "late.out.csv")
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


def test_the_manuals_commands_run(run, root, tmp_path):
    shutil.copytree(root / "data", tmp_path, dirs_exist_ok=True)
    blocks = re.findall(
        r"```sh\n(.*?)```", (root / "docs/cli.md").read_text(encoding="utf-8"), re.DOTALL
    )
    outputs = [run(*line.split()[1:]) for block in blocks for line in block.splitlines()]
    assert len(outputs) > 8 and (tmp_path / "out.html").exists()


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


class Page(html.parser.HTMLParser):
    """A page as a browser has left it once its script has run."""

    def __init__(self, path, fragment=""):
        super().__init__()
        browser = shutil.which("chromium") or shutil.which("google-chrome")
        if not browser:
            assert "LEASTWISE_BROWSER" not in os.environ
            pytest.skip("Chromium is absent")
        quiet = "gpu quic background-networking component-update sync"
        options = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet.split())]
        options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        options += [
            f"--user-data-dir={path.parent / 'browser'}",
            "--dump-dom",
            path.as_uri() + fragment,
        ]
        self.tags, self.texts = [], []
        self.feed(
            subprocess.run(
                [browser, *options], capture_output=True, encoding="utf-8", timeout=120
            ).stdout
        )

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.lasttag not in ("script", "style"):
            self.texts.append(text)

    def having(self, tag):
        return [attributes for name, attributes in self.tags if name == tag]


def test_a_report_shows_each_group_and_keeps_names_as_text(run, rng, tmp_path):
    nasty = "</script><img src=x onerror=alert(1)><!--"
    x = np.where(np.arange(4000) < 1500, rng.normal(size=4000), 0.7)
    frame = pl.DataFrame({"g": ["a", nasty] * 2000, "<b>x": x, "y": x + rng.normal(size=4000)})
    frame.write_csv("in.csv")
    run("fit", "in.csv", "-y", "y", "--by", "g", "--half-life", "30", "--report", "r.html")
    assert not re.search(
        r"(src|href)=[\"']?http", (tmp_path / "r.html").read_text(encoding="utf-8")
    )

    page = Page(tmp_path / "r.html", "#1")
    charts = [chart["aria-label"] for chart in page.having("svg")]
    assert charts == ["y", "One-step errors", "CUSUM", "intercept", "<b>x"]
    assert all(len(path["d"]) > 1000 and "NaN" not in path["d"] for path in page.having("path"))
    assert {shade["class"] for shade in page.having("rect")} == {"held", "undetermined"}
    assert page.texts.count(nasty) == 2 and not page.having("img") and not page.having("b")
    assert [row["class"] for row in page.having("tr") if row] == ["charted", "charted picked"]
    fit = lw.Regression(y="y", by="g", half_life=30).fit(frame).coefficients()
    assert f"{fit['coef'][3]:.6g}" in page.texts


def test_a_report_of_many_groups_and_terms_stays_small(run, rng, tmp_path):
    frame = pl.DataFrame(rng.normal(size=(300_000, 3))).with_columns(g=np.arange(300_000) % 3000)
    frame.with_columns(g="<" * 100 + frame["g"].cast(pl.String)).write_parquet("long.parquet")
    pl.DataFrame(rng.normal(size=(3000, 40))).with_columns(g=np.arange(3000) % 3).write_parquet(
        "wide.parquet"
    )
    for words in (["long.parquet", "-y", "column_0"], ["wide.parquet", "-y", "column_0,column_1"]):
        run("fit", *words, "--by", "g", "--report", "r.html")
        assert (tmp_path / "r.html").stat().st_size < 2_000_000
    frame.write_parquet("long.parquet")
    run(
        "fit",
        "long.parquet",
        "-y",
        "column_0",
        "--by",
        "g",
        "--report",
        "r.html",
        "--report-group",
        2999,
    )
    page = Page(tmp_path / "r.html")
    assert len(page.having("option")) == 1 and "2999" in page.texts and page.having("svg")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory from /proc")
def test_ten_million_rows_take_constant_memory_and_keep_their_spike(binary, rng, tmp_path):
    words = [binary, "fit", "-", "-y", "y", "--half-life", "100", "--report", tmp_path / "r.html"]
    block, peaks = (
        pl.DataFrame(rng.normal(size=(100_000, 2))).write_csv(
            include_header=False, float_precision=2
        ),
        [],
    )
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as child:
        child.stdin.write("x,y\n")
        for index in range(100):
            child.stdin.write(block + "0,950\n" * (index == 60))
            with open(f"/proc/{child.pid}/status") as status:
                peaks += [int(line.split()[1]) for line in status if "VmHWM" in line]
    assert peaks[-1] < peaks[9] + 8 * 1024 and (tmp_path / "r.html").stat().st_size < 2_000_000
    page = Page(tmp_path / "r.html")
    assert "500" in page.texts and any("10,000,001 rows" in text for text in page.texts)
