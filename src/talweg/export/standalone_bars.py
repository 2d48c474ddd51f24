"""The error bars of an exported model."""

from typing import Any

import numpy as np

from talweg.export.standalone import CHUNK_ROWS, Predictor
from talweg.model.doubt import Doubt
from talweg.model.spread import Ignorance, Spread


class Network:
    """A committee of one, which reads a table of numbers."""

    def __init__(self, committee: Any, z_limit: float) -> None:
        self.predictor = Predictor([], False, None, committee, z_limit)

    def predict(self, table: Any) -> Any:
        return next(self.predictor.terms(table.T))[1]


class ErrorBars:
    def __init__(self, model: Predictor, noise: Any, curve: Any, gaps: Any, doubt: Any) -> None:
        def network(committee: Any) -> Any:
            return Network(committee, model.z_limit)

        self.model, (levels, scores, floor) = model, curve
        ignorance, doubt = gaps and Ignorance(*gaps), doubt and Doubt(network(doubt[0]), *doubt[1:])
        self.spread = Spread(network(noise), levels, scores, floor, ignorance, doubt)

    def predict_std(self, X: Any) -> Any:
        """The standard deviation of each prediction's error."""
        _, known, unknown = self._moments(X)
        return _flattened(np.sqrt(known + unknown))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Low and high bounds that hold the share `coverage` of new targets."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        moments, levels = self._moments(X), ((1 - coverage) / 2, (1 + coverage) / 2)
        return tuple(_flattened(self.spread.quantile(level, *moments)) for level in levels)

    def _moments(self, X: Any) -> Any:
        """The predictions, and the two variances that `Spread` gives for them."""
        lines, parts = self.model.table(X), []
        for first in range(0, max(lines.shape[1], 1), CHUNK_ROWS):
            chunk = np.array(lines[:, first : first + CHUNK_ROWS], np.float64)
            terms = list(self.model.terms(chunk))
            mean: Any = sum(share * values for share, values in terms)
            variance: Any = sum(share * (values - mean) ** 2 for share, values in terms)
            parts.append([mean, *self.spread.variances(chunk.T, mean, variance)])
        return np.concatenate(parts, axis=1)


def _flattened(values: Any) -> Any:
    return values[:, 0] if values.shape[1] == 1 else values
