"""Losses of a module's outputs, summed over rows."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from talweg.optimize.method import check_choice


class Loss(NamedTuple):
    """`whiten` is Lᵀz for outputs z, where the constant LLᵀ is the loss's Hessian by z."""

    name: str
    total: Callable[[Tensor, Tensor], Tensor]
    whiten: Callable[[Tensor], Tensor]


def _whiten_logits(z: Tensor) -> Tensor:
    return z * (z.sigmoid() * (-z).sigmoid()).sqrt().detach()


def _whiten_scores(z: Tensor) -> Tensor:
    p = z.detach().softmax(1)
    return p.sqrt() * (z - (p * z).sum(1, keepdim=True))


SQUARED = Loss(
    "squared_error", lambda z, y: functional.mse_loss(z, y, reduction="sum") / 2, lambda z: z
)
LOGISTIC = Loss(
    "log_loss",
    lambda z, y: functional.binary_cross_entropy_with_logits(z, y, reduction="sum"),
    _whiten_logits,
)
SOFTMAX = Loss(
    "log_loss", lambda z, y: functional.cross_entropy(z, y, reduction="sum"), _whiten_scores
)


def choose_loss(name: str | None, y: Tensor, output: Tensor) -> tuple[Loss, Tensor]:
    """The loss for these targets and a sample of outputs, and the targets in the form it takes."""
    if name is not None:
        check_choice("loss", name, ("squared_error", "log_loss"))
    if y.is_complex() or not y.isfinite().all():
        raise ValueError("y must be real, and neither missing (NaN) nor infinite.")
    shape, given = tuple(output.shape[1:]), tuple(y.shape[1:])
    if _squeezed(given) == _squeezed(shape):  # so a column is never broadcast against a row
        logistic = name == "log_loss" or (name is None and y.dtype == torch.bool)
        y = y.reshape(len(y), *shape).to(output.dtype)
        if logistic and not ((y >= 0) & (y <= 1)).all():
            raise ValueError("With an output for each target, 'log_loss' needs y from 0 to 1.")
        return LOGISTIC if logistic else SQUARED, y
    labels = name == "log_loss" or (name is None and not y.is_floating_point())
    if not (labels and shape and _squeezed(given) == _squeezed(shape[1:])):
        raise ValueError(
            f"For each row the module returns the shape {shape}, but y has the shape {given}. "
            "Class labels must be integers."
        )
    if not ((y == y.long()) & (y >= 0) & (y < shape[0])).all():
        raise ValueError(f"The module has {shape[0]} outputs: labels must be 0 to {shape[0] - 1}.")
    return SOFTMAX, y.reshape(len(y), *shape[1:]).long()


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
