"""A first look at the user's rows: the kinds of columns, their levels, and the classes."""

import warnings
import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import Cells, Kind, is_gap, level_name
from talweg.data.columns import Column, reading
from talweg.data.dates import read_dates, shows_day_first
from talweg.data.kinds import FEW_LEVELS, JUDGED_LEVELS, is_number, kind_of_text
from talweg.data.part import Part, code_labels, is_float
from talweg.limits import check_limit

# At most so many levels of one row are marked, so that the model file stays small.
MOST_MARKED = 50_000


@dataclass(frozen=True)
class Survey:
    n_rows: int
    names: list[str] | None
    target_names: list[str]
    kinds: list[Kind]
    declared: set[int]  # columns that the user made categorical
    zoned: set[int]  # columns whose dates have a time zone
    levels: dict[int, Counter[str]]
    labels: Counter[Any]  # the total weight of each class
    label_type: np.dtype[Any]

    @classmethod
    def of(cls, part: Part, classify: bool) -> "Survey":
        table, (n_rows, n_columns) = part.table, part.table.shape
        kinds: list[Kind] = ["number"] * n_columns
        declared, zoned, levels, labels = set(), set(), {}, Counter[Any]()
        names = table.names
        is_plain = n_columns and table.numeric_columns(range(n_columns)) is not None
        for position in range(0 if is_plain else n_columns):
            with reading(names[position] if names else f"x{position}"):
                cells = table.cells(position)
            kinds[position] = cells.kind
            declared |= {position} if cells.declared else set()
            zoned |= {position} if cells.zoned else set()
            if cells.kind == "text":
                levels[position] = _count_levels(cells)
        if classify:
            (classes, codes), given = code_labels(part.y.ravel()), part.row_weights
            weights = np.bincount(codes, given.repeat(part.y.shape[1]) if len(given) else None)
            totals = zip(classes, weights.tolist(), strict=True)
            labels.update({label: total for label, total in totals if label is not None})
        targets, label_type = part.target_names, part.y.dtype
        return cls(n_rows, names, targets, kinds, declared, zoned, levels, labels, label_type)

    def __add__(self, other: "Survey") -> "Survey":
        levels = {k: Counter[str]() for k in self.levels | other.levels}
        labels = Counter[Any]()
        for survey in (self, other):
            labels.update(survey.labels)
            for position, counts in survey.levels.items():
                levels[position].update(counts)
        # A part whose column is empty cannot tell its kind.
        kinds = [b if a == "number" else a for a, b in zip(self.kinds, other.kinds, strict=True)]
        label_type = np.promote_types(self.label_type, other.label_type)
        rows, declared = self.n_rows + other.n_rows, self.declared | other.declared
        zoned, targets = self.zoned | other.zoned, self.target_names
        return Survey(rows, self.names, targets, kinds, declared, zoned, levels, labels, label_type)

    def columns(self, unused: Collection[str] = ()) -> list[Column]:
        names = self.names or [f"x{position}" for position in range(len(self.kinds))]
        return [
            Column(name, self.kinds[k], used=False) if name in unused else self._column(k, name)
            for k, name in enumerate(names)
        ]

    def classes(self) -> NDArray[Any]:
        if len(self.target_names) > 1 and self.labels.keys() <= {0, 1}:
            return np.array([0, 1], self.label_type if self.label_type.kind != "O" else int)
        if len(self.target_names) > 1 and len(self.labels) != 2:
            raise ValueError(
                f"y has several columns, so each is a label that a row has or lacks, as 1 or 0; "
                f"but it holds {len(self.labels)} different values. Fit a model for each column."
            )
        check_limit("classes", len(self.labels))
        if not self.labels.total():
            raise ValueError("Every row's weight is zero.")
        if sum(weight > 0 for weight in self.labels.values()) < 2:
            raise ValueError("y has only one class; a classifier needs at least two classes.")
        if len(self.labels) > max(FEW_LEVELS, self.n_rows / 2):
            warnings.warn(
                "Most rows have a class of their own. Is this a regression?", stacklevel=2
            )
        try:
            return np.array(sorted(self.labels), self.label_type)
        except TypeError:
            raise ValueError(
                "y mixes labels of different types, such as text and numbers."
            ) from None

    def _column(self, position: int, name: str) -> Column:
        kind = self.kinds[position]
        if kind != "text":
            return Column(name, kind, zoned=position in self.zoned if kind == "date" else None)
        counts = self.levels[position]
        column = Column(name, kind) if position in self.declared else column_of_text(name, counts)
        if column.kind != "text":
            return column
        # Among few levels, even one that was seen once gets an input.
        least = 1 if len(counts) <= FEW_LEVELS else 2
        kept = sorted(level for level, count in counts.items() if count >= least)
        rare = sorted(counts.keys() - kept)[:MOST_MARKED] if kept else []
        return column._replace(levels=tuple(kept), rare=" ".join(sorted(map(level_mark, rare))))


def column_of_text(name: str, counts: Mapping[str, int]) -> Column:
    """The column that text stands for, given how often each text occurs. It has no levels yet."""
    kind, texts = kind_of_text(counts), list(counts)
    if kind == "date":
        day_first = shows_day_first(texts)
        values, zoned = read_dates([t for t in texts[:100] if not is_gap(t)], bool(day_first))
        known = zoned[~np.isnan(values)]
        return Column(name, kind, zoned=bool(known[0]) if len(known) else None, day_first=day_first)
    if kind == "number" and not _are_measured(name, counts):
        kind = "text"
    return Column(name, kind)


def level_mark(level: str) -> str:
    """A short stand-in, by which a model can recognize a level without holding its text."""
    return f"{zlib.crc32(level.encode(errors='replace')):x}"


def _count_levels(cells: Cells) -> Counter[str]:
    codes = cells.values[~np.isnan(cells.values)].astype(np.intp)
    counts = Counter[str]()
    for level, count in zip(cells.levels, np.bincount(codes).tolist(), strict=True):
        counts[level_name(level)] += count
    return counts


def _are_measured(name: str, counts: Mapping[str, int]) -> bool:
    """Whether a frame's text that is mostly numbers was meant as numbers, and not as codes."""
    filled = [text for text in counts if not is_gap(text)]
    odd = [text for text in filled if not is_float(text)]
    if not odd:
        is_padded = any(text[0] == "0" and text[1:2].isdigit() for text in filled)
        has_fractions = any(float(text) % 1 for text in filled)
        return len(filled) >= 5 and not is_padded and (has_fractions or len(filled) < len(counts))
    is_mostly_plain = len(filled) - len(odd) >= 5 and sum(map(counts.__getitem__, odd)) <= (
        sum(counts.values()) / 4
    )
    if is_mostly_plain or (len(odd) > FEW_LEVELS and all(map(is_number, odd[:JUDGED_LEVELS]))):
        raise ValueError(
            f"Column {name!r} is text but holds numbers, and {odd[0]!r} is no plain one. "
            "Convert it to numbers, with NaN for a gap, or give it a categorical dtype."
        )
    return False
