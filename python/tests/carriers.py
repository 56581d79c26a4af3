"""Keys and times of each type, and the frames and files that can carry a table of them."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv

# An array's columns have these names, so every table has them.
KEY, TIME, X, Y = "1234"
DAY = dt.datetime(2024, 1, 31)

KEYS = {
    "text": pl.Series(["007", "7", "1.10", "1.1", "TRUE", None]),
    "integer": pl.Series([-3, 0, 70, None]),
    "long integer": pl.Series([2**60, 2**60 + 1]),
    "huge integer": pl.Series([1, 2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
    "double": pl.Series([0.1, 2.0, 1.5e-7, 1e20, None]),
    "single": pl.Series([0.1, 2.0, 293.15, None], dtype=pl.Float32),
    "decimal": pl.Series([Decimal("1.10"), Decimal("-2.00"), Decimal("0.00"), None]),
    "small decimal": pl.Series([Decimal("0.00000001"), Decimal("0.00000000")]),
    "long decimal": pl.Series([Decimal(1234567890123456789), Decimal(1234567890123456790)]),
    "boolean": pl.Series([True, False, None]),
    "date": pl.Series([DAY.date(), dt.date(1969, 12, 31), None]),
    "datetime": pl.Series([DAY, DAY.replace(hour=9), DAY.replace(microsecond=500), None]),
    "zoned": pl.Series([DAY, DAY.replace(hour=9), None]).dt.replace_time_zone("Asia/Tokyo"),
    "duration": pl.Series([dt.timedelta(1), dt.timedelta(0), dt.timedelta(hours=-1.5), None]),
}
# From whole days: the column, and a half-life of 8 days.
TIMES = {
    "integer": (lambda days: days, 8),
    "double": (lambda days: days / 10, 0.8),
    "decimal": (lambda days: pl.Series([Decimal(day) / 10 for day in days]), 0.8),
    "date": (lambda days: days.cast(pl.Date), "8d"),
    "datetime": (lambda days: days.cast(pl.Date).cast(pl.Datetime("ms")), "8d"),
    "zoned": (lambda days: days.cast(pl.Date).cast(pl.Datetime("ns", "Europe/Berlin")), "8d"),
}


def objects(frame):
    return pd.DataFrame({each.name: pd.Series(each.to_list(), dtype=object) for each in frame})


def categories(frame):
    return frame.to_pandas().astype({KEY: "category", TIME: "category"})


def dictionaries(frame):
    table = frame.to_arrow()
    return table.set_column(0, KEY, table[KEY].dictionary_encode())


FRAMES = {
    "polars": lambda frame: frame,
    "pandas": lambda frame: frame.to_pandas(),
    "pandas objects": objects,
    "pandas categories": categories,
    "pandas on arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "arrow": lambda frame: frame.to_arrow(),
    "arrow views": lambda frame: frame.to_arrow(compat_level=pl.CompatLevel.newest()),
    "arrow dictionaries": dictionaries,
}
FILES = {
    "polars.csv": lambda frame, path: frame.write_csv(path),
    "pandas.csv": lambda frame, path: frame.to_pandas().to_csv(path, index=False),
    "arrow.csv": lambda frame, path: pa.csv.write_csv(frame.to_arrow(), path),
    "polars.parquet": lambda frame, path: frame.write_parquet(path),
    "pandas.parquet": lambda frame, path: frame.to_pandas().to_parquet(path),
    "numpy.npy": lambda frame, path: np.save(path, frame.cast(pl.Float64).to_numpy()),
}


def can_carry(carrier, key, time="integer"):
    if carrier == "numpy.npy":
        numeric = ("integer", "double", "single", "decimal")
        return key in numeric and time in numeric
    # Polars writes no durations to CSV, and Arrow writes them without their unit.
    return key != "duration" or carrier not in ("polars.csv", "arrow.csv")


def table(rng, key, time="integer"):
    """90 rows, their groups' numbers, and their days. Each third has every group."""
    groups = np.concatenate([rng.permutation(np.arange(30) % len(KEYS[key])) for _ in range(3)])
    days = 19_700 + rng.integers(1, 4, 90).cumsum()
    x = np.where(rng.random(90) < 0.05, np.nan, rng.normal(size=90))
    y = np.where(rng.random(90) < 0.05, np.nan, groups * x + rng.normal(size=90))
    columns = {KEY: KEYS[key].gather(groups), TIME: TIMES[time][0](pl.Series(days)), X: x, Y: y}
    return pl.DataFrame(columns, nan_to_null=True), groups, days
