"""The public calls for functions of one number.

Each result has a `history` whose `path` and `value` list the probes in order.
"""

from collections.abc import Callable, Sequence
from math import inf, isfinite

from scipy.optimize import OptimizeResult

from talweg.optimize.functions import as_number
from talweg.optimize.history import History
from talweg.optimize.line_search import by_values
from talweg.optimize.line_search.by_values import Probes, Triple
from talweg.optimize.stopping import check_tol

Function = Callable[[float], float]
SHRINKS = 5  # The first step shrinks so many times, to a millionth, before the search turns round.


class Bracket(tuple[float, float, float]):
    """Points a < b < c, where the value at b is below both others."""

    history: History


def bracket(f: Function, a: float = 0.0, b: float = 0.01) -> Bracket:
    """Find three points that enclose a minimum of `f`, starting from two.

    Strides grow by the golden ratio while `f` falls. If `f(b)` is not below `f(a)`, `b` moves
    toward `a`, and then the search turns round. Raises ValueError if there is no bracket.

    Examples
    --------
    >>> a, b, c = bracket(lambda x: (x - 3) ** 2, 0.0, 0.01)
    >>> a < 3 < c
    True
    """
    probes = _probes(f)
    found = Bracket(_find_bracket(probes, float(a), float(b)))
    found.history = _history(probes)
    return found


def golden_section(f: Function, bracket: Sequence[float], tol: float = 1e-6) -> OptimizeResult:
    """Narrow a bracket (a, b, c) to the width `tol`, by a factor of 0.618 with each evaluation.

    Examples
    --------
    >>> round(golden_section(lambda x: (x - 3) ** 2, (0, 2, 5)).x, 5)
    3.0
    """
    return _narrow(by_values.golden_section, f, bracket, tol)


def brent(f: Function, bracket: Sequence[float], tol: float = 1e-6) -> OptimizeResult:
    """Narrow a bracket (a, b, c) to the width `tol`, by parabolic steps where they are safe.

    Examples
    --------
    >>> round(brent(lambda x: (x - 3) ** 2, (0, 2, 5)).x, 5)
    3.0
    """
    return _narrow(by_values.brent, f, bracket, tol)


def _probes(f: Function) -> Probes:
    def value(x: float) -> float:
        try:
            return as_number(f(x))
        except OverflowError:
            return inf

    return Probes(value)


def _history(probes: Probes) -> History:
    calls: list[float] = list(range(1, len(probes.values) + 1))
    return History(value=list(probes.values.values()), path=list(probes.values), n_values=calls)


def _find_bracket(f: Probes, a: float, b: float) -> list[float]:
    if not (isfinite(a) and isfinite(b) and a != b):
        raise ValueError(f"The starting points must be finite and differ, not {a} and {b}.")
    if f(a) == inf:
        a, b = b, a
    if f(a) == inf:
        raise ValueError(f"The function is not finite at either starting point, {b} or {a}.")
    found = by_values.bracket_ahead(f, a, b, SHRINKS)
    if not found and f(b) == f(a):  # a plateau may end on either side
        found = by_values.walk(f, a, b)
    if not found and f(b) >= f(a):
        found = by_values.walk(f, b, a)
    if found and f(found[0]) < inf:
        return sorted(found)
    best = f.best()
    fell = f(best) < min(f(a), f(b))
    cause = "falls for ever, or to a plateau or an edge" if fell else "is nowhere lower"
    raise ValueError(
        f"Found no bracket from {a:g} and {b:g}: the function {cause}. "
        f"Its lowest value was {f(best):.6g}, at {best:.6g}."
    )


def _narrow(
    narrow: Callable[[Probes, Triple, float], float],
    f: Function,
    points: Sequence[float],
    tol: float,
) -> OptimizeResult:
    check_tol(tol)
    if len(points) != 3:
        raise ValueError(f"A bracket has three points, not {len(points)}: see talweg.bracket.")
    probes, (a, b, c) = _probes(f), map(float, points)
    if not (min(a, c) < b < max(a, c) and isfinite(c - a)):
        raise ValueError(f"A bracket needs finite points a < b < c, not {a}, {b} and {c}.")
    values = probes(a), probes(b), probes(c)
    if not values[0] > values[1] < values[2]:
        raise ValueError(
            f"The middle value of a bracket must be the lowest, but they are {values}."
        )
    width = narrow(probes, (a, b, c), tol)
    limit = f"within {tol:.3g}" if width <= tol else "the least that rounding allows"
    x, calls = probes.best(), len(probes.values)
    return OptimizeResult(
        x=x,
        fun=probes(x),
        nit=calls - 3,
        nfev=calls,
        njev=0,
        success=True,
        message=f"Converged: the bracket's width is {width:.3g}, {limit}.",
        history=_history(probes),
    )
