"""What the user can say about a file that the file does not say itself."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]
Task = Literal["regression", "classification"]


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the file's contents. Rows count from 1, as in an editor."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None  # 0: there is no header
    skip_rows: Collection[int] = ()
    keep_last_row: bool = False
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()  # values that look like marks for a gap, but are data


@dataclass(frozen=True)
class Roles:
    """What columns are for, each given by name or by position from 1. The rest are inputs."""

    targets: tuple[str, ...]
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    use: tuple[str, ...] = ()  # inputs even if they look like identifiers, or give groups or time
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    task: Task | None = None

    def named(self) -> list[str]:
        single = [name for name in (self.weight, self.group, self.time) if name]
        return [*self.targets, *self.ignore, *self.categorical, *self.use, *single]
