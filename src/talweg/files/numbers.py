"""Numbers as people and spreadsheets write them."""

import polars as pl

from talweg.data.kinds import DECIMAL_MARKS, number_pattern
from talweg.files.options import Decimal


def parse(cells: pl.Series, decimal: Decimal) -> pl.Series:
    """Floats from trimmed text, with null wherever a cell is not a finite number."""
    values = plain(cells, decimal)
    if values.null_count() > cells.null_count():
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        values = values.scatter(rest, _decorated(cells.gather(rest), decimal))
    return values.set(values.is_finite().not_(), None)


def plain(cells: pl.Series, decimal: Decimal) -> pl.Series:
    """Floats, with null wherever a cell holds more than a bare number."""
    if decimal == "comma":
        cells = cells.str.replace_many({",": ".", ".": ","})
    return cells.cast(pl.Float64, strict=False)


def _decorated(cells: pl.Series, decimal: Decimal) -> pl.Series:
    """Numbers with thousands separators, a currency, a percent sign or an accountant's minus."""
    mark, group = DECIMAL_MARKS[decimal]
    bare = (
        cells.str.normalize("NFKC")
        .str.replace_all("[−–]", "-")
        .str.replace_all(r" ?[\p{Sc}%] ?", "")
        .str.replace(r"^(?:\((.+)\)|(.+)-)$", "-${1}${2}")
    )
    values = (
        bare.set(bare.str.contains(f"^{number_pattern(decimal)}$").not_(), None)
        .str.replace_all(f"[{group} '’]", "")
        .str.replace(mark, ".")
        .str.replace("[dD]", "e")
        .cast(pl.Float64, strict=False)
    )
    return (values / 100).zip_with(cells.str.contains("%").fill_null(False), values)


def decimal_shown(cells: pl.Series) -> Decimal | None:
    """The decimal mark under which more cells are numbers. 1.234 and 1,234 show nothing."""
    marked = cells.filter(cells.str.contains("[.,]"))
    point, comma = parse(marked, "point").count(), parse(marked, "comma").count()
    return None if point == comma else "point" if point > comma else "comma"
