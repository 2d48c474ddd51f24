"""Stopping the networks of several folds at one checkpoint, and scoring that choice fairly."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from talweg.data.examples import Split
from talweg.learners.learner import Trained
from talweg.losses.judge import parts
from talweg.model.model import blend


def stop_together(folds: Sequence[Trained], splits: Sequence[Split]) -> list[Trained]:
    """The results at the checkpoint that is best over all folds, which is steadier than each one's.

    Each held-out row is predicted at the checkpoint that is best for the other parts of the rows,
    so that stopping early does not flatter the error.
    """
    if not all(trained.checkpoints for trained in folds):
        return list(folds)
    length = max(len(trained.checkpoints) for trained in folds)
    # A network that stopped sooner stays at its last checkpoint.
    paths = [[*t.checkpoints, *[t.checkpoints[-1]] * length][:length] for t in folds]
    scores = np.nan_to_num(np.sum([[c.scores for c in path] for path in paths], axis=0), nan=1e300)
    best = int(scores.sum(axis=1).argmin())
    fair = (scores @ (1 - np.eye(scores.shape[1]))).argmin(axis=0)
    results = []
    for trained, path, split in zip(folds, paths, splits, strict=False):
        assert trained.unfold is not None and split.scored is not None
        table, members = split.scored.table, trained.unfold(path[best].weights)
        predicted, chosen = np.empty((len(table), members[0].link.width)), fair[parts(len(table))]
        for position in np.unique(chosen):
            rows = chosen == position
            predicted[rows] = blend(trained.unfold(path[position].weights), table[rows])[0]
        results.append(
            replace(trained, members=members, predicted=predicted, useful_part=path[best].part)
        )
    return results
