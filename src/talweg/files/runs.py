"""New runs as lines that can be appended to the file that a model was fitted on."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from talweg.data.cells import TRUTH
from talweg.data.forms import as_text
from talweg.data.schema import Schema
from talweg.files.reader import Reader, open_file
from talweg.files.writing import write_csv
from talweg.model.summary import FileStyle


def style_of(table: Reader, flags: Sequence[str], constants: Sequence[str]) -> FileStyle:
    """`flags` are the inputs that are true or false, and `constants` those that never changed."""
    words = {}
    for name in flags:
        found = table.head[name].cast(pl.String).drop_nulls().str.strip_chars().unique().sort()
        written = {TRUTH[word.lower()]: word for word in found if word.lower() in TRUTH}
        words[name] = [written.get(0, "false"), written.get(1, "true")]
    return FileStyle(
        columns=list(table.columns),
        has_header=table.has_header,
        separator=table.separator or ",",
        decimal_comma=bool(table.separator) and table.decimal == "comma",
        encoding=table.options.encoding or "utf-8",
        words=words,
        constants={name: table.head[name].cast(pl.String)[0] for name in constants},
    )


def plain_style(schema: Schema) -> FileStyle:
    names = [column.name for column in schema.columns]
    return FileStyle(
        columns=list(dict.fromkeys([*names, *schema.targets])),
        has_header=True,
        separator=",",
        decimal_comma=False,
        encoding="utf-8",
        words={},
        constants={},
    )


def runs_as_csv(inputs: dict[str, list[Any]], style: FileStyle) -> bytes:
    """The columns that are no inputs are left for the user to fill in."""
    count, stream = len(next(iter(inputs.values()))), io.BytesIO()
    cells = {name: [style["constants"].get(name)] * count for name in style["columns"]}
    for name, values in inputs.items():
        cells[name] = [as_cell(v, style["words"].get(name), style["decimal_comma"]) for v in values]
    table, separator = pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), style["separator"]
    gap = "NaN" if separator == " " else ""  # Between spaces, an empty cell would not show.
    write_csv([table], stream, style["has_header"], separator=separator, null_value=gap)
    return stream.getvalue().decode().encode(style["encoding"])


def as_cell(value: Any, words: Sequence[str] | None = None, decimal_comma: bool = False) -> Any:
    """`words` are those for false and true."""
    if not isinstance(value, int | float):
        return as_text(value)
    if words and value in (0, 1):
        return words[int(value)]
    return as_text(value).replace(".", "," if decimal_comma else ".")


def holds_results(path: Path, targets: Sequence[str]) -> bool:
    """Whether there is a table at `path` in which some run has a result."""
    if not path.is_file():
        return False
    lines = path.read_bytes().count(b"\n") if path.stat().st_size < 2**20 else 2
    try:
        table = open_file(path, targets)
        found = [table.names.named(name) for name in targets if name in table.names]
        cells = table.head.select(pl.col(found).cast(pl.String).str.strip_chars())
        return any((column.is_not_null() & ~column.is_in(["", "NaN"])).any() for column in cells)
    except (ValueError, pl.exceptions.PolarsError):
        return lines > 1  # It may be the data, in an encoding or a layout that needs options.
