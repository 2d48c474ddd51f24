"""Text files: CSV with any usual separator, and columns lined up with spaces."""

import csv
import io
import statistics
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from talweg.files.layout import HEAD_ROWS, Row, find_layout
from talweg.files.names import is_unnamed
from talweg.files.numbers import is_number
from talweg.files.options import ReadOptions
from talweg.files.source import BATCH_CELLS, ROW

SPACE = " "  # stands for any run of spaces and tabs
_SEPARATORS = ("\t", ";", "|", ",", SPACE)  # a tie goes to the one that is rarer inside cells
_FIRST_BLOCK = 1 << 17  # characters; small, since types are first judged on it
_FEWEST_LINES = 50  # to look for the header in, however long they are
_BLOCK = 8 * BATCH_CELLS


class Delimited:
    row_word = "line"

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        self._path, self._options = path, options
        with self._open() as stream:
            lines = list(islice(stream, _FEWEST_LINES + (options.header_row or 0)))
            lines += stream.readlines(_FIRST_BLOCK)[: HEAD_ROWS - _FEWEST_LINES]
        self.separator = options.separator or max(_SEPARATORS, key=lambda s: _merit(lines, s))
        head = list(_split(lines, self.separator, strict=False))
        layout = find_layout(head, expected, options, self.row_word)
        self.names, self.has_header, self.notes = layout.names, layout.has_header, layout.notes
        self._first_line = layout.first_row

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        encoding = self._options.encoding
        try:
            with open(self._path, encoding=encoding) as stream:
                yield stream
        except UnicodeError:
            raise ValueError(
                f"it is not {encoding.removesuffix('-sig').upper()} text; name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16"
            ) from None

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        line, size = self._first_line, _FIRST_BLOCK
        with self._open() as stream:
            for _ in range(line - 1):
                stream.readline()
            while block := stream.read(size) + stream.readline():
                block = block if block.endswith("\n") else block + "\n"
                batch = self._read_regular(block, line, numbers)
                if batch is None:
                    batch, line = self._read_irregular(block, line, stream)
                else:
                    line += batch.height
                yield batch
                size = _BLOCK

    def _read_regular(self, block: str, line: int, numbers: Collection[str]) -> pl.DataFrame | None:
        """Polars is far quicker than the csv module, but only safe on strictly regular lines."""
        separator = self.separator
        if separator == SPACE:
            spaced = pl.Series([block]).str.replace_all(r"[ \t]{2,}|\t", " ")
            block = spaced.str.replace_all(r"(?m)^ | $", "").item()
        unquoted = block
        if '"' in block:
            s = pl.escape_regex(separator)
            cell = rf'(?:(?:"[^"\n]*")+|[^"\n{s}]*)'
            if not pl.Series([block]).str.contains(rf"\A(?:{cell}[{s}\n])*\z").item():
                return None
            unquoted = pl.Series([block]).str.replace_all('"[^"]*"', "").item()
        lines = _count("\n", block)
        if _count(separator, unquoted) != lines * (len(self.names) - 1):
            return None
        # The made-up header keeps Polars from taking the first bytes for a compressed stream's.
        text = (separator.join(map(str, range(len(self.names)))) + "\n" + block).encode()
        for floats in (numbers, ()):
            schema = {
                str(i): pl.Float64 if name in floats else pl.String
                for i, name in enumerate(self.names)
            }
            try:
                batch = pl.read_csv(text, separator=separator, schema=schema)
            except pl.exceptions.PolarsError:
                continue
            batch.columns = self.names
            return batch.with_row_index(ROW, line) if batch.height == lines else None
        return None

    def _read_irregular(self, block: str, line: int, rest: TextIO) -> tuple[pl.DataFrame, int]:
        """The block's rows and the next line's number. A quoted cell may run on into `rest`."""
        width, end = len(self.names), line + block.count("\n")
        numbers, rows = [], []
        for number, cells in _split(chain(io.StringIO(block), rest), self.separator, line):
            if number not in self._options.skip_rows and any(map(str.strip, cells)):
                self._check_width(number, cells)
                numbers.append(number)
                rows.append([*cells[:width], *[""] * (width - len(cells))])
            line = number + 1 + "".join(cells).count("\n")
            if line >= end:
                break
        columns = list(zip(*rows, strict=True)) or [()] * width
        batch = pl.DataFrame(columns, dict.fromkeys(self.names, pl.String), orient="col")
        return batch.insert_column(0, pl.Series(ROW, numbers, pl.get_index_type())), line

    def _check_width(self, number: int, cells: list[str]) -> None:
        width = len(self.names)
        is_short = len(cells) < width and not (
            self.has_header and all(map(is_unnamed, self.names[len(cells) :]))
        )
        if is_short or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"line {number} does not have {width} cells but {len(cells)}; correct it, "
                f"leave it out with --skip-rows {number}, or give the right --separator"
            )


def _count(character: str, text: str) -> int:
    """Ten times as fast as str.count."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord(character)))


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
    split: list[Row] = list(_split(lines[:HEAD_ROWS], separator, strict=False))
    rows = [cells for _, cells in split if len(cells) > 1 and not cells[0].startswith("#")]
    if separator == SPACE:  # not the spaces that pad another separator
        rows = [cells for cells in rows if not any(cell.endswith(_SEPARATORS) for cell in cells)]
    if len(rows) <= sum(bool(cells) and not cells[0].startswith("#") for _, cells in split) / 4:
        return 0, separator == ","
    width = statistics.mode(map(len, rows))
    rows = [cells for cells in rows if len(cells) == width]
    return len(rows), sum(is_number(cell.strip()) for cells in rows[-20:] for cell in cells[:50])
