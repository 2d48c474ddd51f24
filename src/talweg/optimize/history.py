"""What a run records."""

from dataclasses import dataclass, field

from talweg.optimize.objective import Vector


@dataclass(repr=False)
class History:
    """One row for each iteration, after row 0 for the start. Costs are running totals."""

    value: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)  # empty without a validation score
    seconds: list[float] = field(default_factory=list)
    n_values: list[float] = field(default_factory=list)
    n_gradients: list[float] = field(default_factory=list)
    path: list[Vector] = field(default_factory=list)  # empty unless asked for

    def __repr__(self) -> str:
        return f"<History of {len(self.value)} rows>"
