"""Text files: CSV with any usual separator, and columns lined up with spaces."""

import csv
import io
import statistics
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from talweg.data.kinds import is_number
from talweg.files.layout import HEAD_ROWS, Row, find_layout, is_comment
from talweg.files.names import is_unnamed
from talweg.files.options import ReadOptions
from talweg.files.regular import read_regular
from talweg.files.source import BATCH_CELLS, NO_FLOATS, ROW, Floats, as_ranges
from talweg.files.text import open_text
from talweg.limits import check_limit

SPACE = " "  # stands for any run of spaces and tabs
_SEPARATORS = ("\t", ";", "|", ",", SPACE)  # a tie goes to the one that is rarer inside cells
_FIRST_BLOCK = 1 << 17  # characters; small, since types are first judged on it
_FEWEST_LINES = 50  # The header is looked for in so many lines, however long they are.
_BLOCK = 8 * BATCH_CELLS


class Delimited:
    row_word = "line"

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        self._path, self._options = path, options
        with open_text(self._path, self._options.encoding) as stream:
            comments, first, lines = _read_head(stream, options.header_row)
        if lines:  # Splitting so many cells would take long, only to refuse them.
            check_limit("columns", max(map(lines[len(lines) // 2].count, _SEPARATORS[:-1])))
        judged = lines or [line.lstrip("#") for _, line in comments]
        self.separator = options.separator or max(_SEPARATORS, key=lambda s: _merit(judged, s))
        self._is_spaced = self.separator == SPACE
        # A comment is split by itself, since a quote in it need not be closed.
        head = [(n, next(_split([line], self.separator, strict=False))[1]) for n, line in comments]
        head += _split(lines, self.separator, first, strict=False)
        layout = find_layout(head, expected, options, self.row_word, self._is_spaced)
        self.names, self.has_header, self.notes = layout.names, layout.has_header, layout.notes
        self._first_line, self._stray = layout.first_row, [self.names[i] for i in layout.stray]
        # Loggers name a last column for remarks, and end each row before it. Between spaces,
        # more names than cells would rather mean that some name has two words.
        self._width = len(self.names)
        if not self._is_spaced and 1 < layout.width < self._width:
            self._width = layout.width

    @contextmanager
    def _open_at_data(self) -> Iterator[TextIO]:
        with open_text(self._path, self._options.encoding) as stream:
            deque(islice(stream, self._first_line - 1), maxlen=0)
            yield stream

    def batches(self, floats: Floats = NO_FLOATS) -> Iterator[pl.DataFrame]:
        line, size = self._first_line, _FIRST_BLOCK
        with self._open_at_data() as stream:
            while block := stream.read(size) + stream.readline():
                block = block if block.endswith("\n") else block + "\n"
                batch = self._read_regular(block, line, floats)
                if batch is None:
                    batch, line = self._read_irregular(block, line, stream)
                else:
                    line += batch.height
                for name in (*self._stray, *self.names[batch.width - 1 :]):
                    batch = batch.with_columns(pl.lit(None, pl.String).alias(name))
                yield batch
                size = _BLOCK

    def _read_regular(self, block: str, line: int, floats: Floats) -> pl.DataFrame | None:
        """The block's rows, unless it has a comment or an irregular line."""
        separator, names = self.separator, self.names[: self._width]
        if self._is_spaced:
            spaced = pl.Series([block]).str.replace_all(r"[ \t]{2,}|\t", " ")
            block = spaced.str.replace_all(r"(?m)^ | $", "").item()
        if "#" in block and any(f"\n#{mark}" in "\n" + block for mark in " #\t\n"):
            return None
        batch = read_regular(block, names, separator, floats)
        return None if batch is None else batch.with_row_index(ROW, line)

    def _read_irregular(self, block: str, line: int, rest: TextIO) -> tuple[pl.DataFrame, int]:
        """The block's rows and the next line's number. A quoted cell may run on into `rest`."""
        width, end = len(self.names), line + block.count("\n")
        numbers, rows = [], []
        for number, cells in _split(chain(io.StringIO(block), rest), self.separator, line):
            if self._is_data(number, cells):
                if not self._fits(cells):
                    raise self._width_error(number, cells)
                numbers.append(number)
                rows.append([*cells[:width], *[""] * (width - len(cells))])
            line = number + 1 + "".join(cells).count("\n")
            if line >= end:
                break
        columns = list(zip(*rows, strict=True)) or [()] * width
        batch = pl.DataFrame(columns, dict.fromkeys(self.names, pl.String), orient="col")
        return batch.insert_column(0, pl.Series(ROW, numbers, pl.get_index_type())), line

    def _is_data(self, number: int, cells: list[str]) -> bool:
        if number in self._options.skip_rows or not "".join(cells).replace(",", "").strip():
            return False
        return not is_comment(cells, len(cells) if self._fits(cells) else 0, self._is_spaced)

    def _fits(self, cells: list[str]) -> bool:
        lacking = self.names[len(cells) : self._width]
        is_short = lacking and not (self.has_header and all(map(is_unnamed, lacking)))
        return not (is_short or "".join(cells[len(self.names) :]).replace(",", "").strip())

    def _width_error(self, number: int, cells: list[str]) -> ValueError:
        """It names all such lines at once, so that its advice need be followed only once."""
        faulty, n_rows = [], 0
        with self._open_at_data() as stream:
            for row in _split(stream, self.separator, self._first_line, strict=False):
                n_rows += (is_data := self._is_data(*row))
                if is_data and not self._fits(row[1]):
                    faulty.append(row[0])
        others = f", and {len(faulty) - 1:,} more are wrong too" if len(faulty) > 1 else ""
        advice = "correct the file, or give the right --separator or --header-row"
        if 2 * len(faulty) <= n_rows and (ranges := as_ranges(faulty)):
            advice = f"correct that, or leave it out with --skip-rows {ranges}"
        return ValueError(
            f"line {number} does not have {self._width} cells but {len(cells)}{others}; {advice}"
        )


def _read_head(
    stream: TextIO, header_row: int | None
) -> tuple[list[tuple[int, str]], int, list[str]]:
    """The last comments at the top, numbered; the next line's number; and lines from there."""
    comments, lines, number = deque[tuple[int, str]](maxlen=HEAD_ROWS), [], 1
    for number, line in enumerate(stream, 1):
        if line.strip() and not line.lstrip().startswith("#"):
            lines = [line, *islice(stream, _FEWEST_LINES + (header_row or 0))]
            lines += stream.readlines(_FIRST_BLOCK)[: HEAD_ROWS - _FEWEST_LINES]
            break
        comments.append((number, line))
    if not lines and number > HEAD_ROWS:  # Every row starts with a label such as #12.
        stream.seek(0)
        return [], 1, list(islice(stream, HEAD_ROWS))
    return list(comments), number, lines


def _split(
    lines: Iterable[str], separator: str, first: int = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of the line on which it starts."""
    if separator == SPACE:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    number = first
    try:
        for cells in reader:
            if ended and strict:
                raise csv.Error
            yield number, cells
            number = first + reader.line_num
    except csv.Error:
        if strict:
            raise ValueError(f"a quote that opens on line {number} is never closed") from None


def _merit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many rows the separator cuts to one width, then how many numbers it sets free."""
    if not any(separator in line or (separator == SPACE and "\t" in line) for line in lines):
        return 0, separator == ","
    split: list[Row] = list(_split(lines[:HEAD_ROWS], separator, strict=False))
    rows = [cells for _, cells in split if len(cells) > 1 and not cells[0].startswith("#")]
    if separator == SPACE:  # Spaces that only pad another separator do not count.
        rows = [cells for cells in rows if not any(cell.endswith(_SEPARATORS) for cell in cells)]
    if len(rows) <= sum(bool(cells) and not cells[0].startswith("#") for _, cells in split) / 4:
        return 0, separator == ","
    width = statistics.mode(map(len, rows))
    rows = [cells for cells in rows if len(cells) == width]
    return len(rows), sum(is_number(cell.strip()) for cells in rows[-20:] for cell in cells[:50])
