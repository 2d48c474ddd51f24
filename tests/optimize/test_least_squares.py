import numpy as np
import pytest
from optimize.problems import PROBLEMS, quadratic
from pytest import approx

import talweg
from talweg.optimize import kernels

pytestmark = pytest.mark.filterwarnings("error")
TIMES = np.linspace(0, 4e-3, 30)
TRUTH = np.array([2e5, 900.0, 3e-3])


def decay(b, times=TIMES):
    return b[0] * np.exp(-b[1] * times) + b[2] / (times + 1e-6)


@pytest.mark.parametrize("start", [[1, 1, 1], [1e7, 3e3, 0], [0, 0, 0]])
def test_parameters_of_very_different_sizes(start):
    result = talweg.least_squares(lambda b, y: decay(b) - y, start, args=(decay(TRUTH),))
    assert result.success and result.x == approx(TRUTH)


def test_linear_regression_equals_the_closed_form():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    result = talweg.least_squares(lambda b: X @ b - y, np.zeros(5))
    assert result.success and result.x == approx(np.linalg.lstsq(X, y)[0])
    assert result.fun == approx(X @ result.x - y) and result.jac == approx(X)
    assert result.cost == approx(result.fun @ result.fun / 2)


def test_duplicate_and_idle_parameters_with_too_few_residuals():
    result = talweg.least_squares(lambda b: b[0] + b[1] - 3, [0.5, 0.5, 7])
    assert result.success and result.x == approx([1.5, 1.5, 7])


def test_float32_residuals_in_a_reused_array():
    output = np.empty(len(TIMES), np.float32)

    def residuals(b):
        output[:] = np.exp(-b[0].astype(np.float32) * TIMES) - np.exp(-500 * TIMES)
        return output

    result = talweg.least_squares(residuals, [100])
    assert result.success and result.x == approx([500], rel=1e-5)


def test_nan_residuals():
    assert talweg.least_squares(lambda b: np.log(b) + 5, [9]).x == approx(np.exp(-5))
    assert talweg.least_squares(lambda b: np.log(b) + 5, [-1]).reason == "not_finite"


def test_a_collapsed_step_is_not_convergence():
    result = talweg.least_squares(lambda b: b - 1, [3.0], jac=lambda b: [[-1]])
    assert result.reason == "stalled"


@pytest.mark.parametrize("method", ["lm", "bfgs"])
def test_a_matrix_too_large_is_refused_before_any_call(method):
    with pytest.raises(MemoryError, match=r"2,000,000 × 2,000,000 matrices, and needs .* GB"):
        talweg.least_squares(pytest.fail, np.zeros(2_000_000), method=method)


def test_corrections_save_factorizations():
    problem = PROBLEMS["rosenbrock"]
    plain, corrected = (
        talweg.least_squares(problem.residuals, problem.start, method=talweg.LevenbergMarquardt(n))
        for n in (0, 5)
    )
    assert corrected.x == approx(problem.solution) and corrected.nit < plain.nit


@pytest.mark.parametrize("in_cache", [0, 1000])
@pytest.mark.parametrize("size", [1, 7, 16, 17, 70])
def test_factorization_equals_lapack(size, in_cache, monkeypatch):
    monkeypatch.setattr(kernels, "IN_CACHE", in_cache)
    jacobian, scale = quadratic(size, 1e4).jacobian(np.zeros(size)), np.arange(1.0, size + 1)
    matrix, factor = jacobian.T @ jacobian, kernels.empty_factor(size)
    assert not kernels.factorize(-matrix, 0.1 / size, scale, factor)
    kernels.factorize(matrix * np.nan, 0.3, scale, factor)  # must leave no trace
    assert kernels.factorize(matrix, 0.3, scale, factor)
    assert factor[:, :size] == approx(np.linalg.cholesky(matrix + np.diag(0.3 * scale)).T)
