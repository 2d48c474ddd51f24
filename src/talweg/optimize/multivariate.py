"""The public calls for functions of a vector."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from talweg.optimize.bounds import Box, box_from_pairs, project
from talweg.optimize.derivatives.differences import Differences
from talweg.optimize.derivatives.spectrum import Curvature, measure_curvature
from talweg.optimize.driver import Run
from talweg.optimize.functions import Derivative, Residuals, Scalar
from talweg.optimize.method import Method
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
    x = _as_vector(x0, "x0")
    box = box_from_pairs(bounds, x.size)
    x = project(box, x)
    objective, method = _as_objective(fun, x, jac, args, box), resolve(method)
    objective.n_values = objective.n_gradients = 0
    run = Run(
        objective,
        method,
        x,
        Stopping(max_iter, tol, target),
        callback=_reporter(callback),
        keep_path=keep_path,
        rng=np.random.default_rng(random_state) if method.stochastic else None,
    )
    run.advance()
    value = objective.value(run.best.x) if method.stochastic else run.best.value
    return _result(run, fun=value, jac=run.best.gradient)


def least_squares(
    residuals: Callable[..., Any],
    x0: ArrayLike,
    jac: Derivative = None,
    args: Any = (),
    max_iter: int | None = None,
    tol: float | None = None,
    *,
    method: str | Method = "lm",
    target: float | None = None,
    callback: Callable[..., object] | None = None,
    keep_path: bool = False,
) -> OptimizeResult:
    """Minimize half the sum of squares of `residuals(x, *args)`, starting from `x0`.

    The parameters are those of `minimize`; `jac` gives the Jacobian, with a row for each residual.
    As in SciPy, the result has the value in `cost`, the residuals in `fun` and the Jacobian in
    `jac`.

    Examples
    --------
    >>> least_squares(lambda x: [x[0] - 1, x[0] - 3], [0.0]).x.round(6)
    array([2.])
    """
    x = _as_vector(x0, "x0")
    objective = Residuals(residuals, x, jac, args)
    stopping, reporter = Stopping(max_iter, tol, target), _reporter(callback)
    run = Run(objective, resolve(method), x, stopping, callback=reporter, keep_path=keep_path)
    run.advance()
    x, cost, _ = run.best
    with np.errstate(all="ignore"):
        return _result(run, cost=cost, fun=objective.residuals(x), jac=objective.jacobian(x))


def curvature(fun: Function, x: ArrayLike, jac: Derivative = None, args: Any = ()) -> Curvature:
    """The Hessian's extreme eigenvalues at `x`, and the learning rates that follow from them.

    Examples
    --------
    >>> round(curvature(lambda w: 20 * w[0] ** 2 + w[1] ** 2, [1, 2]).max_learning_rate, 6)
    0.05
    """
    point = _as_vector(x, "x")
    objective = _as_objective(fun, point, jac, args)
    if isinstance(objective, Scalar) and objective.differences:
        objective.differences.always_central = True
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
    point = _as_vector(x, "x")
    objective = _as_objective(fun, point, jac, args)
    value, gradient = objective.value_and_gradient(point)
    differences = Differences(point)
    differences.epsilon = objective.epsilon
    estimate = differences.derivative(objective.value, point, value)
    return norm(gradient - estimate) / (max(norm(gradient), norm(estimate)) or 1.0)


def _as_vector(x: ArrayLike, name: str) -> Vector:
    if np.iscomplexobj(x):
        raise TypeError(f"{name} must be real, not complex.")
    vector = np.array(x, dtype=np.float64, ndmin=1)
    if vector.ndim != 1 or not vector.size:
        raise ValueError(f"{name} must be a vector of numbers, not of shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return vector


def _as_objective(
    fun: Function, x: Vector, jac: Derivative, args: Any, box: Box | None = None
) -> Objective:
    if not isinstance(fun, Objective):
        return Scalar(fun, x, jac, args, box)
    if callable(jac) or not (isinstance(args, tuple) and not args):
        raise ValueError(f"A {type(fun).__name__} has its own gradient, and takes no jac or args.")
    fun.box = box
    return fun


def _reporter(callback: Callable[..., object] | None) -> Callable[[Run], object] | None:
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
            x=run.point.x.copy(), fun=run.point.value, nit=run.n_iter
        )
    )


def _result(run: Run, **fields: Any) -> OptimizeResult:
    assert run.stop is not None
    return OptimizeResult(
        x=run.best.x.copy(),
        **fields,
        nit=run.n_iter,
        nfev=run.objective.n_values,
        njev=run.objective.n_gradients,
        success=run.stop.success,
        reason=run.stop.reason.value,
        message=run.stop.message,
        history=run.history,
    )
