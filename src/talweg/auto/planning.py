"""From a candidate and an amount of work to a design that honours the user's settings."""

from dataclasses import replace
from functools import cache
from math import ceil

from talweg.auto.budget import lm_iteration, soap_step
from talweg.auto.portfolio import Candidate
from talweg.data.examples import Examples
from talweg.learners.design import Design, build_architecture, target_scaling
from talweg.learners.encoding import Encoder, Encoding
from talweg.network.architecture import Architecture
from talweg.network.kernels.noise import Noise
from talweg.optimize.methods.levenberg import LevenbergMarquardt
from talweg.optimize.minibatch.soap import SOAP
from talweg.training.options import Options

CHECKPOINTS = 20  # of a mini-batch run, at which held-out rows are scored
PATIENCE = 0.35  # of a run
FEWEST_LM_ITERATIONS = 15
LINEAR_ITERATIONS = 25  # enough for the evidence to settle


class Planner:
    def __init__(self, examples: Examples, options: Options) -> None:
        self.examples, self.options = examples, options
        self.encoder = Encoder(examples)
        self._encode = cache(self.encoder.encode)
        self._scaling = cache(lambda log: target_scaling(examples, options, log))

    def usual_network(self) -> Architecture:
        return build_architecture(self.examples, self.options, self.encoder.plain, (64, 64), "tanh")

    def allows(self, candidate: Candidate, work: float, n_rows: int) -> bool:
        """Whether it agrees with the user's settings, and can get anywhere with this work."""
        options = self.options
        if not candidate.hidden and (options.hidden is not None or options.activation is not None):
            return False
        if options.alpha == "evidence":
            return candidate.solver == "lm"
        if candidate.solver != "lm":
            return True
        least = FEWEST_LM_ITERATIONS * lm_iteration(self._network(candidate), n_rows)
        return work >= least and not options.method_settings()

    def design(self, candidate: Candidate, work: float, n_rows: int, log: bool) -> Design:
        options, net = self.options, self._network(candidate)
        count = max(int(work / lm_iteration(net, n_rows)), FEWEST_LM_ITERATIONS)
        design = Design(
            net,
            self._scaling(log),
            LevenbergMarquardt(),
            replace(
                options.stopping(),
                max_iter=self._at_most(count if net.hidden else LINEAR_ITERATIONS),
            ),
            "evidence" if options.alpha is None else options.alpha,
            log,
            encoding=self._encoding(candidate).name,
        )
        return (
            design
            if candidate.solver == "lm"
            else self._in_batches(design, candidate, work, n_rows)
        )

    def _in_batches(self, design: Design, candidate: Candidate, work: float, n_rows: int) -> Design:
        options, encoding = self.options, self._encoding(candidate)
        size = min(options.batch_size or _batch_size(n_rows), n_rows)
        steps = work / soap_step(design.architecture, size)
        in_epochs = options.max_iter is not None or options.n_iter_no_change is not None
        count = (
            self._at_most(ceil(steps * size / n_rows))
            if in_epochs
            else min(CHECKPOINTS, ceil(steps))
        )
        method = SOAP(
            candidate.rate,
            batch_size=size,
            schedule="linear",
            steps_per_iteration=None if in_epochs else round(steps / count) or 1,
            weight_decay=candidate.decay if options.alpha is None else 0.0,
            sparsity=candidate.sparsity if options.alpha is None else 0.0,
            beta_1=SOAP.beta_1 if options.momentum is None else options.momentum,
        )
        patience = options.n_iter_no_change or max(ceil(PATIENCE * count), 3)
        noise = (
            candidate.number_noise * encoding.is_number + candidate.ramp_noise * encoding.is_ramp
        )
        return replace(
            design,
            method=options.configure(method),
            stopping=replace(design.stopping, max_iter=count, patience=patience),
            alpha=options.alpha or 0.0,
            encoding=("selected, " if method.sparsity else "") + design.encoding,
            noise=Noise(noise, candidate.hidden_noise),
        )

    def _encoding(self, candidate: Candidate) -> Encoding:
        return self._encode(candidate.numbers, candidate.ramps, candidate.ramp)

    def _network(self, candidate: Candidate) -> Architecture:
        layout = self._encoding(candidate).features, candidate.hidden, candidate.activation
        return build_architecture(self.examples, self.options, *layout)

    def _at_most(self, count: int) -> int:
        return count if self.options.max_iter is None else min(count, self.options.max_iter)


def _batch_size(n_rows: int) -> int:
    return 128 if n_rows < 2_000 else 256 if n_rows < 30_000 else 512
