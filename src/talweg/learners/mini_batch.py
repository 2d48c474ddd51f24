"""A network trained by SOAP on mini-batches, with jitter that keeps it from memorizing."""

from dataclasses import dataclass, replace
from math import ceil, inf
from typing import ClassVar

import numpy as np

from talweg.learners.costs import soap_step
from talweg.learners.design import Design, Setup
from talweg.learners.learner import Job, Trained, Watch
from talweg.learners.trainee import Trainee
from talweg.network.architecture import Architecture
from talweg.network.kernels.jitter import Jitter
from talweg.network.sharing import Sharing
from talweg.optimize.minibatch.soap import SOAP

PATIENCE = 0.35  # A network stops when this share of its run has brought no gain.


@dataclass(frozen=True)
class MiniBatch:
    setup: Setup
    hidden: tuple[int, ...]
    activation: str
    rate: float = 0.03
    decay: float = 0.01
    sparsity: float = 0.0
    number_jitter: float = 0.0
    ramp_jitter: float = 0.0
    hidden_jitter: float = 0.0

    checkpoints: ClassVar[int] = 20  # of a run, at which held-out rows are scored

    def cost(self, n_rows: int) -> float:
        options = self.setup.options
        is_overruled = not self.hidden and (
            options.hidden is not None or options.activation is not None
        )
        return inf if options.alpha == "evidence" or is_overruled else 0.0

    def fit(self, job: Job, watch: Watch | None) -> Trained:
        # A network that goes on from an earlier one would add little to a committee.
        design = self._design(job.work, job.split.n_training_rows)
        return Trainee(design, job._replace(start=None)).train(watch)

    def sharing(self, net: Architecture) -> Sharing | None:
        return None

    def batch_size(self, n_rows: int) -> int:
        return 128 if n_rows < 2_000 else 256 if n_rows < 30_000 else 512

    def _design(self, work: float, n_rows: int) -> Design:
        setup, options, encoding = self.setup, self.setup.options, self.setup.encoding
        net = setup.network(self.hidden, self.activation)
        sharing = self.sharing(net)
        size = min(options.batch_size or self.batch_size(n_rows), n_rows)
        epoch = n_rows / size  # This is counted in steps.
        size *= sharing.copies if sharing else 1
        steps = work / soap_step(net, size, sharing)
        in_epochs = options.max_iter is not None or options.n_iter_no_change is not None
        count = (
            setup.at_most(ceil(steps / epoch)) if in_epochs else min(self.checkpoints, ceil(steps))
        )
        method = SOAP(
            self.rate,
            batch_size=size,
            schedule="linear",
            steps_per_iteration=None if in_epochs else round(steps / count) or 1,
            weight_decay=self.decay if options.alpha is None else 0.0,
            sparsity=self.sparsity if options.alpha is None else 0.0,
        )
        patience = options.n_iter_no_change or max(ceil(PATIENCE * count), 3)
        stopping = replace(options.stopping(), max_iter=count, patience=patience)
        jitter = self.number_jitter * encoding.is_number + self.ramp_jitter * encoding.is_ramp
        return replace(
            setup.design(net, options.configure(method), stopping, options.alpha or 0.0),
            encoding=("selected, " if method.sparsity else "") + encoding.name,
            sharing=sharing,
            jitter=Jitter(np.asarray(jitter), self.hidden_jitter),
        )
