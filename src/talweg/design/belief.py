"""What a model does not know of the function, and how much of that a run would settle."""

from typing import Any, NamedTuple

import numpy as np

from talweg.design.goal import Goal
from talweg.design.space import Space
from talweg.model.model import Model, blend
from talweg.optimize.objective import Matrix, Vector

TAPER = 2.0  # spacings of the rows, over which the correlations of a few draws are believed
REACH = 0.7  # spacings of the runs, over which a run informs a model that has no draws
GUESS = 0.03  # Such a model's doubt at the edge of its data is this share of a target's range.
NEAREST, FARTHEST = 0.2, 5.0  # as shares of the distance to that edge, for that doubt's sake
LEAST_NOISE = 1e-6  # The noise is at least this share of the variance at a run.
SCENARIOS = 16  # A function of the targets is evaluated at so many draws of their errors.


class Points(NamedTuple):
    """Rows, and what the model believes of the function there."""

    table: Matrix
    costs: Vector
    std: Vector  # of the costs, without the noise
    draws: Matrix  # rows of length 1, whose products are correlations

    def take(self, rows: list[int]) -> "Points":
        return Points(*(part[rows] for part in self))

    def join(self, other: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(self, other, strict=True)))


class Belief:
    """With no goal, `std` covers the `outputs`, each as a share of its range."""

    def __init__(
        self, model: Model, goal: Goal | None, outputs: list[int], space: Space, n_runs: int
    ) -> None:
        self.model, self.goal, self.outputs, self.space = model, goal, outputs, space
        self.members = model.working
        self.doubt = model.spread.doubt if model.spread else None
        self.spans = _spans(model, space)
        if self.doubt is None:
            self.length = REACH * space.spacing(n_runs)
        else:
            self.length = TAPER * space.spacing(model.summary.get("rows", 0) + n_runs)
        self._knee = 0.0
        if goal and not goal.function and self.doubt and self.doubt.is_relative[goal.position]:
            lowest = (each.target_range[0, goal.position] for each in model.coverage)
            self._knee = max(min(lowest, default=0), 0)
        normal = np.random.default_rng(0).standard_normal((SCENARIOS // 2, len(self.spans)))
        self._scenarios = np.vstack([normal, -normal]) / np.sqrt(np.mean(normal**2, axis=0))

    def on_its_scale(self, costs: Any) -> Any:
        """Where errors are relative, a normal one of a huge value would promise a negative one.

        So such costs are taken on a log scale, which turns linear below the results so far.
        """
        return np.arcsinh(costs / self._knee) if self._knee else costs

    def at(self, table: Matrix) -> Points:
        mean, variance = blend(self.members, table, with_variance=True)
        if self.doubt is None:
            draws = np.ones((len(table), 1))
            territory = self.model.territory
            far = 1.0 if territory is None else territory.remoteness(table)[:, None]
            variance += (GUESS * self.spans * np.clip(far, NEAREST, FARTHEST)) ** 2
        else:
            departures = self.doubt.draws(table, mean)
            variance += np.mean(departures**2, axis=1)
            draws = departures[:, :, self.doubt.scales.argmax()]  # All targets share the draws.
            draws = draws / np.linalg.norm(draws, axis=1, keepdims=True).clip(1e-150)
        return Points(table, *self._of_goal(mean, np.sqrt(variance)), draws)

    def correlations(self, points: Points, others: Points) -> Matrix:
        """A few draws show chance correlations between distant rows, so those are tapered off.

        The taper also gives the matrix full rank (Houtekamer and Mitchell 2001).
        """
        squares = self.space.squared_distances(points.table, others.table)
        return points.draws @ others.draws.T * np.exp(-0.5 * squares / self.length**2)

    def noise(self, points: Points) -> Vector:
        """The variance of a run's noise, over that of the function there."""
        if self.doubt is None or self.model.spread is None:
            return np.full(len(points.table), LEAST_NOISE)  # Its `std` is too rough to compare.
        mean = blend(self.members, points.table)[0]
        variance = self.model.spread.noise.predict(np.hstack([points.table, mean]))
        return (self._of_goal(mean, np.sqrt(variance))[1] / points.std) ** 2 + LEAST_NOISE

    def _of_goal(self, mean: Matrix, std: Matrix) -> tuple[Vector, Vector]:
        if self.goal is None:
            shares = (std / self.spans)[:, self.outputs]
            return np.zeros(len(mean)), np.sqrt(np.mean(shares**2, axis=1)).clip(1e-100)
        costs = self.goal.costs(mean)
        if self.goal.function is None:
            slopes = 1 / np.hypot(costs, self._knee) if self._knee else 1
            return self.on_its_scale(costs), (slopes * std[:, self.goal.position]).clip(1e-100)
        # Only the chance of a gain counts, which a steep penalty on the other side would swamp.
        outcomes = (mean[:, None] + std[:, None] * self._scenarios).reshape(-1, mean.shape[1])
        with np.errstate(invalid="ignore"):
            gains = costs[:, None] - self.goal.costs(outcomes).reshape(len(mean), -1)
        gains = np.where(np.isfinite(gains), gains, 0).clip(0)
        return costs, np.sqrt(2 * np.mean(gains**2, axis=1)).clip(1e-100)


def _spans(model: Model, space: Space) -> Vector:
    """The range of each output."""
    if model.schema.classes is not None:
        return np.ones(model.schema.n_outputs)
    if model.coverage:
        values = np.vstack([each.target_range for each in model.coverage])
    else:
        values = model.predict(space.sample(256, np.random.default_rng(0)))
    spans = np.ptp(values, axis=0)
    return np.where(spans > 0, spans, 1)
