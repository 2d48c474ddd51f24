"""What training returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from talweg.data.examples import Examples
from talweg.learners.trainee import Trainee
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.model.spread import Spread
from talweg.training.metrics import Scored, measure

Progress = Callable[[float], None]  # gets the share of the work done, from any thread


@dataclass(frozen=True)
class Fit:
    """`trainees` trained the model's members, in the same order.

    Each prediction in `held_out` comes from networks that did not train on its row.
    """

    model: Model
    trainees: list[Trainee]
    held_out: Scored | None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended training. `fit` has the best weights until then."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


def assemble(
    examples: Examples,
    trainees: list[Trainee],
    members: list[Member],
    held_out: Scored | None,
    spread: Spread | None,
    *,
    candidates: list[dict[str, Any]],
    explanation: str,
    scores: list[float],
    stop: str,
) -> Fit:
    """Make the model. Its summary has these keys:

    task, rows, seed, unused_columns
    held_out: the result of `metrics.measure`, or None if no rows were held out
    explanation: what was chosen and why, in words
    candidates: each design tried, with its `networks` and `share` in the model and held-out `error`
    scores: the loss of each restart or fold of the leading design
    stop: why training ended, in words
    n_iter, history (`value` and `validation`, from the start on): of the leading network
    """
    schema, run = examples.schema, trainees[0].run
    summary = {
        "task": "regression" if schema.classes is None else "classification",
        "rows": examples.n_rows,
        "seed": examples.seed,
        "unused_columns": [column.name for column in schema.columns if not column.used],
        "held_out": held_out and measure(schema, held_out),
        "explanation": explanation,
        "candidates": candidates,
        "scores": scores,
        "stop": stop,
        "n_iter": run.n_iter,
        "history": {"value": run.history.value, "validation": run.history.validation},
    }
    return Fit(Model(schema, members, spread, summary), trainees, held_out)


def in_words(candidate: dict[str, Any]) -> str:
    sizes = "×".join(map(str, candidate["hidden_layer_sizes"]))
    units = f"{sizes} {candidate['activation']} units" if sizes else "no hidden units"
    target = ", log target" if candidate["log_target"] else ""
    return f"{candidate['solver']} on {units} ({candidate['encoding']} inputs{target})"
