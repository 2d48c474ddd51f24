"""Step counts and line minima that can be worked out by hand."""

import numpy as np
import pytest
from pytest import approx

import talweg
from talweg import BFGS, LBFGS, ConjugateGradient, GradientDescent, Momentum, SteepestDescent

START = np.array([1.0, 2.0])


def valley(w):
    return 20 * w[0] ** 2 + w[1] ** 2, np.array([40, 2]) * w


def well(w):
    u = 5 * w[0] ** 2 + w[1] ** 2
    return -np.expm1(-u), np.exp(-u) * np.array([10, 2]) * w


def descend(surface, method, max_iter=2000):
    return talweg.minimize(
        surface, START, True, method=method, max_iter=max_iter, tol=0, target=1e-12, keep_path=True
    )


@pytest.mark.parametrize(
    ("surface", "method", "steps"),
    [
        (valley, GradientDescent(0.01), 719),
        (valley, GradientDescent(0.04), 175),
        (valley, Momentum(0.01, 0.5), 341),
        (valley, Momentum(0.01, 0.9), 269),
        (valley, Momentum(0.04, 0.5), 60),
        (valley, Momentum(0.04, 0.9), 270),
        (valley, SteepestDescent("brent"), 17),
        (valley, ConjugateGradient("brent"), 2),
        (valley, ConjugateGradient("brent", "fletcher-reeves"), 2),
        (valley, ConjugateGradient("brent", "hestenes-stiefel"), 2),
        (valley, BFGS("brent"), 2),
        (valley, LBFGS("brent"), 2),
        (well, GradientDescent(0.1), 940),
        (well, GradientDescent(0.19), 502),
        (well, SteepestDescent("brent"), 24),
    ],
)
def test_step_counts(surface, method, steps):
    result = descend(surface, method)
    assert (result.nit, result.success, result.reason) == (steps, True, "target")
    assert len(result.history.value) == len(result.history.path) == steps + 1


@pytest.mark.parametrize(("surface", "most"), [(valley, 20), (well, 30)])
def test_steepest_descent_with_golden_section(surface, most):
    result = descend(surface, SteepestDescent("golden"))
    assert result.success and result.nit <= most


@pytest.mark.parametrize("tol", [0, None])
def test_the_bound_on_the_valley_flips_for_ever(tol):
    result = talweg.minimize(
        valley, START, True, method=GradientDescent(0.05), max_iter=999, tol=tol, keep_path=True
    )
    assert (result.success, result.reason) == (False, "max_iter")
    assert [w[0] for w in result.history.path[-2:]] == [1, -1]


def test_the_bound_in_the_well_stalls_near_the_minimum():
    result = descend(well, GradientDescent(0.2))
    assert not result.success
    assert abs(result.x[0]) == approx(4e-5, rel=0.3)


@pytest.mark.parametrize(
    ("method", "limit"),
    [
        (GradientDescent(0.06), "0.05"),
        (GradientDescent(1e200), "0.05"),
        (Momentum(0.1, 0.5), "0.075"),
        (Momentum(0.04, 0.5, nesterov=True), "0.0375"),
    ],
)
def test_divergence_keeps_the_best_point_and_names_the_stable_rate(method, limit):
    result = descend(valley, method)
    assert (result.success, result.reason) == (False, "diverged")
    assert result.message.endswith(f"about {limit}.")
    assert result.fun == min(result.history.value) == valley(result.x)[0]


def test_a_leap_out_of_the_well_is_not_convergence():
    result = talweg.minimize(well, [0.1, 0.1], True, method=GradientDescent(100))
    assert result.reason == "diverged"


@pytest.mark.parametrize("search", ["golden", "brent"])
def test_first_step_of_steepest_descent(search):
    w = descend(valley, SteepestDescent(search)).history.path[1]
    assert w == approx([-19 / 2001, 3800 / 2001], abs=2e-6)
    assert (1 - w[0]) / 40 == approx(101 / 4002)
    assert valley(w)[1] @ [40, 4] == approx(0, abs=3e-3)


@pytest.mark.parametrize("narrow", [talweg.golden_section, talweg.brent])
def test_first_line_minimum_in_the_well(narrow):
    def line(rate):
        return well(START - rate * well(START)[1])[0]

    assert narrow(line, talweg.bracket(line, 0, 0.01)).x == approx(910.81, abs=0.005)


@pytest.mark.parametrize("nesterov", [False, True])
def test_momentum_under_a_constant_gradient(nesterov):
    method = Momentum(0.1, 0.8, nesterov)
    result = talweg.minimize(lambda w: (3 * w[0], [3]), [0], True, (), method, 20, keep_path=True)
    expected = -0.3 * (1 - 0.8 ** (np.arange(20) + 1 + nesterov)) / 0.2
    assert np.diff(np.ravel(result.history.path)) == approx(expected)


def test_quickprop_jumps_to_the_minimum_of_a_parabola():
    result = descend(lambda w: (w @ w, 2 * w), talweg.Quickprop(0.7))
    assert result.nit == 2


def test_rprop_grows_shrinks_and_undoes():
    result = talweg.minimize(
        lambda w: (w @ w, 2 * w), [0.25], True, method=talweg.Rprop(0.1), max_iter=5, keep_path=True
    )
    assert np.ravel(result.history.path) == approx([0.25, 0.15, 0.03, -0.114, 0.03, -0.042])
