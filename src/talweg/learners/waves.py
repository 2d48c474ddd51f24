"""One wide layer of waves, shaped by the evidence, with an output layer that is solved exactly.

It is a Gaussian process in the form of a plain network, which holds no training rows.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from talweg.data.copies import find_copies
from talweg.data.examples import Examples, gather
from talweg.learners.design import Setup
from talweg.learners.learner import Job, Step, Trained, Unfinished, Watch
from talweg.learners.options import Options
from talweg.learners.wave_forms import Distinct, TableForm, table_forms
from talweg.losses.link import Link
from talweg.losses.loss import Scored
from talweg.model.doubt import Doubt
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.history import History
from talweg.optimize.objective import Indices, Matrix, Vector
from talweg.waves.probabilities import fit_logits
from talweg.waves.search import Form, choose_forms
from talweg.waves.solution import Solution, solve

SEARCHED_ROWS = {"quick": 100, "standard": 250, "thorough": 500}  # for the kernel's settings
MOST_ROWS = 5000  # for the output layer
MOST_FEATURES = 150
MOST_TUNED = 0.7  # caps the allowance for settings that were fitted to the same rows
USUAL_DOUBT = 0.9  # the quantile of left-out rows
WORK_A_CUBE = 1500.0  # multiply-adds of a search, for the cube of its rows
# The options that waves can honour, beside the default loss. Any other must be at its default.
HONOURED = ("task", "effort", "loss", "class_weight", "dtype", "n_jobs", "random_state")


class ErrorBars(NamedTuple):
    """What the posterior says of errors. The variances are for the training rows, each left out."""

    doubt: Doubt
    doubts: Matrix
    noise: Member  # as in `Spread`
    allowance: float  # the factor on errors for settings that were fitted to the same rows


@dataclass(frozen=True, kw_only=True)
class Solved(Trained):
    row_numbers: Indices  # of the training rows
    left_out: Matrix  # for each of them, the prediction of a fit without its group
    error_bars: ErrorBars | None

    def unseen(self, rows: Shard) -> tuple[Matrix, Any]:
        """Predictions for held-out rows, and for numbers their doubts, from fits without them.

        If its job held no rows out, these must be among the training rows.
        """
        bars = self.error_bars
        if self.predicted is None:
            places = np.searchsorted(self.row_numbers, rows.row_numbers())
            return self.left_out[places], bars and bars.doubts[places]
        predicted = blend(self.members, rows.table)[0]
        return predicted, bars and bars.doubt.variance(rows.table, predicted)


@dataclass(frozen=True)
class Waves:
    """`setup` needs plain features. `groups` has a number for each row of the table, if given."""

    setup: Setup
    groups: Indices | None = None
    has_gaps: bool = False  # in the targets

    @classmethod
    def for_table(cls, setup: Setup, examples: Examples) -> "Waves":
        has_groups = examples.groups is not None and examples.time is None
        has_gaps = bool((examples.targets.count < examples.n_rows).any())
        return cls(setup, examples.folds.keys if has_groups else None, has_gaps)

    def cost(self, n_rows: int) -> float:
        options, link = self.setup.options, self.setup.head.link
        default = Options(options.task)
        if (
            options.loss_function != default.loss_function
            or replace(options, **{name: getattr(default, name) for name in HONOURED}) != default
            or not 0 < len(self.setup.encoding.features) <= MOST_FEATURES
            or not link.factor.any()
            or self.has_gaps
        ):
            return inf
        searched = min(n_rows, SEARCHED_ROWS[options.effort])
        return WORK_A_CUBE * searched**3 + 2e7 * min(n_rows, MOST_ROWS)

    def fit(self, job: Job, watch: Watch | None) -> Solved:
        link, rng = self.setup.head.link, np.random.default_rng(job.seed)
        shard, rows = self._rows(job)
        targets = rows.targets
        if link.kind in ("two_classes", "classes"):
            targets = 1.0 * (targets == np.arange(link.width))[:, -link.n_outputs :]
        forms = table_forms(rows, self.setup.encoding.features, targets, link.kind == "numbers")
        leader: Any = forms[0]

        def report(done: float, form: Form) -> None:
            nonlocal leader
            leader = form
            if watch is not None:
                typical_error = np.exp(form.value / form.sample.targets[form.rows].size)
                watch(Step(done, 1, float(typical_error), None))

        order = rng.permutation(len(targets))[: SEARCHED_ROWS[self.setup.options.effort]]
        try:
            return self._solve(job, shard, rows, choose_forms(forms, order, report), rng)
        except KeyboardInterrupt:
            trained = self._solve(job, shard, rows, [(leader, 1.0)], rng)
            raise Unfinished(replace(trained, stop="Interrupted.")) from None

    def _rows(self, job: Job) -> tuple[Shard, Distinct]:
        train, classify = job.split.train, self.setup.options.classify
        is_whole = isinstance(train, LocalRows) and job.split.n_training_rows <= MOST_ROWS
        shard: Shard = train.add_up(lambda part: part) if is_whole else gather(train, MOST_ROWS)
        if self.groups is not None and is_whole:
            return shard, Distinct.of(shard, self.groups[shard.index], are_copies=False)
        return shard, Distinct.of(shard, find_copies(shard, classify)[0], are_copies=True)

    def _solve(
        self,
        job: Job,
        shard: Shard,
        rows: Distinct,
        chosen: list[tuple[Any, float]],
        rng: np.random.Generator,
    ) -> Solved:
        link, loss = self.setup.head.link, self.setup.options.loss_function
        solutions = [solve(form, rng) for form, _ in chosen]
        build = _regressor if link.kind == "numbers" else _classifier
        members, left_out = [], np.zeros((len(rows.table), link.width))
        for (form, share), solution in zip(chosen, solutions, strict=True):
            member, predicted = build(form, solution, link, rows.weights)
            members.append(replace(member, share=share))
            left_out += share * predicted
        form, error_bars = chosen[0][0], None
        if link.kind == "numbers":
            error_bars = _error_bars(form, solutions[0], left_out, shard.table.shape[1])
            error_bars = error_bars._replace(doubts=error_bars.doubts[rows.positions])
        left_out, scored = left_out[rows.positions], job.split.scored
        held_out = scored and Scored(scored, blend(members, scored.table)[0])
        fitted = Scored(shard, blend(members, shard.chosen(shard.table))[0])
        blind = Scored(shard, np.broadcast_to(fitted.predicted.mean(axis=0), left_out.shape))
        return Solved(
            members=members,
            predicted=held_out.predicted if held_out else None,
            score=loss.error(held_out or Scored(shard, left_out)),
            spent=self.cost(len(rows.table)),
            useful_part=0.0,  # more work would not help
            description={
                "solver": "waves",
                "hidden_layer_sizes": list(members[0].architecture.hidden),
                "activation": "sine",
                "encoding": form.inputs.name,
                "log_target": bool(form.outputs.logs.any()),
                "alpha": "evidence",
            },
            history=History([loss.error(blind), loss.error(fitted)]),
            stop="The evidence chose the waves, and the output layer was solved exactly.",
            row_numbers=shard.row_numbers(),
            left_out=left_out,
            error_bars=error_bars,
        )


def _network(form: TableForm, solution: Solution, last: Matrix, link: Link) -> Member:
    inputs = form.inputs
    frequencies = solution.first[:-1] / inputs.width[:, None]
    first = np.vstack([frequencies, solution.first[-1] - inputs.center @ frequencies])
    net = Architecture(inputs.features, (first.shape[1],), last.shape[1], "sine")
    return Member(net, np.append(first, last), link)


def _allowance(solution: Solution, redundancy: float = 1.0) -> float:
    """Leaving a row out does not undo its say in the settings, so its error is too small.

    The factor has the form of generalized cross-validation, and fits the benchmark's test errors.
    """
    return 1 / (1 - min(redundancy * solution.tuned_share, MOST_TUNED))


def _for_all_targets(form: TableForm, values: Matrix) -> Matrix:
    """`values` with a column of zeros for each constant target."""
    return values @ np.eye(len(form.outputs.width))[form.outputs.width > 0]


def _regressor(
    form: TableForm, solution: Solution, like: Link, weights: Vector
) -> tuple[Member, Matrix]:
    """A member with the bounds of the link `like`, and its predictions for rows left out."""
    logs, center, width, values = form.outputs
    errors = _for_all_targets(form, solution.errors)
    if logs.any():
        # The mean lies above the geometric mean by what the noise adds to the targets' sum.
        noise = form.sample.noise_shapes.T @ solution.noises
        scatter = _for_all_targets(
            form, solution.errors * np.sqrt(noise / (noise + solution.doubts))
        )
        sums = (
            weights @ np.exp((width * logs * each).clip(max=300))
            for each in (values, values - scatter)
        )
        center = center + np.log(np.divide(*sums))
    low, high = like.finish(np.array([like.low, like.high]))
    high = np.where(logs, np.log(np.clip(high, 1e-300, 1e300)), high)
    link = Link("numbers", center, width, np.where(logs, -inf, low), high, logs)
    left_out = (center + width * (values - _allowance(solution) * errors)).clip(link.low, link.high)
    return _network(form, solution, _for_all_targets(form, solution.last), link), link.finish(
        left_out
    )


def _classifier(
    form: TableForm, solution: Solution, link: Link, weights: Vector
) -> tuple[Member, Matrix]:
    """Least squares on the classes' flags gives scores, which left-out rows turn into logits."""
    _, center, width, values = form.outputs
    flags = np.rint(center + width * values)
    # Flags say less than numbers do, and those of one row say much the same.
    allowance = _allowance(solution, flags.shape[1] ** 0.5) ** 2
    scores = flags - width * allowance * _for_all_targets(form, solution.errors)
    slope, offsets, left_out = fit_logits(scores, flags, weights, link.kind == "classes")
    last = slope * width * _for_all_targets(form, solution.last)
    last[-1] += slope * center + offsets
    if link.kind == "two_classes":
        left_out = np.hstack([1 - left_out, left_out])
    return _network(form, solution, last, link), left_out


def _error_bars(form: TableForm, solution: Solution, left_out: Matrix, n_columns: int) -> ErrorBars:
    logs, center, width, _ = form.outputs
    allowance, count = _allowance(solution), solution.draws.shape[1]
    variances = (allowance * width) ** 2
    scales = np.sqrt(variances * _for_all_targets(form, solution.scales))
    draws = _network(form, solution, solution.draws, Link.numbers(np.zeros(count)))
    doubts = variances * _for_all_targets(form, solution.doubts) * np.where(logs, left_out**2, 1)

    usual = np.quantile(solution.doubts / solution.scales, [USUAL_DOUBT]) + 1e-300

    # On a log scale the noise's variance is a·mean² + b, which is near b·exp(2 asinh(mean√(a/4b))).
    noises = np.maximum(variances * _for_all_targets(form, solution.noises), 1e-150)
    typical = np.exp(2 * center * logs)
    least = np.where(logs, typical * (noises[1:].sum(axis=0) + 1e-12 * noises[0]), noises[0])
    rates = np.sqrt(noises[0] / least) / 2 * logs
    features = np.array([Feature(n_columns + k, Shape.ASINH, 0, r) for k, r in enumerate(rates)])
    net = Architecture(features, (), len(rates), "identity")
    weights = 2 * np.eye(len(rates) + 1, len(rates)).ravel()
    noise = Member(net, weights, Link.numbers(np.log(least), logs=True))
    return ErrorBars(Doubt(draws, scales, logs.astype(float), usual), doubts, noise, allowance)
