"""What every loss provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.data.schema import Schema
from talweg.losses.link import Link, Mask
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
    """A loss's fields are the options that it takes."""

    name: ClassVar[str]
    task: ClassVar[str]
    error_name: ClassVar[str]  # the key of `error` among the figures of `measure`
    is_robust: ClassVar[bool] = False  # whether a few wild targets leave a fit as it is

    @abstractmethod
    def link(self, examples: Examples, logs: Mask) -> Link:
        """The link for these targets, on a log scale for those in `logs`."""

    @abstractmethod
    def formulas(self, examples: Examples, link: Link) -> Matrix:
        """What the kernels minimize to train a network with this link."""

    @abstractmethod
    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        """The loss of each [..., row, target]. It is NaN where the target is a gap."""

    @abstractmethod
    def measure(self, schema: Schema, scored: Scored) -> dict[str, Any]:
        """The errors of predictions, as JSON data. None stands for an undefined figure."""

    def error(self, scored: Scored) -> float:
        """The one figure by which fits are compared."""
        return float(np.mean(average(self.values(scored.predicted, scored.actual), scored.rows)))

    def check(self, examples: Examples, link: Link | None = None) -> None:  # noqa: B027
        """Raise `BadTarget` for a target that the loss cannot take, or not with this link."""

    def may_take_logs(self, examples: Examples) -> Mask:
        """The targets for which a log scale is worth a try."""
        return np.zeros(len(examples.schema.targets), bool)

    def focus(self, predicted: NDArray[Any], targets: Matrix) -> tuple[NDArray[Any], Matrix]:
        """Arguments for `values` with no more than it needs, for blending."""
        return predicted, targets

    def head(self, examples: Examples, logs: Any = False) -> Head:
        link = self.link(examples, np.broadcast_to(logs, len(examples.schema.targets)))
        return Head(link, self.formulas(examples, link))


class BadTarget(ValueError):
    """`row` counts from 0, and `need` says what the target must be."""

    def __init__(self, target: str, row: int, value: float, need: str) -> None:
        super().__init__(target, row, value, need)
        self.target, self.row, self.value, self.need = target, row, value, need

    def __str__(self) -> str:
        place = f"in row {self.row}, counting from 0"
        return f"{self.target!r} is {self.value:g} {place}, but {self.need}."


def formulas(n_outputs: int, formula: Any, a: Any = 0.0, b: Any = 0.0) -> Matrix:
    """A line for each output. Each argument is one for all outputs, or one for each."""
    return np.column_stack([np.broadcast_to(x, n_outputs) for x in (formula, a, b)]).astype(float)


def average(values: NDArray[Any], rows: Shard) -> NDArray[Any]:
    """The weighted mean of [row, target] over the rows that have each target; 0 if none has."""
    weights, is_known = rows.weights(), ~np.isnan(rows.chosen(rows.targets))
    total = weights @ is_known
    return weights @ np.where(is_known, values, 0) / np.where(total, total, 1)
