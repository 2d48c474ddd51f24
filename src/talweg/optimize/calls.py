"""What the public calls share: reading their arguments, running, and describing the result."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from talweg.optimize.driver import Run
from talweg.optimize.objective import Vector
from talweg.optimize.stopping import Reason, judge_plateau


def as_vector(x: ArrayLike, name: str) -> Vector:
    if np.iscomplexobj(x):
        raise TypeError(f"{name} must be real, not complex.")
    vector = np.array(x, dtype=np.float64, ndmin=1)
    if vector.ndim != 1 or not vector.size:
        raise ValueError(f"{name} must be a vector of numbers, not of shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return vector


def reporter(
    callback: Callable[..., object] | None, fields: Callable[[Run], dict[str, Any]]
) -> Callable[[Run], object] | None:
    """Adapt a callback in either of SciPy's forms. `fields` go in its `intermediate_result`."""
    if callback is None:
        return None
    try:
        wants_result = "intermediate_result" in inspect.signature(callback).parameters
    except ValueError:  # some built-in functions have no signature
        wants_result = False
    if not wants_result:
        return lambda run: callback(run.point.x.copy())
    return lambda run: callback(
        intermediate_result=OptimizeResult(
            x=run.point.x.copy(), **fields(run), nit=run.n_iter, nfev=run.objective.n_values
        )
    )


def finish(run: Run, zero_is_lowest: bool = False) -> None:
    """Run to the end, and take back a convergence that only a plateau has caused."""
    run.advance()
    assert run.stop is not None
    at_zero = run.best.value == 0 and (zero_is_lowest or run.n_iter > 0)
    if run.stop.reason is Reason.CONVERGED and not at_zero and not run.method.stochastic:
        with np.errstate(all="ignore"):
            run.stop = judge_plateau(run.objective, run.best) or run.stop


def describe(run: Run, remark: str = "", **fields: Any) -> OptimizeResult:
    assert run.stop is not None
    return OptimizeResult(
        x=run.best.x.copy(),
        **fields,
        nit=run.n_iter,
        nfev=run.objective.n_values,
        njev=run.objective.n_gradients,
        success=run.stop.success,
        reason=run.stop.reason.value,
        message=run.stop.message + remark,
        history=run.history,
    )
