"""The mean target and the count of each level of a text column, and of each pair of levels."""

from itertools import combinations
from typing import Any

import numpy as np

from talweg.data.examples import Examples
from talweg.model.derived import Lookup, row_keys
from talweg.network.features import Feature, Shape
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

MANY_LEVELS = 32  # A column with more levels gets statistics.
FEWEST_ROWS = 3  # A rarer level gets no statistics, since they would give a row's target away.
LEAST_SHRINKAGE = 1.0  # Each level gains at least so many rows at the overall mean.
MOST_PAIRS, MOST_PAIRED, MOST_MEANS, MOST_CELLS = 36, 12, 4, 30_000_000
REPEATING = 0.25  # the share of rows whose pair of levels must be common enough to have statistics
FOLDS = 10


class LevelStatistics:
    """Which columns and pairs get statistics is decided without looking at any target."""

    def __init__(self, examples: Examples) -> None:
        schema, self.groups = examples.schema, _choose_groups(examples)
        self.places = examples.folds.keys if self.groups else None
        self.is_binary = schema.classes is not None
        self.n_classes = schema.n_outputs if len(schema.targets) < schema.n_outputs else 0
        self.n_means = min(1 if self.n_classes == 2 else schema.n_outputs, MOST_MEANS)

    def features(self, first_column: int) -> list[Feature]:
        """Their scale is fixed, so that the means of a useless column stay near zero."""
        lines = [(0.0, 0.5)] * self.n_means + [(2.0, 0.2)]
        return [
            Feature(position, Shape.SOFT, center, scale, height=3.0)
            for position, (center, scale) in enumerate(lines * len(self.groups), first_column)
        ]

    def fit(self, shard: Shard) -> tuple[tuple[Lookup, ...], list[Matrix]]:
        """The statistics of these rows, and for each row those that leave its own fold out."""
        if not self.groups:
            return (), []
        table, weights = shard.chosen(shard.table), shard.weights() / shard.weights().mean()
        # Copies of a row and the rows of a group share a place, and so a fold.
        folds = (shard.index if self.places is None else self.places[shard.index]) % FOLDS
        values, lookups, columns = self._values(shard.chosen(shard.targets)), [], []
        terms = np.vstack([np.ones(len(table)), weights, weights * values.T])
        for group in self.groups:
            keys, level = np.unique(row_keys(table, group), return_inverse=True)
            bins = level * FOLDS + folds
            by_fold = np.column_stack([np.bincount(bins, t, len(keys) * FOLDS) for t in terms])
            by_fold = by_fold.reshape(len(keys), FOLDS, -1)
            sums, overall = by_fold.sum(axis=1), terms.sum(axis=1)
            shrinkage, kept = _shrinkage(sums, weights @ values**2), sums[:, 0] >= FEWEST_ROWS
            # A key below all others keeps the table from being empty.
            lines = np.vstack(
                [np.zeros(self.n_means + 1), self._statistics(sums[kept], shrinkage, overall)]
            )
            lookups.append(Lookup(group, np.append(-1, keys[kept]), lines.astype(np.float32)))
            others = (overall - by_fold.sum(axis=0))[folds]
            columns.append(self._statistics(sums[level] - by_fold[level, folds], shrinkage, others))
        return tuple(lookups), columns

    def _values(self, targets: Matrix) -> Matrix:
        """What is averaged: flags for the first classes, or standardized numbers."""
        if self.n_classes:
            return targets == (1 if self.n_classes == 2 else np.arange(self.n_means))
        targets = targets[:, : self.n_means]
        if self.is_binary:
            return targets
        # Ranks resist long tails, and are alike on every scale of the target.
        ranks = [
            np.searchsorted(np.sort(t), t) + np.searchsorted(np.sort(t), t, "right")
            for t in targets.T
        ]
        shares = np.column_stack(ranks) / (2 * np.maximum((~np.isnan(targets)).sum(axis=0), 1))
        return np.where(np.isnan(targets), 0, (shares - 0.5) * np.sqrt(12))

    def _statistics(self, sums: Matrix, shrinkage: Vector, overall: Any) -> Matrix:
        """From a level's count, weight and weighted sums to its shrunken means and log count."""
        prior = overall[..., 2:] / np.maximum(overall[..., 1:2], 1e-300)
        means = (sums[:, 2:] + shrinkage * prior) / (sums[:, 1:2] + shrinkage)
        effects = _logit(means) - _logit(prior) if self.is_binary else means - prior
        return np.column_stack([effects, np.log1p(sums[:, 0])]) * (sums[:, :1] >= FEWEST_ROWS)


def _choose_groups(examples: Examples) -> list[tuple[int, ...]]:
    """Each column of many levels, and its pairs with other text columns if those repeat."""
    sizes = {j: len(c.levels) for j, c in enumerate(examples.schema.columns) if c.used}
    groups: list[tuple[int, ...]] = [(j,) for j, size in sizes.items() if size > MANY_LEVELS]
    most = min(len(groups) + MOST_PAIRS, MOST_CELLS // (2 * examples.n_rows))
    text = sorted((j for j in sizes if sizes[j] > 1), key=sizes.__getitem__)[-MOST_PAIRED:]
    for pair in combinations(text[::-1], 2):
        if sizes[pair[0]] > MANY_LEVELS and len(groups) < most:
            table = examples.sample.table
            counts = np.unique(row_keys(table, pair), return_counts=True)[1]
            repeats = counts[counts > FEWEST_ROWS].sum() >= REPEATING * len(table)
            if repeats and len(counts) > 1.1 * len(np.unique(table[:, pair[0]])):
                groups.append(pair)
    return groups


def _shrinkage(sums: Matrix, squares: Vector) -> Vector:
    """The variance within levels over that between them, by the analysis of variance."""
    weights, totals, n_levels = sums[:, 1], sums[:, 2:], len(sums)
    explained, n_rows = (totals**2).T @ (1 / weights), weights.sum()
    within = np.maximum(squares - explained, 0) / max(n_rows - n_levels, 1)
    excess = explained - totals.sum(axis=0) ** 2 / n_rows - (n_levels - 1) * within
    between = excess / max(n_rows - weights @ weights / n_rows, 1)
    return np.maximum(within / np.maximum(between, 1e-9), LEAST_SHRINKAGE)


def _logit(p: Matrix) -> Matrix:
    return np.log((p + 1e-6) / (1 + 1e-6 - p))
