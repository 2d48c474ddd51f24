"""Seconds from a CSV file to typed columns.

Talweg also finds the separator, the header and the decimal mark, checks every cell and looks for a
totals row. The peers are told the format.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import best_time, print_table
from talweg.files.options import Roles
from talweg.files.roles import read_dataset


def make_table(rows, columns, text=0):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(50, 20, (rows, columns)).round(4), orient="row")
    table.columns = [*(f"x{i}" for i in range(1, columns)), "y"]
    levels = pl.Series(["steel", "cast iron", "oak", "brass"])
    return table.with_columns(
        levels[rng.integers(4, size=rows)].alias(f"t{i}") for i in range(text)
    )


def measure(path, name, table, separator=",", decimal=".", gap="", quotes="necessary"):
    form = {"separator": separator, "decimal_comma": decimal == ","}
    table.write_csv(path, null_value=gap, quote_style=quotes, **form)
    ours, pandas, polars = (
        best_time(read, calls=2)
        for read in (
            lambda: read_dataset(path, Roles(("y",))),
            lambda: pd.read_csv(path, sep=separator, decimal=decimal, na_values=gap),
            lambda: pl.read_csv(path, null_values=gap, **form),
        )
    )
    return name, ours, pandas, polars, pandas / ours, polars / ours


def rows(path):
    yield measure(path, "1,000 × 10 numbers", make_table(1000, 10))
    yield measure(path, "1,000,000 × 20 numbers", make_table(1_000_000, 20))
    yield measure(path, "2,000 × 2,000 numbers", make_table(2000, 2000))
    mixed = make_table(300_000, 10, text=3)
    yield measure(path, "300,000 × 13, quoted text", mixed, quotes="non_numeric")
    yield measure(path, "300,000 × 13, decimal commas", mixed, ";", ",")
    gapped = mixed.with_columns(pl.when(pl.col("x1") > 20).then("x1"))
    yield measure(path, "300,000 × 13, ? for gaps", gapped, gap="?")


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        header = ["table", "Talweg", "pandas", "Polars", "pandas / Talweg", "Polars / Talweg"]
        print_table(header, rows(Path(folder, "table.csv")))
