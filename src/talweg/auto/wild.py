"""Finding the few targets that are slips, and telling them from a long tail that is real."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from talweg.data.examples import Examples
from talweg.losses.link import with_logs
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.network.rows import Shard
from talweg.optimize.objective import Indices, Matrix, Vector

MOST_WILD = 0.015  # About this share of the rows may be left out, and more of a very small table.
FEWEST_ROWS = 20
LEAST_GAP = 3.0  # the ratio of the smallest wild error to the largest other one
UNLIKELY = 6.5  # minus the logarithm of the chance that the tail alone leaves such a gap
# Suspects that add less than this share to the other rows' squared errors are kept.
HARMLESS = 0.05
# Each suspect is compared with its nearest rows, unless there are too many suspects.
NEIGHBOURS, MOST_COMPARED = 2, 100
# Suspects are real if slips would lie so close together with less than this chance.
BY_CHANCE = 0.003


def find_wild_rows(
    examples: Examples, members: Sequence[Member], left_out: Matrix | None = None
) -> list[int]:
    """The numbers of the rows whose errors under these members stand far apart from all others.

    `left_out` has their predictions for each row had it been left out, if they are known.
    """
    shard: Shard = examples.rows.add_up(lambda part: part)
    if examples.n_rows < FEWEST_ROWS:
        return []
    table, targets = shard.chosen(shard.table), shard.chosen(shard.targets)
    predicted = blend(members, table)[0] if left_out is None else left_out
    # Errors on a log scale grow with the target: as its square root for counts, or in proportion.
    logs = members[0].link.logs
    is_count = logs & (examples.targets.low == 0)
    actual, predicted = (
        np.where(is_count, np.sqrt(np.abs(values)), with_logs(values, logs))
        for values in (targets, predicted)
    )
    rows, wild = Surroundings(examples, table), set[int]()
    for values, errors in zip(actual.T, np.nan_to_num(actual - predicted).T, strict=True):
        suspects = apart_from_the_rest(np.abs(errors))
        if is_harmful(errors, suspects):
            wild.update(rows.slips(suspects, values, errors).tolist())
    return shard.row_numbers()[sorted(wild)].tolist()


def apart_from_the_rest(sizes: Vector) -> Indices:
    """The positions of the few largest sizes, if a gap below them is too wide for their tail.

    In a tail of index γ, the logarithm of the gap below the k-th largest is exponential with the
    mean γ/k (Hill 1975). γ is estimated from the sizes below the gap.
    """
    most, width = most_wild(len(sizes)), int(np.clip(len(sizes) // 4, 5, 30))
    top = np.argsort(-sizes)[: most + width + 1]
    logs = np.log(np.maximum(sizes[top], 1e-300))
    gaps = -np.diff(logs[: len(top) - width])
    for k in np.flatnonzero(gaps > np.log(LEAST_GAP))[::-1] + 1:
        tail_index = np.mean(logs[k : k + width]) - logs[k + width]
        if k * gaps[k - 1] > UNLIKELY * tail_index:
            return top[:k]
    return top[:0]


def most_wild(n_rows: int) -> int:
    return max(2 + int(MOST_WILD * n_rows), min(n_rows // 10, 6))


def is_harmful(errors: Vector, suspects: Indices) -> bool:
    return bool(np.sum(errors[suspects] ** 2) > HARMLESS * np.sum(np.delete(errors, suspects) ** 2))


class Surroundings(NamedTuple):
    """The inputs of the rows, by which a slip is told from a peak or a step that is real."""

    examples: Examples
    table: Matrix

    def slips(self, suspects: Indices, values: Vector, errors: Vector) -> Indices:
        """Those suspects that nothing around them bears out."""
        others = np.delete(values, suspects)
        others = others[~np.isnan(others)]
        # Among targets that are mostly one value, any other is an event, and not a slip.
        is_eventful = not len(others) or np.mean(others == np.median(others)) > 0.9
        if is_eventful and np.nanmax(np.abs(errors[suspects])) < 1e3 * np.ptp(np.append(others, 0)):
            return suspects[:0]
        if not len(others) or not np.ptp(others):
            return suspects[:0]
        sides = (suspects[errors[suspects] > 0], suspects[errors[suspects] < 0])
        scattered = [side for side in sides if not self._lie_together(side)]
        return np.concatenate([suspects[:0], *(self._lone(s, values, errors) for s in scattered)])

    def _lie_together(self, suspects: Indices) -> bool:
        """Whether they share a narrow range of one, two or three columns."""
        count, n_columns = len(suspects), self.table.shape[1]
        if count < 2:
            return False
        table = np.nan_to_num(self.table[:: 1 + len(self.table) // 20_000], nan=-np.inf)
        cells = np.nan_to_num(self.table[suspects], nan=-np.inf)
        shares = np.mean((cells.min(axis=0) <= table) & (table <= cells.max(axis=0)), axis=0)
        # So many random rows span a share s of a column with a chance of about count × s^(count-1).
        chances = n_columns * count * np.sort(shares)[:3] ** (count - 1)
        return bool(np.cumprod(chances).min() < BY_CHANCE)

    def _lone(self, suspects: Indices, values: Vector, errors: Vector) -> Indices:
        """Those with no nearest neighbour whose target, or whose error, goes the same way."""
        if not 0 < len(suspects) <= MOST_COMPARED:
            return suspects
        table, columns = self.table, self.examples.schema.columns
        is_text = np.array([column.kind == "text" for column in columns])
        large, is_lone = np.quantile(np.abs(errors), 0.98), []
        for row in suspects:
            steps = (table - table[row]) / self.examples.inputs.std
            distances = np.nansum(np.where(is_text, 2.0 * (steps != 0), steps) ** 2, axis=1)
            distances[row] = np.inf
            nearest = np.argpartition(distances, NEIGHBOURS)[:NEIGHBOURS]
            is_as_far = (values[nearest] - values[row]) / errors[row] > -0.5
            errs_alike = errors[nearest] / errors[row] > max(0.1, large / abs(errors[row]))
            is_lone.append(not (is_as_far | errs_alike).any())
        # Slips meet by chance too, so a peak is taken to be real only if half the suspects meet.
        return suspects if 2 * sum(is_lone) > len(suspects) else suspects[is_lone]
