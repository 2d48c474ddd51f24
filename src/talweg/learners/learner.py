"""What a learner is given and what it returns. Training is a pure function of a job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from talweg.data.examples import Split
from talweg.losses.judge import Judge
from talweg.model.member import Member
from talweg.model.summary import Description
from talweg.optimize.history import History
from talweg.optimize.objective import Matrix, Vector


class Step(NamedTuple):
    """The state of training after an iteration."""

    done: float  # the share of the work
    n_iter: int
    loss: float
    validation_loss: float | None


Watch = Callable[[Step], None]  # it may be called from any thread


class Job(NamedTuple):
    learner: "Learner"
    split: Split
    seed: tuple[int, ...]
    work: float = 0.0  # in multiply-adds
    start: Vector | None = None  # the `weights` of an earlier job, which a learner may go on from
    n_jobs: int | None = None
    judge: Judge | None = None  # with one, the caller may choose among the result's checkpoints


class Checkpoint(NamedTuple):
    part: float  # of the job's work that was done
    weights: NDArray[Any]
    scores: Vector  # the judge's `part_scores` for the held-out rows


@dataclass(frozen=True)
class Trained:
    """The members of a job, with shares that add up to 1, and how their training went."""

    members: list[Member]
    predicted: Matrix | None  # for the rows `split.scored`; None if it is left to the checkpoints
    score: float  # the loss on held-out rows, or else on the training rows
    spent: float  # work
    useful_part: float  # how far through the job's work the members were at their best
    description: Description
    history: History
    stop: str  # why it ended, in words
    weights: Vector | None = None
    diverged: bool = False
    checkpoints: Sequence[Checkpoint] = ()
    unfold: Callable[[NDArray[Any]], list[Member]] | None = None  # a checkpoint's members


class Unfinished(KeyboardInterrupt):
    """Ctrl-C ended a job that already had something to show."""

    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self.trained = trained


class Learner(Protocol):
    """A way to get members."""

    def cost(self, n_rows: int) -> float:
        """The least work worth giving it; infinite if the user's settings rule it out."""

    def fit(self, job: Job, watch: Watch | None) -> Trained: ...
