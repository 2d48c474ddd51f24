"""Polars is far quicker than the csv module, but only safe on strictly regular lines."""

from typing import Any

import numpy as np
import polars as pl

from talweg.files.source import NO_FLOATS, Floats

_QUOTE, _NEWLINE = b'"\n'


def read_regular(
    block: str, names: list[str], separator: str, floats: Floats
) -> pl.DataFrame | None:
    """A row for each line of the block. None unless each line has just one cell for each name."""
    # The made-up header keeps Polars from taking the first bytes for a compressed stream's.
    header = separator.join(map(str, range(len(names))))
    text = f"{header}\n{block}".encode()
    characters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(characters == _QUOTE) if b'"' in text else np.empty(0, np.intp)
    if not _enclose_whole_cells(characters, quotes, separator):
        return None
    batch = _read_csv(text, names, separator, floats) if floats.gap_words else None
    if batch is None:
        batch = _read_csv(text, names, separator, NO_FLOATS)
    if batch is None or batch.height != np.count_nonzero(characters == _NEWLINE) - 1:
        return None
    if batch[:, -1].has_nulls():  # Polars fills a short row with gaps.
        separators = np.flatnonzero(characters == ord(separator))
        quoted = np.diff(np.searchsorted(separators, quotes))[::2].sum()
        if len(separators) - quoted != (batch.height + 1) * (len(names) - 1):
            return None
    return batch


def _enclose_whole_cells(characters: Any, quotes: Any, separator: str) -> bool:
    """Whether each quote begins or ends a cell, or is doubled inside one."""
    outside = np.append(characters[quotes[::2] - 1], characters[quotes[1::2] + 1])
    fits = (outside == ord(separator)) | (outside == _NEWLINE) | (outside == _QUOTE)
    return len(quotes) % 2 == 0 and bool(fits.all())


def _read_csv(text: bytes, names: list[str], separator: str, floats: Floats) -> pl.DataFrame | None:
    numbered = {str(i): floats.gap_words.get(name) for i, name in enumerate(names)}
    # Polars would take a thousands point for a decimal one, so points are hidden from it.
    hides_points = floats.has_decimal_comma and b"." in text
    if hides_points and b"\1" in text:
        return None
    try:
        batch = pl.read_csv(
            text.replace(b".", b"\1") if hides_points else text,
            separator=separator,
            schema={i: pl.String if word is None else pl.Float64 for i, word in numbered.items()},
            null_values={i: word for i, word in numbered.items() if word} or None,
            decimal_comma=floats.has_decimal_comma,
        )
    except pl.exceptions.PolarsError:
        return None
    if hides_points:
        batch = batch.with_columns(pl.col(pl.String).str.replace_all("\1", ".", literal=True))
    batch.columns = names
    return batch
