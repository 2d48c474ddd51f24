"""A design is everything that decides how one network is trained, apart from its rows and seed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from talweg.learners.derivation import Derivation
from talweg.learners.encoding import Encoding
from talweg.learners.options import Options
from talweg.limits import check_limit, check_memory
from talweg.losses.loss import Head
from talweg.model.derived import Derived
from talweg.model.member import Member
from talweg.model.summary import Description
from talweg.network.architecture import Architecture
from talweg.network.kernels.jitter import Jitter
from talweg.network.sharing import Sharing
from talweg.optimize.method import Method
from talweg.optimize.stopping import Stopping


@dataclass(frozen=True)
class Design:
    architecture: Architecture
    head: Head
    method: Method
    stopping: Stopping
    dtype: Any
    alpha: float | str = 0.0
    stops_early: bool = True  # or else held-out rows only watch
    jitter: Jitter | None = None
    encoding: str = "standardized"  # in words
    sharing: Sharing | None = None  # for several networks that share their matrices
    derivation: Derivation | None = None  # to be fitted to the training rows
    derived: Derived | None = None  # or else derived columns that stay as they are

    def members(self, weights: NDArray[Any]) -> list[Member]:
        weights, sharing = weights.astype(self.dtype), self.sharing
        networks = [(self.architecture, weights)]
        if sharing is not None:
            networks = [sharing.unfold(weights, k) for k in range(sharing.copies)]
        return [Member(*net, self.head.link, 1 / len(networks), self.derived) for net in networks]

    def describe(self) -> Description:
        return {
            "solver": self.method.name,
            "hidden_layer_sizes": [int(size) for size in self.architecture.hidden],
            "activation": self.architecture.activation,
            "encoding": self.encoding,
            "log_target": self.head.link.has_logs,
            "alpha": self.alpha if isinstance(self.alpha, str) else float(self.alpha),
        }


class Setup(NamedTuple):
    """The user's settings, and the two ends of a network."""

    options: Options
    encoding: Encoding
    head: Head

    def network(self, hidden: tuple[int, ...], activation: str) -> Architecture:
        """The user's sizes and activation overrule the given ones."""
        options, n_outputs = self.options, self.head.link.n_outputs
        sizes = [int(n) for n in (hidden if options.hidden is None else options.hidden)]
        net = Architecture(
            self.encoding.features, sizes, n_outputs, options.activation or activation
        )
        check_limit("weights", net.n_weights)
        n_bytes = 200.0 * net.n_weights + 8.0 * net.scratch_size
        check_memory(n_bytes, f"Training {net.n_weights:,} weights")
        return net

    def design(
        self, net: Architecture, method: Method, stopping: Stopping, alpha: float | str
    ) -> Design:
        dtype, stops_early = self.options.dtype, self.options.early_stopping is not False
        return Design(
            net,
            self.head,
            method,
            stopping,
            dtype,
            alpha,
            stops_early,
            None,
            self.encoding.name,
            None,
            self.encoding.derivation,
        )

    def at_most(self, iterations: int) -> int:
        limit = self.options.max_iter
        return iterations if limit is None else min(iterations, limit)
