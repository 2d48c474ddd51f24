"""The public calls for PyTorch."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult
from torch import Tensor, nn

from talweg.optimize.driver import Run
from talweg.optimize.history import History
from talweg.optimize.method import Method, check_count
from talweg.optimize.methods.registry import resolve
from talweg.optimize.objective import Vector
from talweg.optimize.stopping import Reason, Stopping
from talweg.torch.closures import Closure
from talweg.torch.objective import Terms, TorchObjective, mean
from talweg.torch.state import Layers, Weights
from talweg.torch.supervised import Supervised


def fit(
    module: nn.Module,
    X: Any,
    y: Any,
    solver: str | Method = "lbfgs",
    *,
    loss: str | None = None,
    X_val: Any = None,
    y_val: Any = None,
    chunk_size: int | None = None,
    **settings: Any,
) -> OptimizeResult:
    """Train `module` in place, so that `module(X)` fits `y`. It ends with the best weights.

    Full-batch solvers see the module in evaluation mode. Mini-batch steps see it as it is given,
    so dropout and batch normalization are at work in them. Call `module.eval()` to predict.

    Parameters
    ----------
    X : a tensor or an array, or a tuple of them for a module with several arguments.
    solver : a name, or a configured method such as `Adam(1e-3, batch_size=64)`.
    loss : "squared_error", half the squared distance averaged over rows, or "log_loss" on logits.
        By default it is "log_loss" for booleans, and for integer labels with an output per class.
    X_val, y_val : rows that choose the best weights and stop training early.
    chunk_size : the most rows that go through the module at once. It changes only the memory used.
    settings : `max_iter`, `tol`, `target`, `n_iter_no_change`, `callback` and `random_state`, as
        in `talweg.torch.minimize`, which also describes the result.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"module must be a torch.nn.Module, not {type(module).__name__}.")
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be given together.")
    _check_counts(chunk_size=chunk_size)
    layers, held = Layers(module), None
    with layers.evaluating():
        terms = Supervised(module, X, y, loss, chunk_size)
        if X_val is not None:
            held = Supervised(module, X_val, y_val, terms.kind.name, chunk_size)
        objective = TorchObjective(terms, Weights(module), layers)
        return _train(objective, resolve(solver), held, **settings)


def minimize(
    parameters: nn.Module | Iterable[Tensor],
    closure: Callable[..., Any],
    solver: str | Method = "lbfgs",
    *,
    n_terms: int | None = None,
    validation: Callable[[], Any] | None = None,
    chunk_size: int | None = None,
    **settings: Any,
) -> OptimizeResult:
    """Change a module or some tensors in place, to minimize what `closure()` returns.

    A tensor with no axes is a loss. Any other tensor, or a tuple of tensors, holds residuals, and
    the loss is half their sum of squares; "lm" needs those. The closure may call
    `torch.autograd.grad` with `create_graph=True`, and must not call `backward`.

    Parameters
    ----------
    n_terms : the closure then takes a tensor of numbers below this, and returns the mean loss or
        the residuals of those terms. The loss is the mean over all terms. This allows mini-batches.
    validation : a closure with no argument, whose loss chooses the best weights and stops early.
    chunk_size : the most terms that the closure gets at once in a pass over all of them.
    max_iter, tol, target : as in `talweg.minimize`.
    n_iter_no_change : iterations without a better validation loss before training stops.
    callback : gets the history after each iteration, and may raise StopIteration.
    random_state : seeds the order of mini-batches.

    Returns
    -------
    An `OptimizeResult` with the best weights `x`, their loss `fun`, `nit`, `nfev`, `njev`,
    `success`, `reason`, `message` and `history`. After Ctrl-C, too, the best weights are in place.
    """
    _check_counts(n_terms=n_terms, chunk_size=chunk_size)
    if isinstance(parameters, nn.Module):
        layers, weights = Layers(parameters), Weights(parameters)
    else:
        tensors = [parameters] if isinstance(parameters, Tensor) else parameters
        layers, weights = Layers(nn.Module()), Weights(tensors)
    terms = Closure(closure, n_terms, chunk_size, weights.device)
    held = None if validation is None else Closure(validation, None, None, weights.device)
    with layers.evaluating():
        return _train(TorchObjective(terms, weights, layers), resolve(solver), held, **settings)


def _train(
    objective: TorchObjective,
    method: Method,
    held: Terms | None,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    target: float | None = None,
    n_iter_no_change: int | None = None,
    callback: Callable[[History], object] | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> OptimizeResult:
    weights, layers = objective.weights, objective.layers
    best_buffers = objective.buffers = layers.copy_buffers() if method.stochastic else None

    def validate(x: Vector) -> float:
        assert held is not None
        weights.write(x)
        return float(mean(held))

    def after_iteration(run: Run) -> None:
        nonlocal best_buffers
        if method.stochastic:
            objective.buffers = layers.copy_buffers()
            best_buffers = objective.buffers if run.best is run.point else best_buffers
        if callback is not None:
            weights.write(run.point.x)
            callback(run.history)

    run = Run(
        objective,
        method,
        weights.read(),
        Stopping(max_iter, tol, target, n_iter_no_change),
        validate=None if held is None else validate,
        callback=after_iteration,
        rng=np.random.default_rng(random_state),
    )
    try:
        run.advance()
    finally:
        weights.write(run.best.x)
        if best_buffers is not None:
            layers.set_buffers(best_buffers)
    assert run.stop is not None
    reason, success, message = run.stop
    if reason is Reason.NOT_FINITE or not np.isfinite(run.history.validation[:1]).all():
        raise ValueError(
            "The loss or its gradient is not finite at the start. Look for NaN and infinity in "
            "the inputs and the weights."
        )
    if reason is Reason.DIVERGED:
        from sklearn.exceptions import ConvergenceWarning

        warnings.warn(f"{message} The best weights are kept.", ConvergenceWarning, stacklevel=3)
    return OptimizeResult(
        x=run.best.x,
        fun=objective.value(run.best.x) if method.stochastic else run.best.value,
        nit=run.n_iter,
        nfev=objective.n_values,
        njev=objective.n_gradients,
        success=success,
        reason=reason.value,
        message=message,
        history=run.history,
    )


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None:
            check_count(name, count, 1)
