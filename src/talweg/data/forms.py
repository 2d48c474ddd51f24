"""The form in which X was given, and a model's matrix as rows of that form."""

import datetime
import importlib.util
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from talweg.data.columns import Column
from talweg.data.schema import Schema
from talweg.optimize.objective import Matrix

_LIBRARIES = "pandas", "polars", "pyarrow"
_EPOCH = datetime.datetime(1970, 1, 1)
_INTEGERS = {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}


class Form(NamedTuple):
    library: str  # "numpy" for anything but a data frame
    types: dict[str, str]  # Narwhals' names, for the columns that hold no floats
    zones: dict[str, str]

    @classmethod
    def of(cls, X: Any) -> "Form":
        if not hasattr(X, "columns"):
            return cls("numpy", {}, {})
        import narwhals as nw

        X = getattr(X, "_meta", X)  # For Dask, an empty frame of pandas with the same types.
        library = type(X).__module__.partition(".")[0]
        frame, types, zones = nw.from_native(X, pass_through=True), {}, {}
        for label, dtype in ({} if frame is X else frame.collect_schema()).items():
            if not dtype.is_float():
                types[str(label)] = type(dtype).__name__
            if zone := getattr(dtype, "time_zone", None):
                zones[str(label)] = zone
            if library == "pandas" and dtype in (nw.Categorical, nw.Enum):
                kind = X[label].cat.categories.dtype.kind
                types[str(label)] = "Numbered" if kind in "iu" else "Categorical"
        return cls(library if library in _LIBRARIES else "pandas", types, zones)

    @classmethod
    def usual(cls, schema: Schema) -> "Form":
        """For a model that does not know its form."""
        library = "pandas" if "pandas" in sys.modules else "polars"
        return cls(library if schema.named else "numpy", {}, {})

    def values(self, column: Column, numbers: Any) -> list[Any]:
        """A column of the matrix as Python's values, with None for a gap."""
        type_name = self.types.get(column.name, "")
        values = [None if math.isnan(x) else _value(column, type_name, x) for x in numbers.tolist()]
        return list(map(as_text, values)) if type_name == "String" else values

    def rows(self, schema: Schema, table: Matrix) -> Any:
        if self.library == "numpy" and all(column.kind == "number" for column in schema.columns):
            return table
        values = [
            self.values(c, numbers) for c, numbers in zip(schema.columns, table.T, strict=True)
        ]
        if self.library == "numpy":
            return np.array(values, object).T
        library = self.library if self.library in _LIBRARIES else "polars"
        library = library if importlib.util.find_spec(library) else "polars"
        import narwhals as nw

        series = [self._series(c, v, library) for c, v in zip(schema.columns, values, strict=True)]
        # Narwhals' from_dict would drop pandas' time zones.
        frame = nw.concat([each.to_frame() for each in series], how="horizontal").to_native()
        if library == "pandas" and not schema.named:
            frame.columns = range(len(series))
        return frame

    def _series(self, column: Column, values: list[Any], library: Any) -> Any:
        import narwhals as nw

        series = nw.new_series(column.name, values, backend=library)
        type_name = self.types.get(column.name, "")
        if all(value is None for value in values):
            return series if type_name else series.cast(nw.Float64)
        if column.zoned and type_name != "String":
            zone = self.zones.get(column.name, "UTC")
            return series.dt.convert_time_zone(zone if "/" in zone else "UTC")
        if type_name in ("Categorical", "Numbered") and column.kind == "text":
            if library != "pandas":
                return series.cast(nw.String).cast(nw.Categorical)
            # With other categories, it would lose its type when it is joined to the data.
            levels = self.values(column, np.arange(len(column.levels)))
            native = series.to_native().astype("category").cat.set_categories(levels)
            return nw.from_native(native, series_only=True)
        if type_name in _INTEGERS and series.dtype.is_integer():
            limits = np.iinfo(type_name.lower())
            if limits.min <= series.min() and series.max() <= limits.max:
                return series.cast(getattr(nw, type_name))
        return series


def _value(column: Column, type_name: str, number: float) -> Any:
    if column.kind == "text":
        level = column.levels[int(number)]
        return int(level) if type_name == "Numbered" else level
    if column.kind == "number":
        if type_name == "Boolean" and number in (0, 1):
            return bool(number)
        return int(number) if type_name in _INTEGERS and number.is_integer() else number
    # A float that counts days is not exact to the microsecond.
    seconds = round(number * 86_400, 5) if column.kind == "date" else number
    span = datetime.timedelta(seconds=seconds)
    if column.kind == "time":
        return (_EPOCH + span).time() if type_name == "Time" and not span.days else span
    moment = (_EPOCH + span).replace(tzinfo=datetime.UTC if column.zoned else None)
    return moment.date() if type_name == "Date" and not span.seconds else moment


def as_text(value: Any) -> Any:
    """A value as text that reads back as the same. A gap stays None."""
    if isinstance(value, datetime.datetime) and not value.tzinfo:
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
        return "-" * (value.days < 0) + clock
    return None if value is None else str(value).removesuffix(".0" * isinstance(value, float))
