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
from talweg.model.model import Model, blend
from talweg.model.territory import Territory
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.objective import Matrix

MOST_ROWS = 20_000  # It takes a pass over all of them.
DOUBTED_ROWS, PROBES = 1500, 200
MOST_EXCESS = 9.0  # More would widen the intervals near the rows too.
WIDE = 0.15  # An empty stretch counts if it covers this share of its column's range.
FLANK = 0.1  # With a smaller share of the rows on one side, an empty stretch is only a thin tail.


def with_holes(fit: Fit, examples: Examples, may_add_waves: bool) -> Fit:
    """The fit with a map of its rows and, if they have a wide hole, error bars that grow in it."""
    if not isinstance(examples.rows, LocalRows) or examples.n_rows > MOST_ROWS:
        return fit
    shard, spread = examples.rows.part, fit.model.spread
    table = shard.table[np.union1d(shard.index, np.array(examples.wild_rows, np.intp))]
    territory = Territory.of(examples.schema, table)
    if territory and spread and spread.doubt is None and may_add_waves:
        spread = replace(spread, doubt=_doubt(fit.model, examples, _probes(territory, table)))
    return replace(fit, model=replace(fit.model, spread=spread, territory=territory))


def _probes(territory: Territory, table: Matrix) -> Matrix:
    """Rows moved into the widest hole of a column, or none if it is not wide."""
    (low, high), points = territory.stretches, (table - territory.origin) * territory.scales
    flanks = np.minimum(np.mean(points < low, axis=0), np.mean(points > high, axis=0))
    widths = (high - low) * (flanks > FLANK)
    if widths[k := widths.argmax()] < WIDE:
        return table[:0]
    probes = table[:: 1 + len(table) // PROBES].copy()
    inside = np.linspace(low[k], high[k], len(probes))
    probes[:, k] = territory.origin[k] + inside / territory.scales[k]
    return probes


def _doubt(model: Model, examples: Examples, probes: Matrix) -> Doubt | None:
    """That of waves on a sample. Near so many rows it adds little to the calibrated error bars."""
    if not len(probes):
        return None
    plain = Options()
    head = bounded_head(plain.loss_function, examples, False)
    learner = Waves.for_table(Setup(plain, Encoding(Encoder(examples).plain), head), examples)
    if learner.cost(DOUBTED_ROWS) == inf:
        return None
    rows = examples.rows.map(Shard.subset, slice(None, None, -(-examples.n_rows // DOUBTED_ROWS)))
    waves = learner.fit(Job(learner, Split(rows), (examples.seed,)), None)
    assert waves.error_bars is not None
    # The doubt is about the waves' predictions, and the model's own may be further off in the hole.
    doubt, mean = waves.error_bars.doubt, blend(waves.members, probes)[0]
    excess = ((model.predict(probes) - mean) ** 2).sum(axis=0)
    excess /= doubt.variance(probes, mean).sum(axis=0) + 1e-300
    return doubt._replace(scales=doubt.scales * np.sqrt(1 + np.minimum(excess, MOST_EXCESS)))
