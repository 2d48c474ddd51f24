"""The step length along a direction, by a search for the strong Wolfe conditions.

Nocedal and Wright 2006, section 3.5, with the safeguards of Moré and Thuente 1994. Where values
differ only by rounding, slopes decide (Hager and Zhang 2005).
"""

from collections.abc import Callable
from math import copysign, inf, isfinite, nan, sqrt

from talweg.optimize.stopping import FAR

SUFFICIENT = 1e-4  # A step must bring this share of the fall that the first slope promises.
TRIALS = 60  # With growing strides, so many trials cross the range of a double.
# A step grows by this factor at most: a far extrapolation lands on a parabola's minimum.
STRIDE = 30.0
Sample = tuple[float, float, float]  # step, value, slope


def wolfe(
    line: Callable[[float], tuple[float, float]],
    value: float,
    slope: float,
    step: float,
    flatness: float,
    rounding: float,
    room: float = inf,
) -> float:
    """A step at which the slope has shrunk to `flatness` of the first; failing that the best one.

    `line(step)` gives the value and the slope. Values within `rounding` count as equal. No
    step is longer than `room`.
    """
    low = before = (0.0, value, slope)  # the best sample, whose slope points toward `high`
    high: Sample | None = None
    width, stride, longest = inf, STRIDE, min(100 * FAR * step, room)
    contradictions = 0
    for _ in range(TRIALS):
        new_value, new_slope = line(step)
        if new_value == -inf:
            return step
        sample = (step, new_value, new_slope)
        if not (isfinite(new_value) and isfinite(new_slope)):
            high = (step, inf, nan)
        elif new_value > min(value + SUFFICIENT * step * slope, low[1]) + rounding:
            # A value that rises while the slope stays as it was: noise, or a wrong gradient.
            contradictions += abs(new_slope - slope) < -0.1 * slope
            if contradictions == 2:
                break
            high = sample
        elif abs(new_slope) <= -flatness * slope:
            return step
        else:
            if new_slope * (step - low[0]) > 0:
                high = low
            before, low = low, sample
        if high is None:
            if step >= longest:
                break
            guess = _cubic_minimum(before, low)
            reach = step + stride * (step - before[0])
            step = min(max(guess, 1.1 * step), reach) if guess > step else reach
            step, stride = min(step, room), 2 * stride
            continue
        span = high[0] - low[0]
        if abs(span * low[2]) <= rounding or abs(span) <= 1e-10 * low[0]:
            break
        # Bisect when interpolation is slow to close the bracket.
        share = 0.5 if abs(span) > 0.66 * width else _share(low, high)
        step, width = low[0] + share * span, abs(span)
    return low[0] if low[1] < value else 0.0


def _share(low: Sample, high: Sample) -> float:
    """How far from `low` to `high` the next trial lies."""
    if high[1] == inf:
        return 0.5 if low[0] else 0.1
    span = high[0] - low[0]
    share = (_cubic_minimum(low, high) - low[0]) / span
    if high[1] > low[1]:
        # Before a steep wall the cubic stays too near it, and the parabola too far.
        fall = -low[2] * span
        parabola = fall / (2 * (high[1] - low[1] + fall))
        share = share if share < parabola else (share + parabola) / 2
    return min(max(share, 1e-3), 0.95) if isfinite(share) else 0.5


def _cubic_minimum(first: Sample, second: Sample) -> float:
    """The minimum of the cubic with these values and slopes, or NaN if it has none."""
    (a, value_a, slope_a), (b, value_b, slope_b) = first, second
    if a == b:
        return nan
    theta = slope_a + slope_b - 3 * (value_b - value_a) / (b - a)
    scale = max(abs(theta), abs(slope_a), abs(slope_b))
    square = (theta / scale) ** 2 - (slope_a / scale) * (slope_b / scale)
    if not square >= 0:
        return nan
    root = copysign(scale * sqrt(square), b - a)
    denominator = slope_b - slope_a + 2 * root
    return b - (b - a) * (slope_b + root - theta) / denominator if denominator else nan
