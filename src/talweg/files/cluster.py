"""Parquet files as Dask data frames, which the workers read for themselves."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.dataframe
import polars as pl

from talweg.data.cells import Kind
from talweg.files import columnar
from talweg.files.options import ReadOptions, Roles
from talweg.files.reader import Reader, blaming
from talweg.files.review import review
from talweg.files.roles import Dataset, as_floats, to_dataset

_SAMPLED_FILES, _SAMPLED_ROWS = 20, 5000
_PLAIN: Any = {pl.Boolean: pl.Float64, pl.Categorical: pl.String}  # pandas' booleans have no gaps.


def read_on_cluster(path: Path, roles: Roles, options: ReadOptions) -> Dataset:
    """Like `read_dataset`, but roles and kinds are judged on the first rows of several files."""
    if roles.group or roles.time or options.skip_rows:
        raise ValueError("--group, --time and --skip-rows do not work with --scheduler")
    path.stat()
    with blaming(path):
        if not columnar.is_parquet(path):
            raise ValueError("--scheduler needs Parquet files that the workers can read")
        folder = path.absolute()
        files = columnar.files_in(folder)
        sampled = files[:: -(-len(files) // _SAMPLED_FILES)]
        heads = {file: columnar.scan(file, folder).head(_SAMPLED_ROWS) for file in sampled}
        sample = to_dataset(Reader(columnar.Columnar(heads), options), roles, is_sample=True)
        sample = review(sample, options)

    kinds = {c.name: "number" if c.kind == "boolean" else c.kind for c in sample.columns if c.kind}
    targets = sample.y.columns
    typed = {column.name: column for column in (*sample.X, *sample.y, *sample.rows.values())}

    def frame(names: list[str]) -> Any:
        wanted = {name: kinds[name] for name in [*names, *targets]}
        empty = pl.DataFrame(typed[name].clear() for name in wanted).cast(_PLAIN)
        rows = dask.dataframe.from_map(
            _read_file,
            files,
            args=[folder, wanted, empty, targets, options],
            meta=empty.to_pandas(),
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
        lines=None,
    )


def _read_file(
    file: Path,
    folder: Path,
    kinds: dict[str, Kind],
    empty: pl.DataFrame,
    targets: list[str],
    options: ReadOptions,
) -> Any:
    batches, has_target = [empty], pl.any_horizontal(pl.selectors.by_name(*targets).is_not_null())
    with blaming(file):
        rows = columnar.scan(file, folder).select(pl.selectors.by_name(*kinds))
        if not rows.filter(has_target).head(1).collect().is_empty():
            table = Reader(columnar.Columnar({file: rows}), options)
            for cells in table.cells():
                columns = (table.convert(cells, *item) for item in kinds.items())
                typed = (as_floats(c) if empty[c.name].dtype.is_float() else c for c in columns)
                batches.append(pl.DataFrame(typed).cast(empty.schema))
    return pl.concat(batches).filter(has_target).to_pandas()
