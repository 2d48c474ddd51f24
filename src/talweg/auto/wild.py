"""Finding the few targets that are slips, and telling them from a long tail that is real."""

from collections.abc import Sequence

import numpy as np

from talweg.data.examples import Examples
from talweg.losses.link import with_logs
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.network.rows import Shard
from talweg.optimize.objective import Indices, Matrix, Vector

MOST_WILD = 0.015  # of the rows
FEWEST_ROWS = 20
LEAST_GAP = 3.0  # the ratio of the smallest wild error to the largest other one
UNLIKELY = 9.0  # minus the logarithm of the chance that the tail alone leaves such a gap
HARMLESS = 0.05  # of the other rows' squared errors
NEIGHBOURS = 2


def find_wild_rows(examples: Examples, members: Sequence[Member]) -> list[int]:
    """The numbers of the rows whose errors under these members stand far apart from all others."""
    shard: Shard = examples.rows.add_up(lambda part: part)
    if examples.n_rows < FEWEST_ROWS:
        return []
    table, targets, logs = (
        shard.chosen(shard.table),
        shard.chosen(shard.targets),
        members[0].link.logs,
    )
    predicted, wild = blend(members, table)[0], set[int]()
    # Errors on a log scale grow with the target: as its square root for counts, or in proportion.
    ratios = with_logs(targets, logs) - with_logs(predicted, logs)
    roots = np.sqrt(np.abs(targets)) - np.sqrt(np.abs(predicted))
    errors = np.nan_to_num(np.where(logs & (examples.targets.low == 0), roots, ratios))
    for signed, values in zip(errors.T, targets.T, strict=True):
        suspects = apart_from_the_rest(np.abs(signed))
        others = np.delete(values, suspects)
        if len(suspects) and np.nanmin(others) < np.nanmax(others):
            wild.update(_isolated(examples, table, suspects, signed).tolist())
    return shard.row_numbers()[sorted(wild)].tolist()


def apart_from_the_rest(sizes: Vector) -> Indices:
    """The positions of the few largest sizes, if a gap below them is too wide for their tail.

    In a tail of index γ, the logarithm of the gap below the k-th largest is exponential with the
    mean γ/k (Hill 1975). γ is estimated from the sizes below the gap.
    """
    most, width = 2 + int(MOST_WILD * len(sizes)), int(np.clip(len(sizes) // 4, 5, 30))
    top = np.argsort(-sizes)[: most + width + 1]
    logs = np.log(np.maximum(sizes[top], 1e-300))
    for k in range(min(most, len(top) - width - 1), 0, -1):
        gap, tail_index = logs[k - 1] - logs[k], np.mean(logs[k : k + width]) - logs[k + width]
        if gap > np.log(LEAST_GAP) and k * gap > UNLIKELY * tail_index:
            harm = np.sum(sizes[top[:k]] ** 2)
            return top[: k if harm > HARMLESS * (np.sum(sizes**2) - harm) else 0]
    return top[:0]


def _isolated(examples: Examples, table: Matrix, suspects: Indices, errors: Vector) -> Indices:
    """Those without a nearest neighbour that errs the same way, as the rows of a real peak have."""
    if len(suspects) > 100 or len(suspects) == 1:
        return suspects
    is_text = np.array([column.kind == "text" for column in examples.schema.columns])
    isolated = []
    for row in suspects:
        steps = np.where(
            is_text, 2.0 * (table != table[row]), (table - table[row]) / examples.inputs.std
        )
        distances = np.nansum(steps**2, axis=1)
        nearest = np.argpartition(distances, NEIGHBOURS)[: NEIGHBOURS + 1]
        alike = [
            other for other in nearest if other in suspects and errors[other] * errors[row] > 0
        ]
        isolated.append(len(set(alike) - {row}) == 0)
    # Slips meet by chance too, so a peak is taken to be real only if most of the suspects meet.
    return suspects if 2 * sum(isolated) > len(suspects) else suspects[isolated]
