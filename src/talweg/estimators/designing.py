"""The estimators' methods for choosing inputs with a fitted model."""

from typing import TYPE_CHECKING, Any

from talweg.model.model import Model

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult


class Designing:
    n_jobs: int | None

    if TYPE_CHECKING:

        def _fitted(self) -> Model: ...

    def optimum(
        self,
        goal: Any = "min",
        bounds: Any = None,
        fixed: Any = None,
        *,
        target: Any = None,
        steps: Any = None,
        coverage: float = 0.9,
        random_state: Any = 0,
    ) -> "OptimizeResult":
        """The inputs with the best prediction, found from many starts.

        Parameters
        ----------
        goal : "min", "max", or a function to minimize. It gets one row's predictions, which it may
            read by position or by name.
        bounds : a (low, high) pair for each column, or a dict of them by name. A text column takes
            the levels that are allowed. What is left out is as in training.
        fixed : a dict of the inputs that are held at given values. None stands for a gap.
        target : which of several targets the goal is for, or the class whose probability it is for.
        steps : a dict of the steps that inputs go by, where 0 allows any value. By default a column
            that had only whole numbers goes by 1.
        coverage : the share of results that the interval is to hold.

        Returns
        -------
        An `OptimizeResult`. `x` is a row in the form that `fit` was given, and `inputs` is the same
        as a dict. `fun` is the value there, and `interval` its bounds, or None without error bars.
        It also has every target as `predicted`, `far_from_data`, `at_bounds` and a `message`.
        """
        from talweg.design.arguments import read_space
        from talweg.design.goal import Goal
        from talweg.design.optimum import optimum

        model = self._fitted()
        aim, space = Goal.of(model.schema, goal, target), read_space(model, bounds, fixed, steps)
        return optimum(model, aim, space, coverage, random_state, self.n_jobs)

    def suggest(
        self,
        n: int,
        goal: Any = None,
        bounds: Any = None,
        fixed: Any = None,
        *,
        target: Any = None,
        steps: Any = None,
        avoid: Any = None,
        random_state: Any = 0,
    ) -> Any:
        """The `n` runs to make next, the most useful first, in the form that `fit` was given.

        With a `goal` they look for the optimum, and with None they improve the model everywhere.
        `avoid` has rows that are under way or have failed. The rest is as for `optimum`.
        """
        from talweg.design.arguments import read_space
        from talweg.design.optimum import form_of
        from talweg.design.suggest import suggest

        model = self._fitted()
        space = read_space(model, bounds, fixed, steps)
        runs = suggest(model, n, goal, target, space, avoid, random_state)
        return form_of(model).rows(model.schema, runs)
