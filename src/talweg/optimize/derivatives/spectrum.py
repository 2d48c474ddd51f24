"""The extreme eigenvalues of the Hessian, and the learning rates that follow from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from math import inf, isfinite, nan, sqrt
from typing import Any

import numpy as np

from talweg.optimize.bounds import project
from talweg.optimize.derivatives.differences import Differences
from talweg.optimize.method import offers
from talweg.optimize.objective import HessianProducts, Hessians, Matrix, Objective, Vector, norm

DENSE_SIZE = 200  # up to here the whole Hessian costs no more products than Lanczos would


@dataclass(frozen=True)
class Curvature:
    """The curvature of a function at one point.

    Eigenvalues within `resolution` of zero cannot be told from it. `hessian` is None for a large
    problem, whose two eigenvalues are then estimates from inside the spectrum.
    """

    lambda_min: float
    lambda_max: float
    resolution: float
    gradient_norm: float
    stationary: bool
    hessian: Matrix | None = None

    @property
    def condition_number(self) -> float:
        """λmax/λmin; infinite unless the function curves upward in every direction."""
        return self.lambda_max / self.lambda_min if self.lambda_min > self.resolution else inf

    @property
    def max_learning_rate(self) -> float:
        """2/λmax, above which gradient descent diverges."""
        return largest_stable_rate(self.lambda_max) if self.lambda_max > 0 else inf

    @property
    def best_learning_rate(self) -> float:
        """2/(λmin + λmax), the fastest fixed rate of gradient descent on a quadratic."""
        return self.max_learning_rate / (1 + 1 / self.condition_number)

    @property
    def best_momentum(self) -> float:
        """((√κ − 1)/(√κ + 1))², the fastest on a quadratic of condition number κ."""
        return (1 - 2 / (sqrt(self.condition_number) + 1)) ** 2

    @property
    def best_momentum_rate(self) -> float:
        """4/(√λmin + √λmax)², the learning rate that goes with `best_momentum`."""
        return 2 * self.max_learning_rate / (1 + 1 / sqrt(self.condition_number)) ** 2

    @property
    def kind(self) -> str:
        """ "minimum", "maximum", "saddle", "degenerate", or "slope" if the gradient is not zero."""
        if not self.stationary:
            return "slope"
        if self.lambda_min > self.resolution:
            return "minimum"
        if self.lambda_max < -self.resolution:
            return "maximum"
        both_ways = self.lambda_min < -self.resolution and self.lambda_max > self.resolution
        return "saddle" if both_ways else "degenerate"

    def __repr__(self) -> str:
        names = ("lambda_min", "lambda_max", "condition_number", "max_learning_rate")
        figures = ", ".join(f"{name}={getattr(self, name):.6g}" for name in names)
        return f"Curvature({figures}, kind={self.kind!r})"


def measure_curvature(objective: Objective, x: Vector) -> Curvature:
    """The curvature of any objective at `x`, by exact products if it offers them."""
    value, gradient = objective.value_and_gradient(x)
    exact = offers(objective, HessianProducts)
    error = 10 * objective.gradient_epsilon ** (1 if exact else 2 / 3)
    hessian = None
    if x.size <= DENSE_SIZE:
        hessian, unsure = dense_hessian(objective, x, gradient)
        matrix = hessian
    else:
        matrix, unsure = _lanczos_until_settled(_hessian_product(objective, x), x.size), 0.0
    if not (isfinite(value) and np.isfinite(matrix).all()):
        raise ValueError("The function or its gradient is not finite at or beside this point.")
    low, high = map(float, np.linalg.eigvalsh(matrix)[[0, -1]])
    largest, slope = max(-low, high), norm(gradient)
    # Stationary: even at the largest curvature, the gradient would vanish a short way off.
    stationary = slope <= objective.epsilon ** (1 / 3) * largest * max(norm(x), 1.0)
    return Curvature(low, high, max(error * largest, unsure), slope, stationary, hessian)


def dense_hessian(objective: Any, x: Vector, gradient: Vector) -> tuple[Matrix, float]:
    """The whole Hessian, and how far it was from symmetric, which hints at its error."""
    if offers(objective, Hessians):
        columns = objective.hessian(x)
    elif offers(objective, HessianProducts):
        columns = np.array([objective.hessian_product(x, unit) for unit in np.eye(x.size)])
    else:
        differences = Differences(np.ones(x.size), objective.box)
        differences.epsilon, differences.always_central = objective.gradient_epsilon, True
        sizes = objective.sizes(x)
        differences.narrowed = True
        # Steps stay short at a known narrow feature.
        differences.largest = np.where(sizes < np.abs(x), sizes, inf)
        columns = differences.derivative(lambda near: objective.gradient(near.copy()), x, gradient)
    hessian = (columns + columns.T) / 2
    return hessian, float(np.abs(columns - hessian).max())


def largest_curvature(objective: Objective, x: Vector, products: int = 6) -> float:
    """The largest |eigenvalue|, from a few Hessian-vector products. NaN if they are not finite."""
    matrix = _tridiagonal(list(islice(_lanczos(_hessian_product(objective, x), x.size), products)))
    return float(np.abs(np.linalg.eigvalsh(matrix)).max()) if np.isfinite(matrix).all() else nan


def largest_stable_rate(lambda_max: float, momentum: float = 0.0, nesterov: bool = False) -> float:
    """The learning rate above which gradient descent diverges at this curvature."""
    limit = 2 * (1 + momentum) / lambda_max
    return limit / (1 + 2 * momentum) if nesterov else limit


def stable_learning_rate(objective: Objective, x: Vector) -> float:
    """1/λmax at `x`, half the rate at which gradient descent diverges, for about six gradients.

    Where there is no curvature to measure, the rate that makes a step of length one.
    """
    curvature = largest_curvature(objective, x)
    if not 0 < curvature < inf:
        curvature = norm(objective.value_and_gradient(x)[1])
    return 1 / curvature if 0 < curvature < inf else 1.0


def _hessian_product(objective: Any, x: Vector) -> Callable[[Vector], Vector]:
    if offers(objective, HessianProducts):
        return lambda direction: objective.hessian_product(x, direction)

    def by_differences(direction: Vector) -> Vector:
        length = objective.gradient_epsilon ** (1 / 3) * max(norm(x * direction), 1.0)
        centre, box, moving = x, objective.box, True
        if box is not None:  # both probes must fit, so their centre moves away from the bounds
            moving = box.low < box.high
            direction = direction * moving
            length = min(length, box.room(box.low, np.abs(direction)) / 2)
            margin = length * np.abs(direction)
            centre = np.minimum(np.maximum(x, box.low + margin), box.high - margin)
        ahead = objective.gradient(project(box, centre + length * direction))
        behind = objective.gradient(project(box, centre - length * direction))
        return (ahead - behind) * moving / (2 * length)

    return by_differences


@lru_cache(maxsize=4)
def probe_direction(size: int) -> Vector:
    """A fixed unit vector with a share of every eigenvector. The gradient may lack some."""
    vector = np.random.default_rng(0).standard_normal(size)
    return vector / norm(vector)


def _lanczos(product: Callable[[Vector], Vector], size: int) -> Iterator[tuple[float, float]]:
    """The diagonal and subdiagonal of a tridiagonal matrix whose spectrum nears the Hessian's.

    Only two vectors are kept. Their loss of orthogonality repeats eigenvalues but moves none.
    """
    vector, previous, beta = probe_direction(size), np.zeros(size), 0.0
    for _ in range(size if size <= DENSE_SIZE else 10 * size):
        rest = product(vector) - beta * previous
        alpha = float(rest.dot(vector))
        rest -= alpha * vector
        scale, beta = abs(alpha) + beta, norm(rest)
        yield alpha, beta
        if not beta > 1e-8 * scale:
            return
        previous, vector = vector, rest / beta


def _tridiagonal(entries: list[tuple[float, float]]) -> Matrix:
    """The lower triangle, which is all that eigvalsh reads."""
    diagonal, below = np.array(entries).T
    return np.diag(diagonal) + np.diag(below[:-1], -1)


def _lanczos_until_settled(product: Callable[[Vector], Vector], size: int) -> Matrix:
    """Double the number of products until neither end of the spectrum moves by a thousandth."""
    steps, ends = _lanczos(product, size), np.full(2, inf)
    entries: list[tuple[float, float]] = []
    for count in (20, 20, 40, 80, 160, 320):
        entries += islice(steps, count)
        matrix = _tridiagonal(entries)
        if not np.isfinite(matrix).all():
            break
        before, ends = ends, np.linalg.eigvalsh(matrix)[[0, -1]]
        if np.allclose(before, ends, rtol=1e-3, atol=1e-7 * np.abs(ends).max()):
            break
    return matrix
