"""What kind of value a column holds."""

import math
from typing import Literal

import polars as pl

from talweg.files import dates, numbers, words

Kind = Literal["number", "text", "boolean", "date"]
DTYPES: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "date": pl.Datetime("us"),
}
_MEASUREMENT = r"^[<>~≤≥]? ?[+-]?\d[\d.,]*(?: ?[\p{L}°/²³]{1,4})?\*?$"  # <0.5, 12 kg
_MANY_LEVELS = 20
_SAMPLE = 5000


def kind_of(cells: pl.Series, missing: tuple[str, ...] = ()) -> Kind:
    """The kind of most cells. The others are then faults to report, not new categories."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Duration, pl.Time):
        return "number"
    if cells.dtype == pl.Boolean:
        return "boolean"
    if cells.dtype.is_temporal():
        return "date"
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        raise ValueError(f"column {cells.name!r} holds {cells.dtype}; leave it out with --ignore")
    cells = cells.cast(pl.String)
    plain = cells.cast(pl.Float64, strict=False)
    if plain.count() == cells.count() > 0 and math.isfinite(plain.sum()):
        return "number"
    filled = words.trimmed(cells, missing, is_text=False).drop_nulls()
    if filled.is_empty():
        return "text"
    if words.look_boolean(filled).all():
        return "boolean"
    sample = filled.sample(min(filled.len(), _SAMPLE), seed=0)
    levels, counts = sample.rename("level").value_counts()

    def mostly(fits: pl.Series) -> bool:
        return 2 * counts.filter(fits).sum() > sample.len() or 2 * fits.sum() > levels.len()

    if mostly(dates.look_like_dates(levels)):
        return "date"
    numeric = numbers.look_numeric(levels)
    if levels.len() > _MANY_LEVELS:
        numeric |= levels.str.contains(_MEASUREMENT)
    return "number" if mostly(numeric) else "text"


def cast(values: pl.Series, kind: Kind) -> pl.Series | None:
    """A column that the file stored with a type, as `kind`; None if it must go through text."""
    dtype = values.dtype
    if dtype == pl.Null:
        return values.cast(DTYPES[kind])
    if kind == "number" and dtype in (pl.Duration, pl.Time):
        return values.cast(pl.Duration("us")).to_physical() / 1e6  # seconds
    if kind == "number" and (dtype.is_numeric() or dtype == pl.Boolean):
        return values.cast(pl.Float64).fill_nan(None)
    if kind == "date" and dtype in (pl.Date, pl.Datetime):
        return values.dt.epoch("us").cast(DTYPES[kind])
    return None
