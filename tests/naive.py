"""A network and its losses in plain NumPy, as an independent answer for the kernels."""

import numpy as np
from scipy.special import expit, log_softmax, softmax

from talweg.network.features import Shape

ACTIVATIONS = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "logistic": expit,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * expit(z),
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


def row_losses(net, z, targets):
    margin, error = net.margin, np.abs(z - targets)
    if net.loss == "softmax":
        wanted = np.eye(z.shape[1])[targets[:, 0].astype(int)]
        return -(wanted * log_softmax(z, axis=1)).sum(1)
    return {
        "squared_error": error**2 / 2,
        "huber": np.where(error < margin, error**2 / 2, margin * (error - margin / 2)),
        "logistic": targets * np.logaddexp(0, -z) + (1 - targets) * np.logaddexp(0, z),
        "spread": (z + targets * np.exp(-z)) / 2,
    }[net.loss].sum(1)


def curvatures(net, z, targets):
    """Each row's matrix between the Jacobians in Gauss-Newton."""
    if net.loss == "softmax":
        return np.array([np.diag(p) - np.outer(p, p) for p in softmax(z, axis=1)])
    diagonal = {
        "squared_error": np.ones_like(z),
        "huber": np.minimum(1, net.margin / np.abs(z - targets)),
        "logistic": expit(z) * expit(-z),
        "spread": targets * np.exp(-z) / 2,
    }[net.loss]
    return diagonal[:, :, None] * np.eye(z.shape[1])


def differences(function, x, step=1e-6):
    """Central differences, with the variables on the last axis."""
    steps = step * np.eye(len(x))
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in steps], axis=-1)
