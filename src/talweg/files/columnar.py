"""Files whose columns have types: Feather, Parquet, or a folder of Parquet files."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from talweg.files.names import from_header
from talweg.files.source import BATCH_CELLS, NO_FLOATS, ROW, Floats

SUFFIXES = (".parquet", ".pq", ".parq")
FEATHER_SUFFIXES = (".feather", ".arrow", ".ipc", ".ftr")


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def files_in(path: Path) -> list[Path]:
    """In counting order, part.2 before part.10, without the writers' hidden files."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise ValueError("the folder holds no Parquet files")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda m: m[0].zfill(20), str(file)))


def scan(file: Path, folder: Path) -> pl.LazyFrame:
    """One file, with a column for each subfolder named like year=2024 between it and `folder`."""
    pairs = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    keys = {unquote(key): unquote(value) for key, value in pairs}
    gap = "__HIVE_DEFAULT_PARTITION__"
    scanner = pl.scan_ipc if file.suffix.lower() in FEATHER_SUFFIXES else pl.scan_parquet
    rows = (
        scanner(file.absolute(), glob=False, hive_partitioning=False)
        .with_columns(pl.lit(None if v == gap else v, pl.String).alias(k) for k, v in keys.items())
        .select(pl.exclude("__index_level_0__", "__null_dask_index__"))
    )
    stored = rows.collect_schema().names()
    return rows.rename(dict(zip(stored, from_header(stored), strict=True)))


class Columnar:
    row_word = "row"
    separator = None
    has_header = True

    def __init__(self, scans: dict[Path, pl.LazyFrame], notes: list[str] | None = None) -> None:
        self._scans, self.notes = scans, notes or []
        first = next(iter(scans))
        self.names = scans[first].collect_schema().names()
        for file, rows in scans.items():
            if set(rows.collect_schema()) != set(self.names):
                raise ValueError(f"{file.name} has other columns than {first.name}")

    def batches(self, floats: Floats = NO_FLOATS) -> Iterator[pl.DataFrame]:
        row, size = 1, max(BATCH_CELLS // len(self.names), 1000)
        for rows in self._scans.values():
            for batch in rows.collect_batches(chunk_size=size):
                yield batch[self.names].with_row_index(ROW, row)
                row += batch.height
