"""Text for the terminal. What comes from a user's file is never markup or a control code."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from talweg.files.roles import Dataset

_LISTED_COLUMNS = 60
_VALUES_WIDTH = 48
_METRICS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "accuracy": "accuracy",
    "log_loss": "log-loss",
    "auc": "AUC",
}


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(*lines: str, err: bool = False) -> None:
    print("\n".join(map(_printable, lines)), file=sys.stderr if err else sys.stdout, flush=True)


def say_json(document: Any) -> None:
    # JSON has no NaN or infinity, so a pass through the parser turns them into null.
    plain = json.loads(json.dumps(document), parse_constant=lambda _: None)
    print(json.dumps(plain, indent=2))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    from rich.cells import cell_len

    cells = [[_printable(_format(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        for row in cells
    )
    return [("  " + "  ".join(row)).rstrip() for row in padded]


def _format(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if 0.999 < value < 1 - 1e-12:  # how close it comes is the news
        return f"{value:.{2 - math.floor(math.log10(1 - value))}f}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dataset_lines(data: "Dataset") -> list[str]:
    """How each column was understood. A wide table lists only its first plain numbers."""
    listed = [
        column
        for position, column in enumerate(data.columns)
        if position < _LISTED_COLUMNS or (column.role, column.kind) != ("input", "number")
    ]
    rows = [(c.name, c.role, c.kind, c.gaps or None, _shorten(c.values)) for c in listed]
    lines = table(("column", "role", "kind", "gaps", "values"), rows)
    if unlisted := len(data.columns) - len(listed):
        lines.append(f"  and {count(unlisted, 'more input')} of numbers")
    notes = [f"Note: {note}" for note in data.notes]
    return [*lines, "", *notes, f"Task: {data.task} ({data.task_reason})."]


def _shorten(text: str) -> str:
    return text if len(text) <= _VALUES_WIDTH else text[: _VALUES_WIDTH - 1] + "…"


def error_lines(errors: dict[str, Any], targets: Sequence[str]) -> list[str]:
    """The result of `metrics.measure`, with a row for each target."""
    keys = [key for key in _METRICS if key in errors]
    by_target = errors.get("targets") or {targets[0]: errors}
    rows = [(name, *(values[key] for key in keys)) for name, values in by_target.items()]
    return table(("target", *map(_METRICS.__getitem__, keys)), rows)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """A function that takes the share of the work done; None unless someone is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    parts = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    with progress.Progress(label, *parts, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
