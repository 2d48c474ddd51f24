"""Minimizing a function of one number by its values (Press et al., chapter 10; Brent 1973).

A value that is not a number counts as higher than all others.
"""

from collections.abc import Callable
from math import copysign, inf, sqrt, ulp

from talweg.optimize.stopping import FAR

GOLDEN = (1 + sqrt(5)) / 2
SECTION = 2 - GOLDEN
Triple = tuple[float, float, float]


class Probes:
    """A function that remembers its values, in the order in which they were first asked for."""

    def __init__(self, function: Callable[[float], float]) -> None:
        self.function = function
        self.values: dict[float, float] = {}

    def __call__(self, x: float) -> float:
        if x not in self.values:
            value = self.function(x)
            self.values[x] = value if value < inf else inf
        return self.values[x]

    def best(self) -> float:
        return min(self.values, key=self.values.__getitem__)


def shrink(f: Probes, a: float, b: float, tries: int) -> tuple[float, float] | None:
    """Move `b` toward `a` until it is lower than `a`. Return it and the probe before it."""
    for attempt in range(1, tries + 1):
        b, c = a + (b - a) * SECTION**attempt, b
        if f(b) < f(a):
            return b, c
    return None


def walk(f: Probes, a: float, b: float, edge: float | None = None) -> Triple | None:
    """Stride from `a` past `b` until the function has fallen and risen; None if it never does.

    `edge` is a point beyond `b` where the function is not finite.
    """
    stride = b - a
    longest = 100 * FAR * max(abs(stride), abs(a))
    while abs(stride) < longest and f(b) > -inf:
        stride = GOLDEN * stride if edge is None else (edge - b) / 2
        c = b + stride
        if c in (b, edge):
            break
        if f(c) == inf:
            edge = c
        elif f(c) > f(b):
            return (a, b, c) if f(a) > f(b) else None
        else:
            a, b = b if f(c) < f(b) else a, c
    return None


def bracket_ahead(f: Probes, a: float, b: float, tries: int) -> Triple | None:
    """A bracket on the side of `a` where `b` lies, given that the function falls that way."""
    if f(b) < f(a):
        return walk(f, a, b)
    if (pair := shrink(f, a, b, tries)) is None:
        return None
    b, c = pair
    return (a, b, c) if f(c) < inf else walk(f, a, b, edge=c)


def golden_section(f: Probes, bracket: Triple, tol: float) -> float:
    """Narrow a bracket to the width `tol`, or to rounding. Return the width that is left."""
    a, b, c = sorted(bracket)
    while c - a > max(tol, 8 * ulp(b)):
        probe = b + SECTION * (c - b if c - b > b - a else a - b)
        if f(probe) < f(b):
            b, probe = probe, b
        a, c = (a, probe) if probe > b else (probe, c)
    f((a + c) / 2)
    return c - a


def brent(f: Probes, bracket: Triple, tol: float) -> float:
    """Like `golden_section`, but step to the minimum of a parabola whenever that is safe."""
    a, best, c = sorted(bracket)
    second, third = sorted((a, c), key=f)
    step = earlier = c - a
    while c - a > (width := max(tol, 8 * ulp(best))):
        least = width / 3  # nearer points would differ only by rounding
        larger = c - best if c - best > best - a else a - best
        near = (best - second) * (f(best) - f(third))
        far = (best - third) * (f(best) - f(second))
        shift = (best - second) * near - (best - third) * far
        shift = shift / (2 * (far - near)) if far != near else inf
        # Parabolic steps must halve every other time, or they could crawl.
        if abs(shift) < abs(earlier) / 2 and abs(earlier) > least and a < best + shift < c:
            earlier, step = step, shift
            if abs(step) < least or not a + least < best + step < c - least:
                step = copysign(least, larger)
        else:
            earlier, step = larger, copysign(max(SECTION * abs(larger), least), larger)
        probe = best + step
        if f(probe) < f(best):
            best, probe = probe, best
        a, c = (a, probe) if probe > best else (probe, c)
        second, third, _ = sorted((probe, second, third), key=f)
    return c - a


NARROWINGS = {"golden": golden_section, "brent": brent}
