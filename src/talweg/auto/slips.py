"""Finding a wild target among few rows, where it hides by spoiling the fit to all the others."""

import numpy as np

from talweg.auto.wild import most_wild
from talweg.data.examples import Split
from talweg.learners.learner import Job
from talweg.learners.waves import Solved, Waves
from talweg.model.model import blend
from talweg.network.rows import LocalRows, Shard

FEWEST_ROWS = 15
ALIKE = 0.6  # Rows whose errors reach this share of the largest are suspected together.
DOMINANT = 0.35  # The suspects must hold this share of all squared errors.
HARMFUL = 0.5  # The largest error must exceed this share of the other targets' standard deviation.
SURPRISE = 8.0  # standard deviations from what the other rows predict
RELIEF = 2.5  # the factor by which the other rows' errors must fall


def find_slips(learner: Waves, shard: Shard, waves: Solved, seed: int) -> list[int]:
    """The numbers of the rows without which the waves fit far better, and which they then rule out.

    `waves` must have been trained on `shard`.
    """
    targets = shard.chosen(shard.targets)
    errors = np.abs(targets - waves.left_out)
    if len(targets) < FEWEST_ROWS or not errors.any():
        return []
    k = np.argmax(
        errors.max(axis=0) / np.where(np.ptp(targets, axis=0), targets.std(axis=0), np.inf)
    )
    target, errors = targets[:, k], errors[:, k]
    suspected = errors > ALIKE * errors.max()
    if (
        suspected.sum() > most_wild(len(target))
        or errors[suspected] @ errors[suspected] < DOMINANT * errors @ errors
        or not 0 < HARMFUL * target[~suspected].std() < errors.max()
    ):
        return []

    others = LocalRows(shard.subset(~suspected))
    trial = learner.fit(Job(learner, Split(others), (seed,)), None)
    remaining = np.linalg.norm(target[~suspected] - trial.left_out[:, k])
    bars, table = trial.error_bars, shard.chosen(shard.table)[suspected]
    if bars is None or RELIEF * remaining > np.linalg.norm(errors[~suspected]):
        return []
    mean = blend(trial.members, table)[0]
    variance = bars.doubt.variance(table, mean) + bars.noise.predict(np.hstack([table, mean]))
    actual, expected = target[suspected], mean[:, k]
    distance = np.abs(actual - expected)
    is_harmful = distance > HARMFUL * target[~suspected].std()
    if bars.doubt.is_relative[k]:  # A long tail is no surprise on a log scale.
        logarithmic = expected * np.log1p(distance / (expected + 1e-300))
        distance = np.where(actual > expected, logarithmic, distance)
    is_slip = is_harmful & (distance > SURPRISE * np.sqrt(variance[:, k]))
    return shard.row_numbers()[suspected][is_slip].tolist()
