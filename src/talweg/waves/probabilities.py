"""Turning scores between 0 and 1 into probabilities (after Platt 1999)."""

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from talweg.optimize.multivariate import minimize
from talweg.optimize.objective import Matrix, Vector

USUAL_SLOPE, SLOPE_STD = 5.0, 0.5  # a log-normal prior, for when rows are too few to tell
OFFSET_STD = 1.0


def fit_logits(
    scores: Matrix, flags: Matrix, weights: Vector, are_exclusive: bool
) -> tuple[float, Vector, Matrix]:
    """The slope and offsets that make `slope × scores + offsets` logits, and the probabilities.

    Exclusive classes take the softmax of the logits, and others each their logistic.
    """
    rates = (weights @ flags + 0.5) / (weights.sum() + 1)
    usual = np.log(rates if are_exclusive else rates / (1 - rates))
    centered = scores - rates

    def evaluate(x: Vector) -> tuple[Matrix, Vector]:
        logits = USUAL_SLOPE * np.exp(x[0]) * centered + usual + x[1:]
        if are_exclusive:
            logs = log_softmax(logits, axis=1)
            return np.exp(logs), -(flags * logs).sum(axis=1)
        return expit(logits), -log_expit((2 * flags - 1) * logits).sum(axis=1)

    precisions = np.append(SLOPE_STD, np.full(len(rates), OFFSET_STD)) ** -2

    def objective(x: Vector) -> tuple[float, Vector]:
        probabilities, losses = evaluate(x)
        errors = weights[:, None] * (probabilities - flags)
        gradient = np.append(USUAL_SLOPE * np.exp(x[0]) * np.vdot(errors, centered), errors.sum(0))
        return weights @ losses + precisions @ x**2 / 2, gradient + precisions * x

    x = minimize(objective, np.zeros(len(precisions)), jac=True, tol=1e-6).x
    slope = USUAL_SLOPE * np.exp(x[0])
    return slope, usual + x[1:] - slope * rates, evaluate(x)[0]
