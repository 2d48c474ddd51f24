"""Finding the header among the first rows of a text file or a sheet."""

import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from talweg.files import names
from talweg.files.numbers import is_number
from talweg.files.options import ReadOptions
from talweg.files.words import is_gap

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells
HEAD_ROWS = 200


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    first_row: int
    notes: list[str]


def find_layout(
    head: Sequence[Row], expected: Collection[str], options: ReadOptions, row_word: str
) -> Layout:
    """Tell titles, header and data apart. A row that holds `expected` names is the header."""
    rows: list[Row] = [(number, [cell.strip() for cell in cells]) for number, cells in head]
    rows = [row for row in rows if _filled(row) and row[0] not in options.skip_rows]
    if not rows:
        raise ValueError("there is no table in it")
    if options.header_row is None:
        top = _naming_row(rows, expected) or _first_full_row(rows)
        has_header = bool(_naming_row([top], expected)) or _looks_like_header(top, rows)
    elif options.header_row == 0:
        top, has_header = rows[0], False
    elif chosen := [row for row in rows if row[0] == options.header_row]:
        top, has_header = chosen[0], True
    else:
        raise ValueError(f"--header-row: {row_word} {options.header_row} is empty")

    body = rows[rows.index(top) + has_header :]
    if not body:
        raise ValueError("there are no data rows below the header")
    if _holds_units(body):
        number, cells = body[0]
        raise ValueError(
            f"{row_word} {number} ({names.listing([cell for cell in cells if cell])}) looks like "
            f"units or more of the header; leave it out with --skip-rows {number}, "
            "or choose the header with --header-row"
        )
    width = statistics.mode(len(cells) for _, cells in body)
    header = list(top[1]) if has_header else [""] * width
    if header[0] == "#" and len(header) == width + 1:
        del header[0]
    while len(header) > width and not header[-1]:
        header.pop()
    notes = []
    if top != rows[0]:
        notes.append(f"The table starts at {row_word} {top[0]}; what is above it is left out.")
    if not has_header:
        notes.append("No header found: the columns are called column_1, column_2 and so on.")
    return Layout(names.from_header(header), has_header, body[0][0], notes)


def _filled(row: Row) -> int:
    return sum(map(bool, row[1]))


def _is_value(cell: str) -> bool:
    return is_number(cell.strip("$€£%() ")) or bool(re.match(r"\d+[-/.]\d+[-/.]\d+", cell))


def _naming_row(rows: Sequence[Row], expected: Collection[str]) -> Row | None:
    parts = {part for name in expected for part in (name, *name.split(","))}
    keys = {names.key(part) for part in parts if part.strip() and not is_number(part.strip())}
    hits = [len(keys.intersection(map(names.key, cells))) for _, cells in rows]
    hit, row = max(zip(hits, rows, strict=True), key=lambda pair: (pair[0], _filled(pair[1])))
    return row if hit else None


def _first_full_row(rows: Sequence[Row]) -> Row:
    """The first row that is not a title. One that starts with a value is data, however sparse."""
    usual = statistics.median_high(map(_filled, rows))
    width = statistics.mode(len(cells) for _, cells in reversed(rows))

    comments = list(takewhile(lambda row: row[1][0].startswith("#"), rows))

    def is_title(row: Row) -> bool:
        cells = [cell for cell in row[1] if cell]
        if _is_value(cells[0]):
            return False
        may_name = [row] == comments[-1:] and 0 <= len(row[1]) - width <= 1
        return (row in comments and not may_name) or len(cells) <= usual / 2

    return next((row for row in rows if not is_title(row)), rows[0])


def _above_values(cells: Sequence[str], below: Sequence[Row]) -> list[str]:
    """Those of `cells` that stand above columns of numbers or dates."""

    def holds_values(i: int) -> bool:
        column = [row[i] for _, row in below[:20] if i < len(row) and not is_gap(row[i])]
        return sum(map(_is_value, column)) > len(column) / 2

    return [cell for i, cell in enumerate(cells) if cell and holds_values(i)]


def _looks_like_header(top: Row, rows: Sequence[Row]) -> bool:
    cells, below = top[1], rows[rows.index(top) + 1 :]
    counting = [cell for cell in cells if cell]
    if len(counting) > 2 and counting == [str(i) for i in range(len(counting))]:
        return True  # as pandas names the columns of an array
    if telling := [cell for cell in _above_values(cells, below) if not is_gap(cell)]:
        return sum(map(_is_value, telling)) < len(telling) / 2
    recurs = any(a and a == b for _, row in below for a, b in zip(cells, row, strict=False))
    return not recurs and not any(map(_is_value, cells))


def _holds_units(body: Sequence[Row]) -> bool:
    cells = body[0][1]
    if any(map(_is_value, cells)):
        return False
    marks = _above_values(cells, body[1:])
    return bool(marks) and (set(cells) <= {"", "-"} or not all(map(is_gap, marks)))
