"""Everything that decides how one network is trained, apart from its rows and its seed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from talweg.data.examples import Examples, gather
from talweg.data.moments import Moments
from talweg.limits import check_limit, check_memory
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.kernels.noise import Noise
from talweg.network.rows import Shard
from talweg.optimize.method import Method
from talweg.optimize.objective import Matrix
from talweg.optimize.stopping import Stopping
from talweg.training.options import Options

HUBER_MARGIN = 0.1  # of the target's robust spread


@dataclass(frozen=True)
class Design:
    architecture: Architecture
    scaling: Matrix  # of the targets, as in `Member`
    method: Method
    stopping: Stopping
    alpha: float | str = 0.0
    log: bool = False
    noise: Noise | None = None
    encoding: str = "standardized"  # in words

    def member(self, weights: Any) -> Member:
        return Member(self.architecture, weights, self.scaling, self.log)

    def describe(self) -> dict[str, Any]:
        net = self.architecture
        return {
            "solver": self.method.name,
            "hidden_layer_sizes": [int(size) for size in net.hidden],
            "activation": net.activation,
            "encoding": self.encoding,
            "log_target": self.log,
            "alpha": self.alpha if isinstance(self.alpha, str) else float(self.alpha),
        }


def build_architecture(
    examples: Examples,
    options: Options,
    features: Matrix,
    hidden: tuple[int, ...],
    activation: str,
) -> Architecture:
    """A network for these targets. The user's sizes and activation overrule the given ones."""
    classes = examples.schema.classes
    if classes is None:
        n_outputs, loss = len(examples.schema.targets), options.loss or "squared_error"
    else:
        n_outputs, loss = (1, "logistic") if len(classes) == 2 else (len(classes), "softmax")
    margin = HUBER_MARGIN if loss == "huber" else 0.0
    hidden = hidden if options.hidden is None else options.hidden
    net = Architecture(
        features,
        [int(n) for n in hidden],
        n_outputs,
        options.activation or activation,
        loss,
        margin,
    )
    check_limit("weights", net.n_weights)
    check_memory(
        200.0 * net.n_weights + 8.0 * net.scratch_size, f"Training {net.n_weights:,} weights"
    )
    return net


def target_scaling(examples: Examples, options: Options, log: bool = False) -> Matrix:
    """The center and spread of each target. For Huber's loss, outliers have no say in them."""
    if (classes := examples.schema.classes) is not None:
        return np.repeat([[0.0], [1.0]], 1 if len(classes) == 2 else len(classes), axis=1)
    moments = examples.rows.add_up(_log_moments) if log else examples.targets
    if options.loss == "huber":
        targets = gather(examples.rows, 100_000).targets
        low, middle, high = np.quantile(
            np.log(targets) if log else targets, [0.16, 0.5, 0.84], axis=0
        )
        return np.array([middle, np.where(high > low, (high - low) / 2, moments.std)])
    # A constant target is then predicted exactly, whatever the network gives.
    return np.array([moments.mean, np.where(moments.low < moments.high, moments.std, 0)])


def scale_targets(shard: Shard, scaling: Matrix, log: bool) -> Shard:
    targets = shard.targets
    if log:
        targets = np.log(np.maximum(targets, np.finfo(float).tiny))
    return replace(shard, targets=(targets - scaling[0]) / np.where(scaling[1], scaling[1], 1))


def _log_moments(shard: Shard) -> Moments:
    return Moments.of(scale_targets(shard, np.array([[0], [1]]), True).targets, shard.index)
