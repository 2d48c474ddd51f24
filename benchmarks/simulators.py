"""Standard test functions of computer experiments, in their own units.

The recipe for small tables was tuned on `TUNED`. `UNSEEN` was added afterwards.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt


class Simulator(NamedTuple):
    function: Callable  # takes one array for each input
    bounds: list[tuple[float, float]]

    def run(self, unit_points):
        """The inputs and the output at points of the unit cube."""
        low, high = np.array(self.bounds, float).T
        X = low + unit_points * (high - low)
        return X, self.function(*X.T)


def branin(a, b):
    return (b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6) ** 2 + (10 - 1.25 / pi) * cos(a) + 10


def franke(a, b):
    a, b = 9 * a, 9 * b
    return (
        0.75 * exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def ishigami(a, b, c):
    return sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2


def step(a, b, c):
    return (a + 0.5 * b > 0.7) + 0.5 * sin(3 * b) + c**2


def kink(a, b, c, d):
    return np.maximum(a + b - 1, 0.5 * (c - a)) + 0.3 * d


def friedman(a, b, c, d, e, *unused):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def sobol_g(*x):
    shifts = (0, 1, 4.5, 9, 99, 99)
    return np.prod([(abs(4 * v - 2) + a) / (1 + a) for v, a in zip(x, shifts, strict=True)], axis=0)


def otl_circuit(b1, b2, f, c1, c2, gain):
    load = gain * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * load + 11.35 * f + 0.74 * f * load / c1) / (load + f)


def piston(mass, area, volume, spring, pressure, ambient, gas):
    force, energy = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume / gas
    swept = area / (2 * spring) * (sqrt(force**2 + 4 * spring * energy * ambient) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * energy * ambient / swept**2))


def borehole(well, reach, upper, upper_head, lower, lower_head, length, conductivity):
    ratio = log(reach / well)
    resistance = 1 + 2 * length * upper / (ratio * well**2 * conductivity) + upper / lower
    return 2 * pi * upper * (upper_head - lower_head) / (ratio * resistance)


def wing_weight(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    c = cos(np.radians(sweep))
    shape = (aspect / c**2) ** 0.6 * taper**0.04 * (100 * thickness / c) ** -0.3
    loading = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loading + area * paint


def welch(*inputs):
    x = (None, *inputs)
    small = {2: 0.05, 3: 0.08, 6: -0.03, 7: 0.03, 9: -0.09, 10: -0.01, 11: -0.07}
    small |= {14: -0.04, 15: 0.06, 17: -0.01, 18: -0.03}
    large = 5 * x[12] / (1 + x[1]) + 5 * (x[4] - x[20]) ** 2 + x[5] + 40 * x[19] ** 3 - 5 * x[19]
    return large + 0.25 * x[13] ** 2 + sum(factor * x[i] for i, factor in small.items())


def camel(a, b):
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def currin(a, b):
    ratio = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return (1 - exp(-0.5 / b)) * ratio


def hartmann(*x):
    rates = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centers = np.array(
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    )
    distances = (rates * (np.transpose(x)[:, None] - centers / 1e4) ** 2).sum(axis=2)
    return -exp(-distances) @ [1, 1.2, 3, 3.2]


def dette_pepelyshev(a, b, c):
    return (
        4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2 + 16 * sqrt(c + 1) * (2 * c - 1) ** 2
    )


def park(a, b, c, d):
    return a / 2 * (sqrt(1 + (b + c**2) * d / a**2) - 1) + (a + 3 * d) * exp(1 + sin(c))


def cantilever(modulus, sideways, downward, width, depth):
    return 4e6 / (modulus * width * depth) * np.hypot(downward / depth**2, sideways / width**2)


def genz_step(a, b, c):
    return exp(a + 0.5 * b + c) * (a < 0.7)


def genz_kink(*x):
    return exp(-sum(rate * abs(v - 0.4) for v, rate in zip(x, (2, 1.5, 1, 0.5), strict=True)))


def robot_arm(*x):
    angles, lengths = np.cumsum(x[:4], axis=0), np.array(x[4:])
    return abs((lengths * exp(1j * angles)).sum(axis=0))


def rosenbrock(*x):
    x = np.array(x)
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(axis=0)


def lim(a, b):
    return ((30 + 5 * a * sin(5 * a)) * (4 + exp(-5 * b)) - 100) / 6


def goldstein_price(a, b):
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    second = 18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2
    return first * (30 + (2 * a - 3 * b) ** 2 * second)


def ackley(*x):
    x = np.array(x)
    return 20 + np.e - 20 * exp(-0.2 * sqrt((x**2).mean(0))) - exp(cos(2 * pi * x).mean(0))


def welded_beam(weld, length, depth, width):
    """The shear stress in the weld, which the bar's width does not affect."""
    radius, direct = np.hypot(length, weld + depth) / 2, 6000 / (sqrt(2) * weld * length)
    inertia = sqrt(2) * weld * length * (length**2 / 12 + (weld + depth) ** 2 / 4)
    twist = 6000 * (14 + length / 2) * radius / inertia
    return sqrt(direct**2 + twist**2 + direct * twist * length / radius)


def short_column(width, depth, strength, moment, force):
    return (
        1 - 4 * moment / (width * depth**2 * strength) - (force / (width * depth * strength)) ** 2
    )


def hartmann_6(*x):
    # fmt: off
    rates = np.array([[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14],
                      [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]])
    centers = np.array([[1312, 1696, 5569, 124, 8283, 5886], [2329, 4135, 8307, 3736, 1004, 9991],
                        [2348, 1451, 3522, 2883, 3047, 6650], [4047, 8828, 8732, 5743, 1091, 381]])
    # fmt: on
    distances = (rates * (np.transpose(x)[:, None] - centers / 1e4) ** 2).sum(axis=2)
    return -exp(-distances) @ [1, 1.2, 3, 3.2]


def gramacy_lee(a, b, c, d, *unused):
    return exp(sin((0.9 * (a + 0.48)) ** 10)) + b * c + d


def dette_pepelyshev_8(*x):
    sums = np.cumsum(x[2:], axis=0)[1:]
    return dette_pepelyshev(*x[:3]) + np.arange(4, 9) @ log(1 + sums)


def corner_peak(*x):
    return (1 + np.linspace(0.03, 0.3, len(x)) @ x) ** -(len(x) + 1)


def sobol_levitan(*x):
    return exp(np.repeat([0.6, 0.4], 10) @ x)


UNIT = [(0, 1)]
# fmt: off
TUNED = {
    "Branin": Simulator(branin, [(-5, 10), (0, 15)]),
    "Franke": Simulator(franke, UNIT * 2),
    "Ishigami": Simulator(ishigami, [(-pi, pi)] * 3),
    "slanted step": Simulator(step, UNIT * 3),
    "slanted kink": Simulator(kink, UNIT * 4),
    "Friedman": Simulator(friedman, UNIT * 5),
    "Sobol's g": Simulator(sobol_g, UNIT * 6),
    "OTL circuit": Simulator(
        otl_circuit, [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)]),
    "piston": Simulator(
        piston, [(30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 11e4), (290, 296),
                 (340, 360)]),
    "borehole": Simulator(
        borehole, [(0.05, 0.15), (100, 5e4), (63070, 115600), (990, 1110), (63.1, 116),
                   (700, 820), (1120, 1680), (9855, 12045)]),
    "wing weight": Simulator(
        wing_weight, [(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1),
                      (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)]),
    "Welch": Simulator(welch, [(-0.5, 0.5)] * 20),
    "six-hump camel": Simulator(camel, [(-2, 2), (-1, 1)]),
    "Currin": Simulator(currin, UNIT * 2),
    "Hartmann 3": Simulator(hartmann, UNIT * 3),
    "Dette-Pepelyshev": Simulator(dette_pepelyshev, UNIT * 3),
    "Genz's step": Simulator(genz_step, UNIT * 3),
    "Genz's kink": Simulator(genz_kink, UNIT * 4),
    "Park": Simulator(park, UNIT * 4),
    "cantilever": Simulator(
        cantilever, [(2.5e7, 3.3e7), (200, 800), (700, 1300), (2, 4), (2, 4)]),
    "Rosenbrock": Simulator(rosenbrock, [(-2, 2)] * 5),
    "robot arm": Simulator(robot_arm, [(0, 2 * pi)] * 4 + UNIT * 4),
}
UNSEEN = {
    "Lim": Simulator(lim, UNIT * 2),
    "Goldstein-Price": Simulator(goldstein_price, [(-2, 2)] * 2),
    "Ackley": Simulator(ackley, [(-1, 1)] * 3),
    "welded beam": Simulator(welded_beam, [(0.125, 2), (1, 10), (1, 10), (0.125, 2)]),
    "short column": Simulator(
        short_column, [(5, 15), (15, 25), (3.5, 6.5), (1000, 3000), (250, 750)]),
    "Hartmann 6": Simulator(hartmann_6, UNIT * 6),
    "Gramacy-Lee": Simulator(gramacy_lee, UNIT * 6),
    "Dette-Pepelyshev 8": Simulator(dette_pepelyshev_8, UNIT * 8),
    "corner peak": Simulator(corner_peak, UNIT * 10),
    "Sobol-Levitan": Simulator(sobol_levitan, UNIT * 20),
}
# fmt: on
