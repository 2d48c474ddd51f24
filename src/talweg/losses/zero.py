"""Telling a target that cannot be negative from one that only happens not to be."""

import numpy as np

from talweg.data.examples import Examples
from talweg.losses.link import Mask
from talweg.optimize.objective import Matrix

MOST_ROWS, MOST_INPUTS, MOST_FLAGS = 1000, 24, 12
FAR = 4.0  # standard deviations from zero to the lowest target, beyond which zero is no matter
SURPRISE = 2.0  # negative targets that a linear law would have given


def lies_against_zero(examples: Examples) -> Mask:
    """Whether zero is a wall, as it is for counts, costs and prices.

    It is if a linear law with noise of one size would have given negative targets, and there are
    none. A target that does follow such a law may cross zero outside the training range.
    """
    targets = examples.targets
    walls = (targets.low >= 0) & (targets.low < FAR * targets.std) & (targets.low < targets.high)
    if not walls.any():
        return walls
    sample = examples.sample
    rows = slice(None, None, -(-len(sample.table) // MOST_ROWS))
    inputs = _standardized_inputs(examples, sample.table[rows])
    for k in np.flatnonzero(walls):
        y = sample.targets[rows, k]
        expected = _negative_share(inputs[~np.isnan(y)], y[~np.isnan(y)]) * targets.count[k]
        walls[k] = expected >= min(SURPRISE, targets.count[k] / 20)
    return walls


def _standardized_inputs(examples: Examples, table: Matrix) -> Matrix:
    numbers = np.nan_to_num((table - examples.inputs.mean) / examples.inputs.std)
    flags = [
        table[:, [position]] == np.arange(1, len(column.levels))
        for position, column in enumerate(examples.schema.columns)
        if 2 < len(column.levels) <= MOST_FLAGS
    ]
    return np.hstack([numbers, *flags])


def _negative_share(inputs: Matrix, y: Matrix) -> float:
    if len(y) < 3:
        return 0.0
    strongest = np.argsort(-np.abs((y - y.mean()) @ inputs))[: min(MOST_INPUTS, len(y) // 2)]
    inputs = np.column_stack([inputs[:, strongest], np.ones(len(y))])
    products = inputs.T @ inputs + 1e-9 * np.eye(inputs.shape[1])
    fitted = inputs @ np.linalg.solve(products, y @ inputs)
    noise = np.sqrt(((y - fitted) ** 2).sum() / max(len(y) - inputs.shape[1], 1))
    if noise <= 1e-3 * y.std():
        return 0.0
    z = np.clip(fitted / noise, -8, 8)
    return float(np.mean(1 / (1 + np.exp(1.6 * z + 0.07 * z**3))))  # close to the normal tail
