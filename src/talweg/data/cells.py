"""Arrays and data frames of any kind, brought to one form."""

import datetime
import sys
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.limits import check_limit, check_memory
from talweg.optimize.objective import Vector

Kind = Literal["number", "text", "date"]
MICROSECONDS_A_DAY = 86_400e6


class Cells(NamedTuple):
    """One column: numbers, days since 1970, or positions in `levels`. NaN is a gap."""

    kind: Kind
    values: Vector
    levels: tuple[str, ...] = ()
    declared: bool = False  # the user made it categorical, whatever its levels look like


class Table:
    """X, converted a column at a time. `numbers` is X itself, if it is a numeric array."""

    def __init__(self, X: Any) -> None:
        self.names: list[str] | None = None
        self.numbers: NDArray[Any] | None = None
        self._frame = None if isinstance(X, np.ndarray | list) else _as_frame(X)
        if self._frame is None:
            self._array = _as_array(X)
            self.shape = self._array.shape
            if self._array.dtype.kind in "fiub":
                self.numbers = self._array
        else:
            self.shape = self._frame.shape
            self._labels = self._frame.columns
            if all(isinstance(name, str) for name in self._labels):
                self.names = list(self._labels)
        check_limit("rows", self.shape[0])
        check_limit("columns", self.shape[1])

    def cells(self, position: int, as_text: bool = False) -> Cells:
        """`as_text` keeps text such as "01" from being read as a number."""
        if self._frame is None:
            return _array_cells(self._array[:, position], as_text)
        return _series_cells(self._frame.get_column(self._labels[position]), as_text)

    def numeric_columns(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """These columns in one piece, often without a copy. None unless all hold plain numbers."""
        if self._frame is None:
            return self.numbers
        frame = self._frame
        if list(positions) != list(range(self.shape[1])):
            if -1 in positions:
                return None
            frame = frame[:, list(positions)]
        # Narwhals takes far longer to translate each column's type than a small batch to predict.
        native = frame.to_native()
        types = {str(dtype).lower() for dtype in set(getattr(native, "dtypes", ["unknown"]))}
        if not all(name.startswith(("float", "int", "uint")) for name in types):
            return None
        check_memory(8.0 * self.shape[0] * len(positions), "The table")
        array = native.to_numpy()
        return array if array.dtype.kind in "fiu" else None


def level_name(value: Any) -> str:
    """A level as text. 3.0 is "3", since a gap turns a column of integers into floats."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _as_frame(X: Any) -> Any:
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_array(X: Any) -> NDArray[Any]:
    if type(X) is np.ndarray:
        array = X
    elif "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        check_memory(8.0 * X.shape[0] * X.shape[-1], "Making the sparse X dense")
        array = X.toarray()
    elif np.ma.is_masked(X):
        array = X.astype(float).filled(np.nan)
    elif (array := np.asarray(X)).dtype.kind == "U":
        array = np.asarray(X, dtype=object)  # or a gap beside text would become "nan"
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: give real and imaginary parts as columns.")
    return array


def _series_cells(series: Any, as_text: bool) -> Cells:
    import narwhals as nw

    dtype = series.dtype
    if dtype == nw.Date:
        series, dtype = series.cast(nw.Datetime("us")), nw.Datetime
    if dtype == nw.Datetime:
        days = series.dt.timestamp("us").cast(nw.Float64).to_numpy() / MICROSECONDS_A_DAY
        return Cells("date", days)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Cells("number", series.cast(nw.Float64).to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _text_cells(series.to_list())._replace(declared=dtype != nw.String)
    return _array_cells(series.to_numpy(), as_text)


def _array_cells(values: NDArray[Any], as_text: bool = False) -> Cells:
    if values.dtype.kind in "fiub":
        return Cells("number", values.astype(np.float64, copy=False))
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported: give real and imaginary parts as columns.")
    if values.dtype.kind == "m":
        return Cells("number", values / np.timedelta64(1, "s"))
    if values.dtype.kind == "M":
        return Cells("date", (values - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    items = [None if is_gap(item) else item for item in values.tolist()]
    if any(isinstance(item, datetime.date) for item in items):
        return _array_cells(np.array(items, "datetime64[us]"))
    if as_text and any(isinstance(item, str) for item in items):
        return _text_cells(items)
    try:
        return Cells("number", np.array(items, np.float64))
    except ValueError:
        return _text_cells(items)


def _text_cells(items: list[Any]) -> Cells:
    levels: dict[str, int] = {}
    codes = {
        item: np.nan if is_gap(item) else levels.setdefault(level_name(item), len(levels))
        for item in dict.fromkeys(items)
    }
    return Cells("text", np.fromiter(map(codes.get, items), np.float64, len(items)), tuple(levels))
