"""A network and its losses in plain NumPy, as an independent answer for the kernels."""

import numpy as np
from scipy.special import expit, log_softmax, softmax

from talweg.network.features import Shape
from talweg.network.kernels.losses import Formula

ACTIVATIONS = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "logistic": expit,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * expit(z),
    "sine": np.sin,
}
SHAPES = {
    Shape.LINEAR: lambda z, x: z,
    Shape.SOFT: lambda z, x: z / np.hypot(1, z),
    Shape.RAMP: lambda z, x: np.clip(z, -1, 1),
    Shape.LEVEL: lambda z, x: z == 0,
    Shape.GAP: lambda z, x: np.isnan(x),
    Shape.ASINH: lambda z, x: np.arcsinh(z),
    Shape.WAVE: lambda z, x: np.sin(2 * np.pi * z),
}


def outputs(net, weights, table):
    values = np.empty((len(table), len(net.features)))
    for unit, (column, shape, center, scale, fill, height) in enumerate(net.features):
        x = table[:, int(column)]
        values[:, unit] = height * SHAPES[shape](
            np.where(np.isnan(x), fill, (x - center) * scale), x
        )
    *hidden, last = net.layers(weights)
    for layer in hidden:
        values = ACTIVATIONS[net.activation](values @ layer[:-1] + layer[-1])
    return values @ last[:-1] + last[-1]


def row_losses(formulas, z, targets):
    kind, a, b = formulas[0]
    if kind == Formula.SOFTMAX:
        wanted = np.eye(z.shape[1])[targets[:, 0].astype(int)]
        return -(wanted * log_softmax(z, axis=1)).sum(1)
    error, side = np.abs(z - targets), np.where(z < targets, 2 * b, 2 - 2 * b)
    ratio, count = np.exp(a * (targets - z)), np.exp(targets)
    losses = {
        Formula.SQUARED: error**2 / 2,
        Formula.HUBER: side * np.where(error < a, error**2 / 2, a * (error - a / 2)),
        Formula.LOGISTIC: targets * np.logaddexp(0, -z) + (1 - targets) * np.logaddexp(0, z),
        Formula.GAMMA: (ratio - np.log(ratio) - 1) / a**2,
        Formula.POISSON: count * np.log(count / np.exp(z)) - count + np.exp(z),
        Formula.PINBALL: side * np.where(error < a, error**2 / (2 * a), error - a / 2),
    }
    return np.where(np.isnan(targets), 0, losses[kind]).sum(1)


def curvatures(formulas, z, targets):
    """Each row's matrix between the Jacobians in Gauss-Newton.

    It is the loss's second derivative. Where Huber's is zero, the slope over the error stands in.
    """
    kind, a, b = formulas[0]
    if kind == Formula.SOFTMAX:
        return np.array([np.diag(p) - np.outer(p, p) for p in softmax(z, axis=1)])
    diagonal = {
        Formula.SQUARED: np.ones_like(z),
        Formula.HUBER: np.where(z < targets, 2 * b, 2 - 2 * b)
        * np.minimum(1, a / abs(z - targets)),
        Formula.LOGISTIC: expit(z) * expit(-z),
        Formula.GAMMA: np.exp(a * (targets - z)),
        Formula.POISSON: np.exp(z),
        Formula.PINBALL: np.where(z < targets, 2 * b, 2 - 2 * b) / np.maximum(abs(z - targets), a),
    }[kind]
    return np.where(np.isnan(targets), 0, diagonal)[:, :, None] * np.eye(z.shape[1])


def differences(function, x, step=1e-6):
    """Central differences, with the variables on the last axis."""
    steps = step * np.eye(len(x))
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in steps], axis=-1)
