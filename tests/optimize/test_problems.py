"""Every full-batch method on every standard problem."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.optimize
from optimize.problems import PROBLEMS, quadratic
from pytest import approx

import talweg
from talweg.optimize.methods.registry import FUNCTION_METHODS

# Calls allowed to cut the value to the given share of its start, in the order of PROBLEMS.
CEILINGS = {
    "gd": (1e-6, [6000, 400, 1500, 35_000, 1300, 2100]),
    "momentum": (1e-6, [800, 70, 200, 400, 200, 250]),
    "steepest": (1e-6, [100_000, 1200, 12_000, 8000, 8500, 16_000]),
    "cg": (1e-14, [110, 50, 300, 200, 110, 60]),
    "scg": (1e-14, [180, 55, 400, 550, 120, 55]),
    "bfgs": (1e-14, [60, 22, 60, 120, 40, 22]),
    "lbfgs": (1e-14, [60, 22, 60, 130, 40, 18]),
    "newton": (1e-14, [160, 50, 250, 500, 150, 30]),
    "lm": (1e-14, [50, 13, 20, 95, 24, 12]),
    "rprop": (1e-6, [3800, 100, 130, 13_000, 900, 800]),
    "quickprop": (1e-6, [7000, 130, 200, 13_000, 1600, 1900]),
}


def solve(method, problem, scale=1.0, **options):
    if method == "lm":
        root = (2 * scale) ** 0.5
        return talweg.least_squares(
            lambda x: root * problem.residuals(x),
            problem.start,
            lambda x: root * problem.jacobian(x),
            **options,
        )

    def both(x):
        value, gradient = problem.both(x)
        return scale * value, scale * gradient

    return talweg.minimize(both, problem.start, True, method=method, **options)


def test_every_full_batch_method_has_ceilings():
    assert set(CEILINGS) == {
        name for name, method in FUNCTION_METHODS.items() if not method.stochastic
    }


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("method", CEILINGS)
def test_reaches_the_target_within_a_ceiling(method, name):
    problem, (share, ceilings) = PROBLEMS[name], CEILINGS[method]
    ceiling = ceilings[list(PROBLEMS).index(name)]
    result = solve(method, problem, target=share * problem.value(problem.start), max_iter=ceiling)
    assert result.reason == "target"
    assert result.nfev <= ceiling


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("method", ["cg", "scg", "bfgs", "lbfgs", "newton", "lm"])
def test_default_settings_converge(method, exact, name):
    problem = PROBLEMS[name]
    if exact:
        result = solve(method, problem)
    else:
        result = talweg.least_squares(problem.residuals, problem.start, method=method)
    assert result.success, result.message
    assert result.x == approx(problem.solution, abs=1e-3 if name == "powell" else 1e-6)


@pytest.mark.parametrize("scale", [2.0**-81, 2.0**81])
@pytest.mark.parametrize("method", CEILINGS)
def test_the_scale_of_the_objective_changes_nothing(method, scale):
    plain, scaled = (solve(method, PROBLEMS["beale"], s, max_iter=150) for s in (0.5, scale))
    assert (scaled.nit, scaled.nfev, scaled.reason) == (plain.nit, plain.nfev, plain.reason)
    assert scaled.x == approx(plain.x, rel=1e-12)


@pytest.mark.parametrize("jac", ["separate", True, None])
@pytest.mark.parametrize("method", CEILINGS)
def test_reported_counts_are_the_true_ones(method, jac):
    problem, lm = PROBLEMS["beale"], method == "lm"
    functions = (problem.residuals, problem.jacobian) if lm else (problem.value, problem.gradient)
    fun, derivative = (Mock(side_effect=function) for function in functions)
    call = talweg.least_squares if lm else talweg.minimize
    result = call(
        (lambda x: (fun(x), derivative(x))) if jac is True else fun,
        problem.start,
        derivative if jac == "separate" else jac,
        method=method,
        max_iter=20,
    )
    assert (result.nfev, result.njev) == (fun.call_count, derivative.call_count)
    assert result.history.n_values[-1] <= result.nfev


@pytest.mark.parametrize(
    ("method", "peer"), [("cg", "CG"), ("bfgs", "BFGS"), ("lbfgs", "L-BFGS-B")]
)
def test_needs_no_more_calls_than_scipy_to_reach_its_value(method, peer):
    ours = theirs = 0
    for problem in PROBLEMS.values():
        result = scipy.optimize.minimize(problem.both, problem.start, jac=True, method=peer)
        theirs += result.nfev
        ours += solve(method, problem, target=result.fun).nfev
    assert ours <= theirs


@pytest.mark.parametrize("method", ["bfgs", "lbfgs", talweg.ConjugateGradient("brent")])
def test_a_quadratic_takes_about_as_many_steps_as_it_has_variables(method):
    assert solve(method, quadratic(6, 30), target=1e-12).nit <= 8


@pytest.mark.parametrize("search", ["golden", "brent"])
@pytest.mark.parametrize("kind", [talweg.ConjugateGradient, talweg.BFGS, talweg.LBFGS])
def test_searches_by_value_serve_every_direction(kind, search):
    result = solve(kind(line_search=search), PROBLEMS["rosenbrock"])
    assert result.success and result.nit < 60
    assert result.x == approx(np.ones(2))
