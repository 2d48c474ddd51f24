"""Finding pairs of columns that move together, so that what tells them apart is easily lost.

Two coordinates of nearby places are such a pair, and so are the rooms and the households of a
district. No target is looked at.
"""

from collections import Counter
from typing import Any

import numpy as np

from talweg.data.examples import Examples
from talweg.model.derived import Contrast
from talweg.optimize.objective import Matrix

# There are at most so many contrasts, and one column is in at most so many.
MOST_CONTRASTS, MOST_USES = 16, 2
MOST_COLUMNS, MOST_ROWS = 100, 500
FEWEST_VALUES = 12
CLOSE = 0.55  # A pair is close if its contrast is this much narrower than either column.


def choose_contrasts(examples: Examples) -> tuple[Contrast, ...]:
    table = examples.sample.table
    table = table[:: 1 + len(table) // MOST_ROWS]
    kinds = np.array([column.kind if column.used else "" for column in examples.schema.columns])
    n_values = np.count_nonzero(np.diff(np.sort(table, axis=0), axis=0) > 0, axis=0)
    positions = np.flatnonzero(np.isin(kinds, ("number", "date")) & (n_values >= FEWEST_VALUES))
    if not 2 <= len(positions) <= MOST_COLUMNS:
        return ()
    values = table[:, positions]
    logs = np.log(np.where((values > 0) & (kinds[positions] == "number"), values, np.nan))
    found = [(*pair, False) for pair in _close_pairs(values)] + [
        (*pair, True) for pair in _close_pairs(logs)
    ]
    contrasts, uses = dict[tuple[int, int], Contrast](), Counter[int]()
    for _, a, b, is_relative in sorted(found):
        if (a, b) not in contrasts and max(uses[a], uses[b]) < MOST_USES:
            contrasts[a, b] = Contrast(int(positions[a]), int(positions[b]), is_relative)
            uses.update((a, b))
    return tuple(contrasts.values())[:MOST_CONTRASTS]


def _close_pairs(values: Matrix) -> list[tuple[float, int, int]]:
    lines, pairs = np.ascontiguousarray(values.T), []
    widths = _width(lines)
    for a in range(1, len(lines)):
        differences = lines[:a] - lines[a]
        ratios = _width(differences, 0.0) / np.minimum(widths[:a], widths[a])
        # Two columns that are one another's copy, or multiple, have nothing to tell them apart.
        varies = np.mean(np.abs(np.diff(differences)) > 1e-9 * widths[a], axis=1) > 0.1
        pairs += [(ratios[b], a, b) for b in np.flatnonzero((ratios < CLOSE) & varies).tolist()]
    return pairs


def _width(lines: Matrix, flat: float = np.nan) -> Any:
    """The range of the middle three fifths of each line; NaN if a quarter of it is gaps."""
    ordered, counts = np.sort(lines), np.count_nonzero(~np.isnan(lines), axis=1)
    low, high = (
        ordered[np.arange(len(lines)), (share * counts).astype(int)] for share in (0.2, 0.8)
    )
    return np.where(counts < 0.75 * lines.shape[1], np.nan, np.where(high > low, high - low, flat))
