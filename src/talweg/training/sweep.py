"""Many starts for each size of network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from operator import gt
from typing import Any

import numpy as np

from talweg.auto.calibration import calibrate, constant_noise
from talweg.auto.result import Fit, assemble, best_of, combine, run_to_end
from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import MOST_SCORED, Examples, Split, gather, held_out_rows, join
from talweg.learners.checkpoints import stop_together
from talweg.learners.learner import Job, Trained, Watch
from talweg.learners.options import Options
from talweg.learners.plain import Plain, full_batch_solver, plain_design
from talweg.learners.recorded import Recorded
from talweg.learners.trainer import Trainer
from talweg.losses.judge import PARTS, Judge, parts
from talweg.losses.loss import Scored
from talweg.model.model import Model
from talweg.model.summary import Summary, in_words
from talweg.network.rows import Shard
from talweg.network.start import grown_weights
from talweg.optimize.objective import Matrix
from talweg.training.reading import read_examples, with_coverage

SCORED_ROWS = 100  # wanted for choosing among the networks, if need be from several folds
MOST_FOLDS = 5
# A weight counts as so many rows: at 1, generalized cross-validation often overfits.
WEIGHT_COST = 1.4


@dataclass(frozen=True)
class Sweep:
    """Errors as [size, start]: the RMSE in the target's units, the log-loss, or the loss's own.

    `held_out_errors` is None if no rows were held out. `fit` has the network that was chosen. Its
    held-out error allows for that choice, and so tends to lie above the lowest of these.
    """

    sizes: list[tuple[int, ...]]
    training_errors: Matrix
    held_out_errors: Matrix | None
    iterations: Matrix  # that each start ran, as the mean over its folds
    fit: Fit

    @property
    def model(self) -> Model:
        return self.fit.model

    def table(self) -> list[dict[str, Any]]:
        """A row for each size, with the best, median and worst error of its starts."""
        errors = self.training_errors if self.held_out_errors is None else self.held_out_errors
        return [
            {"hidden": size, "best_training": float(training.min())}
            | dict(
                zip(
                    ("best", "median", "worst"), np.quantile(row, [0, 0.5, 1]).tolist(), strict=True
                )
            )
            for size, training, row in zip(self.sizes, self.training_errors, errors, strict=True)
        ]


def sweep(
    X: Any,
    y: Any,
    options: Options,
    hidden: Iterable[Any],
    *,
    grow: bool = False,
    watch: Watch | None = None,
    **rows: Any,
) -> Sweep:
    """Train `options.restarts` plain networks of each size in `hidden`, on the same folds."""
    examples = with_coverage(read_examples(X, y, options, options.seed(), **rows), X)
    sized = [replace(options, hidden_layer_sizes=size) for size in hidden]
    if not sized:
        raise ValueError("hidden must name at least one size.")
    sweeper = _Sweeper(examples, options, sized, Trainer(options.n_jobs, watch))
    with single_threaded_blas():
        fit = run_to_end(sweeper.trainer, sweeper.grow if grow else sweeper.train, sweeper.conclude)
    training = [gather(split.train, MOST_SCORED) for split in sweeper.splits]

    def errors(rows: Shard, predictions: Iterable[Matrix]) -> Matrix:
        values = [fit.model.loss.error(Scored(rows, predicted)) for predicted in predictions]
        return np.reshape(values, (len(sized), -1))

    fitted = (_predict(folds, training) for folds in sweeper.starts)
    held = fit.held_out and errors(fit.held_out.rows, map(_held_out, sweeper.starts))
    counts = [np.mean([len(t.history.value) - 1 for t in folds]) for folds in sweeper.starts]
    sizes, iterations = [each.hidden or () for each in sized], np.reshape(counts, (len(sized), -1))
    return Sweep(sizes, errors(join(training), fitted), held, iterations, fit)


class _Sweeper:
    def __init__(
        self, examples: Examples, options: Options, sized: list[Options], trainer: Trainer
    ) -> None:
        self.examples, self.loss, self.trainer = examples, options.loss_function, trainer
        self.splits, self.restarts = _splits(examples, options), options.restarts or 1
        self.learners = [_learner(examples, settings) for settings in sized]
        self.judge = Judge.of(self.loss, examples)
        self.starts: list[list[Trained]] = []  # Each start has a network for each fold.

    def train(self) -> None:
        self._keep(self.trainer.run([job for each in self.learners for job in self._jobs(each)]))

    def grow(self) -> None:
        """Each start and fold is a chain through the sizes."""
        networks = [learner.design.architecture for learner in self.learners]
        for small, large in pairwise(net.hidden for net in networks):
            if not small or len(small) != len(large) or any(map(gt, small, large)):
                raise ValueError(
                    "To grow, each size needs the hidden layers of the one before, and no fewer "
                    f"units in any, but {large} follows {small}."
                )
        results: list[Trained] = []
        for k, learner in enumerate(self.learners):
            jobs = self._jobs(learner)
            for i, trained in enumerate(results):
                # The last weights, since held-out rows chose the kept ones and would flatter them.
                last = trained.members[0].weights if trained.diverged else trained.weights
                assert last is not None
                rng = np.random.default_rng((*jobs[i].seed, k))
                start = grown_weights(networks[k - 1], last, networks[k], rng)
                jobs[i] = jobs[i]._replace(start=start)
            results = self.trainer.run(jobs, (k / len(networks), (k + 1) / len(networks)))
            self._keep(results)

    def _jobs(self, learner: Plain) -> list[Job]:
        seeds = [(self.examples.seed, start) for start in range(self.restarts)]
        return [Job(learner, split, s, judge=self.judge) for s in seeds for split in self.splits]

    def _keep(self, results: list[Trained]) -> None:
        count = len(self.splits)
        for first in range(0, len(results), count):
            self.starts.append(stop_together(results[first : first + count], self.splits))

    def conclude(self, interrupted: bool) -> Fit:
        if interrupted:
            return best_of(self.examples, self.loss, self.trainer.finished)
        return self._by_size() if self.splits[0].held is None else self._by_held_out_rows()

    def _by_size(self) -> Fit:
        """With no rows held out, each training error is raised by a factor for the weights."""
        n_values = self.examples.targets.count.sum()

        def estimate(position: int) -> tuple[float, int]:
            (trained,), design = self.starts[position], self._learner(position).design
            size = design.architecture.n_weights
            if design.alpha == "evidence":  # Its score has such a factor already.
                return trained.score, size
            freedom = 1 - WEIGHT_COST * size / n_values
            return trained.score / freedom**2 if freedom > 0 else np.inf, size

        best = min(range(len(self.starts)), key=estimate)
        (trained,) = self.starts[best]
        why = self._explain(trained, "its training error and its number of weights")
        return combine(
            self.examples, self.loss, self.splits[0], [(trained, 1.0)], why, self._scores(best)
        )

    def _by_held_out_rows(self) -> Fit:
        rows = held_out_rows(self.splits)
        part = np.concatenate([parts(len(s.scored.index)) for s in self.splits if s.scored])
        in_part = (part == np.arange(PARTS)[:, None]) * rows.weights()
        each = (self.judge.scores(_held_out(folds), rows.targets) for folds in self.starts)
        scores = np.nan_to_num([in_part @ values.sum(axis=1) for values in each], nan=1e100)
        # Each part of the rows is predicted by the start that is best on the other parts.
        predicted = _held_out(self.starts[0])
        for k, chosen in enumerate(self._choose(scores @ (1 - np.eye(PARTS)))):
            predicted[part == k] = _held_out(self.starts[chosen])[part == k]
        (best,), held_out = self._choose(scores.sum(axis=1, keepdims=True)), Scored(rows, predicted)
        leader = self.starts[best][0]
        members = leader.members if len(self.splits) == 1 else self._refit(best).members
        spread = None
        if self.examples.schema.classes is None:
            spread = calibrate(self.examples, members, held_out, constant_noise(held_out))
        summary = Summary(
            candidates=[{**leader.description, "networks": 1, "share": 1.0, "error": None}],
            explanation=self._explain(leader, f"its error on {len(part):,} held-out rows"),
            scores=self._scores(best),
            stop=leader.stop,
        )
        fit = assemble(
            self.examples, self.loss, members, leader, self.splits, held_out, spread, summary
        )
        return replace(fit, trained_on=self.splits[0].train) if len(self.splits) == 1 else fit

    def _choose(self, scores: Matrix) -> list[int]:
        """The best start by each column of scores.

        On few rows some start of a size that overfits is always lucky, so a start's score counts
        together with the median of its size, and near-ties go to the smaller network.
        """
        if len(self.splits) == 1:
            return scores.argmin(axis=0).tolist()
        by_size = scores.reshape(len(self.learners), self.restarts, -1)
        weights = np.array([learner.design.architecture.n_weights for learner in self.learners])
        handicap = np.sqrt(1 + weights / self.examples.targets.count.sum())[:, None]
        steadied = by_size * (handicap * np.median(by_size, axis=1))[:, None]
        return steadied.reshape(scores.shape).argmin(axis=0).tolist()

    def _refit(self, position: int) -> Trained:
        """A fold's network goes on with all rows, until it fits them as it did its own."""
        folds, design = self.starts[position], self._learner(position).design
        sample = self.examples.sample
        nearest = min(folds, key=lambda t: self.loss.error(Scored(sample, _predict([t], [sample]))))
        if nearest.checkpoints:
            limit = design.stopping.max_iter or design.method.max_iter
            count = max(round(nearest.useful_part * limit), 1)
            target = float(np.mean([t.history.value[: count + 1][-1] for t in folds]))
            design = replace(
                design, stopping=replace(design.stopping, max_iter=count, target=target)
            )
        everything, start = Split(self.examples.rows), nearest.members[0].weights
        job = Job(Plain(design), everything, (self.examples.seed,), start=start)
        return self.trainer.run([job], (1.0, 1.0))[0]

    def _learner(self, position: int) -> Plain:
        return self.learners[position // self.restarts]

    def _scores(self, position: int) -> list[float]:
        """The loss of each start of the same size."""
        first = position - position % self.restarts
        alike = self.starts[first : first + self.restarts]
        return [float(np.mean([trained.score for trained in folds])) for folds in alike]

    def _explain(self, trained: Trained, grounds: str) -> str:
        return (
            f"One network: {in_words(trained.description)}, chosen among {len(self.starts)} starts "
            f"by {grounds}."
        )


def _learner(examples: Examples, options: Options) -> Plain:
    solver = options.solver
    if solver == "auto":
        solver = full_batch_solver(plain_design(examples, options, "lm").architecture, options)
    return Recorded(plain_design(examples, options, solver))


def _splits(examples: Examples, options: Options) -> list[Split]:
    if examples.validation is None and options.early_stopping is False:
        return [Split(examples.rows)]
    n_rows = examples.n_rows
    share = options.validation_fraction or min(max(SCORED_ROWS / n_rows, 0.1), 1 / MOST_FOLDS)
    count = 1
    if examples.validation is None and examples.time is None:
        wanted = ceil(SCORED_ROWS / (share * n_rows) - 0.01)
        count = min(wanted, MOST_FOLDS, int(1 / share), examples.folds.n_keys)
    return [examples.split(fold, share) for fold in range(count)]


def _held_out(folds: Sequence[Trained]) -> Matrix:
    return np.concatenate([trained.predicted for trained in folds if trained.predicted is not None])


def _predict(folds: Sequence[Trained], shards: Sequence[Shard]) -> Matrix:
    pairs = zip(folds, shards, strict=True)
    return np.concatenate([trained.members[0].predict(shard.table) for trained, shard in pairs])
