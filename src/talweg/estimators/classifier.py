"""The classifier."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from talweg.data.part import code_labels, read_part
from talweg.estimators.base import BaseMLP
from talweg.model.model import Model


@dataclass(repr=False, eq=False, kw_only=True)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A feedforward network, or a committee of them, trained on cross-entropy.

    It has the parameters and attributes of `MLPRegressor`, with "log_loss" as its only loss, and:

    class_weight : "balanced" or dict
        A factor on the weight of each class's rows. Held-out errors are weighted likewise.
    classes_ : the labels, in the order of `predict_proba`'s columns

    A `y` with several columns of 0 and 1 gives each row several labels, and may have gaps. Each
    label then gets a column of `predict` and of `predict_proba`, and `classes_` numbers them.
    """

    class_weight: Any = None

    _task = "classification"

    def predict(self, X: Any) -> Any:
        """The most probable class of each row, or whether it has each of several labels."""
        return self._apply(MLPClassifier._labels, X)

    def predict_proba(self, X: Any) -> Any:
        return self._apply(MLPClassifier._probabilities, X)

    def predict_log_proba(self, X: Any) -> Any:
        return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are labelled right."""
        from sklearn.metrics import accuracy_score

        metric = self._all_right if self._fitted().schema.has_labels else accuracy_score
        return self._score(metric, X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more iteration on these rows. The first call fixes the classes."""
        if classes is not None and hasattr(self, "model_") and set(classes) != set(self.classes_):
            raise ValueError(f"classes must stay as they were at first: {self.classes_.tolist()}.")
        return self._partial_fit(X, y, classes=classes, sample_weight=sample_weight)

    @property
    def classes_(self) -> Any:
        schema = self._fitted().schema
        return np.arange(len(schema.targets)) if schema.has_labels else schema.classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _all_right(self, y: Any, predicted: Any, sample_weight: Any) -> float:
        schema, part = self._fitted().schema, read_part(predicted, y, None, True)
        actual = schema.in_target_order(part.y, part.target_names)
        labels, codes = code_labels(actual.ravel())
        is_gap = np.array([label is None for label in labels])[codes].reshape(actual.shape)
        is_right = (np.where(is_gap, predicted, actual) == predicted).all(axis=1)
        return float(np.average(is_right, weights=sample_weight))

    def _prepare_targets(self, y: Any, model: Model | None) -> Any:
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return super()._prepare_targets(y, model)

    def _probabilities(self, X: Any) -> Any:
        return self._fitted().predict(self._matrix(X), self.n_jobs)

    def _labels(self, X: Any) -> Any:
        schema, chances = self._fitted().schema, self._probabilities(X)
        assert schema.classes is not None
        return schema.classes[1 * (chances > 0.5) if schema.has_labels else chances.argmax(axis=1)]
