"""Newton's method, RMSprop, Adam on a plain function, and backtracking, against their formulas."""

import numpy as np
import pytest
import scipy.optimize
from optimize.problems import PROBLEMS
from pytest import approx

import talweg

pytestmark = pytest.mark.filterwarnings("error")
ROSENBROCK = PROBLEMS["rosenbrock"]


def valley(w):
    return 20 * w[0] ** 2 + w[1] ** 2, np.array([40 * w[0], 2 * w[1]])


@pytest.mark.parametrize("hess", [None, lambda w: np.diag([40.0, 2.0])])
def test_newton_solves_a_quadratic_in_one_step(hess):
    assert talweg.minimize(valley, [1, 2], True, method="newton", hess=hess, target=1e-15).nit == 1


def test_newton_takes_the_textbook_step_with_a_given_hessian():
    start, hess = ROSENBROCK.start, scipy.optimize.rosen_hess
    result = talweg.minimize(
        ROSENBROCK.both, start, True, method="Newton", hess=hess, keep_path=True
    )
    expected = start - np.linalg.solve(hess(start), ROSENBROCK.gradient(start))
    assert result.history.path[1] == approx(expected)
    assert result.success and result.x == approx([1, 1]) and result.nfev < 40


@pytest.mark.parametrize("start", [[1, 0], [1, 0.1], [0, 1e-3]])
def test_newton_is_not_drawn_to_a_saddle(start):
    result = talweg.minimize(lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, start, method="newton")
    assert result.success and np.abs(result.x) == approx([0, 1], abs=1e-6)


def test_a_hessian_needs_newton_and_the_right_shape():
    with pytest.raises(ValueError, match="newton"):
        talweg.minimize(valley, [1, 2], True, hess=np.diag)
    with pytest.raises(ValueError, match="2 × 2"):
        talweg.minimize(valley, [1, 2], True, method="newton", hess=lambda w: w)


def test_backtracking_halves_until_the_fall_is_enough():
    seen = []
    method = talweg.SteepestDescent("backtracking")
    square = lambda x: seen.append(x[0]) or x[0] ** 2  # noqa: E731
    talweg.minimize(square, [0.1], lambda x: 2 * x, method=method, max_iter=1)
    assert seen[:6] == approx([0.1, -1.9, -0.9, -0.4, -0.15, -0.025])


@pytest.mark.parametrize("kind", [talweg.BFGS, talweg.LBFGS, talweg.Newton])
def test_backtracking_serves_methods_that_know_their_step(kind):
    result = talweg.minimize(ROSENBROCK.both, ROSENBROCK.start, True, method=kind("backtracking"))
    assert result.success and result.x == approx([1, 1])


@pytest.mark.parametrize("batched", [False, True])
def test_rmsprop_follows_its_formula(batched):
    x, square = np.array([1.0, 2.0]), 0.0
    function = talweg.SumOfTerms(lambda w, terms: valley(w), 1) if batched else valley
    method = talweg.RMSprop(0.01, decay=0.8)
    result = talweg.minimize(function, x, True, method=method, max_iter=20)
    for _ in range(20):
        gradient = valley(x)[1]
        square = 0.8 * square + 0.2 * gradient**2
        x = x - 0.01 * gradient / (np.sqrt(square) + 1e-8)
    assert result.x == approx(x, rel=1e-12)


def test_adam_follows_its_formula_on_a_plain_function():
    x, mean, square = np.array([1.0, 2.0]), 0.0, 0.0
    method = talweg.Adam(0.02, schedule=lambda step: 1 / (1 + step))
    result = talweg.minimize(valley, x, True, method=method, max_iter=20)
    for t in range(1, 21):
        gradient = valley(x)[1]
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        x = x - 0.02 / t * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    assert result.x == approx(x, rel=1e-12) and result.nfev == 21


@pytest.mark.parametrize("method", ["sgd", "adam", "rmsprop"])
def test_mini_batches_keep_to_bounds(method):
    points = np.random.default_rng(0).normal(0.5, 0.1, size=(64, 2))

    def distance(centre, terms):
        assert centre[0] <= 0.2
        return np.sum((centre - points[terms]) ** 2) / len(terms), 2 * (
            centre - points[terms].mean(0)
        )

    bounds = [(None, 0.2), (0, 1)]
    result = talweg.minimize(talweg.SumOfTerms(distance, 64), [0, 0], method=method, bounds=bounds)
    assert result.x == approx([0.2, points[:, 1].mean()], abs=0.01)


@pytest.mark.parametrize(
    ("scipys", "ours"), [("BFGS", "bfgs"), ("CG", "cg"), ("L-BFGS-B", "lbfgs")]
)
def test_scipys_names(scipys, ours):
    first, second = (talweg.minimize(valley, [1, 2], True, method=name) for name in (scipys, ours))
    assert first.history.value == second.history.value
