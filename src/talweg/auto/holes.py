"""Telling a fitted model where its rows leave holes."""

from dataclasses import replace
from math import inf

import numpy as np

from talweg.auto.recipe import bounded_head
from talweg.auto.result import Fit
from talweg.data.examples import Examples, Split
from talweg.learners.design import Setup
from talweg.learners.encoding import Encoder, Encoding
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.waves import Waves
from talweg.model.doubt import Doubt
from talweg.model.territory import Territory
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.objective import Matrix

MOST_ROWS = 20_000  # It takes a pass over all of them.
DOUBTED_ROWS = 1500
WIDE = 0.15  # of a column's range
FLANK = 0.1  # of the rows: with fewer on one side, an empty stretch is only a thin tail


def with_holes(fit: Fit, examples: Examples, may_add_waves: bool) -> Fit:
    """The fit with a map of its rows and, if they have a wide hole, error bars that grow in it."""
    if not isinstance(examples.rows, LocalRows) or examples.n_rows > MOST_ROWS:
        return fit
    shard, spread = examples.rows.part, fit.model.spread
    table = shard.table[np.union1d(shard.index, np.array(examples.wild_rows, np.intp))]
    territory = Territory.of(examples.schema, table)
    lacks_doubt = may_add_waves and spread and spread.doubt is None
    if territory and spread and lacks_doubt and _has_wide_hole(territory, table):
        spread = replace(spread, doubt=_doubt(examples))
    return replace(fit, model=replace(fit.model, spread=spread, territory=territory))


def _has_wide_hole(territory: Territory, table: Matrix) -> bool:
    (low, high), points = territory.stretches, (table - territory.origin) * territory.scales
    flanks = np.minimum(np.mean(points < low, axis=0), np.mean(points > high, axis=0))
    return bool(((high - low > WIDE) & (flanks > FLANK)).any())


def _doubt(examples: Examples) -> Doubt | None:
    """That of waves on a sample. Near so many rows it adds little to the calibrated error bars."""
    plain = Options()
    head = bounded_head(plain.loss_function, examples, False)
    learner = Waves.for_table(Setup(plain, Encoding(Encoder(examples).plain), head), examples)
    if learner.cost(DOUBTED_ROWS) == inf:
        return None
    rows = examples.rows.map(Shard.subset, slice(None, None, -(-examples.n_rows // DOUBTED_ROWS)))
    bars = learner.fit(Job(learner, Split(rows), (examples.seed,)), None).error_bars
    return bars and bars.doubt
