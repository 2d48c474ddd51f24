"""Starting weights."""

import numpy as np

from talweg.network.architecture import Architecture
from talweg.optimize.objective import Matrix, Vector

REACH = 1.85  # standard deviations: a little beyond the ends of evenly spread inputs
STEEPEST = 2.0  # steeper units fit clean curves sooner, but also noise


def starting_weights(architecture: Architecture, rng: np.random.Generator) -> Vector:
    """Random weights that keep standardized inputs at about their size through the layers.

    Biases spread the hidden units' bends over the range of their inputs.
    """
    weights = rng.standard_normal(architecture.n_weights)
    *hidden, output = architecture.layers(weights)
    gain = 2.0 if architecture.activation == "logistic" else 1.0
    for layer in hidden:
        layer[:-1] *= gain / np.sqrt(max(len(layer) - 1, 1))
        layer[-1] *= gain * 0.5
    if hidden and architecture.activation in ("tanh", "logistic") and len(hidden[0]) > 1:
        _spread_sigmoids(hidden[0], gain, rng)
    output[:-1] *= 0.1 / np.sqrt(len(output))
    output[-1] = 0
    return weights


def grown_weights(
    small: Architecture, weights: Vector, large: Architecture, rng: np.random.Generator
) -> Vector:
    """Weights with which the large network computes what the small one does.

    New units have random inputs, and no say yet in the units that were there.
    """
    grown = starting_weights(large, rng)
    for old, new in zip(small.layers(weights), large.layers(grown), strict=True):
        inputs, units = old[:-1].shape
        rng.shuffle(new, axis=1)  # A fresh layer has its units' bends in order.
        new[:, :units] = 0
        new[:inputs, :units], new[-1, :units] = old[:-1], old[-1]
    return grown


def _spread_sigmoids(layer: Matrix, gain: float, rng: np.random.Generator) -> None:
    """Give each unit its own slice of the inputs' range (after Nguyen and Widrow 1990).

    The more units there are for each input, the narrower and steeper each can be.
    """
    weights, (inputs, units) = layer[:-1], layer[:-1].shape
    slope = gain * min(0.55 * units ** (0.75 / inputs), STEEPEST)
    weights *= slope / np.sqrt((weights * weights).sum(axis=0))
    places = (np.arange(units) + rng.random(units)) * (2 * REACH / units) - REACH
    layer[-1] = np.copysign(slope, weights[0]) * places
