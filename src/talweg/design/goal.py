"""What is to be made small or large: one of a model's outputs, or a function of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.schema import Schema
from talweg.design.arguments import find_name, listing
from talweg.optimize.objective import Matrix, Vector

DIFFERENCE = 1e-6  # The user's function is differentiated over this share of an input's range.


@dataclass(frozen=True)
class Goal:
    """Its cost is `sign` times the output at `position`, or times `function` of all outputs."""

    sign: int
    names: list[str]
    position: int = 0
    function: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, schema: Schema, goal: Any, target: Any) -> "Goal":
        if callable(goal):
            if target is not None:
                raise ValueError("A goal that is a function reads all targets: leave target out.")
            goal, target = "min", goal
        if not (isinstance(goal, str) and goal in ("min", "max")):
            raise ValueError(f"goal must be 'min', 'max' or a function to minimize, not {goal!r}.")
        sign, names = 1 if goal == "min" else -1, output_names(schema)
        if callable(target):
            return cls(sign, names, function=target)
        return cls(sign, names, find_output(schema, target))

    def costs(self, predicted: Matrix) -> Vector:
        """Infinite where the function has no value."""
        if self.function is None:
            return self.sign * predicted[:, self.position]
        rows = predicted.copy().view(_Outputs)
        rows.names = self.names
        results = [self.function(row) for row in rows]
        try:
            costs = self.sign * np.array(results, float).reshape(len(results))
        except (TypeError, ValueError):
            raise ValueError(f"The function must return one number, not {results[0]!r}.") from None
        return np.where(np.isfinite(costs), costs, np.inf)

    def slopes(self, predicted: Matrix, jacobian: NDArray[Any]) -> Matrix:
        """The cost's derivatives from those of the outputs, which are [row, output, input]."""
        if self.function is None:
            return self.sign * jacobian[:, self.position]
        changes = DIFFERENCE * jacobian.transpose(0, 2, 1)
        above, below = (
            self.costs((predicted[:, None] + change).reshape(-1, predicted.shape[1]))
            for change in (changes, -changes)
        )
        return (above - below).reshape(changes.shape[:2]) / (2 * DIFFERENCE)


def output_names(schema: Schema) -> list[str]:
    if schema.classes is None or schema.has_labels:
        return schema.targets
    return list(map(str, schema.classes.tolist()))


def find_output(schema: Schema, target: Any) -> int:
    names, is_class = output_names(schema), schema.classes is not None and not schema.has_labels
    if target is None and len(names) > 1:
        what = "the class whose probability counts" if is_class else "one of the model's targets"
        raise ValueError(f"Name {what} as the target: {listing(names)}.")
    if not is_class:
        return 0 if target is None else find_name(target, names, "target")
    labels = schema.classes.tolist()  # type: ignore[union-attr]
    return labels.index(target) if target in labels else find_name(str(target), names, "class")


class _Outputs(np.ndarray):
    """One row's predictions, by position or by name."""

    names: Any

    def __array_finalize__(self, parent: Any) -> None:
        self.names = getattr(parent, "names", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __getitem__(self, key: Any) -> Any:
        is_name = isinstance(key, str)
        return super().__getitem__(find_name(key, self.names, "target") if is_name else key)
