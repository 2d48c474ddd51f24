"""Levenberg-Marquardt for residuals with a Jacobian: a trust region sets the damping (Moré 1978).

We depart from it in three ways. Parameters are damped by their relative change, as `_rescale`
says. The last two Jacobians give the residuals a second-order term for no further call, as in the
tensor methods of Schnabel and Frank 1984. A step that takes away a parameter's effect is rejected.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from talweg.optimize import kernels
from talweg.optimize.bounds import OVERSHOOT, project
from talweg.optimize.method import Point, Stepper, check_matrices
from talweg.optimize.methods.linear_steps import WELL_POSED, LinearSolver, linear_solver
from talweg.optimize.methods.quasi_newton import correct
from talweg.optimize.objective import Matrix, Vector, norm
from talweg.optimize.stopping import ROUNDING, Halt, Reason

ATTEMPTS = 50  # each at least halves the radius
RESTRAINT = 100  # the most that a parameter's scale exceeds the length of its column
FADING = 0.95  # the share of a column's former length that still counts after an iteration
VANISHED = 1e-3  # a column that shrinks so much more than the residuals has lost its effect
OBJECTIONS = 8  # attempts after which such a step is taken after all
REFINEMENTS = 3  # A step is refined so many times on the second-order model.
SMALL = 3e5  # multiply-adds in JᵀJ, above which refinements take more time than they save
SLIGHT = 0.05  # of the promised fall and of the value after it: not worth a further refinement
ALL = slice(None)


class _Linearized(NamedTuple):
    x: Vector
    residuals: Vector
    jacobian: Matrix
    normal: Matrix  # JᵀJ
    lengths: Vector  # of the Jacobian's columns


def _keeps_effects(here: _Linearized, there: _Linearized) -> bool:
    """Whether each parameter's effect is finite, and has not vanished beside the residuals."""
    least = VANISHED * here.lengths * (norm(there.residuals) / norm(here.residuals))
    return bool(((least <= there.lengths) & (there.lengths < inf)).all())


class _Bend:
    """The residuals' second-order term, with which the model also fits the point before."""

    def __init__(self, before: _Linearized, here: _Linearized, scale: Vector) -> None:
        move = here.x - before.x
        self.along = scale**2 * move / norm(scale * move) ** 2
        self.turn = here.jacobian - before.jacobian
        self.rest = before.residuals - here.residuals + before.jacobian @ move

    def at(self, step: Vector) -> Vector:
        share = self.along.dot(step)
        return share * (self.turn @ step + share * self.rest)

    def slope(self, step: Vector) -> Matrix:
        share = self.along.dot(step)
        return share * self.turn + (self.turn @ step + 2 * share * self.rest)[:, None] * self.along


class TrustRegion(Stepper):
    before: _Linearized | None
    scale: Vector

    def __init__(self, objective: Any, corrections: int) -> None:
        super().__init__(objective)
        self.corrections = corrections

    def start(self, x: Vector) -> Point:
        check_matrices("lm", x.size, count=4)
        self.here, self.before = self._linearize(x), None
        self.lengths, self.radius = self.here.lengths, 0.0
        self.bend_helps, self.widened = True, False
        return self.evaluate(x)

    def reset(self) -> bool:
        """A step that the region alone has collapsed is no sign of convergence."""
        again, self.widened = not self.widened, True
        self.before, self.lengths, self.radius = None, self.here.lengths, inf
        return again

    def step(self, point: Point) -> Point | None:
        objective = self.objective
        if self.here.x is not point.x:
            self.here = self._linearize(point.x)
        x, residuals, jacobian, _, lengths = here = self.here
        if not lengths.sum() < inf:
            return None
        self._rescale()
        self.solvers: dict[bytes, LinearSolver] = {}
        self.errors = objective.column_errors
        small = jacobian.size * x.size <= SMALL
        bend = _Bend(self.before, here, self.scale) if self.before and small else None
        for attempt in range(ATTEMPTS):
            step, damping, free = self._linear_step()
            change = jacobian @ step
            promised = -change.dot(residuals + change / 2)
            if not (rounding := ROUNDING * objective.epsilon * point.value) < abs(promised) < inf:
                exact = free is ALL and not damping and self._solver(ALL).least > WELL_POSED
                if exact and promised <= rounding:
                    fall = f"about {abs(promised):.3g}, within {rounding:.3g}"
                    raise Halt(Reason.CONVERGED, f"Converged: the value can fall by {fall}.")
                return None
            if promised < 0:  # the bounds have bent the step uphill
                self.radius = min(self.radius, norm(self.scale * step)) / 4
                continue
            if bend and self.bend_helps:
                step, promised = self._refine(bend, step, promised, free) or (step, promised)
            new = project(objective.box, x + step)
            if (new == x).all():
                return None
            value = objective.value(new)
            if bend:
                error = objective.residuals(new) - residuals - jacobian @ step
                self.bend_helps = norm(error - bend.at(step)) < norm(error)
            if value < point.value:
                there = self._linearize(new)
                if attempt < OBJECTIONS and not _keeps_effects(here, there):
                    value = inf
            self._resize(norm(self.scale * step), (point.value - value) / promised)
            if value < point.value:
                self.before, self.here, self.widened = here, there, False
                if self.corrections:
                    return self._correct(point, here, damping)
                # With the gradient, the driver can tell a region that has collapsed from a minimum.
                return Point(new, value, there.residuals @ there.jacobian if damping else None)
        return None

    def _linearize(self, x: Vector) -> _Linearized:
        jacobian = self.objective.jacobian(x)
        normal = jacobian.T @ jacobian
        return _Linearized(
            x, self.objective.residuals(x), jacobian, normal, np.sqrt(normal.diagonal())
        )

    def _rescale(self) -> None:
        """Choose the parameters' scales for this iteration, and restate the radius in them.

        A parameter is measured by its relative change, held to between 1 and `RESTRAINT` times
        its column's length. By the length alone, one with a weak column would run far off.
        """
        here, sizes = self.here, np.abs(self.here.x)
        lengths = self.lengths = np.maximum(here.lengths, FADING * self.lengths)
        scale = np.fmin(np.fmax((lengths * sizes).max() / sizes, lengths), RESTRAINT * lengths)
        self.radius = self.radius or norm(scale * sizes) or 10 * norm(here.residuals)
        scale[scale == 0] = 1.0
        if self.before is not None:
            move = here.x - self.before.x
            self.radius *= norm(scale * move) / norm(self.scale * move)
        self.scale = scale

    def _solver(self, free: Any) -> LinearSolver:
        """The solver for the free variables, which are given by a mask or as `ALL`."""
        if (key := b"" if free is ALL else free.tobytes()) not in self.solvers:
            jacobian, normal = self.here.jacobian[:, free], self.here.normal[free][:, free]
            errors = self.errors[free]
            solver = self.solvers[key] = linear_solver(jacobian, normal, self.scale[free], errors)
            if solver.least < (10 * errors[0]) ** 2 and normal.diagonal().all():
                self.objective.sharpen()
        return self.solvers[key]

    def _linear_step(self) -> tuple[Vector, float, Any]:
        """The step, its damping and the free variables. Any that would cross a bound stop on it."""
        (x, residuals, jacobian, _, _), box = self.here, self.objective.box
        if box is None:
            return *self._solver(ALL).within(residuals, self.radius), ALL
        step, damping = np.zeros(x.size), 0.0
        free = ~box.blocks(x, -(residuals @ jacobian))
        while free.any():
            rest = residuals + jacobian @ (step * ~free)
            step[free], damping = self._solver(free).within(rest, self.radius)
            inside = box.project(x + step)
            if not (crossing := free & (inside != x + step)).any():
                break
            step[crossing] = OVERSHOOT * (inside - x)[crossing]
            free = free & ~crossing
        return step, damping, free

    def _refine(
        self, bend: _Bend, linear: Vector, promised: float, free: Any
    ) -> tuple[Vector, float] | None:
        """A better step on the second-order model, and the fall that it promises."""
        (x, residuals, jacobian, _, _), box, scale = self.here, self.objective.box, self.scale
        plain, term = residuals + jacobian @ linear, bend.at(linear)
        step, model, slight = linear, plain + term, SLIGHT * min(2 * promised, plain.dot(plain))
        if abs(term.dot(plain + model)) < slight:
            return None
        reach = norm(scale * linear)
        for _ in range(REFINEMENTS):
            slope = (jacobian + bend.slope(step))[:, free]
            normal = slope.T @ slope
            if not 0 < normal.trace() < inf:
                break
            solver = linear_solver(slope, normal, scale[free], self.errors[free])
            better = step.copy()
            better[free] = solver.within(model - slope @ step[free], self.radius)[0]
            outcome = residuals + jacobian @ better + bend.at(better)
            if not (norm(scale * (better - linear)) <= reach and norm(outcome) < norm(model)):
                break
            if box is not None and (box.project(x + better) != x + better)[free].any():
                break
            step, model, gain = better, outcome, (model - outcome).dot(model + outcome)
            if gain < slight:
                break
        gain = (residuals - model).dot(residuals + model) / 2
        return (step, gain) if step is not linear and gain > 0 else None

    def _resize(self, length: float, ratio: float) -> None:
        """Aim at the minimum of the parabola that has this ratio of gain to promise."""
        factor = 2.0 if ratio > 0.75 else 0.5 / (1 - ratio) if ratio > -1 else 0.25
        if abs(ratio - 1) < 1e-3:  # the model is all but exact
            factor = 10.0
        self.radius = factor * length if factor < 1 else max(self.radius, factor * length)

    def _correct(self, point: Point, last: _Linearized, damping: float) -> Point:
        x, factor = self.here.x, kernels.empty_factor(point.x.size)
        if not kernels.factorize(last.normal, damping, self.scale**2, factor):
            return self.evaluate(x)
        point = point._replace(gradient=last.residuals @ last.jacobian)
        return correct(self.objective, point, x, factor, self.corrections)
