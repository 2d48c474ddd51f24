import math

import numpy as np
import pytest
from pytest import approx

import talweg

narrowings = pytest.mark.parametrize("narrow", [talweg.golden_section, talweg.brent])


def test_strides_grow_by_the_golden_ratio():
    found = talweg.bracket(lambda x: (x - 50) ** 2, 0, 0.01)
    strides = np.diff(found.history.path)
    assert strides[1:] / strides[:-1] == approx(1.618034)
    assert list(found) == found.history.path[-3:]


@pytest.mark.parametrize(
    ("f", "a", "b"),
    [
        (lambda x: (x - 1e-4) ** 2, 0, 1),
        (lambda x: (x + 30) ** 2, 0, 0.01),
        (lambda x: (x + 30) ** 2, 5, -1),
        (lambda x: x * x, 0, 1),
        (lambda x: x * x, -1, 1),
        (lambda x: max(abs(x) - 1, 0), -3, -2.9),
        (lambda x: (x - 1) ** 2 if x < 1.1 else math.nan, 0, 0.9),
        (lambda x: (x - 1) ** 2 if x < 1.1 else math.nan, 0, 2),
        (lambda x: (x - 1) ** 2 if x < 1.1 else math.nan, 2, 0),
        (lambda x: min((x - 20) ** 2, 100), 0, 1),
    ],
)
def test_brackets_are_valid(f, a, b):
    a, b, c = talweg.bracket(f, a, b)
    assert a < b < c and f(a) > f(b) < f(c)


@pytest.mark.parametrize("seed", range(20))
def test_a_bowl_in_a_plateau_gives_no_false_bracket(seed):
    centre, a, b = np.random.default_rng(seed).uniform(-5, 5, 3)

    def f(x):
        return min(10 * (x - centre) ** 2, 1.0)

    try:
        a, b, c = talweg.bracket(f, a, b)
    except ValueError as error:
        assert "nowhere lower" in str(error)
    else:
        assert a < b < c and f(a) > f(b) < f(c)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: -x, "falls for ever"),
        (lambda x: x, "falls for ever"),
        (lambda x: -math.exp(x), "falls for ever"),
        (lambda x: -x if x < 3 else math.nan, "edge"),
        (lambda x: 1.0, "nowhere lower"),
        (lambda x: math.nan, "not finite"),
    ],
)
def test_no_bracket(f, message):
    with pytest.raises(ValueError, match=message):
        talweg.bracket(f, 0, 0.01)


def test_golden_section_shrinks_by_the_golden_ratio_for_each_call():
    result = talweg.golden_section(lambda x: abs(x - 0.3), (0, 0.381966, 1), tol=1e-6)
    steps = math.ceil(math.log(1e-6) / math.log(0.618034))
    assert result.nfev == len(result.history.path) == 3 + steps + 1  # the ends, and the midpoint
    assert result.history.path[3] == approx(0.618034)


@narrowings
@pytest.mark.parametrize("tol", [1e-2, 1e-6, 0])
@pytest.mark.parametrize("power", [0.5, 1, 2, 8])
def test_the_minimum_is_within_tol(narrow, tol, power):
    result = narrow(lambda x: abs(x - 0.3) ** power, (2, 0.5, -1), tol)
    assert result.success and abs(result.x - 0.3) <= max(tol, 1e-15)
    assert result.fun == min(result.history.value) and result.nfev < 200


def test_brent_is_quick_on_a_smooth_function():
    result = talweg.brent(math.cos, (1, 2, 6))
    assert result.x == approx(math.pi) and result.nfev <= 12


@narrowings
@pytest.mark.parametrize("points", [(0, 1), (0, 2, 1), (1, 2, 3), (-1, 0, math.inf)])
def test_a_false_bracket_is_refused(narrow, points):
    with pytest.raises(ValueError, match="bracket"):
        narrow(abs, points)
