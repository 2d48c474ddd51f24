"""Derivatives by finite differences, with steps that fit the function's scale and precision."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from talweg.optimize.bounds import Box
from talweg.optimize.objective import Vector

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
MARGIN = 1e4  # how many times its own error a gradient from forward differences must be
LEGIBLE = 1e4  # how many times rounding a difference must be, or its step is lengthened
CURVED = 1e-3  # a second difference above this share of the first may hide a narrow feature
MISFIT = 1e-3  # the most that the function may depart from a parabola within a step
RUNG = 7.3  # the ratio of two steps that are compared; not whole, so that waves cannot match
LONG = 0.05  # A parameter that the residuals are linear in is stepped by this share of its size.
STRAIGHT = 1e-6  # a second difference below this share of the first shows that they are
Function = Callable[[Vector], Any]  # gives a number or a vector, and does not keep its argument


def typical_sizes(x0: Vector) -> Vector:
    return np.where(x0 == 0, 1.0, np.minimum(np.abs(x0), 1.0))


class _Parabolas(NamedTuple):
    """A parabola along each coordinate, through the centre and two points beside it.

    The last axis of each array runs over the coordinates.
    """

    offsets: Any  # of the two points
    changes: Any  # of the function, from the centre to each point

    def at(self, offset: Any) -> Any:
        return offset * (self.slope + offset * self.bend / 2)

    @property
    def bend(self) -> Any:
        (a, b), (to_a, to_b) = self
        return 2 * (to_a / a - to_b / b) / (a - b)

    @property
    def slope(self) -> Any:
        (a, b), (to_a, to_b) = self
        return (to_a * (b / a) - to_b * (a / b)) / (b - a)


class Differences:
    """Forward differences while the gradient is large beside their error, then central ones.

    A coordinate's step is relative to its size, or to its size at `x0` when it has shrunk. Where
    the function has a feature that is narrow beside that size, the step is shortened to fit it.
    No point lies outside `box`, and a variable that the box fixes gets a derivative of zero.
    """

    def __init__(self, x0: Vector, box: Box | None = None) -> None:
        self.box = box
        self.moving = np.arange(x0.size) if box is None else np.flatnonzero(box.low < box.high)
        self.typical = typical_sizes(x0)
        self.largest = np.full(x0.size, inf)  # the size that narrow features allow
        self.narrowed = False
        self.checked = np.zeros(x0.size)  # the second difference that calls for a new check
        self.epsilon = DOUBLE
        self.always_central = False
        self.thorough = (
            False  # whether every step is checked, and shortened for as long as it helps
        )
        self.central = True
        self.straight: Any = None  # after `sharpen`, the coordinates that may take long steps
        self.errors: Vector | None = None  # after `sharpen`, the relative error of each column
        self.bend: Any = None  # second derivatives from the last central differences

    def sharpen(self) -> None:
        """From now on, spend more calls on the accuracy that nearly parallel columns need."""
        if self.straight is None:
            self.straight = np.full(self.typical.size, True)
            self.always_central = self.central = True

    def sizes(self, x: Vector) -> Vector:
        sizes = np.maximum(np.abs(x), self.typical)
        return np.minimum(sizes, self.largest) if self.narrowed else sizes

    def derivative(self, function: Function, x: Vector, centre: Any, pull: Any = None) -> Any:
        """The gradient of a number, or the Jacobian of a vector. `centre` is `function(x)`.

        For a vector, `pull` times the Jacobian is the gradient that has to be accurate.
        """
        moving = self.moving
        if not self.central:
            steps = self._steps(x, 1 / 2)
            ahead = (x + steps) - x if self.box is None else self._offsets(x, steps)[0, moving]
            slopes = self._changes(function, x, centre, moving, ahead) / ahead
            self.central = not self._forward_will_do(slopes, x, centre, pull, steps)
        if self.central and moving.size:
            slopes = self._central(function, x, centre)
            # Where a coordinate had no effect, nothing is known of its error elsewhere.
            if not (self.always_central or self.lost.size):
                self.central = not self._forward_will_do(
                    slopes, x, centre, pull, self._steps(x, 1 / 2)
                )
        if moving.size == x.size:
            return slopes
        derivative = np.zeros((*np.shape(centre), x.size))
        derivative[..., moving] = slopes if moving.size else 0.0
        return derivative

    def _steps(self, x: Vector, power: float) -> Vector:
        sizes = self.sizes(x)
        steps = self.epsilon**power * sizes
        if self.narrowed:
            steps = np.maximum(steps, 4 * DOUBLE * np.abs(x))
        return steps if self.straight is None else np.where(self.straight, LONG * sizes, steps)

    def _offsets(self, x: Vector, steps: Vector) -> Any:
        """Two moves for each coordinate: a step each way, or two steps away from a near bound."""
        if self.box is None:
            return (x + np.array([steps, -steps])) - x
        below, above = x - self.box.low, self.box.high - x
        inward = np.copysign(np.minimum(steps, np.maximum(below, above) / 2), above - below)
        fits = np.minimum(below, above) >= steps
        return self.box.project(x + np.where(fits, [steps, -steps], [2 * inward, inward])) - x

    def _changes(self, function: Function, x: Vector, centre: Any, which: Any, offsets: Any) -> Any:
        """How the function changes as each of the coordinates `which` moves alone."""
        places = x[which] + offsets
        if self.box is not None:  # rounding may have carried them out
            places = np.clip(places, self.box.low[which], self.box.high[which])
        moved, outputs = x.copy(), []
        for i, place in zip(which.tolist(), places.tolist(), strict=True):
            moved[i] = place
            outputs.append(function(moved))
            moved[i] = x[i]
        return (np.array(outputs) - centre).T

    def _parabolas(
        self, function: Function, x: Vector, centre: Any, which: Any, steps: Vector
    ) -> _Parabolas:
        offsets = self._offsets(x, steps)[:, which]
        changes = [self._changes(function, x, centre, which, side) for side in offsets]
        return _Parabolas(offsets, np.array(changes))

    def _central(self, function: Function, x: Vector, centre: Any) -> Any:
        moving = self.moving
        found = self._parabolas(function, x, centre, moving, self._steps(x, 1 / 3))
        if self.straight is not None:
            # Longer steps lose fewer digits to rounding, and cost nothing on a straight line.
            steps, long = np.abs(found.offsets[1]), self.straight[moving]
            unevenness = _largest(np.abs(found.bend)) * steps / _largest(np.abs(found.slope))
            if (curved := long & ~(unevenness < STRAIGHT)).any():
                self.straight[moving[curved]] = False
                return self._central(function, x, centre)
            self.errors = np.full(x.size, 10 * self.epsilon ** (2 / 3))
            self.errors[moving[long]] = np.maximum(unevenness[long] / 3, 100 * self.epsilon)
        change = _largest(np.abs(found.changes).sum(axis=0))
        self.lost = moving[change <= LEGIBLE * DOUBLE * np.abs(centre).max()]
        if self.lost.size and self._lengthen(self.lost):
            return self._central(function, x, centre)
        slopes, bend, steps = found.slope, np.abs(found.bend), np.abs(found.offsets[1])
        allowed = np.maximum(CURVED * _largest(np.abs(slopes)) * steps, self.checked[moving])
        doubtful = np.flatnonzero(~(_largest(bend) * steps**2 - allowed <= 0) | self.thorough)
        for k in doubtful:
            alone = _Parabolas(found.offsets[:, [k]], found.changes[..., [k]])
            found.offsets[:, [k]], found.changes[..., [k]] = self._shorten(
                function, x, centre, moving[k], alone
            )
        if doubtful.size:
            slopes, bend, steps = found.slope, np.abs(found.bend), np.abs(found.offsets[1])
        first, self.bend = self.bend is None, bend
        if first and self._is_single(function, x, centre, found):
            self.epsilon, self.largest[:], self.checked[:] = SINGLE, inf, 0.0
            return self._central(function, x, centre)
        if (np.abs(slopes) < DOUBLE ** (1 / 3) * self.bend * steps).all():
            return np.zeros_like(slopes)  # every slope is within the formula's own error
        if not np.isfinite(slopes).all():  # beside the edge of the function's domain
            ahead, behind = found.changes[0] / found.offsets[0], found.changes[1] / found.offsets[1]
            slopes = np.where(
                np.isfinite(slopes), slopes, np.where(np.isfinite(ahead), ahead, behind)
            )
        return slopes

    def _lengthen(self, lost: Any) -> bool:
        """Lengthen the steps whose effect rounding hides. False if none can be longer."""
        lost = lost[(self.typical[lost] < 1) | (self.largest[lost] < inf)]
        self.typical[lost] = np.minimum(1e3 * self.typical[lost], 1.0)
        self.largest[lost], self.checked[lost] = inf, 0.0
        return bool(lost.size)

    def _shorten(
        self, function: Function, x: Vector, centre: Any, i: int, given: _Parabolas
    ) -> _Parabolas:
        """Find a step for coordinate `i` within which the function is nearly a parabola.

        Each step is judged by how well it foretells a shorter one. Noise and kinks look alike at
        every length, and then the given step stands.
        """
        rounding = self.epsilon * np.abs(centre).max()
        best, least, longer, limit = given, 0.1, given, inf
        steps = np.full(x.size, abs(given.offsets[1, 0]))
        shortest = max(8 * DOUBLE * abs(x[i]), 1e-9 * steps[i])
        while (steps := steps / RUNG)[i] > shortest:
            shorter = self._parabolas(function, x, centre, np.array([i]), steps)
            change = np.abs(shorter.changes).max()
            if change <= 100 * rounding:
                # Without a limit, a plateau may hide every change.
                limit = inf if least < 0.1 else 1e6 * rounding
                break
            foretold = np.array([longer.at(offset) for offset in shorter.offsets])
            misfit = max(np.abs(shorter.changes - foretold).max() - 10 * rounding, 0) / change
            if misfit < least:
                best, least = longer, misfit
            elif least < MISFIT:
                break  # rounding has begun to show
            if least < (MISFIT**3 if self.thorough else MISFIT if best is given else MISFIT**2):
                break
            longer = shorter
        if best is not given:
            self.narrowed = True
            self.largest[i] = abs(best.offsets[1, 0]) / self.epsilon ** (1 / 3)
        curve = 16 * np.abs(best.bend).max() * best.offsets[1, 0] ** 2
        self.checked[i] = min(curve, limit) if curve < inf else 0.0
        return best

    def _forward_will_do(
        self, slopes: Any, x: Vector, centre: Any, pull: Any, steps: Vector
    ) -> bool:
        """Whether the gradient is far above the error of forward differences with these steps."""
        steps = steps if self.box is None else steps[self.moving]
        error = self.bend @ (steps * steps) / 2 + len(steps) * self.epsilon * abs(centre)
        if pull is not None:
            slopes, error = pull @ slopes, np.abs(pull) @ error
        if self.box is not None:  # a slope that presses against a bound leads nowhere
            gradient = np.zeros(x.size)
            gradient[self.moving] = slopes
            slopes = slopes * ~self.box.blocks(x, -gradient)[self.moving]
        return bool(MARGIN * error < np.abs(slopes) @ steps < inf)

    def _is_single(self, function: Function, x: Vector, centre: Any, found: _Parabolas) -> bool:
        """Whether the function works in float32, whatever type it returns.

        Either its outputs have no more digits than that, or it ignores a nudge that should show.
        """
        steps, changes = found.offsets[0], found.changes[0]
        outputs = np.append(changes.T + centre, centre)
        if (outputs.astype(np.float32) == outputs).all():
            return True
        nudged = x.copy()
        nudged[self.moving] += 1e-6 * steps
        expected = np.abs(found.slope @ (nudged - x)[self.moving]).max()
        straight = 2 * np.abs(found.slope * steps).max() > np.abs(changes).max()
        if not (straight and expected > 100 * DOUBLE * np.abs(centre).max()):
            return False
        return bool(np.abs(function(nudged) - centre).max() < expected / 10)


def _largest(array: Any) -> Vector:
    """The largest entry for each coordinate."""
    return array if array.ndim == 1 else array.max(axis=0)
