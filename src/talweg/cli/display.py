"""Text for the terminal. What comes from a user's file is never markup or a control code."""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from talweg.model.summary import FIGURE_NAMES

if TYPE_CHECKING:
    from talweg.files.roles import Dataset

_LISTED_COLUMNS, _LISTED_TARGETS = 60, 12
_VALUES_WIDTH = 48


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(*lines: str, err: bool = False) -> None:
    print("\n".join(map(printable, lines)), file=sys.stderr if err else sys.stdout, flush=True)


def say_json(document: Any) -> None:
    # JSON has no NaN or infinity, so a pass through the parser turns them into null.
    plain = json.loads(json.dumps(document), parse_constant=lambda _: None)
    print(json.dumps(plain, indent=2))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    for row in header, *rows:
        grid.add_row(*(Text(printable(_format(cell))) for cell in row))
    lines = Console(width=10_000).render_lines(grid, pad=False)
    return [f"  {''.join(segment.text for segment in line)}".rstrip() for line in lines]


def _format(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if 0.999 < value < 1 - 1e-12:  # Near 1, the digits that matter come late.
        return f"{value:.{2 - math.floor(math.log10(1 - value))}f}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dataset_lines(data: "Dataset") -> list[str]:
    """How each column was understood. Of many plain numbers, only the first are listed."""
    is_few = len(data.y.columns) <= _LISTED_TARGETS
    shown = {"input": _LISTED_COLUMNS, "target": _LISTED_TARGETS if is_few else 3}
    rows, seen = [], Counter[str]()
    for c in data.columns:
        seen[c.role] += c.kind == "number"
        if c.kind != "number" or seen[c.role] <= shown.get(c.role, math.inf):
            rows.append((c.name, c.role, c.kind, c.gaps or None, _shorten(c.values)))
    lines = table(("column", "role", "kind", "gaps", "values"), rows)
    for role, limit in shown.items():
        if seen[role] > limit:
            lines.append(f"  and {count(seen[role] - limit, f'more {role}')} of numbers")
    notes = [f"Note: {note}" for note in data.notes]
    return [*lines, "", *notes, f"Task: {data.task} ({data.task_reason})."]


def _shorten(text: str) -> str:
    return text if len(text) <= _VALUES_WIDTH else text[: _VALUES_WIDTH - 1] + "…"


def error_name(key: str) -> str:
    return "commonest class alone" if key == "majority" else FIGURE_NAMES[key]


def error_lines(errors: dict[str, Any], targets: Sequence[str]) -> list[str]:
    """A loss's figures for each target or, of many, for all together and for three of them."""
    keys = [key for key in (*FIGURE_NAMES, "majority") if key in errors]
    by_target = list((errors.get("targets") or {", ".join(targets): errors}).items())
    if len(by_target) > _LISTED_TARGETS:
        by_target.sort(key=lambda pair: -math.inf if pair[1].get("r2") is None else -pair[1]["r2"])
        ranks = {"best": 0, "median": len(by_target) // 2, "worst": -1}
        chosen = [(f"{rank}: {by_target[k][0]}", by_target[k][1]) for rank, k in ranks.items()]
        by_target = [(f"all {len(by_target):,}", errors), *chosen]
    rows = [(name, *map(values.get, keys)) for name, values in by_target]
    return table(("target", *map(error_name, keys)), rows)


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
