"""A module's parameters as the flat vector that solvers see, and the rest of its state."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from talweg.optimize.objective import Vector


class Weights:
    """The parameters that are not frozen. One that is shared counts once."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.tensors = [p for p in dict.fromkeys(parameters) if p.requires_grad and p.numel()]
        if not self.tensors:
            raise ValueError("There is nothing to train: no parameter requires a gradient.")
        self.dtype, self.device = self.tensors[0].dtype, self.tensors[0].device
        for tensor in self.tensors:
            if not (tensor.is_floating_point() and tensor.is_leaf):
                raise TypeError("Parameters must be real, and not computed from other tensors.")
            if tensor.device != self.device:
                raise ValueError(f"Parameters are on both {self.device} and {tensor.device}.")
        self.epsilon = max(torch.finfo(p.dtype).eps for p in self.tensors)
        self.shapes = [(len(p), p[0].numel()) if p.ndim else (1, 1) for p in self.tensors]
        self._flat = flatten(self.tensors).detach()
        self.size = len(self._flat)
        self._pairs = list(zip([p.data for p in self.tensors], self.split(self._flat), strict=True))

    def split(self, flat: Tensor) -> list[Tensor]:
        pieces = flat.split([p.numel() for p in self.tensors])
        return [piece.view(p.shape) for piece, p in zip(pieces, self.tensors, strict=True)]

    def read(self) -> Vector:
        return to_numpy(flatten(self.tensors))

    def write(self, x: Vector) -> None:
        self._flat.copy_(torch.from_numpy(x))  # one transfer to the device
        for parameter, values in self._pairs:
            parameter.copy_(values)

    def gradient(
        self, output: Tensor, along: Tensor | None = None, keep: bool = False, nested: bool = False
    ) -> Tensor:
        """A flat vector-Jacobian product, which can be differentiated again if `nested`."""
        if not output.requires_grad:
            raise ValueError("The loss does not depend on the parameters. Was it detached?")
        parts = torch.autograd.grad(
            output, self.tensors, along, keep or nested, nested, materialize_grads=True
        )
        return flatten([part.to_dense() if part.is_sparse else part for part in parts])


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def to_numpy(tensor: Tensor) -> Vector:
    return tensor.detach().cpu().double().numpy()


class Layers:
    """The modes and buffers of a module, which dropout and batch normalization depend on."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self._given = [(layer, layer.training) for layer in module.modules()]

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Make the module a fixed function of its weights, and one that can be differentiated."""
        recurrent = any(isinstance(layer, nn.RNNBase) for layer, _ in self._given)
        self.module.eval()
        try:
            # cuDNN's recurrent layers have no gradient in this mode.
            cudnn = torch.backends.cudnn.flags(False) if recurrent else nullcontext()
            with cudnn, torch.enable_grad():
                yield
        finally:
            self.set_modes(as_given=True)

    def set_modes(self, as_given: bool) -> None:
        for layer, training in self._given:  # outer layers first, since train() passes inward
            if layer.training != (training and as_given):
                layer.train(training and as_given)

    def copy_buffers(self) -> list[Tensor]:
        return [buffer.detach().clone() for buffer in self.module.buffers()]

    def set_buffers(self, copies: list[Tensor]) -> None:
        for buffer, copy in zip(self.module.buffers(), copies, strict=True):
            buffer.data.copy_(copy)
