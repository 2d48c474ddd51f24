"""A module's loss on rows of inputs and targets, as terms."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, func, nn

from talweg.torch.closures import TERMS_FOR_A_JACOBIAN, recorded_jacobian
from talweg.torch.losses import choose_loss
from talweg.torch.objective import chunks
from talweg.torch.state import Weights, at_least_single, is_out_of_memory

# A CPU is fastest on chunks that stay in its cache. Other devices get this many times more.
DEVICE_FACTOR = 32
MOST_ROWS = 8192
MOST_NUMBERS = 2**20  # in a chunk of inputs, or of the Jacobian


class Supervised:
    """The rows go to the module's device once, here. The module must be in evaluation mode."""

    def __init__(
        self, module: nn.Module, X: Any, y: Any, loss: str | None, chunk_size: int | None
    ) -> None:
        like = next(module.parameters(), torch.empty(0))
        self.module, self.factor = module, 1 if like.is_cpu else DEVICE_FACTOR
        self.inputs = [_upload("X", part, like) for part in (X if type(X) is tuple else [X])]
        targets = _upload("y", y, at_least_single(like))
        self.count = len(targets)
        for part in self.inputs:
            if len(part) != self.count:
                raise ValueError(f"X has {len(part)} rows, but y has {self.count}.")
        sample = self._outputs(slice(2))
        if not (isinstance(sample, Tensor) and sample.shape[:1] == targets[:2].shape[:1]):
            raise TypeError("The module must return one tensor, with a row for each row of X.")
        self.kind, self.targets = choose_loss(loss, targets, at_least_single(sample))
        self.row_shape, self.n_outputs, self.can_vmap = sample.shape[1:], sample[0].numel(), True
        width = sum(part[0].numel() for part in self.inputs)
        self.chunk_size = chunk_size or self.factor * max(16, min(MOST_ROWS, MOST_NUMBERS // width))

    def loss(self, chosen: slice | Tensor) -> Tensor:
        targets = self.targets[chosen]
        outputs = at_least_single(self._outputs(chosen))
        # A module that ends in squeeze() drops the axis of a single row.
        return self.kind.total(outputs if len(targets) > 1 else self._as_row(outputs), targets)

    def jacobians(self, weights: Weights) -> Iterator[Tensor]:
        fitting = max(MOST_NUMBERS // weights.size, 512) * self.factor // self.n_outputs
        for rows in chunks(self.count, max(1, min(self.chunk_size, fitting))):
            if self.can_vmap and not weights.were_replaced:  # New parameters would escape jacrev.
                try:
                    yield self._row_by_row(rows, weights)
                    continue
                except RuntimeError as error:
                    if is_out_of_memory(error):
                        raise
                    # vmap refuses recurrent layers, branches on values and calls of autograd.
                    self.can_vmap = False
            for few in torch.arange(rows.start, rows.stop).split(TERMS_FOR_A_JACOBIAN):
                outputs = self._outputs(few).reshape(len(few), *self.row_shape)
                yield recorded_jacobian(self.kind.whiten(outputs).reshape(-1), weights)

    def _row_by_row(self, rows: slice, weights: Weights) -> Tensor:
        # Each place that holds a parameter is named once. Left to tie the weights itself,
        # functional_call does not restore those of a layer that the module holds twice.
        positions = {parameter: k for k, parameter in enumerate(weights.tensors)}
        places = {
            name: positions[parameter]
            for prefix, layer in self.module.named_modules()
            for name, parameter in layer.named_parameters(prefix, False, remove_duplicate=False)
            if parameter in positions
        }

        def whitened(tensors: list[Tensor], *row: Tensor) -> Tensor:
            named, batch = {name: tensors[k] for name, k in places.items()}, [x[None] for x in row]
            outputs = func.functional_call(self.module, named, tuple(batch), tie_weights=False)
            return self.kind.whiten(self._as_row(outputs)).reshape(-1)

        tensors, inputs = [p.detach() for p in weights.tensors], [x[rows] for x in self.inputs]
        with torch.no_grad():
            blocks = func.vmap(lambda *row: func.jacrev(whitened)(tensors, *row))(*inputs)
        height = (rows.stop - rows.start) * self.n_outputs
        return torch.cat([block.reshape(height, -1) for block in blocks], 1)

    def _outputs(self, chosen: slice | Tensor) -> Tensor:
        return self.module(*(part[chosen] for part in self.inputs))

    def _as_row(self, outputs: Tensor) -> Tensor:
        return outputs.reshape(1, *self.row_shape)


def _upload(name: str, values: Any, like: Tensor) -> Tensor:
    """Real numbers take the parameters' precision. Integers stay, as labels or for embeddings."""
    if not isinstance(values, Tensor):
        if (array := np.array(values, order="C")).dtype.kind not in "fiubc":
            raise TypeError(f"{name} must be numbers, not {array.dtype}.")
        values = torch.from_numpy(array)
    if not (values.ndim and values.numel()):
        raise ValueError(f"{name} must have rows, but its shape is {tuple(values.shape)}.")
    return values.detach().to(like.device, like.dtype if values.is_floating_point() else None)
