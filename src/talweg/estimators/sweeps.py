"""Sweeps and comparisons that start from an estimator's settings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone

from talweg.estimators.base import BaseMLP
from talweg.optimize.methods.registry import METHODS
from talweg.training import compare as comparing
from talweg.training import sweep as sweeping


@dataclass(frozen=True)
class SweepResult(sweeping.Sweep):
    """A sweep, with its best start as the fitted estimator `best_estimator`."""

    best_estimator: BaseMLP

    def plot(self, ax: Any = None) -> Any:
        """Draw every start's error against the size of its network."""
        from talweg.plots.runs import plot_sweep

        return plot_sweep(self, ax=ax)

    def _repr_html_(self) -> str:
        from talweg.report.notebook import model_summary

        return model_summary(self.model, f"A sweep over {len(self.sizes)} sizes", self.table())


def sweep(
    estimator: BaseMLP,
    X: Any,
    y: Any,
    hidden: Iterable[Any] = range(1, 11),
    restarts: int = 10,
    *,
    grow: bool = False,
    **rows: Any,
) -> SweepResult:
    """Train `restarts` networks of each size in `hidden`. `rows` are as in `fit`.

    With `grow`, each size goes on from the weights of the one before, with new units at random.
    """
    best = clone(estimator)
    y = best._prepare_targets(y, None)
    options = replace(best._options(), restarts=restarts)
    result = sweeping.sweep(X, y, options, hidden, grow=grow, **rows)
    solver = result.fit.leader.description["solver"] if best.solver == "auto" else best.solver
    best.set_params(
        hidden_layer_sizes=result.model.members[0].architecture.hidden,
        solver=solver,
        restarts=restarts,
    )
    best._adopt_fit(result.fit)
    return SweepResult(**vars(result), best_estimator=best)


def compare(
    estimator: BaseMLP, X: Any, y: Any, solvers: Iterable[str] = METHODS, **rows: Any
) -> dict[str, comparing.Contender]:
    """Train the estimator's network with each solver, from the same starting weights."""
    return comparing.compare(X, y, estimator._options(), solvers, **rows)
