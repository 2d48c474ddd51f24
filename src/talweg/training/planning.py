"""From a candidate and an amount of work to a design that honours the user's settings.

Work is counted in multiply-adds, of which a core does some 10¹¹ a second.
"""

from dataclasses import replace
from functools import cache
from math import ceil
from typing import Any

from talweg.network.architecture import Architecture
from talweg.network.noise import Noise
from talweg.optimize.levenberg import LevenbergMarquardt
from talweg.optimize.minibatch.soap import LONGEST_SIDE, SOAP
from talweg.training.design import Design, build_architecture, target_scaling
from talweg.training.encoding import Encoder
from talweg.training.examples import Examples
from talweg.training.options import Options
from talweg.training.portfolio import Candidate

CHECKPOINTS = 10  # of a mini-batch run, at which held-out rows are scored
FEWEST_STEPS = 10  # between checkpoints
FEWEST_LM_ITERATIONS = 15
USUAL_STEP = 7e6  # the work of a step on 64×64 units and a narrow table
INTERPRETER = 2e7  # the work that an iteration's Python code is worth


class Planner:
    def __init__(self, examples: Examples, options: Options) -> None:
        self.examples, self.options = examples, options
        self.encoder = Encoder(examples)
        self._encode = cache(self.encoder.encode)
        self._scaling = cache(lambda log: target_scaling(examples, options, log))

    def breadth(self) -> float:
        """How much more than usual a step costs, for this table's width and the user's network."""
        net = build_architecture(self.examples, self.options, self.encoder.plain, (64, 64), "tanh")
        return max(1.0, _soap_step(net, 256) / USUAL_STEP)

    def allows(self, candidate: Candidate, work: float, n_rows: int) -> bool:
        if candidate.solver != "lm":
            return self.options.alpha != "evidence"
        if self.options.alpha == "evidence":
            return True
        if self.options.method_settings():
            return False
        return work >= FEWEST_LM_ITERATIONS * _lm_iteration(self._network(candidate)[0], n_rows)

    def design(self, candidate: Candidate, work: float, n_rows: int, log: bool) -> Design:
        options, (net, kinds) = self.options, self._network(candidate)
        encoding = candidate.encoding + (" and ramped" if kinds[:, 1].any() else "")
        stopping, common = options.stopping(), {"log": log, "encoding": encoding}
        if candidate.solver == "lm":
            count = max(int(work / _lm_iteration(net, n_rows)), FEWEST_LM_ITERATIONS)
            stopping = replace(stopping, max_iter=self._at_most(count))
            alpha = "evidence" if options.alpha is None else options.alpha
            return Design(net, self._scaling(log), LevenbergMarquardt(), stopping, alpha, **common)
        size = min(options.batch_size or batch_size(n_rows), n_rows)
        steps = max(int(work / (CHECKPOINTS * _soap_step(net, size))), FEWEST_STEPS)
        method = SOAP(
            candidate.rate,
            batch_size=size,
            schedule="linear",
            steps_per_iteration=steps,
            weight_decay=candidate.decay if options.alpha is None else 0.0,
            beta_1=SOAP.beta_1 if options.momentum is None else options.momentum,
        )
        count = CHECKPOINTS
        if options.max_iter is not None or options.n_iter_no_change is not None:  # they count epochs
            method = replace(method, steps_per_iteration=None)
            count = self._at_most(ceil(CHECKPOINTS * steps * size / n_rows))
        stopping = replace(stopping, max_iter=count, patience=stopping.patience or ceil(0.4 * count))
        noise = Noise(kinds @ [candidate.number_noise, candidate.ramp_noise], candidate.hidden_noise)
        method, alpha = options.configure(method), options.alpha or 0.0
        return Design(net, self._scaling(log), method, stopping, alpha, noise=noise, **common)

    def _network(self, candidate: Candidate) -> tuple[Architecture, Any]:
        features, kinds = self._encode(candidate.numbers, candidate.ramps, candidate.ramp)
        layout = features, candidate.hidden, candidate.activation
        return build_architecture(self.examples, self.options, *layout), kinds

    def _at_most(self, count: int) -> int:
        return count if self.options.max_iter is None else min(count, self.options.max_iter)


def batch_size(n_rows: int) -> int:
    return 128 if n_rows < 2_000 else 256 if n_rows < 200_000 else 512


def _soap_step(net: Architecture, size: int) -> float:
    work = 3.0 * size * net.row_cost
    for m, n in net.shapes:
        rotated = [side for side in (m, n) if side <= LONGEST_SIDE]
        work += 2.3 * m * max(n, 16) * sum(rotated) + 0.15 * sum(side**3 for side in rotated)
    return work


def _lm_iteration(net: Architecture, n_rows: int) -> float:
    size = net.n_weights
    matrix = n_rows * (net.n_outputs * size**2 / 2 + 4 * net.row_cost)
    corrections = min(size // 30, 20) * (size >= 250) * (3 * n_rows * net.row_cost + INTERPRETER / 4)
    return 1.5 * matrix + 2 * size**3 + corrections + INTERPRETER
