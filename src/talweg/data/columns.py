"""A column as a model knows it, and new cells as that column's numbers."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from talweg.data.cells import (
    TRUTH,
    Cells,
    Kind,
    UnreadableCell,
    from_object,
    has_zone,
    is_gap,
    level_name,
    look_up,
)
from talweg.data.dates import (
    MICROSECONDS_A_DAY,
    first_in_doubt,
    read_clock,
    read_dates,
    shows_day_first,
)

UNSEEN = -1.0  # the code of a level that the model does not know


class Column(NamedTuple):
    """In a matrix, text is a position in `levels`, and a gap is NaN.

    A date is a number of days since 1970, and a time of day or a duration a number of seconds.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    low: float = 0.0  # the range in training
    high: float = 0.0
    used: bool = True  # false if it was constant, empty or an identifier; it need not be given then
    zoned: bool | None = None  # whether its dates had a time zone, if that is known
    day_first: bool | None = None  # how 01/02/2024 was read, if training had such text
    rare: str = ""  # marks of the levels that training had, but too seldom to keep

    def codes(self) -> dict[str, int]:
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    def numbers(self, cells: Cells, codes: dict[str, int] | None = None) -> Any:
        """The cells as this column's numbers. Keeping `codes` between calls saves time."""
        if np.isnan(cells.values).all():
            return cells.values
        if cells.kind == "text" == self.kind:
            return look_up(cells, _find_levels(cells.levels, codes or self.codes()))
        if cells.kind == "text":
            return look_up(cells, self._read(cells.levels))
        if cells.kind != self.kind and {cells.kind, self.kind} != {"number", "time"}:
            raise ValueError(f"it holds {cells.kind}s, but in training it was {self.kind}.")
        self._check_zone(cells.zoned)
        return cells.values

    def _read(self, levels: Sequence[Any]) -> Any:
        """The levels of a column of numbers, dates or times, some of which are text."""
        is_text = np.array([isinstance(level, str) for level in levels])
        texts = [level for level in levels if isinstance(level, str)]
        if self.kind == "date":
            read = self._read_dates(texts)
        else:
            read = np.array(list(map(read_clock if self.kind == "time" else _number, texts)))
        for position in np.flatnonzero(np.isnan(read)):
            if not is_gap(texts[position]):
                raise ValueError(f"it holds {texts[position]!r}, which is not a {self.kind}.")
        values = np.empty(len(levels))
        values[is_text] = read
        values[~is_text] = [from_object(level) for level in levels if not isinstance(level, str)]
        return values

    def _read_dates(self, texts: list[str]) -> Any:
        day_first = shows_day_first(texts) if self.day_first is None else self.day_first
        if day_first is None and (position := first_in_doubt(texts)) is not None:
            raise ValueError(
                f"{texts[position]!r} could have the day or the month first. Convert the column to "
                "dates, with the right format."
            )
        microseconds, zoned = read_dates(texts, bool(day_first))
        if zones := set(zoned[~np.isnan(microseconds)].tolist()):
            self._check_zone(has_zone(zones))
        return microseconds / MICROSECONDS_A_DAY

    def _check_zone(self, zoned: bool) -> None:
        if self.kind == "date" and self.zoned not in (None, zoned):
            now, then = ("a", "none") if zoned else ("no", "one")
            raise ValueError(
                f"its times have {now} time zone, but in training they had {then}. "
                "Give them as they were then."
            )


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Put the column's name in front of what is found wrong with it."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = UnreadableCell if isinstance(error, UnreadableCell) else ValueError
        raise kind(f"Column {name!r} cannot be read: {error}") from None


def find_columns(
    labels: Sequence[Any] | None, width: int, columns: Sequence[Column], named: bool
) -> Sequence[int]:
    """The position of each column in a table with these labels, or -1 for an absent, unused one."""
    found = {str(label): position for position, label in enumerate(labels or ())}
    # By default, pandas numbers the columns.
    is_numbered = labels is not None and set(labels) == set(range(width))
    missing = [column.name for column in columns if column.used and column.name not in found]
    if named and labels is not None and not (missing and is_numbered):
        if missing:
            raise ValueError(f"X lacks the column {', '.join(map(repr, missing))}.")
        return [found.get(column.name, -1) for column in columns]
    if width != len(columns):
        raise ValueError(
            f"X has {width} features, but Talweg is expecting {len(columns)} features as input."
        )
    return [found[str(k)] for k in range(width)] if is_numbered else range(width)


def refuse_infinity(matrix: Any, columns: Sequence[Column]) -> None:
    for row, position in np.argwhere(np.isinf(matrix))[:1]:
        raise ValueError(
            f"Column {columns[position].name!r} is infinite in row {row}, counting from 0. "
            "Use NaN for a missing value."
        )


def _find_levels(levels: Sequence[Any], codes: dict[str, int]) -> list[float]:
    found = [codes.get(level_name(level), UNSEEN) for level in levels]
    # A column's type may have changed since training, as from the text "007" to the number 7.
    values = {
        k: TRUTH.get(level.lower()) if isinstance(level, str) else level
        for k, level in enumerate(levels)
        if found[k] == UNSEEN
    }
    if any(value is not None for value in values.values()):
        by_value: dict[Any, float] = {}
        for level, code in codes.items():
            value = _value_of(level)
            by_value[value] = UNSEEN if value in by_value or value is None else code
        for k, value in values.items():
            found[k] = by_value.get(value, UNSEEN)
    return found


def _value_of(text: str) -> float | None:
    """The number that a level stands for. An integer keeps all its digits."""
    for convert in (int, float):
        with contextlib.suppress(ValueError):
            return convert(text)
    return TRUTH.get(text.strip().lower())


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return TRUTH.get(text.strip().lower(), math.nan)
