"""MATLAB's .mat files. Each vector is a column, and a matrix X gives X_1, X_2 and so on."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse

from talweg.files.names import from_header, listing

_SAVE_AGAIN = "save its columns as arrays with -v7, or write it with writetable"


def read_matlab(path: Path, notes: list[str]) -> pl.DataFrame:
    """The variables that share one length. `notes` gets the names of the others."""
    try:
        with open(path, "rb") as stream:
            variables = dict(_variables(scipy.io.loadmat(stream)))
    except NotImplementedError:
        raise ValueError(f"it has MATLAB's format 7.3; {_SAVE_AGAIN}") from None
    except (scipy.io.matlab.MatReadError, OSError, ValueError, TypeError, IndexError):
        raise ValueError("it is not a MATLAB file, or it is damaged") from None
    tables = {name: table for name, v in variables.items() if (table := _as_table(v)) is not None}
    if not tables:
        raise ValueError(f"it holds no vector or matrix that can be read; {_SAVE_AGAIN}")
    # MATLAB's own network tools keep an example in each column, and so either side may be the rows.
    sides = Counter(size for table in tables.values() for size in set(table.shape) if size > 1)
    heights = [len(table) for table in tables.values()]
    n_rows = max(sides, key=lambda size: (sides[size], size in heights, size))
    columns: dict[str, Any] = {}
    for name, table in tables.items():
        if n_rows in table.shape:
            lines = table.T if len(table) == n_rows else table
            names = [f"{name}_{k}" for k in range(1, len(lines) + 1)] if len(lines) > 1 else [name]
            columns |= dict(zip(names, lines, strict=True))
    if others := [n for n in variables if n not in tables or n_rows not in tables[n].shape]:
        notes.append(f"Not columns of {n_rows:,} rows, and left out: {listing(others)}.")
    return pl.DataFrame(map(pl.Series, from_header(list(columns)), columns.values()))


def _variables(workspace: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each variable, with a struct's fields in its place."""
    for name, value in workspace.items():
        if name.startswith("__"):
            continue
        if isinstance(value, scipy.io.matlab.MatlabOpaque) or not value.dtype.names:
            yield name, value
        else:
            for field in value.dtype.names:
                inner = value[field].item() if value.size == 1 else value[field]
                yield from _variables(
                    {field if field not in workspace else f"{name}.{field}": inner}
                )


def _as_table(value: Any) -> Any:
    """A matrix of numbers or of text, or None for anything else."""
    value = value.toarray() if scipy.sparse.issparse(value) else np.asarray(value)
    if value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
        cells = [str(cell.item()) if cell.size else "" for cell in value.flat]
        value = np.array(cells).reshape(value.shape)
    if value.dtype.kind not in "fiubU" or value.ndim > 2 or value.size < 2:
        return None
    return value.reshape(len(value), -1).astype(value.dtype.newbyteorder("="))
