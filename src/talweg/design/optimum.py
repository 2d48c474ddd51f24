"""The inputs for which a model predicts the best result."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from talweg.data.forms import Form
from talweg.design.arguments import listing
from talweg.design.goal import Goal
from talweg.design.search import Search
from talweg.design.space import Space
from talweg.model.model import Model, blend
from talweg.optimize.objective import Matrix, Vector

SCREENED, STARTS, POLISHED = 4096, 32, 2  # rows
ITERATIONS, POLISH_ITERATIONS = 40, 200
# The interval of a function of several targets comes from shuffling their quantiles.
QUANTILES, SHUFFLES = 200, 10


def optimum(
    model: Model, goal: Goal, space: Space, coverage: float, seed: Any, n_jobs: int | None = None
) -> OptimizeResult:
    """The result is described at the estimators' method of this name."""
    if not (isinstance(coverage, float) and 0 < coverage < 1):
        raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
    columns = model.schema.columns
    unused = [k for k, column in enumerate(columns) if not column.used]
    space = space.without(unused, np.array([column.low for column in columns]))
    rng = np.random.default_rng(seed)
    search = search_for(replace(model, smooth=True), goal, space, rng, n_jobs)
    table = space.sample(SCREENED, rng, overhang=0.03)
    costs = search.costs(table)
    if np.isinf(costs.min()):
        raise ValueError(f"The function has no finite value at any of {len(table):,} designs.")
    if space.size() > SCREENED:
        table, costs = search.improve(search.starts(table, costs, STARTS), ITERATIONS)
        best = table[np.argsort(costs)[: min(POLISHED, np.isfinite(costs).sum())]]
        table = np.vstack([table, *(search.polish(row, POLISH_ITERATIONS) for row in best)])
        costs = search.costs(table)
        if goal.function is not None:
            table = np.vstack([table, search.evolve(table[costs.argmin()])])
            costs = search.costs(table)
    return _describe(model, goal, space, space.tidied(table[[costs.argmin()]]), coverage, rng)


def search_for(
    model: Model, goal: Goal, space: Space, rng: np.random.Generator, n_jobs: int | None
) -> Search:
    """A search on the model's predictions, with their exact gradient."""

    def slopes(table: Matrix) -> tuple[Vector, Matrix]:
        predicted = model.predict(table, n_jobs)
        jacobian = model.input_gradient(table, n_jobs)[:, :, space.numbers]
        jacobian *= space.scale.slopes(table[:, space.numbers])[:, None]
        return goal.costs(predicted), goal.slopes(predicted, jacobian)

    return Search(space, rng, lambda table: goal.costs(model.predict(table, n_jobs)), slopes)


def form_of(model: Model) -> Form:
    return model.form or Form.usual(model.schema)


def _describe(
    model: Model, goal: Goal, space: Space, row: Matrix, coverage: float, rng: np.random.Generator
) -> OptimizeResult:
    schema, form, predicted = model.schema, form_of(model), model.predict(row)
    names = [column.name for column in schema.columns]
    outside = [names[k] for k in np.flatnonzero(schema.outside_range(row)[0])]
    at_bounds = [names[k] for k, each in space.ranges.items() if row[0, k] in each[:2]]
    is_far = bool(model.outside_range(row)[0])
    notes = [f"The {'lowest' if goal.sign > 0 else 'highest'} prediction found within the bounds."]
    if is_far:
        why = (
            f"beyond the training range of {listing(outside)}" if outside else "in an empty region"
        )
        notes.append(f"It is far from the data, {why}, so confirm it with a run.")
    if at_bounds:
        notes.append(f"It lies at a bound of {listing(at_bounds)}.")
    if whole := [names[k] for k, r in space.ranges.items() if r.step == 1 and r.is_decimal]:
        notes.append(f"Only whole numbers were tried for {listing(whole)}.")
    x = form.rows(schema, row)
    return OptimizeResult(
        x=x[0] if isinstance(x, np.ndarray) else x,
        fun=goal.sign * float(goal.costs(predicted)[0]),
        inputs={c.name: form.values(c, row[:, k])[0] for k, c in enumerate(schema.columns)},
        predicted=dict(zip(goal.names, predicted[0].tolist(), strict=True)),
        interval=_interval(model, goal, row, coverage, rng),
        far_from_data=is_far,
        at_bounds=at_bounds,
        success=True,
        message=" ".join(notes),
    )


def _interval(
    model: Model, goal: Goal, row: Matrix, coverage: float, rng: np.random.Generator
) -> tuple[float, float] | None:
    if (spread := model.spread) is None:
        return None
    if goal.function is None:
        _, low, high = model.predict_with_interval(row, coverage)
        return float(low[0, goal.position]), float(high[0, goal.position])
    mean, disagreement = blend(model.members, row, with_variance=True)
    variances, levels = spread.variances(row, mean, disagreement), np.arange(QUANTILES) + 0.5
    quantiles = [spread.quantile(level, mean, *variances)[0] for level in levels / QUANTILES]
    # The model does not know how its errors go together, so they are taken to be independent.
    values = goal.sign * goal.costs(rng.permuted(np.tile(quantiles, (SHUFFLES, 1)), axis=0))
    low, high = np.quantile(values, [(1 - coverage) / 2, (1 + coverage) / 2], method="nearest")
    return float(low), float(high)
