"""A file as the inputs, targets, weights, groups and times of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from talweg.data.cells import Kind
from talweg.files import words
from talweg.files.names import listing
from talweg.files.options import ReadOptions, Roles, Task
from talweg.files.reader import Reader, blaming, open_file
from talweg.files.runs import style_of
from talweg.files.source import ROW
from talweg.files.task import choose_task
from talweg.model.summary import FileStyle

_LISTED_ROWS = 20


@dataclass(frozen=True)
class Understood:
    """How one column was read, for the user to check."""

    name: str
    role: str
    kind: str | None = None
    values: str = ""
    gaps: int = 0


@dataclass(frozen=True)
class Dataset:
    """`X` and `y` are Polars data frames, or Dask's on a cluster."""

    X: Any
    y: Any  # numbers, or one column of class labels as the file writes them
    task: Task
    task_reason: str
    rows: dict[str, Any]  # any of sample_weight, groups and time, as training takes them
    columns: list[Understood]
    notes: list[str]
    roles: Roles  # under the file's own names
    options: ReadOptions
    lines: pl.Series | None = None  # each row's number in the file; its name says "line" or "row"
    style: FileStyle | None = None

    def where(self, rows: Sequence[int]) -> str:
        """The file's numbers for rows of `X`, which count from 0."""
        word = "data row" if self.lines is None else self.lines.name
        numbers = [
            row + 1 if self.lines is None else self.lines[row] for row in rows[:_LISTED_ROWS]
        ]
        more = f" and {len(rows) - len(numbers):,} more" if len(rows) > len(numbers) else ""
        return f"{word}{'s' * (len(rows) > 1)} {', '.join(map(str, numbers))}{more}"


def read_dataset(path: Path, roles: Roles, options: ReadOptions | None = None) -> Dataset:
    with blaming(path):
        return to_dataset(open_file(path, roles.named(), options), roles)


def to_dataset(table: Reader, roles: Roles, is_sample: bool = False) -> Dataset:
    """A sample cannot show that a column is constant, or which spelling is rare: both stay."""
    return _Assembly(table, _resolve(table, roles), is_sample).dataset()


def drop_unlabelled(rows: pl.DataFrame, targets: list[str], notes: list[str]) -> pl.DataFrame:
    """The rows that have a target. `notes` gets a count of the others."""
    labelled = rows.filter(pl.any_horizontal(rows[name].is_not_null() for name in targets))
    if empty := [name for name in targets if not labelled[name].count()]:
        raise ValueError(f"no row has a value for {listing(empty)}")
    if labelled.height < rows.height:
        notes.append(f"Rows without a target are left out: {rows.height - labelled.height:,}.")
    return labelled


def as_floats(values: pl.Series) -> pl.Series:
    """Numbers, flags or times, as a regressor's targets. A time counts in seconds."""
    return values.to_physical() / 1e6 if values.dtype == pl.Duration else values.cast(pl.Float64)


def _resolve(table: Reader, roles: Roles) -> Roles:
    """The same roles under the file's own names."""

    def several(wanted: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in wanted for name in table.names.select(each)))

    def one(wanted: str | None) -> str | None:
        return None if wanted is None else table.names.find(wanted)

    if not roles.targets:
        raise ValueError(f"name the column to predict with --target: {listing(table.columns)}")
    roles = Roles(
        targets=several(roles.targets),
        ignore=several(roles.ignore),
        categorical=several(roles.categorical),
        use=several(roles.use),
        weight=one(roles.weight),
        group=one(roles.group),
        time=one(roles.time),
        task=roles.task,
    )
    for name in roles.targets:
        if name in (*roles.ignore, *roles.use, roles.weight, roles.group):
            raise ValueError(f"{name!r} is a target, and cannot have another role")
    return roles


class _Assembly:
    def __init__(self, table: Reader, roles: Roles, is_sample: bool) -> None:
        self.table, self.roles, self.is_sample = table, roles, is_sample
        table.required = {*roles.targets, roles.weight or "", roles.time or ""}
        self.helpers = {roles.weight: "weight", roles.group: "group", roles.time: "time order"}
        wanted = [n for n in table.columns if n not in roles.ignore or n in self.helpers]
        self.labels = {*roles.categorical, *filter(None, [roles.group])}
        classes = filter(self.may_be_classes, roles.targets)
        self.cells = table.all_cells(wanted, verbatim={*classes, *self.labels})
        self.understood = {name: Understood(name, "ignored") for name in table.columns}
        self.notes = table.notes

    def may_be_classes(self, target: str) -> bool:
        if self.roles.task or len(self.roles.targets) > 1:
            return self.roles.task == "classification"
        return not self.table.head[target].cast(pl.String).str.contains(r"[.,]\d*[1-9]").any()

    def dataset(self) -> Dataset:
        roles = self.roles
        task, reason = self.task()
        targets = list(roles.targets)
        cells = self.cells.with_columns(self.target(name, task) for name in targets)
        self.cells = drop_unlabelled(cells, targets, self.notes)
        y = self.cells[targets]
        helpers = {"sample_weight": roles.weight, "groups": roles.group, "time": roles.time}
        rows = {key: self.helper(name) for key, name in helpers.items() if name}
        X = self.inputs()
        columns, lines = list(self.understood.values()), self.cells[ROW].alias(self.table.row_word)
        flags = [c.name for c in columns if (c.role, c.kind) == ("input", "boolean")]
        constants = [c.name for c in columns if c.role == "left out: constant"]
        style = style_of(self.table, flags, constants)
        return Dataset(
            X, y, task, reason, rows, columns, self.notes, roles, self.table.options, lines, style
        )

    def target(self, name: str, task: Task) -> pl.Series:
        if task == "classification":
            return self.column(name, "target", "text")
        is_time = self.table.kind(self.cells, name) == "time"
        return as_floats(self.column(name, "target", "time" if is_time else "number"))

    def task(self) -> tuple[Task, str]:
        task, targets = self.roles.task, self.roles.targets
        if task is None and self.labels.intersection(targets):
            task = "classification"
        if len(targets) > 1:
            if task == "classification":
                return task, "each target is a label that a row has or lacks"
            return "regression", "there are several targets"
        if task:
            return task, "as asked"
        written = self.cells[targets[0]]
        kind = self.table.kind(self.cells, written.name)
        if kind == "date":
            raise ValueError(f"the target {written.name!r} holds dates; give it as a number")
        return choose_task(self.table.convert(self.cells, written.name, kind), written)

    def inputs(self) -> pl.DataFrame:
        roles, inputs = self.roles, []
        for name in self.table.columns:
            if name in (*roles.targets, *roles.ignore) or (
                name in self.helpers and name not in roles.use
            ):
                continue
            values = self.column(name, "input")
            if not self.is_sample and all(
                v.eq_missing(v[0]).all() for v in (values.head(9), values)
            ):
                why = "empty" if values.has_nulls() else "constant"
                self.understood[name] = Understood(name, f"left out: {why}")
            else:
                is_declared = name in self.labels or self.cells[name].dtype in (
                    pl.Categorical,
                    pl.Enum,
                )
                inputs.append(values.cast(pl.Categorical) if is_declared else values)
        if not inputs:
            raise ValueError("no column is left to predict from")
        return pl.DataFrame(inputs)

    def helper(self, name: str) -> pl.Series:
        role = self.helpers[name]
        values = self.column(name, role, "number" if role == "weight" else None)
        if name == self.roles.time and values.dtype == pl.String and name not in self.labels:
            raise ValueError(f"--time needs dates or numbers, but {name!r} holds text")
        faulty = values.is_null() | (values < 0 if role == "weight" else False)
        if faulty.any():
            row = self.table.where(self.cells[ROW].filter(faulty)[0])
            need = "a weight of zero or more" if role == "weight" else "a value"
            raise ValueError(f"{row}, column {name!r}: every row needs {need}")
        return values

    def column(self, name: str, role: str, kind: Kind | None = None) -> pl.Series:
        kind = kind or ("text" if name in self.labels else self.table.kind(self.cells, name))
        values = self.table.convert(self.cells, name, kind)
        if role == "target" and kind == "text" and self.table.kind(self.cells, name) == "number":
            values = words.trimmed(
                values, self.table.options, is_text=False
            )  # among codes, "-" is no class
        if kind != "text":
            shown = "boolean" if values.dtype == pl.Boolean else kind
            self.understood[name] = Understood(
                name, role, shown, _range(values), values.null_count()
            )
            return values
        levels = values.unique().drop_nulls()
        may_respell = role != "group" and not self.is_sample
        if usual := words.variant_spellings(values, levels) if may_respell else {}:
            values = values.replace(usual)
            rare, common = next(iter(usual.items()))
            others = f", and {len(usual) - 1} more likewise" if len(usual) > 1 else ""
            self.notes.append(f"In {name!r}, {rare!r} is read as {common!r}{others}.")
        levels = levels.filter(~levels.is_in(list(usual))).sort()
        if "NA" in levels and "NA" not in self.table.options.not_missing:
            self.notes.append(
                f"In {name!r}, NA is a code like the others; --missing NA makes it a gap."
            )
        listed = f"{levels.len():,} levels: {', '.join(levels.head(4))}" + "…" * (levels.len() > 4)
        self.understood[name] = Understood(
            name, role, kind, listed * bool(len(levels)), values.null_count()
        )
        return values


def _range(values: pl.Series) -> str:
    if not values.count() or values.dtype == pl.Boolean:
        return ""
    form = (
        ".6g" if values.dtype == pl.Float64 else "" if values.dtype == pl.Duration else "%Y-%m-%d"
    )
    return f"{values.min():{form}} to {values.max():{form}}"  # type: ignore[str-bytes-safe]
