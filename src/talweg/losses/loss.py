"""What every loss provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.data.schema import Schema
from talweg.losses.link import Link
from talweg.network.kernels.losses import Formula
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix


class Scored(NamedTuple):
    """Rows and their predictions. A class in `rows.targets` is its position among the classes."""

    rows: Shard
    predicted: Matrix

    @property
    def actual(self) -> Matrix:
        return self.rows.chosen(self.rows.targets)


class Head(NamedTuple):
    """The output end of a network: its link, and the kernels' formula for each output."""

    link: Link
    formulas: Matrix


@dataclass(frozen=True)
class Loss(ABC):
    name: ClassVar[str]
    task: ClassVar[str]

    @abstractmethod
    def link(self, examples: Examples, logs: NDArray[np.bool_]) -> Link:
        """The link for these targets, on a log scale for those in `logs`."""

    @abstractmethod
    def formulas(self, examples: Examples, link: Link) -> Matrix:
        """What the kernels minimize to train a network with this link."""

    @abstractmethod
    def measure(self, schema: Schema, scored: Scored) -> dict[str, Any]:
        """The errors of predictions, as JSON data. None stands for an undefined figure."""

    @abstractmethod
    def error(self, scored: Scored) -> float:
        """The one figure by which fits are compared."""

    @abstractmethod
    def residuals(self, rows: Shard, predicted: NDArray[Any], link: Link) -> NDArray[Any]:
        """For [predictor, row, output], numbers whose squares add up to a predictor's loss."""

    def head(self, examples: Examples, logs: Any = False) -> Head:
        link = self.link(examples, np.broadcast_to(logs, len(examples.schema.targets)))
        return Head(link, self.formulas(examples, link))


def formulas(n_outputs: int, formula: Formula, first: float = 0.0, second: float = 0.0) -> Matrix:
    return np.tile([float(formula), first, second], (n_outputs, 1))
