"""The regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from talweg.data.part import read_part
from talweg.estimators.base import BaseMLP


@dataclass(repr=False, eq=False, kw_only=True)
class MLPRegressor(RegressorMixin, BaseMLP):
    """A feedforward network, or a committee of them, for one or more numeric targets.

    Whatever is left at None is chosen for you. With `solver="auto"` that is done from the data and
    from held-out error. With a named solver the model is one network on standardized inputs.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int
    activation : {"tanh", "logistic", "relu", "silu", "sine", "identity"}
    solver : "auto", the name of a method, or a configured one such as `Momentum(0.01, 0.9)`
    effort : {"quick", "standard", "thorough"}
        The budget of work for `solver="auto"`.
    alpha : float or "evidence"
        Weight decay: the error gains alpha / (2 × rows) times the sum of squared weights.
        "evidence" estimates a decay for each input, with Levenberg-Marquardt.
    loss : {"squared_error", "absolute_error", "quantile", "huber", "poisson", "gamma"}
    quantile : float
        The share of targets that predictions should lie above, for `loss="quantile"`.
    max_weights : int
        The most weights and biases in the whole model, which then is one small network.
    restarts : int
        Random starts of each network, of which the best is kept.
    max_iter : int
        An iteration is one update of a full-batch method, or one epoch of a mini-batch method.
        With "auto", each network gets as many as the effort allows, up to this limit.
    tol : float
        Training has converged when iterations change the error by less than this share of it.
    batch_size, learning_rate_init, momentum, shuffle
        For the solvers that have them.
    early_stopping : bool
        Keep the weights that did best on held-out rows. On by default from 50 rows.
    validation_fraction : float
    n_iter_no_change : int
        Iterations without a better held-out error before training stops.
    warm_start : bool
        Go on from the networks of the last fit.
    dtype : {"float32", "float64"}
    n_jobs : int
        Threads; all cores by default. The model does not depend on it.
    random_state : int
    verbose : bool

    Attributes
    ----------
    held_out_ : dict or None
        Errors on rows that the scored networks did not train on.
    held_out_predictions_ : array or None
        Their predictions for each row of `fit`, with NaN where a row was not held out.
    explanation_, candidates_, stop_reason_, unused_columns_
        What was chosen and why.
    wild_rows_ : list of int
        Rows that were left out because their targets look like slips, counting from 0.
    rows_together_ : int
        Copies and near-copies of rows that were held out together.
    history_, loss_curve_, validation_scores_, loss_, n_iter_, n_layers_, coefs_, intercepts_
        Of the leading network. Curves are losses on standardized targets: lower is better.
    """

    quantile: float | None = None

    _task = "regression"

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions, and if asked the standard deviation of their errors."""
        return self._apply(MLPRegressor._predict, X, return_std)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """Low and high bounds that hold the share `coverage` of new targets."""
        return self._apply(MLPRegressor._predict_interval, X, coverage)

    def function_std(self, X: Any) -> Any:
        """How far the noise-free function may be from the predictions, as a standard deviation.

        On a small table it is small at the data, and grows in holes and beyond the range. On a
        large one it is only the disagreement of the committee.
        """
        return self._apply(MLPRegressor._function_std, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        return self._score(self._r2, X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more iteration on these rows. Scales settle over the first hundred rows."""
        return self._partial_fit(X, y, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _r2(self, y: Any, predicted: Any, sample_weight: Any) -> float:
        """Several targets are matched by name, and each is scored on the rows that have it."""
        from sklearn.metrics import r2_score

        if predicted.shape[1:] in ((), (1,)):
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        part = read_part(predicted, y, 1.0 if sample_weight is None else sample_weight, False)
        actual = self._fitted().schema.in_target_order(part.y, part.target_names)
        scores = [
            r2_score(values[known], ours[known], sample_weight=part.row_weights[known])
            for values, ours in zip(actual.T, predicted.T, strict=True)
            if (known := ~np.isnan(values)).any()
        ]
        return float(np.mean(scores))

    def _predict(self, X: Any, return_std: bool) -> Any:
        matrix = self._matrix(X)
        if return_std:
            return tuple(map(self._shaped, self.model_.predict_with_std(matrix, self.n_jobs)))
        return self._shaped(self.model_.predict(matrix, self.n_jobs))

    def _predict_interval(self, X: Any, coverage: float) -> tuple[Any, Any]:
        _, low, high = self._fitted().predict_with_interval(self._matrix(X), coverage, self.n_jobs)
        return self._shaped(low), self._shaped(high)

    def _function_std(self, X: Any) -> Any:
        return self._shaped(self._fitted().function_std(self._matrix(X), self.n_jobs))

    def _shaped(self, values: Any) -> Any:
        return values[:, 0] if self._flat_target else values
