"""What the user may set."""

import dataclasses
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from talweg.losses.loss import Loss
from talweg.losses.registry import resolve_loss
from talweg.network.kernels.activations import ACTIVATIONS
from talweg.optimize.method import Method, check_choice
from talweg.optimize.methods.registry import METHODS, resolve
from talweg.optimize.stopping import Stopping


class Effort(NamedTuple):
    """What solver="auto" may spend."""

    work: float  # relative to "standard"
    first_runs: float  # their work, likewise
    candidates: tuple[int, int]  # for a clean table, and for a noisy one
    finalists: int
    scored_rows: tuple[int, int]  # wanted for choosing among designs, likewise
    cluster_iterations: int


EFFORTS = {
    "quick": Effort(0.04, 1.0, (0, 0), 2, (1500, 3000), 10),
    "standard": Effort(1.0, 1.0, (4, 5), 4, (1200, 4500), 30),
    "thorough": Effort(3.5, 1.5, (8, 8), 7, (3000, 20_000), 150),
}
DEFAULT_TOL = {"float32": 1e-5, "float64": 1e-8}
# An option, and the field of a method that it sets.
METHOD_FIELDS = {
    "learning_rate_init": "learning_rate",
    "momentum": "momentum",
    "batch_size": "batch_size",
    "shuffle": "shuffle",
}


@dataclass(frozen=True)
class Options:
    """The estimators' parameters, which `MLPRegressor` explains. None is Talweg's choice."""

    task: str = "regression"  # or "classification"
    hidden_layer_sizes: Any = None
    activation: str | None = None
    solver: str | Method = "auto"
    effort: str = "standard"
    alpha: float | str | None = None
    loss: str | None = None
    quantile: float | None = None
    class_weight: Any = None
    max_weights: int | None = None
    restarts: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    batch_size: int | None = None
    learning_rate_init: float | None = None
    momentum: float | None = None
    shuffle: bool | None = None
    early_stopping: bool | None = None
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    dtype: Any = "float32"
    n_jobs: int | None = None
    random_state: Any = None

    def __post_init__(self) -> None:
        check_choice("task", self.task, ("regression", "classification"))
        check_choice("effort", self.effort, EFFORTS)
        if not isinstance(self.solver, Method):
            check_choice("solver", self.solver, ("auto", *METHODS))
        if self.activation is not None:
            check_choice("activation", self.activation, ACTIVATIONS)
        resolve_loss(self.task, self.loss, quantile=self.quantile)
        if self.dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {self.dtype!r}.")
        for name in ("max_weights", "restarts", "batch_size", "n_iter_no_change"):
            self._require(name, "a whole number from 1 up", Integral, lambda n: n > 0)
        self._require("n_jobs", "a whole number other than 0", Integral, lambda n: n != 0)
        self._require("validation_fraction", "between 0 and 1", Real, lambda share: 0 < share < 1)
        if self.alpha != "evidence":
            self._require(
                "alpha", "'evidence' or a number from 0 up", Real, lambda a: 0 <= a < np.inf
            )
        elif self.solver != "auto" and resolve(self.solver).name != "lm":
            raise ValueError("alpha='evidence' needs solver='lm' or 'auto'.")
        if not all(isinstance(size, Integral) and size > 0 for size in self.hidden or ()):
            raise ValueError(
                f"hidden_layer_sizes must be whole numbers from 1 up, not {self.hidden!r}."
            )
        self.stopping()

    def _require(self, name: str, wording: str, kind: Any, holds: Any) -> None:
        value = getattr(self, name)
        if value is not None and not (isinstance(value, kind) and holds(value)):
            raise ValueError(f"{name} must be {wording}, not {value!r}.")

    @property
    def classify(self) -> bool:
        return self.task == "classification"

    @property
    def loss_function(self) -> Loss:
        return resolve_loss(self.task, self.loss, quantile=self.quantile)

    @property
    def hidden(self) -> tuple[int, ...] | None:
        sizes = self.hidden_layer_sizes
        return None if sizes is None else tuple(sizes) if np.iterable(sizes) else (sizes,)

    def check_weights(self, count: int) -> None:
        if self.max_weights is not None and count > self.max_weights:
            raise ValueError(
                f"This takes {count:,} weights, and max_weights is {self.max_weights:,}. Only a "
                "fresh call of fit shrinks a model; otherwise give smaller hidden_layer_sizes."
            )

    def stopping(self) -> Stopping:
        tol = DEFAULT_TOL[np.dtype(self.dtype).name] if self.tol is None else self.tol
        return Stopping(self.max_iter, tol, patience=self.n_iter_no_change)

    def method_settings(self) -> dict[str, Any]:
        """The fields of a method that the user has set."""
        settings = {field: getattr(self, option) for option, field in METHOD_FIELDS.items()}
        return {field: value for field, value in settings.items() if value is not None}

    def configure(self, solver: str | Method) -> Method:
        """The method, with those of the user's settings that it has."""
        method = resolve(solver)
        settings = {k: v for k, v in self.method_settings().items() if hasattr(method, k)}
        if self.momentum is not None and hasattr(method, "beta_1"):  # Adam's name for it
            settings["beta_1"] = self.momentum
        return dataclasses.replace(method, **settings) if settings else method

    def seed(self) -> int:
        state = self.random_state
        if isinstance(state, Integral) and int(state) >= 0:
            return int(state)
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31))
        if state is None:  # as in scikit-learn, np.random.seed then fixes the model
            return int(np.random.randint(2**31))  # noqa: NPY002
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**31))
        raise ValueError(
            f"random_state must be a whole number from 0 up or a generator, not {state!r}."
        )
