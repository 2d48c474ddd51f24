"""A file as the inputs, targets, weights, groups and times of a fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from talweg.files import hints, words
from talweg.files.kinds import Kind
from talweg.files.names import listing
from talweg.files.options import ReadOptions, Roles, Task
from talweg.files.source import ROW
from talweg.files.table import Table, blaming, open_table


@dataclass(frozen=True)
class Understood:
    """How one column was read, for the user to check."""

    name: str
    role: str
    kind: Kind | None = None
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


def read_dataset(path: Path, roles: Roles, options: ReadOptions | None = None) -> Dataset:
    with blaming(path):
        return to_dataset(open_table(path, roles.named(), options), roles)


def to_dataset(table: Table, roles: Roles, is_sample: bool = False) -> Dataset:
    """A sample cannot show that a column is constant, or which spelling is rare: both stay."""
    return _Reader(table, _resolve(table, roles), is_sample).dataset()


def drop_unlabelled(rows: pl.DataFrame, targets: list[str], notes: list[str]) -> pl.DataFrame:
    """The rows that have every target. `notes` gets a count of the others."""
    labelled = rows.filter(pl.all_horizontal(rows[name].is_not_null() for name in targets))
    if labelled.is_empty():
        raise ValueError(f"no row has a value for {listing(targets)}")
    if labelled.height < rows.height:
        notes.append(f"Rows without a target are left out: {rows.height - labelled.height:,}.")
    return labelled


def _resolve(table: Table, roles: Roles) -> Roles:
    """The same roles under the file's own names."""

    def several(wanted: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in wanted for name in table.select(each)))

    def one(wanted: str | None) -> str | None:
        return None if wanted is None else table.find(wanted)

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


class _Reader:
    def __init__(self, table: Table, roles: Roles, is_sample: bool) -> None:
        self.table, self.roles, self.is_sample = table, roles, is_sample
        self.helpers = {roles.weight: "weight", roles.group: "group", roles.time: "time order"}
        wanted = [n for n in table.columns if n not in roles.ignore or n in self.helpers]
        self.labels = {*roles.categorical, *filter(None, [roles.group])}
        classes = filter(self.may_be_classes, roles.targets)
        self.cells = table.all_cells(wanted, verbatim={*classes, *self.labels})
        self.understood = {name: Understood(name, "ignored") for name in table.columns}
        self.notes = table.notes

    def may_be_classes(self, target: str) -> bool:
        if self.roles.task:
            return self.roles.task == "classification"
        return not self.table.head[target].cast(pl.String).str.contains(r"[.,]\d*[1-9]").any()

    def dataset(self) -> Dataset:
        roles = self.roles
        task, reason = self.task()
        kind: Kind = "text" if task == "classification" else "number"
        targets = list(roles.targets)
        cells = self.cells.with_columns(self.column(name, "target", kind) for name in targets)
        self.cells = drop_unlabelled(cells, targets, self.notes)
        y = self.cells[targets]
        helpers = {"sample_weight": roles.weight, "groups": roles.group, "time": roles.time}
        rows = {key: self.helper(name) for key, name in helpers.items() if name}
        X = self.inputs()
        self.notes.extend(hints.cautions(X, y))
        columns = list(self.understood.values())
        return Dataset(X, y, task, reason, rows, columns, self.notes)

    def task(self) -> tuple[Task, str]:
        task, targets = self.roles.task, self.roles.targets
        if task is None and self.labels.intersection(targets):
            task = "classification"
        if len(targets) > 1:
            if task == "classification":
                raise ValueError("classification takes one --target at a time")
            return "regression", "there are several targets"
        if task:
            return task, "as asked"
        written = self.cells[targets[0]]
        kind = self.table.kind(self.cells, written.name)
        if kind == "date":
            raise ValueError(f"the target {written.name!r} holds dates; give it as a number")
        return hints.choose_task(self.table.convert(self.cells, written.name, kind), written)

    def inputs(self) -> pl.DataFrame:
        roles, inputs = self.roles, []
        for name in self.table.columns:
            asked_for = name in roles.use or name in roles.categorical
            if name in (*roles.targets, *roles.ignore) or (
                name in self.helpers and name not in roles.use
            ):
                continue
            values = self.column(name, "input")
            if not self.is_sample and values.eq_missing(values[0]).all():
                why = "empty" if values.has_nulls() else "constant"
                self.understood[name] = Understood(name, f"left out: {why}")
            elif not asked_for and self.cells.width > 3 and hints.is_identifier(values):
                self.understood[name] = Understood(name, "left out: identifier")
                self.notes.append(f"{name!r} is left out as an identifier; --use keeps it.")
            else:
                inputs.append(values.cast(pl.Categorical) if name in self.labels else values)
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
            values = words.trimmed(values, (), is_text=False)  # among codes, "-" is no class
        respell = kind == "text" and role != "group" and not self.is_sample
        if respell and (usual := words.variant_spellings(values)):
            values = values.replace(usual)
            rare, common = next(iter(usual.items()))
            others = f", and {len(usual) - 1} more likewise" if len(usual) > 1 else ""
            self.notes.append(f"In {name!r}, {rare!r} is read as {common!r}{others}.")
        self.understood[name] = Understood(name, role, kind, _describe(values), values.null_count())
        return values


def _describe(values: pl.Series) -> str:
    filled = values.drop_nulls()
    if filled.is_empty() or values.dtype == pl.Boolean:
        return ""
    if values.dtype == pl.String:
        levels = filled.unique().sort()
        return f"{levels.len():,} levels: {', '.join(levels.head(4))}" + "…" * (levels.len() > 4)
    form = ".6g" if values.dtype == pl.Float64 else "%Y-%m-%d"
    return f"{filled.min():{form}} to {filled.max():{form}}"  # type: ignore[str-bytes-safe]
