"""The cross-entropy of classes, or of several labels that a row has or lacks."""

from dataclasses import dataclass, replace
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
FIGURES = "accuracy", "majority", "log_loss", "auc"


@dataclass(frozen=True)
class LogLoss(Loss):
    name = "log_loss"
    task = "classification"
    error_name = "log_loss"

    def link(self, examples: Examples, logs: Mask) -> Link:
        count = examples.schema.n_outputs
        if examples.schema.has_labels:
            return Link.unscaled("labels", count)
        return Link.unscaled("two_classes", 1) if count == 2 else Link.unscaled("classes", count)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        formula = Formula.SOFTMAX if link.kind == "classes" else Formula.LOGISTIC
        return formulas(link.n_outputs, formula)

    def measure(self, schema: Schema, scored: Scored) -> dict[str, Any]:
        """With several labels, each figure is the mean of theirs, which are under `targets`."""
        if not schema.has_labels:
            return self._measure_classes(scored)
        each = [self._measure_label(scored, k) for k in range(len(schema.targets))]
        known = {key: [own[key] for own in each if own[key] is not None] for key in FIGURES}
        means = {key: float(np.mean(values)) if values else None for key, values in known.items()}
        targets = dict(zip(schema.targets, each, strict=True))
        return {"rows": len(scored.predicted), **means, "targets": targets}

    def _measure_label(self, scored: Scored, k: int) -> dict[str, Any]:
        if not (is_known := ~np.isnan(scored.actual[:, k])).any():
            return {"rows": 0} | dict.fromkeys(FIGURES)
        rows = replace(scored.rows.subset(is_known), targets=scored.rows.targets[:, [k]])
        chance = scored.predicted[is_known, k]
        return self._measure_classes(Scored(rows, np.column_stack([1 - chance, chance])))

    def _measure_classes(self, scored: Scored) -> dict[str, Any]:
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
        if targets.shape[1] > 1:
            return -np.log(np.maximum(targets * predicted + (1 - targets) * (1 - predicted), TINY))
        return -np.log(np.maximum(self.focus(predicted, targets)[0], TINY))

    def focus(self, predicted: NDArray[Any], targets: Matrix) -> tuple[NDArray[Any], Matrix]:
        """Only the probability of the right class counts."""
        if predicted.shape[-1] > targets.shape[1]:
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
