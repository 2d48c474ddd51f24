"""What the regressor and the classifier share."""

import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from talweg.cluster import is_distributed
from talweg.estimators.designing import Designing
from talweg.estimators.parameters import to_json
from talweg.estimators.understanding import Understanding
from talweg.learners.learner import Step, Watch
from talweg.learners.options import Options
from talweg.model import file
from talweg.model.model import Model
from talweg.model.summary import Summary
from talweg.optimize.derivatives.spectrum import Curvature
from talweg.optimize.history import History
from talweg.optimize.method import Method
from talweg.report.held_out import HeldOut
from talweg.training import fitting
from talweg.training.curvature import curvature
from talweg.training.resuming import Start, row_marks
from talweg.training.streaming import Stream

_OPTIONS = [field.name for field in fields(Options)]


@dataclass(repr=False, eq=False)
class BaseMLP(Designing, Understanding):
    hidden_layer_sizes: Any = None
    activation: str | None = None
    _: KW_ONLY
    solver: str | Method = "auto"
    effort: str = "standard"
    alpha: float | str | None = None
    loss: str | None = None
    max_weights: int | None = None
    restarts: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    batch_size: int | str | None = None
    learning_rate_init: float | None = None
    momentum: float | None = None
    shuffle: bool | None = None
    early_stopping: bool | None = None
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    warm_start: bool = False
    dtype: Any = "float32"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    _task: ClassVar[str]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        callback: Watch | None = None,
    ) -> Self:
        """Train on an array, a data frame or a Dask collection. Text, dates and gaps are fine.

        Held-out rows never share a value of `groups` with training rows, and never come before
        them in `time`. `X_val` and `y_val` take the place of held-out rows.
        `callback(step)` follows each iteration of each network, with the share `step.done` of all
        work and its `n_iter`, `loss` and `validation_loss`. Raising StopIteration ends the fit.
        After Ctrl-C the estimator has the best weights so far.
        """
        model = getattr(self, "model_", None) if self.warm_start else None
        start = model and Start(model, getattr(self, "_marks", None))
        rows = {
            "sample_weight": sample_weight,
            "groups": groups,
            "time": time,
            "X_val": X_val,
            "y_val": y_val,
        }
        y, watch = self._prepare_targets(y, model), _watcher(callback, self.verbose)
        try:
            fit = fitting.fit(X, y, self._options(), start=start, watch=watch, **rows)
        except fitting.Interrupted as interruption:
            self._adopt_fit(interruption.fit, start)
            raise KeyboardInterrupt from None
        self._adopt_fit(fit, start)
        if self.verbose:
            print(f"\r{self.explanation_} {self.stop_reason_}", file=sys.stderr)
        return self

    def _partial_fit(self, X: Any, y: Any, **rows: Any) -> Self:
        model, stream = getattr(self, "model_", None), getattr(self, "_stream", None)
        if stream is None or stream.options != self._options():
            marks = stream.marks if stream else getattr(self, "_marks", None)
            stream = Stream(self._options(), marks)
        self._adopt(stream.feed(X, self._prepare_targets(y, model), model, **rows))
        self._stream = stream
        return self

    def input_gradient(self, X: Any) -> NDArray[Any]:
        """The derivative of each prediction or probability by each column, in the user's units.

        The shape is (rows, columns) for one target, and otherwise (rows, outputs, columns).
        """
        model = self._fitted()
        gradient = model.input_gradient(self._matrix(X), self.n_jobs)
        return gradient[:, 0] if gradient.shape[1] == 1 else gradient

    def outside_range(self, X: Any) -> Any:
        """Whether each row is beyond the training range, in a hole in it, or has a new level."""
        return self._fitted().outside_range(self._matrix(X), X)

    def curvature(self, X: Any, y: Any, sample_weight: Any = None) -> Curvature:
        """The curvature of the training error on these rows, at the leading network's weights."""
        return curvature(self._fitted(), X, y, self._options(), sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `talweg.load` and the command line."""
        model = self._fitted()
        extras: Summary = {
            "parameters": to_json(self.get_params(deep=False)),
            "flat_target": self._flat_target,
        }
        file.save(replace(model, summary=model.summary | extras), path)

    def export(self, path: str | os.PathLike[str], prefix: str = "talweg") -> None:
        """Write a standalone `.onnx`, `.c`, `.py` or `.xlsx` file. `prefix` starts C's names."""
        from talweg.export import export

        export(self._fitted(), path, prefix=prefix)

    @property
    def coefs_(self) -> list[NDArray[Any]]:
        """The leading network's weights, from encoded inputs to standardized targets."""
        return [layer[:-1] for layer in self._layers()]

    @property
    def intercepts_(self) -> list[NDArray[Any]]:
        return [layer[-1] for layer in self._layers()]

    @property
    def n_layers_(self) -> int:
        """Of the leading network, with the input and the output as layers."""
        return len(self._fitted().members[0].architecture.sizes)

    @property
    def n_outputs_(self) -> int:
        return self._fitted().members[0].architecture.n_outputs

    @property
    def loss_(self) -> float:
        """The leading network's training loss, at the iteration whose weights were kept."""
        self._fitted()
        values = self.history_.value
        return values[np.nanargmin(self.history_.validation or values)] if values else np.nan

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _options(self) -> Options:
        settings = dict(vars(self))
        if self.batch_size == "auto":  # This is scikit-learn's word for None.
            settings["batch_size"] = None
        return Options(task=self._task, **{k: settings[k] for k in _OPTIONS if k in settings})

    def _prepare_targets(self, y: Any, model: Model | None) -> Any:
        # The shape takes effect with the new model, so that a failed fit leaves the old one whole.
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
        self._flat_once_fitted = len(shape) == 1 if model is None else self._flat_target
        return y

    def _adopt_fit(self, fit: fitting.Fit, start: Start | None = None) -> None:
        """Also note the rows that it trained on, so that a warm start does not score on them."""
        self._adopt(fit)
        self._marks = start.marks_after(fit) if start else row_marks(fit.trained_on)

    def _adopt(self, fit: fitting.Fit) -> None:
        self._adopt_model(fit.model)
        self._flat_target: bool = self._flat_once_fitted
        self.history_, self._held_out_rows = fit.leader.history, HeldOut.of(fit)
        if fit.leader.diverged:
            message = (
                f"Training diverged, and the best weights before that are kept. {fit.leader.stop}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _adopt_model(self, model: Model) -> None:
        summary, self.model_ = model.summary, model
        self.__dict__.pop("_stream", None)
        self.__dict__.pop("_marks", None)
        self.n_features_in_ = len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(
                [column.name for column in model.schema.columns], object
            )
        self.history_ = History(**summary["history"])
        self.n_iter_, self.loss_curve_ = summary["n_iter"], self.history_.value[1:]
        self.validation_scores_ = self.history_.validation[1:] or None
        self.held_out_, self.unused_columns_ = summary["held_out"], summary["unused_columns"]
        self.explanation_, self.candidates_ = summary["explanation"], summary["candidates"]
        self.wild_rows_, self.rows_together_ = (
            summary.get("wild_rows", []),
            summary.get("rows_together"),
        )
        self.stop_reason_ = summary["stop"]

    def _fitted(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            ) from None

    def _layers(self) -> list[NDArray[Any]]:
        leader = self._fitted().members[0]
        return leader.architecture.layers(leader.weights)

    def _matrix(self, X: Any) -> NDArray[Any]:
        return self._fitted().schema.matrix(X)

    def _score(self, metric: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> float:
        if is_distributed(X):  # Computed one by one, their rows could come in different orders.
            from talweg.cluster.partitions import load_together

            predicted, y, sample_weight = load_together(X, y, sample_weight, apply=self.predict)
        else:
            predicted = self.predict(X)
        return float(metric(y, predicted, sample_weight=sample_weight))

    def _apply(self, function: Callable[..., Any], X: Any, *args: Any) -> Any:
        """`function(self, X, *args)`; for a Dask collection, lazily on each part."""
        if type(X) is np.ndarray or not is_distributed(X):
            return function(self, X, *args)
        from talweg.cluster.partitions import map_lazily

        return map_lazily(function, self, X, self._fitted().schema.columns, *args)


def _watcher(callback: Watch | None, verbose: bool) -> Watch | None:
    def both(step: Step) -> None:
        _show_progress(step.done)
        if callback is not None:
            callback(step)

    return both if verbose else callback


def _show_progress(done: float) -> None:
    print(f"\r{done:4.0%}", end="", file=sys.stderr)
