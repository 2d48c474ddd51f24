"""What a warm start and `partial_fit` share: going on with the networks of a fitted model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.auto.result import Fit
from talweg.data.copies import row_hashes
from talweg.data.examples import Examples
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.model.summary import Summary
from talweg.network.rows import LocalRows, Rows, Shard

Marks = NDArray[np.uint32]
MARKED_CELLS = 2**18  # So many cells are marked at a time, so that the table is never copied whole.


class Start(NamedTuple):
    """A fitted model, and the marks of the rows that it has trained on, if those are known."""

    model: Model
    marks: Marks | None = None

    def marks_after(self, fit: Fit) -> Marks | None:
        added = row_marks(fit.trained_on)
        return None if self.marks is None or added is None else np.union1d(self.marks, added)


def row_marks(rows: Rows) -> Marks | None:
    """A number by which each row is known again, even in single precision. None on a cluster."""
    if not isinstance(rows, LocalRows):
        return None
    shard: Shard = rows.part
    marks = np.empty(len(shard.index), np.uint32)
    step = 1 + MARKED_CELLS // (shard.table.shape[1] + shard.targets.shape[1])
    for first in range(0, len(marks), step):
        index = shard.index[first : first + step]
        with np.errstate(over="ignore"):
            cells = np.hstack([shard.table[index], shard.targets[index]]).astype(np.float32)
        marks[first : first + step] = row_hashes(cells.astype(float), np.arange(len(index))) >> 32
    return marks


def new_rows(rows: Rows, marks: Marks | None) -> Rows | None:
    """Those that are known to be new to a model. None if there are none."""
    found = None if marks is None else row_marks(rows)
    if marks is None or found is None or (is_old := np.isin(found, marks)).all():
        return None
    return rows.map(Shard.subset, ~is_old)


def released(member: Member, examples: Examples) -> Member:
    """The member without the bounds on its predictions that the new targets do not respect."""
    link, targets = member.link, examples.targets
    if link.kind != "numbers":
        return member
    if np.isinf([link.low, link.high]).all():
        return member
    is_below = ~link.logs & (targets.low < link.low)
    is_above = targets.high > link.finish(link.high[None].copy())[0]
    if not (is_below.any() or is_above.any()):
        return member
    free = link.numbers(link.offset, link.factor, link.logs)
    low, high = np.where(is_below, free.low, link.low), np.where(is_above, free.high, link.high)
    return replace(member, link=replace(link, low=low, high=high))


def inheriting(fit: Fit, earlier: Model) -> Fit:
    """The fit with the earlier model's designs, and with its error bars unless it has new ones."""
    model, summary = fit.model, earlier.summary
    spread = model.spread
    if spread is None and earlier.spread is not None:
        floor = np.min([member.link.floor for member in model.members], axis=0)
        spread = replace(earlier.spread, floor=np.where(floor < 0, floor, earlier.spread.floor))
    kept = Summary(constant_columns=summary.get("constant_columns", []))
    if len(model.members) > 1:
        kept["candidates"] = summary["candidates"]
    model = replace(model, spread=spread, summary=model.summary | kept, smooth=earlier.smooth)
    if not model.coverage:
        model = replace(model, coverage=earlier.coverage, form=earlier.form)
    return replace(fit, model=model)
