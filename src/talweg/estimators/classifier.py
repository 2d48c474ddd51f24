"""The classifier."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from talweg.estimators.base import BaseMLP
from talweg.model.model import Model


@dataclass(repr=False, eq=False, kw_only=True)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A feedforward network, or a committee of them, trained on cross-entropy.

    It has the parameters and attributes of `MLPRegressor`, with "log_loss" as its only loss, and:

    class_weight : "balanced" or dict
        A factor on the weight of each class's rows. Held-out errors are weighted likewise.
    classes_ : the labels, in the order of `predict_proba`'s columns
    """

    class_weight: Any = None

    _task = "classification"

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._apply(MLPClassifier._labels, X)

    def predict_proba(self, X: Any) -> Any:
        return self._apply(MLPClassifier._probabilities, X)

    def predict_log_proba(self, X: Any) -> Any:
        return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are labelled right."""
        from sklearn.metrics import accuracy_score

        return self._score(accuracy_score, X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more iteration on these rows. The first call fixes the classes."""
        if classes is not None and hasattr(self, "model_") and set(classes) != set(self.classes_):
            raise ValueError(f"classes must stay as they were at first: {self.classes_.tolist()}.")
        return self._partial_fit(X, y, classes=classes, sample_weight=sample_weight)

    @property
    def classes_(self) -> Any:
        return self._fitted().schema.classes

    def _prepare_targets(self, y: Any, model: Model | None) -> Any:
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return super()._prepare_targets(y, model)

    def _probabilities(self, X: Any) -> Any:
        return self._fitted().predict(self._matrix(X), self.n_jobs)

    def _labels(self, X: Any) -> Any:
        return self.classes_[self._probabilities(X).argmax(axis=1)]
