import pickle

import numpy as np
import pytest
from optimize.problems import PROBLEMS
from pytest import approx

import talweg
from talweg.optimize.driver import Run
from talweg.optimize.functions import Residuals, Scalar
from talweg.optimize.methods.registry import FUNCTION_METHODS, resolve
from talweg.optimize.stopping import Reason, Stopping

NAMES = [name for name, method in FUNCTION_METHODS.items() if not method.stochastic]
WOOD = PROBLEMS["wood"]


def new_run(method, stopping=Stopping(max_iter=12), **options):  # noqa: B008
    objective = Residuals(WOOD.residuals, WOOD.start, WOOD.jacobian, ())
    return Run(objective, resolve(method), WOOD.start, stopping, **options)


@pytest.mark.parametrize("method", NAMES)
def test_a_run_resumes_after_pickling(method):
    whole, parts = new_run(method), new_run(method)
    whole.advance()
    for _ in range(4):
        assert parts.stop is None
        parts = pickle.loads(pickle.dumps(parts))
        parts.advance(3)
    assert parts.history.value == whole.history.value
    assert parts.stop.reason is Reason.MAX_ITER


@pytest.mark.parametrize("method", NAMES)
def test_a_run_goes_on_with_another_objective(method):
    run = new_run(method, Stopping(max_iter=300))
    run.advance()
    done, x = run.n_iter, run.point.x
    run.replace_objective(Residuals(lambda x: x - 5, x, lambda x: np.eye(4), ()))
    assert run.stop is None and run.best.x is x
    run.advance()
    assert run.best.x == approx(np.full(4, 5)) and run.best_iteration > done
    assert len(run.history.value) == run.n_iter + 1
    assert run.history.n_values == sorted(run.history.n_values)


@pytest.mark.parametrize("stretch", [None, 1, 3])
def test_a_revised_objective_is_followed_until_it_settles(stretch):
    goal = np.zeros(4)

    def halve_the_way_to_eight(x):
        goal[:] += (change := (8 - goal[0]) / 2)
        return change

    objective = Scalar(lambda x: (x - goal) @ (x - goal), WOOD.start, lambda x: 2 * (x - goal), ())
    run = Run(objective, resolve("lbfgs"), WOOD.start, Stopping(), revise=halve_the_way_to_eight)
    while run.stop is None:
        run.advance(stretch)
    assert run.stop.success and goal[0] == 8 - 1 / 32
    assert run.point.x == approx(np.full(4, 8 - 1 / 16))


def test_validation_picks_the_best_point_and_ends_the_run():
    scores = [5, 4, 6, 3, np.nan, 3, 7, 0]
    feed = iter(scores)
    run = new_run("lbfgs", Stopping(patience=3), validate=lambda x: next(feed), keep_path=True)
    run.advance()
    assert (run.n_iter, run.best_iteration, run.best_score) == (6, 3, 3)
    assert run.best.x is run.history.path[3] and run.history.validation == scores[:7]
    assert run.stop.reason is Reason.VALIDATION and run.stop.success


@pytest.mark.parametrize("calls", [0, 1, 9])
def test_an_interrupt_leaves_the_best_point(calls):
    def residuals(x):
        if run.objective.n_values > calls:
            raise KeyboardInterrupt
        return WOOD.residuals(x)

    run = new_run("lm")
    run.objective.fun = residuals
    with pytest.raises(KeyboardInterrupt):
        run.advance()
    assert WOOD.value(run.best.x) / 2 == min(run.history.value, default=WOOD.value(WOOD.start) / 2)


def test_a_looser_tol_stops_sooner():
    def offset(x):
        return WOOD.value(x) + 100

    loose, tight = (talweg.minimize(offset, WOOD.start, tol=tol) for tol in (1e-2, None))
    assert loose.success and loose.nit < tight.nit
    assert "changed by" in loose.message and "within 1.0" in loose.message


def test_callbacks_in_both_of_scipys_forms():
    def third(intermediate_result):
        if intermediate_result.nit == 3:
            raise StopIteration

    seen = []
    result = talweg.minimize(WOOD.value, WOOD.start, callback=seen.append, keep_path=True)
    assert np.array_equal(seen, result.history.path[1:])
    result = talweg.minimize(WOOD.value, WOOD.start, callback=third)
    assert (result.nit, result.reason, result.success) == (3, "callback", False)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "simplex"}, ValueError, "one of 'gd'"),
        ({"method": "lm"}, TypeError, "least_squares"),
        ({"x0": [[1, 2], [3, 4]]}, ValueError, "vector"),
        ({"x0": []}, ValueError, "vector"),
        ({"x0": [np.nan]}, ValueError, "NaN"),
        ({"x0": [1j]}, TypeError, "complex"),
        ({"fun": 3}, TypeError, "callable"),
        ({"fun": lambda x: x}, ValueError, "one real number"),
        ({"fun": lambda x: None}, ValueError, "one real number"),
        ({"jac": True}, TypeError, "jac=True"),
        ({"jac": "2-point"}, TypeError, "jac must be"),
        ({"jac": lambda x: [1, 2, 3]}, ValueError, "shape"),
        ({"max_iter": -1}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"target": np.nan}, ValueError, "target"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        talweg.minimize(**{"fun": lambda x: x @ x, "x0": [1, 2], **options})


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (talweg.GradientDescent, "learning_rate", 0),
        (talweg.Momentum, "momentum", 1),
        (talweg.SteepestDescent, "line_search", "exact"),
        (talweg.ConjugateGradient, "beta", None),
        (talweg.LBFGS, "memory", 0),
        (talweg.LevenbergMarquardt, "corrections", -1),
        (talweg.Rprop, "first_step", np.inf),
        (talweg.Quickprop, "growth", "2"),
    ],
)
def test_bad_settings_are_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


def test_sgd_leaves_a_point_where_only_the_full_gradient_is_zero():
    def terms(x, chosen):  # their mean, (x² − 1)², has a maximum at 0
        tilt = np.array([1.0, -1.0])[chosen].mean()
        return (x[0] ** 2 - 1) ** 2 + tilt * x[0], 4 * x * (x**2 - 1) + tilt

    objective = talweg.SumOfTerms(terms, 2)
    assert talweg.minimize(objective, [0], method="gd").x == [0]
    result = talweg.minimize(objective, [0], method=talweg.SGD(0.01, batch_size=1))
    assert abs(result.x) == approx([1], abs=0.02)
    assert result.fun == objective.value(result.x)
