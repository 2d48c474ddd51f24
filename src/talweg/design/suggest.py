"""The runs to make next."""

import math
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import erfcx, ndtr

from talweg.data.columns import refuse_infinity
from talweg.data.coverage import Scale
from talweg.design.belief import Belief, Points
from talweg.design.goal import Goal, find_output
from talweg.design.optimum import search_for
from talweg.design.search import Search
from talweg.design.space import Space
from talweg.model.model import Model
from talweg.optimize.objective import Matrix, Vector

MOST_RUNS = 1000
CANDIDATES, JUDGED = 1024, 512  # rows: to choose from, and at which the error is to fall
MOST_PLANNED = 500  # The last so many of the rows to avoid also keep new runs at a distance.
STARTS, ITERATIONS = 6, 15
APART = 0.2  # The runs of a batch keep this share of an even spacing between them.
# A planned row is elsewhere if a fixed input differs by this share of its range.
NEARLY_FIXED = 0.05
OVERHANG = 0.04  # the share of the candidates that lie at each bound of an input
NEGLIGIBLE = 1e-8  # A gain below this share of the predictions' range is not worth a run.


def suggest(
    model: Model, n: int, goal: Any, target: Any, space: Space, avoid: Any, seed: Any
) -> Matrix:
    """The runs as rows of the model's matrix, the most useful first."""
    if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= MOST_RUNS:
        raise ValueError(f"n must be a whole number from 1 to {MOST_RUNS:,}, not {n!r}.")
    schema, model = model.schema, replace(model, smooth=True)
    if goal is None and callable(target):
        raise ValueError("A function of the targets needs the goal 'min' or 'max'.")
    aim = None if goal is None else Goal.of(schema, goal, target)
    outputs = list(range(schema.n_outputs))
    if aim is None and target is not None:
        outputs = [find_output(schema, target)]
    planned = np.array(space.row[None][:0] if avoid is None else schema.matrix(avoid), float)
    refuse_infinity(planned, schema.columns)
    # Each round of runs gets other candidates than the last.
    seed = np.random.default_rng(seed).integers(2**32)
    rng = np.random.default_rng([seed, model.summary.get("rows", 0)])

    batch = _Batch(model, space, planned, int(n))
    if aim is not None:
        _seek(batch, Belief(model, aim, outputs, space, n), rng)
    if batch.lacking:
        _explore(batch, Belief(model, None, outputs, space, n), rng)
    if not len(batch.runs):
        raise ValueError("Every run within these bounds has been made. Widen them, or fix less.")
    if batch.lacking:
        message = f"Only {len(batch.runs)} of {n} runs are left to make within these bounds."
        warnings.warn(message, stacklevel=3)
    return batch.runs


class _Batch:
    """The runs chosen so far, and those that may not be chosen."""

    def __init__(self, model: Model, space: Space, planned: Matrix, size: int) -> None:
        self.model, self.space, self.size, self.runs = model, space, size, planned[:0]
        self.may_repeat = any(each.is_noisy.any() for each in model.coverage)
        low, high, is_used = np.array(
            [(c.low, c.high, c.used) for c in model.schema.columns], float
        ).T
        self._scale = model.coverage[-1].scale if model.coverage else Scale(low, high, low > high)
        is_free = np.isin(np.arange(len(low)), [*space.ranges, *space.levels])
        self._idle = ~is_free & (is_used == 0)
        offsets = np.abs(self._scale.to_unit(planned) - self._scale.to_unit(space.row))
        counts = ~(offsets[:, ~is_free & ~self._idle] > NEARLY_FIXED).any(axis=1)
        if model.spread is not None and model.spread.doubt is not None:
            counts &= ~self._were_made(planned)  # The doubt has fallen there already.
        self.planned = planned[counts][-MOST_PLANNED:]
        self._taken = set(self._keys(planned))

    @property
    def lacking(self) -> int:
        return self.size - len(self.runs)

    def add(self, row: Vector) -> None:
        self.runs = np.vstack([self.runs, row])
        self._taken.update(self._keys(row[None]))

    def are_new(self, table: Matrix) -> Any:
        is_taken = np.array([key in self._taken for key in self._keys(table)], bool)
        return ~(is_taken | self._were_made(table))

    def are_apart(self, table: Matrix) -> Any:
        least = APART * self.space.spacing(self.size + len(self.planned))
        squares = self.space.squared_distances(table, np.vstack([self.planned, self.runs]))
        return (squares >= least**2).all(axis=1)

    def _were_made(self, table: Matrix) -> Any:
        marks = [each.has_run(table) for each in self.model.coverage]
        return np.any([np.zeros(len(table), bool), *marks], axis=0)

    def _keys(self, table: Matrix) -> list[bytes]:
        cells = self._scale.cells(table)
        cells[:, self._idle] = 0
        return [row.tobytes() for row in cells]


def _explore(batch: _Batch, belief: Belief, rng: np.random.Generator) -> None:
    """Add runs one by one, each where it lowers the mean variance most (Cohn 1996)."""
    space, earlier = batch.space, np.vstack([batch.planned, batch.runs])
    count = max(CANDIDATES, 4 * batch.size)
    if space.size() <= 16 * count:  # The last new runs of a nearly full grid are then found too.
        table = rng.permutation(space.sample(16 * count, rng))
    else:
        table = space.sample(count, rng, overhang=OVERHANG)
    table = space.tidied(table, shorten=True)
    is_new = batch.are_new(table)
    kept = np.argsort(~is_new, kind="stable")[:count]
    is_new = np.append(np.zeros(len(earlier), bool), is_new[kept])
    pool, judged = (
        belief.at(np.vstack([earlier, table[kept]])),
        belief.at(space.sample(JUDGED, rng)),
    )
    # Covariances are divided by the standard deviations at the pool's rows.
    shared = belief.correlations(pool, judged) * (judged.std / judged.std.max())
    left, noise = np.ones(len(is_new)), belief.noise(pool)
    factors = np.zeros((len(earlier) + batch.lacking, len(left)))
    for k in range(len(factors)):
        best = k
        if k >= len(earlier):
            is_open = is_new.copy() if is_new.any() or not batch.may_repeat else left >= 0
            is_open[: len(earlier)] = False
            if (is_apart := is_open & batch.are_apart(pool.table)).any():
                is_open = is_apart
            if not is_open.any():
                return
            gains = np.einsum("ij,ij->i", shared, shared) / (left + noise)
            best = int(np.where(is_open, gains, -1).argmax())
            batch.add(pool.table[best])
            is_new &= (pool.table != pool.table[best]).any(axis=1, where=~np.isnan(space.row))
        column = belief.correlations(pool, pool.take([best]))[:, 0]
        root = math.sqrt(left[best] + noise[best])
        factors[k] = (column - factors[:k, best] @ factors[:k]) / root
        shared -= np.outer(factors[k], shared[best] / root)
        left = (left - factors[k] ** 2).clip(0)


def _seek(batch: _Batch, belief: Belief, rng: np.random.Generator) -> None:
    """Add runs by their expected improvement (Jones, Schonlau and Welch 1998), while it lasts.

    Each run that is chosen is taken to turn out as predicted (Ginsbourger and others 2010).
    """
    model, space, goal = batch.model, batch.space, belief.goal
    assert goal is not None
    pool = belief.at(space.sample(CANDIDATES, rng, overhang=OVERHANG))
    if not np.isfinite(pool.costs).any():
        raise ValueError(f"The function has no finite value at any of {len(pool.costs):,} designs.")
    least_gain = NEGLIGIBLE * np.ptp(pool.costs[np.isfinite(pool.costs)]) + 1e-300
    if space.size() > CANDIDATES:
        search = search_for(model, goal, space, rng, 1)
        minima = search.improve(search.starts(pool.table, pool.costs, STARTS), ITERATIONS)[0]
        pool = pool.join(belief.at(np.vstack([minima, _around(space, minima, rng)])))
    to_beat = _to_beat(belief, goal, pool)
    while batch.lacking:
        gain = _Gain(batch, belief, to_beat, pool.costs.min())
        search = Search(space, rng, lambda table, gain=gain: gain.costs(belief.at(table)))  # type: ignore[misc]
        costs = gain.costs(pool)
        table = pool.table[np.argsort(costs)[: 64 if space.size() > CANDIDATES else None]]
        if space.size() > CANDIDATES:
            found = search.improve(search.starts(pool.table, costs, STARTS), ITERATIONS)[0]
            table = np.vstack([found, table])
        table = space.tidied(table, shorten=True)
        table = table[batch.are_new(table)]
        if not len(table) or (costs := search.costs(table)).min() > -math.log(least_gain):
            return
        batch.add(table[costs.argmin()])


def _around(space: Space, table: Matrix, rng: np.random.Generator) -> Matrix:
    """Rows at all distances from these. The peaks of the gain are narrow there."""
    table = table.repeat(32, axis=0)
    unit = space.to_unit(table)
    moves = 10 ** rng.uniform(-2.5, -0.5, (len(table), 1)) * rng.standard_normal(unit.shape)
    return space.snapped(space.moved(table, unit + moves))


def _to_beat(belief: Belief, goal: Goal, pool: Points) -> float:
    model = belief.model
    if goal.function is not None or not model.coverage or model.schema.classes is not None:
        return float((pool.costs + 2 * pool.std).min())
    seen = min((goal.sign * each.target_range[:, goal.position]).min() for each in model.coverage)
    # A result below all predictions was luck, or lies outside the bounds.
    return float(max(belief.on_its_scale(seen), pool.costs.min()))


class _Gain:
    """The expected improvement, once the batch's runs so far have turned out as predicted."""

    def __init__(self, batch: _Batch, belief: Belief, to_beat: float, lowest: float) -> None:
        self.batch, self.belief, self.to_beat, self.runs = batch, belief, to_beat, None
        if len(table := np.vstack([batch.planned, batch.runs])):
            self.runs = runs = belief.at(table)
            self.to_beat = min(to_beat, max(runs.costs.min(), lowest))
            covariance = belief.correlations(runs, runs) + np.diag(belief.noise(runs))
            self._whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T

    def costs(self, points: Points) -> Vector:
        """Minus its logarithm, which still has a slope where it is tiny (Ament and others 2023)."""
        std = points.std
        if self.runs is not None:
            known = self.belief.correlations(points, self.runs) @ self._whitening
            std = std * np.sqrt((1 - (known**2).sum(axis=1)).clip(1e-12))
        costs = -np.log(std) - log_improvement((self.to_beat - points.costs) / std)
        return np.where(self.batch.are_apart(points.table), costs, np.inf)


def log_improvement(z: Vector) -> Vector:
    """The logarithm of the mean of max(z + e, 0), for a standard normal e."""
    above, below = z.clip(-1, 1e100), z.clip(-1e4, -1)
    plain = above * ndtr(above) + np.exp(-(above**2) / 2) / math.sqrt(math.tau)
    scaled = 1 / math.sqrt(math.tau) + below * erfcx(-below / math.sqrt(2)) / 2
    return np.where(z > -1, np.log(plain), np.log(scaled) - z.clip(-1e100, 0) ** 2 / 2)
