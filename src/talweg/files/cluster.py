"""Parquet files as Dask data frames, which the workers read for themselves."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.dataframe
import polars as pl

from talweg.files import parquet
from talweg.files.kinds import DTYPES, Kind
from talweg.files.options import ReadOptions, Roles
from talweg.files.roles import Dataset, to_dataset
from talweg.files.table import Table, blaming

_SAMPLED_FILES, _SAMPLED_ROWS = 20, 5000


def read_on_cluster(path: Path, roles: Roles, options: ReadOptions) -> Dataset:
    """Like `read_dataset`, but roles and kinds are judged on the first rows of several files."""
    if roles.group or roles.time or options.skip_rows:
        raise ValueError("--group, --time and --skip-rows do not work with --scheduler")
    path.stat()
    with blaming(path):
        if not parquet.is_parquet(path):
            raise ValueError("--scheduler needs Parquet files that the workers can read")
        folder = path.absolute()
        files = parquet.files_in(folder)
        spread = files[:: -(-len(files) // _SAMPLED_FILES)]
        heads = {file: parquet.scan(file, folder).head(_SAMPLED_ROWS) for file in spread}
        sample = to_dataset(Table(parquet.Parquet(heads), options), roles, is_sample=True)

    kinds = {column.name: column.kind for column in sample.columns if column.kind}
    targets = sample.y.columns

    def frame(names: list[str]) -> Any:
        wanted = {name: kinds[name] for name in [*names, *targets]}
        empty = pl.DataFrame(schema={name: DTYPES[kind] for name, kind in wanted.items()})
        rows = dask.dataframe.from_map(
            _read_file, files, args=[folder, wanted, targets, options], meta=_to_pandas(empty)
        )
        return rows[names]

    X = frame(sample.X.columns)
    X = X.astype({column.name: "category" for column in sample.X if column.dtype == pl.Categorical})
    note = f"The figures above are of {sample.X.height:,} sampled rows; training uses all files."
    return replace(
        sample,
        X=X,
        y=frame(targets),
        rows={key: frame([column.name])[column.name] for key, column in sample.rows.items()},
        notes=[*sample.notes, note],
    )


def _read_file(
    file: Path, folder: Path, kinds: dict[str, Kind], targets: list[str], options: ReadOptions
) -> Any:
    batches = [pl.DataFrame(schema={name: DTYPES[kind] for name, kind in kinds.items()})]
    with blaming(file):
        rows = parquet.scan(file, folder).select(pl.selectors.by_name(*kinds))
        if not rows.drop_nulls(targets).head(1).collect().is_empty():
            table = Table(parquet.Parquet({file: rows}), options)
            for cells in table.cells():
                batches.append(pl.DataFrame(table.convert(cells, *item) for item in kinds.items()))
    return _to_pandas(pl.concat(batches).drop_nulls(targets))


def _to_pandas(rows: pl.DataFrame) -> Any:
    return rows.cast({pl.Boolean: pl.Float64}).to_pandas()  # pandas' booleans have no gaps
