"""The one loop that runs every method."""

from collections.abc import Callable
from math import inf, isfinite, nan
from time import perf_counter

import numpy as np

from talweg.optimize import stopping as rules
from talweg.optimize.history import History
from talweg.optimize.method import Method, Point
from talweg.optimize.objective import Objective, Vector, norm
from talweg.optimize.stopping import Halt, Reason, Stop, Stopping

BLOWUP = 1e6  # times the value's scale at the start: more than momentum ever overshoots
RETRIES = 30  # failures in a row, for steppers that lower their rate at each
REVISION_INTERVAL = 5  # iterations between two revisions of the objective
SETTLED = 0.05  # a revision that changes the objective by less lets a finished run end


class Run:
    """A method at work on an objective. Nothing is evaluated before `advance`.

    `best` is the point with the lowest value, or the lowest `validate(x)` if that is given.
    `callback(run)` follows each iteration, and may raise StopIteration to end the run.
    `revise(x)` changes the objective in place, as the evidence rule does, and returns the relative
    size of the change. It is called every few iterations and at each stop, until it has settled.
    """

    stop: Stop | None
    _last_iter: int
    _started: bool

    def __init__(
        self,
        objective: Objective,
        method: Method,
        x0: Vector,
        stopping: Stopping,
        *,
        validate: Callable[[Vector], float] | None = None,
        callback: Callable[["Run"], object] | None = None,
        revise: Callable[[Vector], float] | None = None,
        keep_path: bool = False,
        rng: np.random.Generator | None = None,
    ) -> None:
        method.check(objective)
        self.objective, self.method = objective, method
        self.validate, self.callback, self.keep_path = validate, callback, keep_path
        self.max_iter = method.max_iter if stopping.max_iter is None else stopping.max_iter
        self.patience = method.patience if stopping.patience is None else stopping.patience
        self.tol = rules.DEFAULT_TOL if stopping.tol is None else stopping.tol
        self.target = -inf if stopping.target is None else stopping.target
        self.stepper = method.stepper(objective, self.max_iter, rng)
        self.history = History()
        self.n_iter = 0
        self.revise = revise
        self._renew_budget()
        self._begin_at(np.array(x0, dtype=np.float64))

    def replace_objective(self, objective: Objective) -> None:
        """Go on from the current point, with a new budget, on an objective of the same kind."""
        self.method.check(objective)
        if objective is not self.objective:
            objective.n_values += self.objective.n_values
            objective.n_gradients += self.objective.n_gradients
        self.objective = self.stepper.objective = objective
        self._renew_budget()
        self._begin_at(self.point.x)

    def advance(self, n: int | None = None) -> None:
        """Make up to `n` more iterations, or all that are left."""
        if self.stop is not None:
            return
        self._clock = perf_counter() - (self.history.seconds or [0.0])[-1]
        until = self._last_iter if n is None else self.n_iter + n
        # Trial steps overflow as a matter of course, and are then rejected.
        with np.errstate(all="ignore"):
            while True:
                try:
                    if not self._started:
                        self._start()
                    self._iterate(min(until, self._pause_at))
                except Halt as halt:
                    self.stop = self._review(halt.stop)
                if self.revise is not None and (self.stop or self.n_iter == self._pause_at):
                    self._revise(self.revise)
                if self.stop is not None or self.n_iter >= until:
                    return

    def _renew_budget(self) -> None:
        self._last_iter = self.n_iter + self.max_iter
        # The objective may go on changing while x does not, so revisions are limited too.
        self._revisions_left = 2 * self.max_iter // REVISION_INTERVAL + 1

    def _revise(self, revise: Callable[[Vector], float]) -> None:
        """Revise the objective, and go on from the same point unless the run is over."""
        change, stop = revise(self.point.x), self.stop
        self._revisions_left -= 1
        if stop is not None and (
            change < SETTLED or not self.n_iter or stop.reason is Reason.CALLBACK
        ):
            return
        if self._revisions_left and self.n_iter < self._last_iter:
            self._begin_at(self.point.x)
        elif stop is None:
            self.stop = Stop(Reason.MAX_ITER, False, "Reached the limit of revisions.")

    def _begin_at(self, x: Vector) -> None:
        self.point = self.best = self._first = self._lowest = Point(x, nan, None)
        self.best_iteration, self.best_score = self.n_iter, inf
        self.stop = None
        self._pause_at = self.n_iter + REVISION_INTERVAL if self.revise else self._last_iter
        self._started = False
        self._calm = 0  # iterations in a row that count toward convergence

    def _start(self) -> None:
        point = self.stepper.start(self.point.x)
        x, value, gradient = self.point = self.best = self._first = self._lowest = point
        score = value if self.validate is None else self.validate(x)
        self.best_score = score if score < inf else inf
        if not self.history.value:
            self._record(point, score)
        self._started = True
        slope = 0.0 if gradient is None else norm(gradient)
        self._ceiling = value + BLOWUP * ((abs(value) + slope * norm(x)) or slope or inf)
        if not isfinite(value):
            raise Halt(Reason.NOT_FINITE, f"Failed: the value at the start is {value}.")
        if value < self.target:
            raise self._target_reached(value)
        if not isfinite(slope) and not np.isfinite(gradient).all():
            raise Halt(Reason.NOT_FINITE, "Failed: the gradient at the start is not finite.")
        if self.tol and gradient is not None and not slope and not gradient.any():
            raise Halt(Reason.CONVERGED, "Converged: the gradient is zero at the start.")

    def _iterate(self, until: int) -> None:
        # Locals and inline tests, since a step on a small network takes a few microseconds.
        step, validate, callback = self.stepper.step, self.validate, self.callback
        tol, first, ceiling, record = self.tol, self._first.value, self._ceiling, self._record
        floor = max(self.target, rules.BOTTOMLESS * max(1.0, abs(first)))
        slack = max(tol, rules.ROUNDING * self.objective.epsilon) if tol else nan
        for n_iter in range(self.n_iter + 1, min(until, self._last_iter) + 1):
            last = self.point
            point = step(last)
            if point is None or not -inf < point.value < ceiling:
                last, point = self._lowest, self._recover(point)
            score = value = point.value
            if validate is not None:
                score = validate(point.x)
            self.point, self.n_iter = point, n_iter
            if value <= self._lowest.value:
                self._lowest = point
            if score < self.best_score or (score == self.best_score and validate is None):
                self.best, self.best_score, self.best_iteration = point, score, n_iter
            record(point, score)
            if callback is not None:
                try:
                    callback(self)
                except StopIteration:
                    raise Halt(Reason.CALLBACK, "Stopped by the callback.") from None
            if value < floor:
                raise self._target_reached(value) if value < self.target else self._unbounded()
            if abs(value - last.value) <= slack * (abs(value) + tol * abs(first - value)):
                self._test_convergence(last, point)
            else:
                self._calm = 0
            if validate is not None and n_iter - self.best_iteration >= self.patience:
                raise Halt(
                    Reason.VALIDATION,
                    f"Stopped early: the validation score has not fallen below "
                    f"{self.best_score:.4g} for {self.patience} iterations.",
                )
        if self.n_iter >= self._last_iter:
            raise rules.out_of_iterations(self.history.value[-self.max_iter - 1 :])

    def _record(self, point: Point, score: float) -> None:
        history, objective = self.history, self.objective
        history.value.append(point.value)
        history.seconds.append(perf_counter() - self._clock)
        history.n_values.append(objective.n_values)
        history.n_gradients.append(objective.n_gradients)
        if self.validate is not None:
            history.validation.append(score)
        if self.keep_path:
            history.path.append(point.x)

    def _recover(self, failed: Point | None) -> Point:
        """Retry from the lowest point for as long as the stepper has something to change."""
        for _ in range(RETRIES):
            if failed is not None and failed.value == -inf:
                raise self._unbounded()
            if not self.stepper.reset():
                break
            failed = self.stepper.step(self._lowest)
            if failed is not None and -inf < failed.value < self._ceiling:
                return failed
        if failed is None:
            raise rules.judge_dead_end(self.objective, self._lowest, self.tol)
        raise rules.diverged(self.objective, self.method, self._lowest, failed.value)

    def _test_convergence(self, last: Point, point: Point) -> None:
        why = rules.has_settled(self._first, last, point, self.tol, self.objective.epsilon)
        self._calm = self._calm + 1 if why else 0
        if self._calm < self.method.window:
            return
        if rules.is_steep(self.objective, point, self.tol):  # steps also dwindle at a kink
            verdict = rules.judge_dead_end(self.objective, point, self.tol)
            if not verdict.stop.success:
                raise verdict
        raise Halt(Reason.CONVERGED, f"Converged: {why}, for {self._calm} iterations in a row.")

    def _target_reached(self, value: float) -> Halt:
        message = f"Reached the target: the value {value:.6g} is below {self.target:.6g}."
        return Halt(Reason.TARGET, message)

    def _unbounded(self) -> Halt:
        return rules.unbounded(self._lowest.value, self._lowest.x)

    def _review(self, verdict: Stop) -> Stop:
        """Overrule an ordinary stop if the run has ended above its start, or very far away."""
        if verdict.reason in (Reason.TARGET, Reason.CALLBACK, Reason.DIVERGED, Reason.NOT_FINITE):
            return verdict
        first, lowest, value = self._first, self._lowest, self.point.value
        if not self.method.monotone:
            settled = verdict.reason is Reason.CONVERGED and not self.method.stochastic
            margin = abs(first.value) * (rules.ROUNDING * self.objective.epsilon if settled else 1)
            if value > first.value + margin:
                return rules.diverged(self.objective, self.method, lowest, value).stop
        if norm(lowest.x) > rules.FAR * max(norm(first.x), 1.0):
            return self._unbounded().stop
        return verdict
