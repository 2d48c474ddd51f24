"""The candidates that solver="auto" tries. They are listed in portfolio.json."""

import json
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

from talweg.learners.design import Setup
from talweg.learners.encoding import Encoder
from talweg.learners.learner import Learner
from talweg.learners.options import Options
from talweg.learners.registry import LEARNERS
from talweg.losses.loss import Head

PILOTS = "shared_small", "linear"  # They show the targets' scale, and how noisy the table is.
# These take the place of pilots that the user's settings rule out.
STAND_INS = "deep", "small_smooth"
SELECTING = "selecting"  # It seldom wins, but then by far.
MANY_COLUMNS = 12  # Among so many columns, some are likely to be of no use.
SMALL, CLEAN = 2500, 0.7  # rows; the share of a blind guess's loss that a clean table explains
_DATA = json.loads(resources.files("talweg.auto").joinpath("portfolio.json").read_text("utf-8"))


class Candidate(NamedTuple):
    learner: str
    encoding: dict[str, Any]
    settings: dict[str, Any]
    work: float = 1.0  # of its first runs, relative to the others'

    def build(self, options: Options, encoder: Encoder, head: Head) -> Learner:
        setup = Setup(options, encoder.encode(**self.encoding), head)
        return LEARNERS[self.learner](setup, **self.settings)


def pilots() -> list[Candidate]:
    return _named(PILOTS)


def portfolio(n_rows: int, is_noisy: bool) -> list[Candidate]:
    """The best come first."""
    kind = f"{'small' if n_rows <= SMALL else 'large'} {'noisy' if is_noisy else 'clean'}"
    return _named(_DATA["lists"][kind])


def specialists(n_columns: int) -> list[Candidate]:
    return _named([SELECTING] * (n_columns >= MANY_COLUMNS))


def stand_ins() -> list[Candidate]:
    return _named(STAND_INS)


def _named(names: Sequence[str]) -> list[Candidate]:
    return [Candidate(**_DATA["candidates"][name]) for name in names]
