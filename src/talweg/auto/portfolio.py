"""The candidates that solver="auto" tries. They are listed in portfolio.json."""

import json
from importlib import resources
from typing import Any, NamedTuple

from talweg.learners.design import Setup
from talweg.learners.encoding import Encoder
from talweg.learners.learner import Learner
from talweg.learners.options import Options
from talweg.learners.registry import LEARNERS
from talweg.losses.loss import Head

MANY_COLUMNS = 12  # from which some are likely to be of no use
_DATA = json.loads(resources.files("talweg.auto").joinpath("portfolio.json").read_text("utf-8"))


class Candidate(NamedTuple):
    learner: str
    encoding: dict[str, Any]
    settings: dict[str, Any]
    work: float = 1.0  # of its first runs, relative to the others'
    slow_start: bool = False  # a short run on many rows does not show its worth

    def build(self, options: Options, encoder: Encoder, head: Head) -> Learner:
        setup = Setup(options, encoder.encode(**self.encoding), head)
        return LEARNERS[self.learner](setup, **self.settings)


def portfolio(n_rows: int) -> list[Candidate]:
    """The best come first."""
    return _named(next(each["order"] for each in _DATA["lists"] if n_rows <= each["most_rows"]))


def specialists(n_columns: int) -> list[Candidate]:
    """Those that run beside the portfolio: they seldom win, but then by far."""
    return _named(["linear", "selecting"] if n_columns >= MANY_COLUMNS else ["linear"])


def _named(names: list[str]) -> list[Candidate]:
    return [Candidate(**_DATA["candidates"][name]) for name in names]
