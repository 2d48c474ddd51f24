"""Standard problems (Moré, Garbow and Hillstrom 1981), each a sum of squares with minimum 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    """`terms(x)` gives the residuals and their Jacobian."""

    terms: Callable
    start: np.ndarray
    solution: np.ndarray

    def residuals(self, x):
        return np.array(self.terms(x)[0])

    def jacobian(self, x):
        return np.array(self.terms(x)[1])

    def value(self, x):
        return self.both(x)[0]

    def gradient(self, x):
        return self.both(x)[1]

    def both(self, x):
        residuals, jacobian = map(np.asarray, self.terms(x))
        return residuals @ residuals, 2 * residuals @ jacobian


def rosenbrock(x):
    this, following = np.eye(len(x))[:-1], np.eye(len(x))[1:]
    residuals = np.concatenate([10 * (x[1:] - x[:-1] ** 2), 1 - x[:-1]])
    return residuals, np.vstack([10 * following - 20 * x * this, -this])


def beale(x):
    k = np.arange(1, 4)
    residuals = [1.5, 2.25, 2.625] - x[0] * (1 - x[1] ** k)
    return residuals, np.transpose([x[1] ** k - 1, x[0] * k * x[1] ** (k - 1)])


def powell(x):
    a, b, u, v = 5**0.5, 10**0.5, x[1] - 2 * x[2], x[0] - x[3]
    return (
        [x[0] + 10 * x[1], a * (x[2] - x[3]), u * u, b * v * v],
        [[1, 10, 0, 0], [0, 0, a, -a], [0, 2 * u, -4 * u, 0], [2 * b * v, 0, 0, -2 * b * v]],
    )


def wood(x):
    a, b, (p, q, r, s) = 90**0.5, 10**0.5, x
    return (
        [10 * (q - p * p), 1 - p, a * (s - r * r), 1 - r, b * (q + s - 2), (q - s) / b],
        [
            [-20 * p, 10, 0, 0],
            [-1, 0, 0, 0],
            [0, 0, -2 * a * r, a],
            [0, 0, -1, 0],
            [0, b, 0, b],
            [0, 1 / b, 0, -1 / b],
        ],
    )


def helix(x):
    radius = np.hypot(x[0], x[1])
    turns = (np.arctan2(x[1], x[0]) / (2 * np.pi) + 0.25) % 1 - 0.25
    twist = 50 / (np.pi * radius**2)
    return (
        [10 * (x[2] - 10 * turns), 10 * (radius - 1), x[2]],
        [[twist * x[1], -twist * x[0], 10], [10 * x[0] / radius, 10 * x[1] / radius, 0], [0, 0, 1]],
    )


def quadratic(size, condition):
    rotation = np.linalg.qr(np.random.default_rng(size).standard_normal((size, size))).Q
    matrix = np.geomspace(1, condition, size)[:, None] ** 0.5 * rotation
    return Problem(lambda x: (matrix @ (x - 1), matrix), np.zeros(size), np.ones(size))


PROBLEMS = {
    "rosenbrock": Problem(rosenbrock, np.array([-1.2, 1]), np.ones(2)),
    "beale": Problem(beale, np.ones(2), np.array([3, 0.5])),
    "powell": Problem(powell, np.array([3.0, -1, 0, 1]), np.zeros(4)),
    "wood": Problem(wood, np.array([-3.0, -1, -3, -1]), np.ones(4)),
    "helix": Problem(helix, np.array([-1.0, 0, 0]), np.array([1.0, 0, 0])),
    "quadratic": quadratic(10, 1e3),
}
LARGER = {
    "rosenbrock 30": Problem(rosenbrock, np.zeros(30), np.ones(30)),
    "rosenbrock 100": Problem(rosenbrock, np.zeros(100), np.ones(100)),
    "quadratic 10, κ = 1e6": quadratic(10, 1e6),
    "quadratic 100, κ = 1e4": quadratic(100, 1e4),
}
