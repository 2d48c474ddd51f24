"""Spreadsheets: one sheet of an .xlsx, .xls or .ods file."""

from collections.abc import Collection, Iterator
from pathlib import Path

import fastexcel
import polars as pl

from talweg.files.layout import HEAD_ROWS, find_layout
from talweg.files.names import Names, key, listing
from talweg.files.options import ReadOptions
from talweg.files.source import NO_FLOATS, ROW, Floats


class Workbook:
    row_word = "row"
    separator = None

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        try:
            book = fastexcel.read_excel(path.read_bytes())
            sheet = _choose_sheet(book, expected, options.sheet)
            cells = _read_cells(book, sheet)
        except fastexcel.FastExcelError:
            raise ValueError("it is not a workbook, or it is damaged or locked") from None
        head = cells.head(HEAD_ROWS + (options.header_row or 0)).fill_null("").rows()
        layout = find_layout(list(enumerate(head, 1)), expected, options, self.row_word)
        self.names, self.has_header, self.notes = layout.names, layout.has_header, layout.notes
        if len(book.sheet_names) > 1 and options.sheet is None:
            self.notes.insert(0, f"Read the sheet {sheet!r}; --sheet chooses another.")
        cells.columns = self.names
        self._cells = cells.with_row_index(ROW, 1).slice(layout.first_row - 1)

    def batches(self, floats: Floats = NO_FLOATS) -> Iterator[pl.DataFrame]:
        yield self._cells


def _choose_sheet(book: fastexcel.ExcelReader, expected: Collection[str], name: str | None) -> str:
    """The sheet asked for; else the only one with the expected columns, or with anything."""
    sheets = book.sheet_names
    if name is not None:
        for sheet in sheets:
            if key(sheet) == key(name):
                return sheet
        if name.isdecimal() and 1 <= int(name) <= len(sheets):
            return sheets[int(name) - 1]
        raise ValueError(f"no sheet {name!r}; the sheets are {listing(sheets)}")
    if len(sheets) == 1:
        return sheets[0]
    hits = {}
    for sheet in sheets:
        head = book.load_sheet(sheet, header_row=None, dtypes="string").to_polars().head(HEAD_ROWS)
        cells = Names([cell for row in head.rows() for cell in row if cell])
        hits[sheet] = (sum(name in cells for name in expected), head.height > 0)
    best = [sheet for sheet in sheets if hits[sheet] == max(hits.values())]
    if len(best) > 1:
        raise ValueError(f"the table could be on any of {listing(best)}; choose one with --sheet")
    return best[0]


def _read_cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Every cell as text. The reader's own text keeps nine decimals, so that 1e-12 becomes 0."""
    text, floats = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    return pl.DataFrame(
        exact.cast(pl.String).zip_with(
            (shown.cast(pl.Float64, strict=False) != exact).fill_null(False), shown
        )
        for shown, exact in zip(text, floats, strict=True)
    )
