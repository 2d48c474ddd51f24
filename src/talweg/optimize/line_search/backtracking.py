"""The step length along a direction, by backtracking to the condition of Armijo 1966."""

from collections.abc import Callable

from talweg.optimize.line_search.wolfe import SUFFICIENT

HALVINGS = 200  # 1e-60 in all


def backtrack(
    line: Callable[[float], float], value: float, slope: float, step: float, rounding: float
) -> float:
    """Halve `step` until the value falls by a share of what the slope promises, or give zero."""
    for _ in range(HALVINGS):
        if line(step) < value + SUFFICIENT * step * slope:
            return step
        step /= 2
        if -slope * step <= rounding:
            break
    return 0.0
