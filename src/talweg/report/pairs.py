"""Pairs of rows, between which a column is exchanged to measure its importance."""

from typing import NamedTuple

import numpy as np

from talweg.optimize.objective import Indices, Matrix

MOST_PAIRS = 2**14
FEWEST_ROWS = 100  # In fewer rows a dependence between columns would not show.
MOST_COLUMNS = 30  # among more, even points gain little
CHANCE = 4.0  # standard errors that a correlation of independent columns stays within


class Pairs(NamedTuple):
    """The first rows of `table` take turns to receive a column from its `donors`."""

    table: Matrix
    n_receivers: int
    donors: Indices


def pair_up(table: Matrix, used: Indices, most_receivers: int) -> Pairs:
    """`table` has rows in random order.

    Chance correlations among them would double the error of an importance. So a column that
    depends on no other is dealt anew, evenly over its values, and the others stay with their rows.
    """
    n_rows, offset = len(table), 1
    if n_rows >= FEWEST_ROWS and 0 < len(used) <= MOST_COLUMNS:
        free = used[_are_independent(table[:, used])]
        if len(free):
            n_rows = offset = min(MOST_PAIRS, 2 ** int(np.log2(most_receivers)))
            table = _dealt(table, free, n_rows)
    count = min(n_rows, most_receivers)
    pair = np.arange(min(MOST_PAIRS, n_rows * max(n_rows - 1, 1)))
    return Pairs(table, count, (pair % count + offset + pair // count) % len(table))


def _are_independent(values: Matrix) -> Indices:
    """The columns whose ranks, and distances from the middle rank, follow no other's."""
    ordered, places = np.sort(values, axis=0), []
    for column, known in zip(values.T, ordered.T, strict=True):
        places.append(known.searchsorted(column) + known.searchsorted(column, "right"))
    ranks = np.array(places) - len(values)
    with np.errstate(all="ignore"):  # A flag that is as often on as off has one distance.
        correlations = np.abs(np.nan_to_num(np.corrcoef(ranks, np.abs(ranks))))
    strongest = correlations.reshape(2, len(ranks), 2, len(ranks)).max(axis=(0, 2))
    np.fill_diagonal(strongest, 0)
    return np.flatnonzero(strongest.max(axis=1) * np.sqrt(len(values)) < CHANCE)


def _dealt(table: Matrix, free: Indices, count: int) -> Matrix:
    """`count` new rows and then as many donors, at the points of a Sobol sequence."""
    from scipy.stats import qmc

    width = len(free) + 1
    points = qmc.Sobol(2 * width, scramble=False).random(count)
    points = (points + np.random.default_rng(0).random(2 * width)) % 1
    places = (np.vstack([points[:, ::2], points[:, 1::2]]) * len(table)).astype(np.intp)
    rows = table[places[:, -1]]
    rows[:, free] = np.take_along_axis(np.sort(table[:, free], axis=0), places[:, :-1], axis=0)
    return rows
