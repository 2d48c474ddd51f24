"""Starting weights."""

import numpy as np

from talweg.network.architecture import Architecture
from talweg.optimize.objective import Vector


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
    output[:-1] *= 0.1 / np.sqrt(len(output))
    output[-1] = 0
    return weights
