"""Bounds, robust losses and covariances of fits, against SciPy and closed forms."""

import numpy as np
import pytest
import scipy.optimize
from optimize.test_bounds import fenced, linear_problem
from pytest import approx

import talweg

pytestmark = pytest.mark.filterwarnings("error")
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}
X = np.linspace(0, 4, 50)
NOISE = np.random.default_rng(0).normal(size=50)
SIGMA = 0.05 + 0.02 * X


def decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def decay_slopes(x, a, b, c):
    return np.column_stack([np.exp(-b * x), -a * x * np.exp(-b * x), np.ones_like(x)])


Y = decay(X, 2.5, 1.3, 0.5) + 0.1 * NOISE


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_a_bounded_regression_without_a_call_outside(seed, exact):
    A, b, low, high, best = linear_problem(seed)
    residuals = fenced(lambda x: A @ x - b, low, high)
    fit = talweg.least_squares(
        residuals, np.ones(6), (lambda x: A) if exact else None, bounds=(low, high)
    )
    assert fit.success and fit.x == approx(best, abs=1e-7) and fit.optimality < 1e-6
    assert list(fit.active_mask) == list(np.where(best == low, -1, best == high))
    assert fit.standard_errors[-1] == 0 and (fit.standard_errors[:-1] > 0).all()


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan"])
@pytest.mark.parametrize("method", ["lm", "lbfgs"])
def test_robust_losses_equal_scipys(loss, method):
    spoiled = Y + 5 * (np.arange(50) % 11 == 3)
    problem = (lambda p, y: decay(X, *p) - y, [2, 1, 0.4])
    settings = {"args": [spoiled], "loss": loss, "f_scale": 0.2}
    ours = talweg.least_squares(*problem, **settings, method=method)
    theirs = scipy.optimize.least_squares(*problem, **settings, **TIGHT)
    assert ours.success and ours.cost == approx(theirs.cost, rel=1e-10)
    for field in "x", "fun", "jac":
        assert ours[field] == approx(theirs[field], abs=1e-4)


def test_robust_standard_errors_match_the_scatter_of_many_fits():
    samples = np.random.default_rng(1).standard_t(2, size=(150, 50))
    fits = [talweg.least_squares(np.subtract, [0.0], args=(y,), loss="huber") for y in samples]
    claimed = np.mean([fit.standard_errors for fit in fits])
    assert claimed == approx(np.std([fit.x for fit in fits]), rel=0.12)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_a_polynomial_that_the_normal_equations_lose(start, exact):
    x = np.linspace(-8.8, -3.1, 50)
    y, powers = np.tanh(2 * x + 12) / 14 + 0.003 * NOISE, np.vander(x, 11)
    best = np.sum((np.polynomial.Chebyshev.fit(x, y, 10)(x) - y) ** 2) / 2
    jac = (lambda b: powers) if exact else None
    fit = talweg.least_squares(lambda b: powers @ b - y, np.full(11, start), jac)
    assert fit.success and fit.cost == approx(best, rel=1e-6)
    assert np.isfinite(fit.standard_errors).all()


@pytest.mark.parametrize("joined", [np.add, np.multiply, lambda a, b: np.exp(a - b)])
def test_parameters_that_the_data_cannot_tell_apart_are_named(joined):
    fit = talweg.least_squares(lambda p: joined(p[0], p[2]) * X + p[1] + Y, [1, 1, 2, 5])
    line, covariance = np.polyfit(X, -Y, 1, cov=True)
    assert (
        fit.success and [joined(*fit.x[[0, 2]]), fit.x[1]] == approx(line) and max(abs(fit.x)) < 9
    )
    assert "cannot tell x[0] and x[2] apart" in fit.message and "depend on x[3]" in fit.message
    assert fit.standard_errors == approx([np.inf, covariance[1, 1] ** 0.5, np.inf, np.inf])


def peak(x, height, centre, width):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2)


@pytest.mark.parametrize(("centre", "width"), [(1.7e9, 60), (1.7e12, 100), (5e4, 0.02), (2e6, 30)])
def test_a_narrow_peak_far_from_zero_is_fitted_as_one_at_zero(centre, width):
    y = peak(X - 2, 3, 0, 1) + 0.05 * NOISE
    plain, covariance = scipy.optimize.curve_fit(peak, X - 2, y, [2.5, 0.5, 1.3], **TIGHT)
    start = [2.5, centre + 0.5 * width, 1.3 * width]
    found, ours = talweg.curve_fit(peak, centre + width * (X - 2), y, start)
    units = np.array([1, width, width])
    assert (found - [0, centre, 0]) / units == approx(plain, abs=1e-4)
    assert np.sqrt(ours.diagonal()) / units == approx(np.sqrt(covariance.diagonal()), rel=1e-3)


def test_a_decay_that_overflows_within_a_usual_difference_step():
    found, _ = talweg.curve_fit(
        lambda t, start, rate: np.exp(-rate * (t - start)), 1.7e9 + X, np.exp(-X), [1.7e9 + 1, 2]
    )
    assert found - [1.7e9, 0] == approx([0, 1], abs=1e-5)


@pytest.mark.parametrize("start", [[1, 1, 1], [1, 470, 1], [1, 480, 2], [0, 0, 1]])
@pytest.mark.parametrize("method", ["lm", "lbfgs"])
def test_no_success_where_no_parameter_has_an_effect(start, method):
    x = np.linspace(500, 600, 100)
    fit = talweg.least_squares(lambda p: peak(x, *p) - peak(x, 5, 550, 4), start, method=method)
    assert fit.cost < 1e-6 or not fit.success


def test_the_callback_gets_residuals_and_cost():
    seen = []
    talweg.least_squares(
        lambda p: decay(X, *p) - Y,
        [1, 1, 1],
        callback=lambda intermediate_result: seen.append(intermediate_result),
    )
    assert seen[0].fun == approx(decay(X, *seen[0].x) - Y)
    assert seen[0].cost == approx(seen[0].fun @ seen[0].fun / 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p0": (2, 1, 0), "sigma": SIGMA, "maxfev": 5000, "jac": decay_slopes, "method": "lm"},
        {"sigma": 0.1, "absolute_sigma": True},
        {"sigma": 0.01 * 0.5 ** np.abs(np.subtract.outer(X, X)), "jac": decay_slopes},
        {"bounds": (0, [3, 1, np.inf]), "jac": "3-point", "x_scale": "jac"},
        {
            "bounds": scipy.optimize.Bounds([-np.inf] * 3, [2] * 3),
            "p0": [1, 1, 1],
            "method": "dogbox",
        },
        {"ydata": np.where(X > 3.5, np.nan, Y), "nan_policy": "omit", "sigma": SIGMA},
        {"xdata": [X, X], "f": lambda x, a, b: a * np.exp(-x[0]) + b * x[1]},
    ],
)
def test_curve_fit_equals_scipys(options):
    options = {"f": decay, "xdata": X, "ydata": Y, **options}
    ours, theirs = talweg.curve_fit(**options), scipy.optimize.curve_fit(**options, **TIGHT)
    assert ours[0] == approx(theirs[0], rel=1e-5) and ours[1] == approx(theirs[1], rel=1e-3)


def test_curve_fit_reports_as_scipys_does():
    found, _, details, message, flag = talweg.curve_fit(decay, X, Y, full_output=True)
    assert details["fvec"] == approx(decay(X, *found) - Y) and flag == 1 and "Converged" in message
    with pytest.raises(RuntimeError, match="not found"):
        talweg.curve_fit(decay, X, Y, maxfev=1)
    with pytest.warns(scipy.optimize.OptimizeWarning, match="Covariance"):
        assert np.isinf(talweg.curve_fit(decay, X[::20], Y[::20])[1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ydata": Y * np.nan}, "ydata contains NaN"),
        ({"ydata": Y[:, None]}, "shape"),
        ({"ydata": []}, "empty"),
        ({"sigma": 0 * X}, "zero"),
        ({"sigma": [1, 2]}, "50 points"),
        ({"sigma": -np.eye(50)}, "positive definite"),
        ({"f": lambda x, *p: x}, "p0"),
        ({"bounds": (1, 0)}, "no room"),
        ({"bounds": [(0, 1)] * 3}, "lows, highs"),
        ({"loss": "l2"}, "soft_l1"),
        ({"f_scale": 0}, "f_scale"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        talweg.curve_fit(**{"f": decay, "xdata": X, "ydata": Y, **options})
