import numpy as np
import pytest
import scipy.optimize
from optimize.problems import PROBLEMS
from pytest import approx

import talweg
from talweg.optimize.methods.registry import FUNCTION_METHODS

pytestmark = pytest.mark.filterwarnings("error")
NAMES = [name for name, kind in FUNCTION_METHODS.items() if kind.takes_bounds and not kind.needs]
ROSENBROCK = PROBLEMS["rosenbrock"]


def fenced(function, low, high):
    def checked(x):
        assert (low <= x).all() and (x <= high).all()
        return function(x)

    return checked


def linear_problem(seed, size=6):
    """A regression with one free, one fixed and some bounded parameters, and its answer."""
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(2 * size, size)) + 0.5, 3 * rng.normal(size=2 * size)
    low, high = -rng.random(size), rng.random(size)
    low[0], high[0], high[1], high[-1] = -np.inf, np.inf, np.inf, low[-1]
    rest = b - A[:, -1] * low[-1]
    best = scipy.optimize.lsq_linear(A[:, :-1], rest, (low[:-1], high[:-1]), method="bvls").x
    return A, b, low, high, np.append(best, low[-1])


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "method",
    [*NAMES, "adam", "rmsprop", talweg.LBFGS("brent"), talweg.SteepestDescent("backtracking")],
    ids=str,
)
def test_a_bounded_regression_without_a_call_outside(method, exact):
    for seed in range(3):
        A, b, low, high, best = linear_problem(seed)
        value = fenced(lambda x, A=A, b=b: np.sum((A @ x - b) ** 2), low, high)
        slope = fenced(lambda x, A=A, b=b: 2 * (A @ x - b) @ A, low, high) if exact else None
        bounds = scipy.optimize.Bounds(low, high)
        result = talweg.minimize(value, np.full(6, 0.7), slope, method=method, bounds=bounds)
        assert result.success, result.message
        assert result.x == approx(best, abs=1e-4)


@pytest.mark.parametrize("method", NAMES)
def test_a_slope_ends_exactly_in_the_corner(method):
    bounds = [(0.1, 7), (None, 0.3), (2, 2)]
    result = talweg.minimize(lambda x: x @ [1, -3, 1], [5, -4, 0], method=method, bounds=bounds)
    assert result.success and list(result.x) == [0.1, 0.3, 2]


@pytest.mark.parametrize("method", ["lbfgs", "bfgs", "cg"])
def test_a_curved_valley_that_a_bound_cuts(method):
    bounds = [(None, 0.5), (None, None)]
    result = talweg.minimize(ROSENBROCK.both, ROSENBROCK.start, True, method=method, bounds=bounds)
    assert result.success and result.x == approx([0.5, 0.25])


def test_many_bounds_are_met_at_once():
    goal = np.random.default_rng(0).normal(size=2000)
    weights = np.linspace(1, 10, 2000)
    both = lambda x: (weights @ (x - goal) ** 2, 2 * weights * (x - goal))  # noqa: E731
    result = talweg.minimize(both, np.ones(2000), True, bounds=[(0, None)])
    assert result.x == approx(np.maximum(goal, 0), abs=1e-4) and result.nfev < 60


def test_a_box_narrower_than_a_difference_step():
    low, high = np.array([1.0]), np.array([1 + 1e-7])
    value = fenced(lambda x: (1e7 * (x[0] - 1) - 0.3) ** 2, low, high)
    result = talweg.minimize(value, low, bounds=zip(low, high, strict=True))
    assert result.x[0] - 1 == approx(3e-8, rel=1e-3)


@pytest.mark.parametrize("method", ["lbfgs", "bfgs", "cg", "gd"])
def test_an_infinite_slope_at_a_bound(method):
    def both(x):
        return np.sqrt(x[0]) + (x[1] - 1) ** 2, [0.5 / np.sqrt(x[0]), 2 * (x[1] - 1)]

    result = talweg.minimize(both, [1, 3], True, method=method, bounds=[(0, None)])
    assert result.success and result.x == approx([0, 1])


def test_everything_fixed():
    result = talweg.minimize(lambda x: x @ x, [0, 0], bounds=[(1, 1), (2, 2)])
    assert result.success and list(result.x) == [1, 2] and result.nfev == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(0, 1), (3, 2)]}, r"x\[1\] leave no room"),
        ({"bounds": [(0, np.nan), (0, 1)]}, r"x\[0\] leave no room"),
        ({"bounds": [(0, 1)] * 3}, "each of the 2 variables"),
        ({"bounds": (0, 1)}, "pair"),
        ({"bounds": [(0, 1)] * 2, "method": "scg"}, "cannot keep to bounds"),
    ],
)
def test_bad_bounds_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        talweg.minimize(pytest.fail, [1, 2], **options)
