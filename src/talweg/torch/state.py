"""A module's parameters as the flat vector that solvers see, and the rest of its state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from talweg.optimize.objective import Indices, Vector


class Weights:
    """The parameters that are not frozen. One that is shared counts once."""

    def __init__(self, source: nn.Module | Iterable[Tensor]) -> None:
        # A layer may replace a parameter or its storage, so each is looked up whenever it is used.
        tables: list[dict] = (
            [layer._parameters for layer in source.modules()]
            if isinstance(source, nn.Module)
            else [dict(enumerate(source))]
        )
        places = {
            p: (table, name)
            for table in tables
            for name, p in table.items()
            if p is not None and p.requires_grad and p.numel()
        }
        self._places, tensors = list(places.values()), list(places)
        self._first = tensors
        if not tensors:
            raise ValueError("There is nothing to train: no parameter requires a gradient.")
        self.dtype, self.device = tensors[0].dtype, tensors[0].device
        for tensor in tensors:
            if not (tensor.is_floating_point() and tensor.is_leaf):
                raise TypeError("Parameters must be real, and not computed from other tensors.")
            if tensor.device != self.device:
                raise ValueError(f"Parameters are on both {self.device} and {tensor.device}.")
        self.epsilon = max(torch.finfo(p.dtype).eps for p in tensors)
        kind = self.device.type
        if self.dtype != torch.float64 and torch.is_autocast_enabled(kind):
            self.epsilon = max(self.epsilon, torch.finfo(torch.get_autocast_dtype(kind)).eps)
        self.shapes = [(len(p), p[0].numel()) if p.ndim else (1, 1) for p in tensors]
        self._flat = flatten(tensors).detach()
        self.size = len(self._flat)
        self._pieces = self.split(self._flat)

    @property
    def tensors(self) -> list[Tensor]:
        return [table[name] for table, name in self._places]

    @property
    def were_replaced(self) -> bool:
        return any(now is not first for now, first in zip(self.tensors, self._first, strict=True))

    def split(self, flat: Tensor) -> list[Tensor]:
        pieces = flat.split([p.numel() for p in self.tensors])
        return [piece.view(p.shape) for piece, p in zip(pieces, self.tensors, strict=True)]

    def read(self) -> Vector:
        return to_numpy(flatten(self.tensors))

    def write(self, x: Vector) -> None:
        self._flat.copy_(torch.from_numpy(x))  # This is the one transfer to the device.
        for parameter, values in zip(self.tensors, self._pieces, strict=True):
            parameter.data.copy_(values)
        torch.clear_autocast_cache()  # It would go on serving its copies of the old weights.

    def leaving_inputs(self, layer: nn.Module) -> Indices | None:
        """A row for each input of `layer`, with the positions of its weights, if they are known."""
        convolution = isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d) and layer.groups == 1
        if not (convolution or isinstance(layer, nn.Linear | nn.RNNBase | nn.RNNCellBase)):
            return None
        positions = dict(zip(self.tensors, self.split(torch.arange(self.size)), strict=True))
        matrices = [
            positions[p].transpose(0, 1).flatten(1)
            for name, p in layer.named_parameters()
            if name in ("weight", "weight_ih", "weight_ih_l0", "weight_ih_l0_reverse")
            and p in positions
        ]
        return torch.cat(matrices, 1).numpy() if matrices else None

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


def at_least_single(tensor: Tensor) -> Tensor:
    """Sums over rows overflow float16, and are lost in the rounding of bfloat16."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has a class for this. The CPU and Apple's GPUs say it in words."""
    return "out of memory" in str(error) or "DefaultCPUAllocator" in str(error)


def to_numpy(tensor: Tensor) -> Vector:
    return tensor.detach().cpu().double().numpy()


class Layers:
    """The modes and buffers of a module, which dropout and batch normalization depend on."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self._given = [(layer, layer.training) for layer in module.modules()]
        self._recurrent = [layer for layer in module.modules() if isinstance(layer, nn.RNNBase)]
        self._cudnn = torch.backends.cudnn.enabled

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Make the module a fixed function of its weights, and one that can be differentiated."""
        try:
            self.set_modes(as_given=False)
            with torch.enable_grad():
                yield
        finally:
            self.set_modes(as_given=True)
            if self._recurrent:
                torch.backends.cudnn.enabled = self._cudnn

    def set_modes(self, as_given: bool, one_row: bool = False) -> None:
        """Batch normalization cannot train on `one_row`, so it then uses its stored statistics."""
        for layer, given in self._given:  # Outer layers come first, since train() passes inward.
            training = given and as_given and not (one_row and isinstance(layer, _BatchNorm))
            if layer.training != training:
                layer.train(training)
        if self._recurrent:  # cuDNN's recurrent layers have no gradient in evaluation mode.
            torch.backends.cudnn.enabled = self._cudnn and all(r.training for r in self._recurrent)

    def first_to_mix_inputs(self, run: Callable[[], object]) -> nn.Module | None:
        """The first layer that `run` calls among those with a matrix, other than embeddings."""
        called: list[nn.Module] = []
        with ExitStack() as hooks:
            for layer, _ in self._given:
                has_matrix = any(p.ndim > 1 for p in layer.parameters(recurse=False))
                if has_matrix and not isinstance(layer, nn.Embedding | nn.EmbeddingBag):
                    hooks.enter_context(
                        layer.register_forward_pre_hook(lambda m, _: called.append(m))
                    )
            run()
        return next(iter(called), None)

    def copy_buffers(self) -> list[Tensor]:
        return [buffer.detach().clone() for buffer in self.module.buffers()]

    def set_buffers(self, copies: list[Tensor]) -> None:
        for buffer, copy in zip(self.module.buffers(), copies, strict=True):
            buffer.data.copy_(copy)
