import numpy as np
import pytest
import scipy.optimize
from optimize.problems import PROBLEMS
from pytest import approx

import talweg


@pytest.mark.parametrize("jac", [None, lambda w: [40 * w[0], 2 * w[1]]])
@pytest.mark.parametrize("x", [[1, 2], [0, 0], [1e-9, -1e-12]])
def test_the_valley(x, jac):
    found = talweg.curvature(lambda w: 20 * w[0] ** 2 + w[1] ** 2, x, jac)
    assert found.hessian == approx(np.diag([40, 2]), abs=1e-5)
    assert (found.lambda_min, found.lambda_max) == approx((2, 40))
    assert (found.condition_number, found.max_learning_rate) == approx((20, 0.05))
    assert found.best_learning_rate == approx(2 / 42)
    assert found.best_momentum == approx(((20**0.5 - 1) / (20**0.5 + 1)) ** 2)
    assert found.best_momentum_rate == approx(4 / (2**0.5 + 40**0.5) ** 2)


@pytest.mark.parametrize("x", [[1, 1, 1], [-1.2, 0.3, 2], [1e-10, 0.5, 1e-14]])
def test_the_hessian_equals_the_closed_form(x):
    found = talweg.curvature(scipy.optimize.rosen, x)
    assert found.hessian == approx(scipy.optimize.rosen_hess(np.array(x, float)), abs=0.01)


@pytest.mark.parametrize(
    ("diagonal", "x", "kind"),
    [
        ([1, 2], 0, "minimum"),
        ([-1, -2], 0, "maximum"),
        ([1, -2], 0, "saddle"),
        ([1, 0], 0, "degenerate"),
        ([0, 0], 0, "degenerate"),
        ([1, 2], 1, "slope"),
    ],
)
def test_the_kind_of_point(diagonal, x, kind):
    found = talweg.curvature(lambda w: w**2 @ diagonal + 1, [x, x])
    assert found.kind == kind
    assert np.isfinite(found.condition_number) == (min(diagonal) > 0)


@pytest.mark.parametrize("lowest", [-3, 0.5])
def test_a_large_problem_needs_no_hessian(lowest):
    diagonal = np.linspace(lowest, 100, 5000)
    found = talweg.curvature(lambda w: (w**2 @ diagonal / 2, diagonal * w), np.ones(5000), True)
    assert found.hessian is None
    assert (found.lambda_min, found.lambda_max) == approx((lowest, 100), rel=0.01)


def test_no_curvature_where_the_function_is_not_finite():
    with pytest.raises(ValueError, match="not finite"):
        talweg.curvature(lambda x: np.nan, [1.0])


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_check_gradient_tells_right_from_wrong(problem):
    x = problem.start + 0.1
    assert talweg.check_gradient(problem.value, x, problem.gradient) < 1e-8
    wrong = talweg.check_gradient(problem.value, x, lambda x: problem.gradient(x) / 2)
    assert wrong == approx(0.5)
