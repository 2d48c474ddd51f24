"""The public calls for functions of a vector."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from talweg.optimize.bounds import Box, box_from_pairs, project
from talweg.optimize.calls import as_vector, describe, finish, reporter
from talweg.optimize.derivatives.differences import Differences
from talweg.optimize.derivatives.spectrum import Curvature, measure_curvature
from talweg.optimize.driver import Run
from talweg.optimize.functions import Derivative, Scalar, ScalarWithHessian
from talweg.optimize.method import Method
from talweg.optimize.methods.newton import Newton
from talweg.optimize.methods.registry import resolve
from talweg.optimize.objective import Objective, Vector, norm
from talweg.optimize.stopping import Stopping

Function = Callable[..., Any] | Objective


def minimize(
    fun: Function,
    x0: ArrayLike,
    jac: Derivative = None,
    args: Any = (),
    method: str | Method = "lbfgs",
    max_iter: int | None = None,
    tol: float | None = None,
    target: float | None = None,
    callback: Callable[..., object] | None = None,
    *,
    hess: Callable[..., Any] | None = None,
    bounds: Any = None,
    keep_path: bool = False,
    random_state: int | np.random.Generator | None = 0,
) -> OptimizeResult:
    """Find a local minimum of `fun(x, *args)`, or of a `SumOfTerms`, starting from `x0`.

    Parameters
    ----------
    jac : a function like `fun` that gives the gradient; True if `fun` returns the value and the
        gradient; None for finite differences.
    method : a name, or a configured method such as `Momentum(learning_rate=0.01)`.
    max_iter : the most updates to make. Each method has its own default.
    tol : the relative change of the value that counts as none, 1e-12 by default. Zero turns the
        convergence tests off.
    target : stop with success once the value is below this.
    callback : called with x after each update, or with an `OptimizeResult` if its parameter is
        named `intermediate_result`. It may raise StopIteration.
    hess : a function like `fun` that gives the Hessian, for the method "newton".
    bounds : a (low, high) pair for each variable, with None for no limit, or SciPy's `Bounds`.
        `fun` is never called outside them, and `x0` is moved inside.
    keep_path : keep every iterate in `history.path`.
    random_state : seeds the order of mini-batches.

    Returns
    -------
    An `OptimizeResult` with the best point `x`, its value `fun` and gradient `jac`, `nit`,
    `nfev`, `njev`, `success`, `reason`, `message` and `history`.

    Examples
    --------
    >>> minimize(lambda x: (x[0] - 3) ** 2, [0.0]).x.round(6)
    array([3.])
    """
    x = as_vector(x0, "x0")
    box = box_from_pairs(bounds, x.size)
    x = project(box, x)
    objective, method = _as_objective(fun, x, jac, args, box), resolve(method)
    if hess is not None:
        if not (isinstance(method, Newton) and callable(hess) and callable(fun)):
            raise ValueError(
                "hess must be a function, and goes with method='newton' and a function."
            )
        objective = ScalarWithHessian(fun, x, jac, args, box)
        objective.hess = hess
    method = method.for_objective(objective)
    objective.n_values = objective.n_gradients = 0
    run = Run(
        objective,
        method,
        x,
        Stopping(max_iter, tol, target),
        callback=reporter(callback, lambda run: {"fun": run.point.value}),
        keep_path=keep_path,
        rng=np.random.default_rng(random_state) if method.stochastic else None,
    )
    finish(run)
    value = objective.value(run.best.x) if method.stochastic else run.best.value
    return describe(run, fun=value, jac=run.best.gradient)


def curvature(fun: Function, x: ArrayLike, jac: Derivative = None, args: Any = ()) -> Curvature:
    """The Hessian's extreme eigenvalues at `x`, and the learning rates that follow from them.

    Examples
    --------
    >>> round(curvature(lambda w: 20 * w[0] ** 2 + w[1] ** 2, [1, 2]).max_learning_rate, 6)
    0.05
    """
    point = as_vector(x, "x")
    objective = _as_objective(fun, point, jac, args)
    if isinstance(objective, Scalar) and objective.differences:
        objective.differences.always_central = True
    with np.errstate(all="ignore"):
        return measure_curvature(objective, point)


def check_gradient(fun: Function, x: ArrayLike, jac: Derivative = None, args: Any = ()) -> float:
    """The distance between the gradient and central differences, relative to the longer one.

    A right gradient gives about 1e-9 in float64 and 1e-4 in float32. Choose an `x` where the
    gradient is not zero.

    Examples
    --------
    >>> check_gradient(lambda x: x @ x, [1.0, 2.0], jac=lambda x: 2 * x) < 1e-8
    True
    """
    if not (jac or isinstance(fun, Objective)):
        raise ValueError("There is no gradient to check: pass jac.")
    point = as_vector(x, "x")
    objective = _as_objective(fun, point, jac, args)
    value, gradient = objective.value_and_gradient(point)
    differences = Differences(point)
    differences.epsilon, differences.thorough = objective.epsilon, True
    with np.errstate(all="ignore"):
        estimate = differences.derivative(lambda near: objective.value(near.copy()), point, value)
    return norm(gradient - estimate) / (max(norm(gradient), norm(estimate)) or 1.0)


def _as_objective(
    fun: Function, x: Vector, jac: Derivative, args: Any, box: Box | None = None
) -> Objective:
    if not isinstance(fun, Objective):
        return Scalar(fun, x, jac, args, box)
    if callable(jac) or not (isinstance(args, tuple) and not args):
        raise ValueError(f"A {type(fun).__name__} has its own gradient, and takes no jac or args.")
    fun.box = box
    return fun
