"""Dates, with or without a time of day."""

import polars as pl

from talweg.files.options import DateOrder

_TIME = (
    r"(?:[T, ]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r" ?(?<half>[AP]M)? ?(?:Z|UTC|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?"
)
_DATE = r"(?<a>\d{4}|\d\d?|[A-Z]{3,9})[-/. ]+(?<b>\d\d?|[A-Z]{3,9})[-/., ]+(?<c>\d{4}|\d\d?)"
_PATTERN = f"^{_DATE}{_TIME}$"
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]


def parse(cells: pl.Series, order: DateOrder) -> pl.Series:
    """Datetimes from trimmed text, in UTC where a zone is given; null where a cell is no date.

    `order` decides only between day and month in the likes of 01/02/2024.
    """
    if cells.str.contains(r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?$").all():  # far quicker
        whole = (cells.str.replace("T", " ", literal=True) + " 00:00:00").str.head(19)
        return whole.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
    parts = cells.str.to_uppercase().str.extract_groups(_PATTERN).struct.unnest()
    dotted = cells.str.contains(r"^\d\d?\.\d")  # 31.01.2024 is never written month first
    return parts.select((_day(pl.lit(dotted) | (order == "dmy")) + _time()).alias(cells.name))[:, 0]


def _day(day_first: pl.Expr) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    day_first = b.str.contains("^[A-Z]") | (day_first & a.str.contains(r"^\d"))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(year_first | day_first).then(b).otherwise(a)
    day = pl.when(year_first).then(c).when(day_first).then(a).otherwise(b)
    month = month.str.head(3).replace({name: str(i) for i, name in enumerate(_MONTHS, 1)})
    text = pl.concat_str(year, month, day, separator="-")
    digits = year.str.len_bytes()
    return (
        pl.when(digits == 4)
        .then(text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False))
        .when(digits == 2)
        .then(text.str.to_datetime("%y-%m-%d", time_unit="us", strict=False))
    )


def _time() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half")
    hour = number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    zone = 60 * number("zone_hour") + number("zone_minute")
    minutes = 60 * hour + number("minute") + pl.when(sign="-").then(zone).otherwise(-zone)
    return pl.duration(microseconds=((60 * minutes + number("second")) * 1e6).round().cast(int))


def look_like_dates(cells: pl.Series) -> pl.Series:
    if not cells.str.contains(f"(?i){_PATTERN}").any():
        return cells.is_null() & False
    is_version = cells.str.contains(r"^(?:\d\.\d\d?|\d\d\.\d)\.\d\d$")
    return (parse(cells, "dmy").is_not_null() | parse(cells, "mdy").is_not_null()) & ~is_version


def order_shown(cells: pl.Series) -> DateOrder | None:
    """The order under which more cells are dates."""
    day, month = parse(cells, "dmy").count(), parse(cells, "mdy").count()
    return None if day == month else "dmy" if day > month else "mdy"
