"""What training returns, and how the results of jobs become that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from talweg.auto.calibration import calibrate, constant_noise
from talweg.data.examples import Examples, Split
from talweg.learners.learner import Job, Trained
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Loss, Scored
from talweg.model.member import Member
from talweg.model.model import Model, blend
from talweg.model.spread import Spread
from talweg.model.summary import Summary, in_words
from talweg.network.rows import Rows

MOST_ROWS_SMOOTH = 5000  # a surrogate that another optimizer may be run on


@dataclass(frozen=True)
class Fit:
    """`held_out` has the scored rows of each of `splits` in turn.

    Each of its predictions comes from networks that did not train on its row.
    """

    model: Model
    leader: Trained  # of the first member
    splits: list[Split]
    held_out: Scored | None
    trained_on: Rows  # by any of the model's networks


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended training. `fit` has the best weights until then."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


def run_to_end(
    trainer: Trainer, train: Callable[[], object], conclude: Callable[[bool], Fit]
) -> Fit:
    """Train and conclude. After Ctrl-C, conclude with what there is and raise `Interrupted`.

    A watcher that raises StopIteration ends training in the same way, but with no error.
    """
    try:
        train()
        return conclude(False)
    except KeyboardInterrupt:
        if not trainer.finished:
            raise
        if trainer.was_stopped:
            return conclude(True)
        raise Interrupted(conclude(True)) from None


def best_of(examples: Examples, loss: Loss, results: Sequence[tuple[Job, Trained]]) -> Fit:
    """The fit of the best of jobs that share a split."""
    job, best = min(results, key=lambda result: result[1].score)
    explanation = f"One network: {in_words(best.description)}"
    if len(results) > 1:
        explanation += f", the best of {len(results)} starts"
    scores = [trained.score for other, trained in results if other.learner is job.learner]
    return combine(examples, loss, job.split, [(best, 1.0)], explanation + ".", scores)


def combine(
    examples: Examples,
    loss: Loss,
    split: Split,
    shares: Sequence[tuple[Trained, float]],
    explanation: str,
    scores: Sequence[float] = (),
) -> Fit:
    """The fit of a committee whose members all held out the same rows, if any."""
    members, held_out, spread = to_members(shares), None, None
    if split.scored is not None:
        held_out = Scored(split.scored, blend(members, split.scored.table)[0])
        if examples.schema.classes is None:
            spread = calibrate(examples, members, held_out, constant_noise(held_out))
    summary = Summary(
        candidates=[
            {**trained.description, "networks": len(trained.members), "share": share, "error": None}
            for trained, share in shares
        ],
        explanation=explanation,
        scores=list(scores),
        stop=shares[0][0].stop,
    )
    fit = assemble(examples, loss, members, shares[0][0], [split], held_out, spread, summary)
    return replace(fit, trained_on=split.train)


def to_members(shares: Sequence[tuple[Trained, float]]) -> list[Member]:
    return [replace(m, share=share * m.share) for trained, share in shares for m in trained.members]


def assemble(
    examples: Examples,
    loss: Loss,
    members: list[Member],
    leader: Trained,
    splits: list[Split],
    held_out: Scored | None,
    spread: Spread | None,
    choice: Summary,
) -> Fit:
    """Make the model. `choice` has the summary's candidates, explanation, scores and stop."""
    schema, history = examples.schema, leader.history
    filled = zip(schema.columns, examples.inputs.count.tolist(), strict=True)
    is_folded = held_out is not None and examples.validation is None
    summary = choice | Summary(
        task=loss.task,
        rows=examples.n_rows,
        seed=examples.seed,
        unused_columns=[column.name for column in schema.columns if not column.used],
        constant_columns=[column.name for column, count in filled if count and not column.used],
        wild_rows=list(examples.wild_rows),
        rows_together=examples.folds.rows_together if is_folded else 0,
        held_out=None if held_out is None else loss.measure(schema, held_out),
        n_iter=len(history.value) - 1,
        history={"value": history.value, "validation": history.validation},
    )
    smooth = schema.classes is None and examples.n_rows <= MOST_ROWS_SMOOTH
    model = Model(
        schema,
        loss,
        members,
        spread,
        summary,
        smooth,
        coverage=examples.coverage,
        form=examples.form,
    )
    return Fit(model, leader, splits, held_out, examples.rows)
