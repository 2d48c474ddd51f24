"""Finding the header among the first rows of a text file or a sheet."""

import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from talweg.data.cells import is_gap
from talweg.data.kinds import is_number
from talweg.files import names
from talweg.files.options import ReadOptions

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells
HEAD_ROWS = 200
_DIGITS = "0123456789.,+-"


@dataclass(frozen=True)
class Layout:
    names: list[str]
    has_header: bool
    first_row: int
    notes: list[str]
    width: int  # the number of cells in most rows
    stray: list[int]  # columns headed by nothing but commas, which a spreadsheet left behind


def find_layout(
    head: Sequence[Row],
    expected: Collection[str],
    options: ReadOptions,
    row_word: str,
    is_spaced: bool = False,
) -> Layout:
    """Tell titles, header and data apart. A row that holds `expected` names is the header.

    `is_spaced` says that cells lie between spaces, so that any word makes a cell.
    """
    rows: list[Row] = [(number, [cell.strip() for cell in cells]) for number, cells in head]
    rows = [row for row in rows if _filled(row) and row[0] not in options.skip_rows]
    if not rows:
        raise ValueError("there is no table in it")
    first_row, rows = rows[0][0], _without_comments(rows, expected, options.header_row, is_spaced)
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
    first_cells = [cells[0] for _, cells in body]
    if len(header) == width - 1 and first_cells == [str(i + 1) for i in range(len(body))]:
        header.insert(0, "")  # R writes no name above its row numbers.
    stray = [i for i, cell in enumerate(header) if set(cell) == {","}]
    notes = []
    if top[0] != first_row:
        notes.append(f"The table starts at {row_word} {top[0]}; what is above it is left out.")
    if not has_header:
        notes.append("No header found: the columns are called column_1, column_2 and so on.")
    return Layout(names.from_header(header), has_header, body[0][0], notes, width, stray)


def is_comment(cells: Sequence[str], width: int, is_spaced: bool) -> bool:
    """Whether a row starts with a # that is neither a spreadsheet's error nor part of a label."""
    first = cells[0].lstrip() if cells else ""
    if not first.startswith("#") or is_gap(first):
        return False
    if len(cells) != width or (is_spaced and not first.strip("#")):
        return True
    return first[1:2] in " #" and not any(map(_is_value, cells[1:]))


def _without_comments(
    rows: list[Row], expected: Collection[str], header_row: int | None, is_spaced: bool
) -> list[Row]:
    """Of the comments, only one stays: the one that names the columns, if no other row does."""
    plain = [row for row in rows if not row[1][0].startswith("#")] or rows
    width = statistics.mode(len(cells) for _, cells in reversed(plain))

    def is_kept(number: int, cells: Sequence[str]) -> bool:
        if not cells[0].startswith("#"):
            return True
        # Below the header, a row such as #12,3,4 is data even if it lacks the last cells.
        may_be_short = number > plain[0][0] and not is_spaced and any(map(_is_value, cells[1:]))
        return not is_comment(cells, len(cells) if may_be_short else width, is_spaced)

    kept = [row for row in rows if row[0] == header_row or is_kept(*row)]
    if header_row is not None or not kept or _naming_row(kept, expected):
        return kept or rows
    above = [row for row in rows if row[0] < kept[0][0]]

    def fits(row: Row) -> bool:
        is_marked = not row[1][0].strip("#")
        counts = {len(row[1]) - is_marked} if is_spaced else {len(row[1]), len(row[1]) - is_marked}
        return width in counts

    header = _naming_row([row for row in reversed(above) if fits(row)], expected)
    if header is None and above and fits(above[-1]) and not _looks_like_header(kept[0], kept):
        header = above[-1]
    if header is not None and is_spaced and not header[1][0].strip("#"):
        header = header[0], header[1][1:]
    return kept if header is None else [header, *kept]


def _filled(row: Row) -> int:
    return sum(map(bool, row[1]))


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(re.match(r"\d+[-/.]\d+[-/.]\d+", cell))


def _naming_row(rows: Sequence[Row], expected: Collection[str]) -> Row | None:
    parts = {part for name in expected for part in (name, *name.split(","))}
    keys = {names.key(part) for part in parts if part.strip() and not is_number(part.strip())}
    cells = {cell for row in rows for cell in row[1] if cell.strip(_DIGITS)}
    named = {cell: key for cell in cells if (key := names.key(cell)) in keys}
    hits = [row for row in rows if not named.keys().isdisjoint(row[1])]
    return max(
        hits, key=lambda r: (len(set(map(named.get, r[1])) - {None}), _filled(r)), default=None
    )


def _first_full_row(rows: Sequence[Row]) -> Row:
    """The first row that is not a title. One that starts with a value is data, however sparse."""
    usual = statistics.median_high(map(_filled, rows))

    def is_title(row: Row) -> bool:
        cells = [cell for cell in row[1] if cell]
        return not _is_value(cells[0]) and len(cells) <= usual / 2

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
