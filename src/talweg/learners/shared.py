"""Several networks that share their matrices, and stop together by the loss of their mean.

This is TabM-mini (Gorishniy et al. 2025). Departures: SOAP takes the place of AdamW, and dropout
multiplies a unit by a normal factor where the paper sets it to zero.
"""

from dataclasses import dataclass
from math import inf

from talweg.learners.mini_batch import MiniBatch
from talweg.network.architecture import Architecture
from talweg.network.sharing import Sharing


@dataclass(frozen=True)
class Shared(MiniBatch):
    copies: int = 8

    checkpoints = 12  # Each costs a pass of every network.

    def cost(self, n_rows: int) -> float:
        options = self.setup.options
        is_set = options.alpha is not None or options.batch_size is not None
        return (
            inf if is_set or options.hidden == () or not len(self.setup.encoding.features) else 0.0
        )

    def sharing(self, net: Architecture) -> Sharing:
        return Sharing(net, self.copies)

    def batch_size(self, n_rows: int) -> int:
        """For each network."""
        return 64 if n_rows < 20_000 else 128
