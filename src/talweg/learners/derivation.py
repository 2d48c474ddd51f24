"""The derived columns of a table, fitted to each set of training rows once."""

from dataclasses import replace

import numpy as np

from talweg.data.examples import Examples
from talweg.learners.contrasts import choose_contrasts
from talweg.learners.level_statistics import LevelStatistics
from talweg.model.derived import Derived
from talweg.model.member import Member
from talweg.network.rows import Rows, Shard


class Derivation:
    def __init__(self, examples: Examples) -> None:
        self.n_columns = len(examples.schema.columns)
        self.contrasts = Derived(choose_contrasts(examples))
        self.statistics = LevelStatistics(examples)
        self._fitted: dict[int, tuple[Shard, Derived, Shard]] = {}

    def fit(self, shard: Shard) -> tuple[Derived, Shard]:
        """The columns for new rows, and these rows with columns that ignore their own targets."""
        if id(shard) not in self._fitted:
            lookups, columns = self.statistics.fit(shard)
            table = np.hstack([self.contrasts.extend(shard.chosen(shard.table)), *columns])
            weights = shard.weights() if len(shard.row_weights) else shard.row_weights
            rows = Shard(table, shard.chosen(shard.targets), weights, np.arange(len(table)))
            # Keeping the shard keeps its id from being used again.
            self._fitted[id(shard)] = shard, Derived(self.contrasts.contrasts, lookups), rows
        return self._fitted[id(shard)][1:]

    def settle(self, members: list[Member], rows: Rows) -> list[Member]:
        """Give every member the statistics of all rows, which are better than its fold's."""
        read = [m.architecture.features[:, 0].max() for m in members if m.derived is not None]
        derived = self.contrasts
        if read and max(read) >= self.n_columns + derived.width:
            derived = rows.add_up(self.fit)[0]
        return [replace(m, derived=derived) if m.derived is not None else m for m in members]
