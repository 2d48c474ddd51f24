"""What a run records."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(repr=False)
class History:
    """One row for each iteration, after row 0 for the start. Costs are running totals."""

    value: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)  # empty without a validation score
    seconds: list[float] = field(default_factory=list)
    n_values: list[float] = field(default_factory=list)
    n_gradients: list[float] = field(default_factory=list)
    path: list[Any] = field(default_factory=list)  # the iterates, if asked for

    def __repr__(self) -> str:
        return f"<History of {len(self.value)} rows>"
