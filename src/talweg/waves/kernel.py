"""The prior over functions, and the settings that shape it.

Its covariance is a sum of parts (Rasmussen and Williams 2006, chapter 4):

- a Gaussian and a Matérn 5/2 part over all inputs, which share a length for each column;
- an additive part: waves along each input, whose power falls as in a Matérn spectrum;
- a linear part;
- one wave across inputs of two values, if they interact as in a parity;
- noise, and an offset for each group of rows.

The settings' own priors were tuned on the first set of `python -m benchmarks surrogates`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from talweg.optimize.objective import Indices, Matrix, Vector

AXIS_WAVES = 320  # frequencies of the additive part, over all inputs
USUAL_AXIS_WAVES = 22  # along one input; many rows allow more
MOST_SWITCHES = 14  # inputs of two values, all of whose interactions are looked at
SATURATED_ROWS = 16
TAIL = 3.0  # the degrees of freedom of each setting's prior, a Student's t


@dataclass(frozen=True)
class Sample:
    """Rows, with inputs that span [−½, ½] and targets of about unit variance."""

    inputs: Matrix
    columns: Indices  # for each input, numbered from 0: the flags of a column share their length
    targets: Matrix
    noise_shapes: Matrix  # [kind, row]: the relative variance of each kind of noise
    groups: Indices  # for each row
    least_noise: Vector  # a variance for each target

    def take(self, rows: Indices) -> "Sample":
        return replace(
            self,
            inputs=self.inputs[rows],
            targets=self.targets[rows],
            noise_shapes=self.noise_shapes[:, rows],
            groups=self.groups[rows],
        )


class Settings(NamedTuple):
    """The logarithms of the covariance's parameters."""

    amplitudes: Vector  # of the Gaussian part, the Matérn part, the groups and the parity wave
    noises: Vector  # for each kind
    smoothness: Vector  # of the additive part
    rates: Vector  # one over the length, for each column
    slopes: Vector  # the linear part's variance, for each column
    powers: Vector  # of the additive part, for each curved input
    bandwidths: Vector  # of the additive part, for each curved input


class Prior(NamedTuple):
    size: int
    usual: float
    common_std: float
    own_std: float


class Spectrum(NamedTuple):
    """The additive part's variances as [curved input, frequency], and their logs' derivatives."""

    variances: Matrix
    by_bandwidth: Matrix
    by_smoothness: Matrix


class Kernel:
    """The parts that a table calls for.

    Their settings are searched as one vector `x`, in which a column's setting is the sum of a
    common value and the column's own departure. Few rows thus pool what they know of the columns.
    `slope_variety` scales the prior of those departures for the linear part, and `variety` for
    the others.
    """

    def __init__(self, sample: Sample, variety: float = 1.0, slope_variety: float = 1.0) -> None:
        n_rows, n_columns = len(sample.inputs), int(sample.columns.max()) + 1
        steps = np.count_nonzero(np.diff(np.sort(sample.inputs, axis=0), axis=0), axis=0)
        self.columns, self.curved = sample.columns, np.flatnonzero(steps > 1)
        self.parity = _find_parity(sample, np.flatnonzero(steps == 1))
        self.has_groups = len(np.unique(sample.groups)) < n_rows

        # Frequencies are dense near zero, for the sake of slow trends, and then π apart.
        n_curved = len(self.curved)
        count = max(USUAL_AXIS_WAVES, n_rows // (2 * n_curved or 1))
        ranks = np.arange(min(count, AXIS_WAVES // (n_curved or 1)) + 1.0)
        edges = np.pi * ranks**2 / (ranks + 4)
        self.frequencies, self._widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)

        # A small two-level design cannot tell noise from interactions, and is taken at its word.
        is_saturated = not n_curved and n_rows <= SATURATED_ROWS
        noise = (-20.0, 0.0, 1.0) if is_saturated else (-8.0, 0.0, 12.0)
        priors = (  # in the order of `Settings`
            Prior(4, -1.0, 0.0, 4.0),
            Prior(len(sample.noise_shapes), *noise),
            Prior(1, 2.5, 0.0, 1.5),
            Prior(n_columns, 0.3 + 0.5 * np.log(5 / n_columns), 1.5, 2.3 * variety),
            Prior(n_columns, -1.0, 2.5, 2.0 * slope_variety),
            Prior(n_curved, -3.5, 4.0, 4.0 * variety),
            Prior(n_curved, 1.3, 0.6, 0.4 * variety),
        )
        sizes, usual, common, own = map(np.array, zip(*priors, strict=True))
        ends = np.cumsum(sizes).tolist()
        self._fields = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        self._usual = usual.repeat(sizes)
        self._sharing = np.eye(len(sizes))[:, common > 0].repeat(sizes, axis=0)
        self.prior_stds = np.concatenate([own.repeat(sizes), common[common > 0]])

    def start(self, roughness: float = 0.0, noise: float = 3.0) -> Vector:
        """A first `x`, with shorter lengths and more noise than usual by so many e-folds."""
        x = np.zeros(len(self.prior_stds))
        x[self._fields[1]] = noise
        x[[-4, -1]] = roughness
        return x

    def smooth_start(self) -> Vector:
        """A first `x` with the Gaussian part alone, and next to no noise."""
        x = self.start(roughness=0.7, noise=-10.0)
        x[:2], x[-2] = (4.0, -22.0), -12.0
        return x

    def settings(self, x: Vector) -> Settings:
        own, common = x[: len(self._usual)], x[len(self._usual) :]
        flat = self._usual + own + self._sharing @ common
        return Settings(*(flat[field] for field in self._fields))

    def pull_back(self, derivatives: Matrix) -> Matrix:
        """Turn derivatives by the settings, along the last axis, into derivatives by `x`."""
        return np.concatenate([derivatives, derivatives @ self._sharing], axis=-1)

    def penalty(self, x: Vector) -> tuple[float, Vector]:
        """Minus the logarithm of the prior of `x`, and its gradient."""
        widths = TAIL * self.prior_stds**2
        return (TAIL + 1) / 2 * np.log1p(x**2 / widths).sum(), (TAIL + 1) * x / (widths + x**2)

    def spectrum(self, settings: Settings) -> Spectrum:
        order = 1 + np.exp(settings.smoothness)
        squares = (self.frequencies * np.exp(-settings.bandwidths)[:, None]) ** 2 / (2 * order)
        fall, share = np.log1p(squares), squares / (1 + squares)
        # The floor keeps products clear of denormal numbers, which are slow.
        variances = self._widths * np.exp(np.maximum(settings.powers[:, None] - order * fall, -100))
        return Spectrum(variances, 2 * order * share, (order - 1) * (share - fall))


def _find_parity(sample: Sample, switches: Indices) -> Vector | None:
    """The frequency of the strongest interaction among `switches`, if chance does not explain it.

    To a smooth kernel, a target that flips with each of several inputs looks like noise.
    """
    switches = switches[np.unique(sample.columns[switches], return_index=True)[1]]
    if not 2 <= len(switches) <= MOST_SWITCHES:
        return None
    target = sample.targets[:, 0] - sample.targets[:, 0].mean()
    corners = np.zeros((2,) * len(switches))
    np.add.at(corners, tuple((sample.inputs[:, switches] > 0).T.astype(int)), target)
    effects = np.fft.fftn(corners).real.ravel()  # on two points, this is Walsh's transform
    effects[np.bitwise_count(np.arange(effects.size)) < 2] = 0
    best = np.abs(effects).argmax()
    unexplained = 1 - effects[best] ** 2 / (len(target) * target @ target + 1e-300)
    if max(unexplained, 0) ** (len(target) / 2 - 1) * effects.size > 0.1:
        return None
    frequency = np.zeros(len(sample.columns))
    frequency[switches] = np.pi * np.array(np.unravel_index(best, corners.shape))
    return frequency
