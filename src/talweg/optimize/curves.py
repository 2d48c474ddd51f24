"""`curve_fit`, with the arguments and results of SciPy's."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.optimize import OptimizeWarning

from talweg.optimize.bounds import box_from_sides
from talweg.optimize.calls import as_vector
from talweg.optimize.fitting import least_squares
from talweg.optimize.method import Method, check_choice
from talweg.optimize.objective import Vector

SCIPYS_METHODS = ("lm", "trf", "dogbox")
SCIPYS_DIFFERENCES = ("2-point", "3-point", "cs")
# These tune what `least_squares` sets for itself: scales, steps, its solver and when to stop.
UNNEEDED = {"ftol", "xtol", "gtol", "x_scale", "diag", "factor", "diff_step", "epsfcn"}
UNNEEDED |= {"tr_solver", "tr_options", "jac_sparsity", "verbose", "workers"}


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: ArrayLike,
    p0: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = (-np.inf, np.inf),
    method: str | Method | None = None,
    jac: Callable[..., Any] | str | None = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Fit `ydata ≈ f(xdata, *p)`, and return the best `p` and its covariance.

    It takes the place of `scipy.optimize.curve_fit`, and raises RuntimeError if the fit fails.

    Parameters
    ----------
    p0 : the first guess. By default it is 1 for each of the parameters of `f`, or inside `bounds`.
    sigma : the standard deviations of `ydata`, or its covariance matrix.
    absolute_sigma : whether `sigma` holds as it is, and not only up to a common factor.
    bounds : (lows, highs), each a number or one for each parameter, or SciPy's `Bounds`.
    jac : a function like `f` that gives the Jacobian of `f`.
    full_output : also return a dict with `nfev` and `fvec`, the message, and the number 1.
    nan_policy : "omit" leaves out the points that have a NaN.
    options : go to `least_squares`, such as `loss` and `f_scale`. `maxfev` stands for `max_iter`.

    Examples
    --------
    >>> curve_fit(lambda x, a, b: a * x + b, [0, 1, 2], [1, 3, 5])[0].round(6)
    array([2., 1.])
    """
    if "args" in options:
        raise ValueError("curve_fit takes no args: f gets xdata and the parameters alone.")
    if nan_policy is not None:
        check_choice("nan_policy", nan_policy, ("raise", "omit"))
    start = _first_guess(f, bounds) if p0 is None else as_vector(np.ravel(p0), "p0")
    x = np.asarray(xdata, float) if isinstance(xdata, list | tuple | np.ndarray) else xdata
    y = np.asarray(ydata, float)
    errors = None if sigma is None else np.asarray(sigma, float)
    if nan_policy == "omit" and not check_finite:
        x, y, errors = _without_gaps(np.asarray(x, float), y, errors)
    if not y.size:
        raise ValueError("ydata is empty.")
    for name, values in ("xdata", x), ("ydata", y):
        checked = isinstance(values, np.ndarray) and (check_finite is not False or nan_policy)
        if checked and not np.isfinite(values).all():
            raise ValueError(f"{name} contains NaN or infinity. nan_policy='omit' leaves out NaN.")
    whiten = _whitener(errors, y.size)

    def residuals(p: Vector) -> Any:
        misses = np.asarray(f(x, *p) - y)
        if misses.size != y.size > 1:
            raise ValueError(f"What f returns does not have the shape {y.shape} of ydata.")
        return whiten(misses.ravel())

    for name in "maxfev", "max_nfev":
        if limit := options.pop(name, None):
            options["max_iter"] = int(limit)
    given: Any = None if jac in SCIPYS_DIFFERENCES else jac
    result = least_squares(
        residuals,
        start,
        given and (lambda p: whiten(np.asarray(given(x, *p)))),
        bounds=bounds,
        absolute_sigma=absolute_sigma,
        method="lm" if method is None or method in SCIPYS_METHODS else method,
        **{name: value for name, value in options.items() if name not in UNNEEDED},
    )
    if result.reason == "stalled":
        # This happens at a kink of the model, where SciPy also returns its best point.
        warnings.warn(result.message, OptimizeWarning, stacklevel=2)
    elif not result.success:
        raise RuntimeError(f"Optimal parameters not found: {result.message}")
    if not np.isfinite(result.covariance).all():
        message = f"Covariance of the parameters could not be estimated. {result.message}"
        warnings.warn(message, OptimizeWarning, stacklevel=2)
    details = {"nfev": result.nfev, "fvec": result.fun}, result.message, 1
    return result.x, result.covariance, *(details if full_output else ())


def _first_guess(f: Callable[..., Any], bounds: Any) -> Vector:
    """1 for each parameter, or the middle of its bounds, or 1 inside its only bound."""
    parameters = inspect.signature(f).parameters.values()
    count = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) - 1
    if count < 1:
        raise ValueError("The signature of f does not show how many parameters it has: pass p0.")
    if (box := box_from_sides(bounds, count)) is None:
        return np.ones(count)
    low = np.where(np.isfinite(box.low), box.low, np.where(box.high < np.inf, box.high - 2, 0))
    return (low + np.where(np.isfinite(box.high), box.high, low + 2)) / 2


def _without_gaps(x: Any, y: Any, errors: Any) -> tuple[Any, Any, Any]:
    whole = ~(np.isnan(y) | np.isnan(x).reshape(-1, *y.shape).any(axis=0))
    if errors is not None and errors.size > 1:
        errors = errors[whole] if errors.shape == y.shape else errors[np.ix_(whole, whole)]
    return x[..., whole], y[whole], errors


def _whitener(errors: Any, count: int) -> Callable[[Any], Any]:
    """What makes residuals independent with a variance of one. It also applies to a Jacobian."""
    if errors is None:
        return lambda rows: rows
    if errors.size == 1 or errors.shape == (count,):
        if not (np.abs(errors) > 0).all():
            raise ValueError("sigma contains zero or NaN.")
        return lambda rows: (rows.T / errors.ravel()).T
    if errors.shape != (count, count):
        raise ValueError(f"sigma has the shape {errors.shape}, but there are {count} points.")
    try:
        factor = np.linalg.cholesky(errors)
    except np.linalg.LinAlgError:
        raise ValueError("A matrix for sigma must be positive definite.") from None
    return lambda rows: solve_triangular(factor, rows, lower=True, check_finite=False)
