"""A Parquet file, or a folder of them read as one table."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from talweg.tables.names import from_header
from talweg.tables.source import BATCH_CELLS, ROW

SUFFIXES = (".parquet", ".pq", ".parq")


def files_in(folder: Path) -> list[Path]:
    """In counting order, part.2 before part.10, without the writers' hidden files."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise ValueError("the folder holds no Parquet files")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda m: m[0].zfill(20), str(file)))


def scan(file: Path, folder: Path) -> pl.LazyFrame:
    """One file, with a column for each subfolder named like year=2024 between it and `folder`."""
    folders = file.relative_to(folder).parts[:-1]
    pairs = (part.split("=", 1) for part in folders if "=" in part)
    keys = {unquote(key): unquote(value) for key, value in pairs}
    rows = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    gap = "__HIVE_DEFAULT_PARTITION__"
    return rows.with_columns(
        pl.lit(None if value == gap else value, pl.String).alias(key) for key, value in keys.items()
    ).select(pl.exclude("__index_level_0__", "__null_dask_index__"))


class Parquet:
    row_word = "row"
    separator = None
    has_header = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files = files_in(path) if path.is_dir() else [path]
        self._stored = scan(self._files[0], path).collect_schema().names()
        self.names = from_header(self._stored)
        self.notes: list[str] = []

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        row, size = 1, max(BATCH_CELLS // len(self.names), 1000)
        for file in self._files:
            rows = scan(file, self._path)
            if set(rows.collect_schema()) != set(self._stored):
                raise ValueError(f"{file.name} has other columns than {self._files[0].name}")
            for stored in rows.collect_batches(chunk_size=size):
                batch = stored[self._stored]
                batch.columns = self.names
                yield batch.with_row_index(ROW, row)
                row += batch.height
