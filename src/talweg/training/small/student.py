"""Training a network that is too large, and pruning it to size in rounds."""

from dataclasses import replace

import numpy as np

from talweg.auto.recipe import bounded_head
from talweg.data.examples import Examples, Split
from talweg.learners import costs
from talweg.learners.design import Design
from talweg.learners.learner import Job, Trained
from talweg.learners.options import Options
from talweg.learners.plain import Plain
from talweg.learners.pruning import as_given, prune
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Head
from talweg.losses.squared_error import SquaredError
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.rows import LocalRows
from talweg.optimize.method import Method
from talweg.optimize.methods.levenberg import LevenbergMarquardt
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.objective import Vector
from talweg.optimize.stopping import Stopping
from talweg.training.small.lessons import Lessons, prepare

WORK = 1.5e11  # This is the work for 2,000 weights at the standard effort.
ROWS_A_WEIGHT, ROWS = 25, (5_000, 100_000)  # to learn from; at least and at most
WIDER = 1.6  # the first network's layers, over those of one that just fits
# Pruning takes so many rounds, and this share of the work comes after the last.
ROUNDS, LAST_WORK = 4, 0.5
BATCH, RATE, DECAY = 256, 0.025, 0.02
ITERATIONS = 10  # A run of SOAP pauses so many times, to tell its progress and to hear Ctrl-C.
# If it can have so many iterations, Levenberg-Marquardt comes last: it gets more digits.
LM_ITERATIONS = 25
SURGERY_ROWS = 4000


def teach(
    examples: Examples, teacher: Model, options: Options, effort: float, trainer: Trainer
) -> Trained:
    """One network of at most `options.max_weights` weights that predicts as the teacher does."""
    most = options.max_weights or 0
    n_rows = int(np.clip(ROWS_A_WEIGHT * most * min(effort, 1) ** 0.5, *ROWS))
    n_rows = max(n_rows, min(examples.n_rows, ROWS[1]))
    lessons = prepare(examples, teacher, n_rows, most // 2, options.n_jobs)
    most -= sum(lookup.values.size for lookup in lessons.derived.lookups) if lessons.derived else 0
    student = _Student(examples, options, _head(examples, teacher), trainer)
    n_outputs, work = student.head.link.n_outputs, effort * WORK * (most / 2000) ** 0.5
    hidden = options.hidden if options.hidden is not None else _hidden(most, n_outputs)
    # Each layer takes two weights or more, and is of no use without inputs.
    hidden = hidden[: max((most - 2 * n_outputs) // 2, 0) * bool(len(lessons.features))]
    activation = options.activation or "silu"
    net = Architecture(as_given(len(lessons.features)), hidden, n_outputs, activation)
    weights, done, share = None, 0.0, (1 - LAST_WORK) / ROUNDS
    for size in np.geomspace(net.n_weights, most, ROUNDS + 1)[1:] if net.n_weights > most else ():
        trained = student.train(net, weights, lessons, share * work, (done, done + share))
        rows = lessons.rows.table[:SURGERY_ROWS]
        net, weights, kept = prune(net, trained.members[0].weights, rows, round(size))
        lessons, done = lessons.reading(kept), done + share
    trained = student.train(net, weights, lessons, (1 - done) * work, (done, 1.0), is_last=True)
    return replace(trained, members=[lessons.member(trained.members[0])])


def _head(examples: Examples, teacher: Model) -> Head:
    """The teacher's scales. Its predictions have no noise, so the squared error suits any loss."""
    logs = teacher.members[0].link.logs[: len(examples.schema.targets)]
    head = bounded_head(teacher.loss, examples, logs)
    if head.link.kind != "numbers":
        return head
    return Head(head.link, SquaredError().formulas(examples, head.link))


def _hidden(most: int, n_outputs: int) -> tuple[int, ...]:
    depth = int(np.searchsorted([10 * n_outputs, 60 + 10 * n_outputs, 800 + 10 * n_outputs], most))
    return (max(round(WIDER * (most / max(depth, 1)) ** 0.5), 8),) * depth


class _Student:
    def __init__(self, examples: Examples, options: Options, head: Head, trainer: Trainer) -> None:
        self.seed, self.dtype, self.head, self.trainer = examples.seed, options.dtype, head, trainer

    def train(
        self,
        net: Architecture,
        start: Vector | None,
        lessons: Lessons,
        work: float,
        part: tuple[float, float],
        is_last: bool = False,
    ) -> Trained:
        n_rows = len(lessons.rows.index)
        steps = max(round(work / (ITERATIONS * costs.soap_step(net, BATCH))), 5)
        method: Method = SOAP(
            RATE, batch_size=BATCH, schedule="linear", steps_per_iteration=steps, weight_decay=DECAY
        )
        count = int(work / costs.lm_iteration(net, n_rows))
        if is_last and count >= LM_ITERATIONS:
            method = LevenbergMarquardt()
        stopping = Stopping(ITERATIONS if method.stochastic else count, tol=0)
        design = Design(net, self.head, method, stopping, self.dtype, 1e-4, encoding="selected")
        job = Job(Plain(design), Split(LocalRows(lessons.rows)), (self.seed,), work, start)
        return self.trainer.run([job], part)[0]
