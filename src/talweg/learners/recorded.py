"""A plain network that keeps checkpoints, so that its caller can choose where it stops."""

from dataclasses import dataclass, replace

import numpy as np

from talweg.learners.learner import Checkpoint, Job, Step, Trained, Watch
from talweg.learners.plain import Plain
from talweg.learners.trainee import Trainee
from talweg.model.model import blend

SPACING = 1.25  # Checkpoints lie this factor apart, since a full-batch method gains most early on.


@dataclass(frozen=True)
class Recorded(Plain):
    def fit(self, job: Job, watch: Watch | None) -> Trained:
        design, judge, rows = self.design, job.judge, job.split.scored
        trainee = Trainee(design, job._replace(judge=None))
        if judge is None or rows is None or not design.stops_early or design.alpha == "evidence":
            return trainee.train(watch)
        run = trainee.run
        path = {0: run.point.x.astype(design.dtype)}

        def record(step: Step) -> None:
            if step.n_iter >= SPACING * next(reversed(path)):
                path[step.n_iter] = run.point.x.astype(design.dtype)
            if watch is not None:
                watch(step)

        trained = trainee.train(record)
        if not trained.diverged:
            path[run.n_iter] = run.point.x.astype(design.dtype)
        with np.errstate(all="ignore"):
            checkpoints = [
                Checkpoint(
                    n_iter / max(run.max_iter, 1),
                    weights,
                    judge.part_scores(blend(design.members(weights), rows.table)[0], rows),
                )
                for n_iter, weights in path.items()
            ]
        return replace(trained, checkpoints=checkpoints)
