"""Functions that break textbook methods."""

import math

import numpy as np
import pytest
from optimize.problems import PROBLEMS
from pytest import approx

import talweg
from talweg.optimize.methods.registry import FUNCTION_METHODS

pytestmark = pytest.mark.filterwarnings("error")
NAMES = [
    name for name, method in FUNCTION_METHODS.items() if not (method.stochastic or method.needs)
]
NAMES += ["adam", "rmsprop"]
every_method = pytest.mark.parametrize("method", NAMES)
ROSENBROCK = PROBLEMS["rosenbrock"]


def bowl(x):
    return (x[0] - 1) ** 2 + 3 * (x[1] + 2) ** 2


@every_method
@pytest.mark.parametrize("function", [np.sum, lambda x: -x @ x, lambda x: -math.exp(x[0])])
def test_a_function_that_falls_for_ever(method, function):
    result = talweg.minimize(function, [1.0, 2.0], method=method)
    assert not result.success and "for ever" in result.message
    assert np.isfinite(result.fun) and np.isfinite(result.x).all()


@every_method
@pytest.mark.parametrize(("function", "start"), [(bowl, [1, -2]), (ROSENBROCK.value, [1, 1])])
def test_a_start_that_cannot_be_bettered(method, function, start):
    result = talweg.minimize(function, start, method=method)
    assert result.success and list(result.x) == start
    assert result.nit == 0


@every_method
@pytest.mark.parametrize(
    "function", [lambda x: 0.1, lambda x: -np.exp(-x @ x), lambda x: 1 - np.exp(-x @ x)]
)
def test_a_plateau_is_no_success(method, function):
    result = talweg.minimize(function, [30, 40], method=method)
    assert (result.success, result.reason, result.nit) == (False, "flat", 0)


@pytest.mark.parametrize("function", [lambda x: 1 + x[0] ** 8, lambda x: max(x[0], 0) ** 2])
def test_a_very_flat_minimum_is_no_plateau(function):
    result = talweg.minimize(function, [0.7])
    assert result.success and result.fun == approx(function([0.0]), abs=1e-11)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("centre", "width"), [(1.7e9, 60), (1.7e12, 500), (-3e5, 2), (2460000.5, 0.01), (0, 1e-3)]
)
@pytest.mark.parametrize("method", ["lbfgs", "cg", "newton"])
def test_a_well_that_is_narrow_beside_its_place(method, centre, width, exact):
    def well(x):
        return 2 - np.exp(-(((x[0] - centre) / width) ** 2)) + (x[1] - 1) ** 2

    def slope(x):
        u = (x[0] - centre) / width
        return [2 * u * np.exp(-u * u) / width, 2 * (x[1] - 1)]

    start = [centre + 0.6 * width, 1.2]
    assert talweg.check_gradient(well, start, slope) < 1e-5
    result = talweg.minimize(well, start, slope if exact else None, method=method)
    assert result.success, result.message
    assert abs(result.x[0] - centre) < 1e-4 * width and result.x[1] == approx(1, abs=1e-4)


@pytest.mark.parametrize("centre", [0, 1e3, 1e6, 1.7e9])
@pytest.mark.parametrize("phase", [0, 0.3, 1.2])
def test_check_gradient_far_from_zero(centre, phase):
    def wave(x):
        return np.sin(x[0] - centre)

    assert talweg.check_gradient(wave, [centre + phase], lambda x: np.cos(x - centre)) < 1e-7
    assert (
        talweg.check_gradient(wave, [centre + phase], lambda x: 1.01 * np.cos(x - centre)) > 0.009
    )


@every_method
def test_always_nan(method):
    result = talweg.minimize(lambda x: np.nan, [1.0], method=method)
    assert (result.success, result.reason, result.nfev) == (False, "not_finite", 1)


@every_method
@pytest.mark.parametrize("start", [1e-4, 0.3, 5.0])
def test_nan_outside_a_region(method, start):
    result = talweg.minimize(lambda x: np.sum(100 * x - np.log(x)), [start, 0.02], method=method)
    assert result.success, result.message
    assert result.x == approx([0.01, 0.01], rel=1e-4)


@every_method
def test_a_kink_gets_an_honest_status(method):
    def kinked(x):
        matrix = np.array([[3, -3], [1, 1]])
        inside = matrix @ (x - 1)
        return np.abs(inside).sum(), np.sign(inside) @ matrix

    result = talweg.minimize(kinked, [4.1, -0.7], True, method=method, max_iter=500)
    assert result.fun == min(result.history.value) < result.history.value[0]
    assert not result.success or result.fun < 1e-6, result.message


@every_method
def test_a_wrong_gradient_is_no_success(method):
    result = talweg.minimize(lambda x: x @ x, [1, 2], lambda x: -2 * x, method=method, max_iter=99)
    assert not result.success and result.fun == 5


@every_method
def test_a_function_that_reuses_its_output_and_spoils_its_input(method):
    output = np.empty(2)

    def careless(x):
        value, output[:] = ROSENBROCK.both(x)
        x[:] = np.nan
        return value, output

    fresh, reused = (
        talweg.minimize(function, ROSENBROCK.start, True, method=method, max_iter=30)
        for function in (ROSENBROCK.both, careless)
    )
    assert reused.history.value == fresh.history.value


SINGLE_PRECISION = [
    lambda x: np.float32(bowl(x) + 10),
    lambda x: float(np.float32(bowl(x) + 1e3)),
    lambda x: bowl(x.astype(np.float32).astype(float)) + 0.1,
]


@every_method
@pytest.mark.parametrize("function", SINGLE_PRECISION)
def test_float32_without_a_gradient(method, function):
    result = talweg.minimize(function, [3.3, 0.7], method=method)
    assert result.success, result.message
    assert result.x == approx([1, -2], abs=0.05)


@every_method
def test_noise(method):
    rng = np.random.default_rng(0)

    def noisy(x):
        return x @ x + 0.01 * rng.normal(), 2 * x + 0.01 * rng.normal(size=2)

    result = talweg.minimize(noisy, [1, 2], True, method=method, max_iter=500, tol=0)
    assert np.isfinite(result.fun) and result.x @ result.x < 0.5  # from 5


@pytest.mark.parametrize("start", [[1e-13, 1e-13], [1e5, -1e5], [0, 0]])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_far_and_tiny_starts_without_a_gradient(start, offset):
    result = talweg.minimize(lambda x: bowl(x) + offset, start)
    assert result.success and result.x == approx([1, -2], abs=1e-4)


def test_a_far_start_does_not_loosen_convergence():
    result = talweg.minimize(ROSENBROCK.both, [1e4, 1e4], True)
    assert result.success and result.x == approx([1, 1])


def test_a_start_at_the_edge_of_the_domain():
    result = talweg.minimize(lambda x: np.sqrt(x[0]) ** 4 - 2 * x[0], [0.0])
    assert result.x == approx([1])


@pytest.mark.parametrize("method", [*NAMES, "lm", talweg.SteepestDescent("wolfe")], ids=str)
def test_random_failures_never_crash_or_lose_the_best_point(method):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        problem = PROBLEMS[rng.choice(list(PROBLEMS))]
        scale, odds = 10.0 ** rng.uniform(-100, 100), rng.choice([0.02, 0.3])

        def spoil(output, scale=scale, odds=odds, rng=rng):
            fault = rng.choice([np.nan, np.inf, 1e200, 0.0, 1.01, -1.0])
            return scale * np.array(output) * (fault if rng.random() < odds else 1)

        def terms(x, problem=problem, spoil=spoil):
            return tuple(map(spoil, problem.terms(x)))

        fun, jac = (terms, True) if seed % 3 else (lambda x, terms=terms: terms(x)[0], None)
        result = talweg.least_squares(fun, problem.start, jac, method=method, max_iter=30)
        assert np.isfinite(result.x).all()
        assert result.reason == "not_finite" or result.cost == min(result.history.value)
