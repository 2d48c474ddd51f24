"""Arrays and data frames of any library, as columns of cells and as a matrix."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import COMPLEX, Cells, as_array, read_cells, read_levels
from talweg.data.columns import Column, find_columns, reading
from talweg.data.dates import MICROSECONDS_A_DAY
from talweg.limits import check_limit, check_memory


class Table:
    """X, converted a column at a time. `numbers` is X itself, if it is a numeric array."""

    def __init__(self, X: Any) -> None:
        self.labels: list[Any] | None = None
        self.numbers: NDArray[Any] | None = None
        self._frame = None if isinstance(X, np.ndarray | list) else _as_frame(X)
        if self._frame is None:
            self._array = _as_matrix(X)
            self.shape = self._array.shape
            if self._array.dtype.kind in "fiub":
                self.numbers = self._array
        else:
            self.shape, self.labels = self._frame.shape, self._frame.columns
        check_limit("rows", self.shape[0])
        check_limit("columns", self.shape[1])

    @property
    def names(self) -> list[str] | None:
        """The labels as text. None for an array, and for a frame that only numbers its columns."""
        if self.labels is None or self.labels == list(range(self.shape[1])):
            return None
        names = list(map(str, self.labels))
        if len(set(names)) < len(names):
            raise ValueError(f"X has two columns named {Counter(names).most_common(1)[0][0]!r}.")
        return names

    def cells(self, position: int, as_levels: bool = False) -> Cells:
        """With `as_levels`, even numbers are levels."""
        if self.labels is None:
            return read_cells(self._array[:, position], as_levels)
        return _series_cells(self._frame.get_column(self.labels[position]), as_levels)  # type: ignore[union-attr]

    def positions(self, columns: Sequence[Column], named: bool) -> Sequence[int]:
        return find_columns(self.labels, self.shape[1], columns, named)

    def matrix(self, columns: Sequence[Column], named: bool) -> NDArray[Any]:
        """The table's numbers in the order of `columns`. It may share the table's memory."""
        positions = self.positions(columns, named)
        is_plain = not any(c.levels or (c.kind == "date" and self.numbers is None) for c in columns)
        if is_plain and (numbers := self.numeric_columns(positions)) is not None:
            return numbers
        check_memory(8.0 * self.shape[0] * len(columns), "The table")
        matrix = np.full((len(columns), self.shape[0]), np.nan)
        for values, position, column in zip(matrix, positions, columns, strict=True):
            if column.used:
                with reading(column.name):
                    cells = self.cells(position, column.kind == "text")
                    if column.kind == "date" and self.labels is None and cells.kind == "number":
                        values[:] = cells.values  # An array has no other way to hold a date.
                    else:
                        values[:] = column.numbers(cells)
        return matrix.T

    def numeric_columns(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """These columns in one piece, often without a copy. None unless all hold plain numbers."""
        if self._frame is None:
            return self.numbers
        frame = self._frame
        if list(positions) != list(range(self.shape[1])):
            if -1 in positions:
                return None
            frame = frame[:, list(positions)]
        return plain_numbers(frame.to_native())


def plain_numbers(frame: Any) -> NDArray[Any] | None:
    """A native frame as an array, if all its columns hold plain numbers."""
    # Narwhals takes far longer to translate each column's type than a small batch to predict.
    types = {str(dtype).lower() for dtype in set(getattr(frame, "dtypes", ["unknown"]))}
    if not all(name.startswith(("float", "int", "uint")) for name in types):
        return None
    check_memory(8.0 * frame.shape[0] * frame.shape[1], "The table")
    array = frame.to_numpy()
    return array if array.dtype.kind in "fiu" else None


def _as_frame(X: Any) -> Any:
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_matrix(X: Any) -> NDArray[Any]:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        check_memory(8.0 * X.shape[0] * X.shape[-1], "Making the sparse X dense")
        X = X.toarray()
    array = as_array(X)
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if array.dtype.kind == "c":
        raise ValueError(COMPLEX)
    return array


def _series_cells(series: Any, as_levels: bool) -> Cells:
    import narwhals as nw

    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return read_levels(series.to_list())._replace(declared=dtype != nw.String)
    if as_levels and not dtype.is_nested():
        return read_cells(np.fromiter(series.to_list(), object), as_levels)
    if dtype in (nw.Date, nw.Datetime):
        zoned = getattr(dtype, "time_zone", None) is not None
        series = series.cast(nw.Datetime("us")) if dtype == nw.Date else series
        microseconds = series.dt.timestamp("us").cast(nw.Float64).to_numpy()
        return Cells("date", microseconds / MICROSECONDS_A_DAY, zoned=zoned)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Cells("number", series.cast(nw.Float64).to_numpy())
    if dtype == nw.Duration:
        return read_cells(series.to_numpy())
    return read_cells(np.fromiter(series.to_list(), object))
