"""What mini-batch methods share: batches, their order, and the schedule of rates."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from talweg.compiled.jit import kernel
from talweg.optimize.method import Method, Point, Stepper, check_choice, check_learning_rate
from talweg.optimize.minibatch.schedules import SCHEDULES
from talweg.optimize.objective import Batches, Indices, MiniBatches, Vector


@dataclass(frozen=True)
class MiniBatchMethod(Method):
    """An iteration is one epoch, and a step uses the mean gradient of its batch.

    learning_rate: chosen by the method if None.
    batch_size: by default a sixteenth of the terms, and at most 256.
    schedule: a name in `SCHEDULES`, or a function from the epoch's number to a factor on the rate.
        By default a given rate is constant and a chosen one falls linearly.
    steps_per_iteration: makes an iteration this many steps instead of an epoch. Its value is then
        the mean over its batches, which saves a pass over all terms.
    """

    learning_rate: float | None = None
    _: KW_ONLY
    batch_size: int | None = None
    shuffle: bool = True
    schedule: str | Callable[[int], float] | None = None
    steps_per_iteration: int | None = None

    needs = (MiniBatches,)
    monotone = False
    takes_bounds = True
    stochastic = True
    max_iter: ClassVar[int] = 200
    patience: ClassVar[int] = 30

    def __post_init__(self) -> None:
        check_learning_rate(self.learning_rate)
        if self.schedule is not None and not callable(self.schedule):
            check_choice("schedule", self.schedule, SCHEDULES)
        for name in ("batch_size", "steps_per_iteration"):
            count = getattr(self, name)
            if count is not None and not (isinstance(count, Integral) and int(count) > 0):
                raise ValueError(f"{name} must be a whole number from 1 up, not {count!r}.")

    @abstractmethod
    def new_state(self, objective: MiniBatches, size: int) -> Any:
        """The NamedTuple that the method's update rule is registered for."""

    def default_rate(self, objective: Any, x: Vector, batch_size: int) -> float:
        """For rules that normalize the gradient, the rate is a distance in weight space."""
        return 0.01

    def factors(self, iteration: int, max_iter: int, steps: int) -> Vector:
        """What the schedule multiplies the rate by, at each step of an iteration."""
        schedule = self.schedule or ("constant" if self.learning_rate else "linear")
        if callable(schedule):
            return np.full(steps, float(schedule(iteration)))
        # A run that is resumed past its budget starts the schedule again.
        used = (iteration % max_iter + np.arange(steps) / steps) / max_iter
        return SCHEDULES[schedule](used)

    def report(self, state: Any, iterate: Any) -> Any:
        """The point that an iteration ends with."""
        return iterate

    def stepper(self, objective: Any, max_iter: int, rng: np.random.Generator | None) -> Stepper:
        return _Epochs(objective, self, max_iter, rng or np.random.default_rng(0))


class _Epochs(Stepper):
    def __init__(
        self, objective: Any, method: MiniBatchMethod, max_iter: int, rng: np.random.Generator
    ) -> None:
        super().__init__(objective)
        self.method, self.max_iter, self.rng = method, max_iter, rng
        self.rate, self.state, self.iteration = method.learning_rate or 0.0, None, 0

    def start(self, x: Vector) -> Point:
        n_terms = self.objective.n_terms
        sixteenth = n_terms // 16
        default = min(sixteenth - sixteenth % 16, 256) or sixteenth or 1
        self.size = int(min(self.method.batch_size or default, n_terms))
        self.unused, self.iterate = np.empty(0, np.int64), x.astype(self.objective.dtype)
        self.rate = self.rate or self.method.default_rate(self.objective, x, self.size)
        return Point(x, self.objective.value(x), None)

    def step(self, point: Point) -> Point:
        objective, steps = self.objective, self.method.steps_per_iteration
        if self.state is None:
            self.state = self.method.new_state(objective, len(point.x))
            self.iterate = point.x.astype(objective.dtype)
        terms = self._next_terms(steps * self.size if steps else objective.n_terms)
        rates = self.rate * self.method.factors(
            self.iteration, self.max_iter, -(-len(terms) // self.size)
        )
        value = objective.run_batches(self.iterate, self.state, Batches(terms, self.size, rates))
        self.iteration += 1
        x = self.method.report(self.state, self.iterate).astype(np.float64)
        return Point(x, value if steps else objective.value(x), None)

    def reset(self) -> bool:
        if self.method.learning_rate is not None:
            return False
        self.rate, self.state, self.iteration = self.rate / 2, None, self.iteration - 1
        return True

    def _next_terms(self, count: int) -> Indices:
        n_terms = self.objective.n_terms
        if (missing := count - len(self.unused)) > 0:
            epochs = np.arange(n_terms)[None].repeat(-(-missing // n_terms), axis=0)
            if self.method.shuffle:
                _shuffle[None](epochs, self.rng.integers(2**64, dtype=np.uint64))
            self.unused = np.append(self.unused, epochs)
        terms, self.unused = self.unused[:count], self.unused[count:]
        return terms


@kernel(writes=("epochs",))
def _shuffle(epochs: Any, state: Any) -> None:
    """Fisher-Yates on each row. NumPy's would take a fifth of a small network's epoch."""
    for order in epochs:
        for i in range(len(order) - 1, 0, -1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = (state >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
            order[i], order[j] = order[j], order[i]
