"""The cross-entropy of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.data.schema import Schema
from talweg.losses.link import Link, Mask
from talweg.losses.loss import Loss, Scored, formulas
from talweg.network.kernels.losses import Formula
from talweg.optimize.objective import Matrix, Vector

TINY = 1e-15  # the least probability that a logarithm sees


@dataclass(frozen=True)
class LogLoss(Loss):
    name = "log_loss"
    task = "classification"
    error_name = "log_loss"

    def link(self, examples: Examples, logs: Mask) -> Link:
        count = examples.schema.n_outputs
        return Link.unscaled("two_classes", 1) if count == 2 else Link.unscaled("classes", count)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        formula = Formula.SOFTMAX if link.kind == "classes" else Formula.LOGISTIC
        return formulas(link.n_outputs, formula)

    def measure(self, schema: Schema, scored: Scored) -> dict[str, Any]:
        labels, predicted = scored.actual[:, 0].astype(np.intp), scored.predicted
        weights, present = scored.rows.weights(), np.unique(labels).tolist()
        # Each class is set against the rest. With two classes, both give the same area.
        areas = [auc(predicted[:, k], labels == k, weights) for k in present[len(present) <= 2 :]]
        return {
            "rows": len(labels),
            "accuracy": float(np.average(predicted.argmax(axis=1) == labels, weights=weights)),
            "majority": float(np.bincount(labels, weights).max() / weights.sum()),
            "log_loss": self.error(scored),
            "auc": float(np.mean(areas)) if areas else None,
        }

    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        return -np.log(np.maximum(self.focus(predicted, targets)[0], TINY))

    def focus(self, predicted: NDArray[Any], targets: Matrix) -> tuple[NDArray[Any], Matrix]:
        """Only the probability of the right class counts."""
        if predicted.shape[-1] > 1:
            predicted = predicted[..., np.arange(len(targets)), targets[:, 0].astype(np.intp), None]
        return predicted, targets


def auc(scores: Vector, positive: Any, weights: Vector) -> float:
    """The chance that a positive row outscores a negative one, with ties counting half."""
    order = np.argsort(scores[positive])
    ranked, below = scores[positive][order], np.append(0, weights[positive][order].cumsum())
    lower, upper = (
        below[np.searchsorted(ranked, scores[~positive], side)] for side in ("left", "right")
    )
    return float(1 - np.average(lower + upper, weights=weights[~positive]) / (2 * below[-1]))
