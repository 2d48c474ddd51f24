"""Lower and upper limits on the variables."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Mask = NDArray[np.bool_]
OVERSHOOT = 1 + 1e-15  # carries a step past rounding, so that projection puts it on the bound


@dataclass(frozen=True)
class Box:
    """Each variable lies from `low` to `high`. Either may be infinite, and they may be equal."""

    low: Vector
    high: Vector

    def project(self, x: Vector) -> Vector:
        """The nearest point inside."""
        return np.minimum(np.maximum(x, self.low), self.high)

    def blocks(self, x: Vector, direction: Vector) -> Mask:
        """The variables that are on a bound, and that `direction` does not lead away from it."""
        return ((x <= self.low) & (direction <= 0)) | ((x >= self.high) & (direction >= 0))

    def room(self, x: Vector, direction: Vector) -> float:
        """The step along `direction` at which the first variable reaches a bound."""
        steps = (np.where(direction > 0, self.high, self.low) - x) / direction
        return OVERSHOOT * float(steps.min(where=direction != 0, initial=inf))


def project(box: Box | None, x: Vector) -> Vector:
    return x if box is None else box.project(x)


def projected_gradient(box: Box | None, x: Vector, gradient: Vector) -> Vector:
    """The gradient without the variables that it presses against a bound."""
    return gradient if box is None else np.where(box.blocks(x, -gradient), 0.0, gradient)


def box_from_pairs(bounds: Any, size: int) -> Box | None:
    """Read the `bounds` of `minimize`: a (low, high) pair for each variable, or SciPy's Bounds."""
    if bounds is None or hasattr(bounds, "lb"):
        return box_from_sides(bounds, size)
    pairs = np.array(list(bounds) if np.iterable(bounds) else bounds, dtype=object)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or len(pairs) not in (1, size):
        raise ValueError(
            f"bounds must have a (low, high) pair for each of the {size} variables, "
            f"not the shape {pairs.shape}."
        )
    return box_from_sides(pairs.T, size)


def box_from_sides(bounds: Any, size: int) -> Box | None:
    """Read the `bounds` of `least_squares`: (lows, highs), or SciPy's Bounds."""
    if bounds is None:
        return None
    sides: Any = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    if not hasattr(sides, "__len__") or len(sides) != 2:
        raise ValueError("bounds must be (lows, highs), each a number or one for each parameter.")
    low, high = _side(sides[0], -inf, size), _side(sides[1], inf, size)
    if (empty := ~(low <= high) | (low == inf) | (high == -inf)).any():
        i = empty.argmax()
        raise ValueError(f"The bounds of x[{i}] leave no room: from {low[i]:g} to {high[i]:g}.")
    return Box(low, high) if np.isfinite([low, high]).any() else None


def _side(limits: Any, absent: float, size: int) -> Vector:
    cells = np.array(limits, dtype=object, ndmin=1)
    if cells.shape not in ((1,), (size,)):
        raise ValueError(f"bounds has a side of shape {cells.shape}, but x has {size} entries.")
    return np.full(size, [absent if cell is None else cell for cell in cells], dtype=np.float64)
