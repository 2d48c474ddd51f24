"""The public calls for least squares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from talweg.optimize.bounds import box_from_sides, project, projected_gradient
from talweg.optimize.calls import as_vector, describe, finish, reporter
from talweg.optimize.covariance import estimate_uncertainty
from talweg.optimize.driver import Run
from talweg.optimize.functions import Derivative, Residuals
from talweg.optimize.method import Method
from talweg.optimize.methods.registry import resolve
from talweg.optimize.robust import robust_loss
from talweg.optimize.stopping import Stopping


def least_squares(
    residuals: Callable[..., Any],
    x0: ArrayLike,
    jac: Derivative = None,
    args: Any = (),
    max_iter: int | None = None,
    tol: float | None = None,
    *,
    bounds: Any = None,
    loss: str | Callable[..., Any] = "linear",
    f_scale: float = 1.0,
    absolute_sigma: bool = False,
    method: str | Method = "lm",
    target: float | None = None,
    callback: Callable[..., object] | None = None,
    keep_path: bool = False,
) -> OptimizeResult:
    """Minimize half the sum of squares of `residuals(x, *args)`, starting from `x0`.

    Parameters
    ----------
    jac : gives the Jacobian, with a row for each residual, in the forms that `minimize` takes.
    bounds : (lows, highs), each a number or one for each parameter, or SciPy's `Bounds`.
    loss : "linear" for plain squares. "soft_l1", "huber", "cauchy" and "arctan" give less weight
        to residuals beyond `f_scale`. A function of z gives ρ(z) and its first two derivatives.
    absolute_sigma : whether the residuals are known to have a variance of one. Otherwise the
        covariance rests on the variance that they show.

    The other parameters are those of `minimize`.

    Returns
    -------
    An `OptimizeResult` like that of `minimize`, with `covariance` and `standard_errors`. As in
    SciPy, it has the value in `cost`, the residuals in `fun` and the Jacobian in `jac`, and also
    `grad`, `optimality` and `active_mask`.

    Examples
    --------
    >>> fit = least_squares(lambda x: [x[0] - 1, x[0] - 3], [0.0])
    >>> fit.x.round(6), fit.standard_errors.round(6)
    (array([2.]), array([1.]))
    """
    x = as_vector(x0, "x0")
    box = box_from_sides(bounds, x.size)
    x, args = project(box, x), tuple(args) if isinstance(args, list) else args
    objective = Residuals(residuals, x, jac, args, box, robust_loss(loss, f_scale))

    def progress(run: Run) -> dict[str, Any]:
        return {"cost": run.point.value, "fun": objective.evaluation(run.point.x).given.copy()}

    run = Run(
        objective,
        resolve(method).for_objective(objective),
        x,
        Stopping(max_iter, tol, target),
        callback=reporter(callback, progress),
        keep_path=keep_path,
    )
    finish(run, zero_is_lowest=True)
    with np.errstate(all="ignore"):
        return _describe_fit(run, objective, absolute_sigma)


def _describe_fit(run: Run, objective: Residuals, absolute_sigma: bool) -> OptimizeResult:
    (x, cost, _), box = run.best, objective.box
    (residuals, jacobian), gradient = objective.as_given(x), objective.value_and_gradient(x)[1]
    if objective.loss is not None:  # SciPy weights the rows, so that JᵀJ is near the Hessian
        stiffness = objective.loss.influence(residuals)[1]
        jacobian = jacobian * np.sqrt(np.maximum(stiffness, objective.epsilon))[:, None]
    found = estimate_uncertainty(objective, x)
    covariance = found.unit_covariance if absolute_sigma else found.covariance
    sides = np.zeros(x.size, int) if box is None else np.where(x <= box.low, -1, x >= box.high)
    return describe(
        run,
        found.remark,
        cost=cost,
        fun=residuals,
        jac=jacobian,
        grad=gradient,
        optimality=float(np.abs(projected_gradient(box, x, gradient)).max()),
        active_mask=sides,
        covariance=covariance,
        standard_errors=np.sqrt(covariance.diagonal()),
    )
