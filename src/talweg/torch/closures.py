"""A user's closure as terms, and the Jacobian of any tensor that autograd has recorded."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from talweg.torch.objective import chunks
from talweg.torch.state import Weights, at_least_single, flatten, is_out_of_memory

# A row of the Jacobian costs a pass over all terms of its chunk, so chunks are short.
TERMS_FOR_A_JACOBIAN = 32
RESIDUALS_AT_ONCE = 2**14  # times the directions that go through the graph together


class Closure:
    """Without `n_terms`, the closure is a single term and takes no argument."""

    def __init__(
        self, function: Callable[..., Any], n_terms: int | None, chunk_size: int | None, device: Any
    ) -> None:
        self.function, self.count = function, n_terms or 1
        self.chunk_size = chunk_size or self.count
        self.numbers = None if n_terms is None else torch.arange(n_terms, device=device)

    def loss(self, chosen: slice | Tensor) -> Tensor:
        result = at_least_single(self._call(chosen))
        if result.ndim:
            return result.square().sum() / 2
        return result if self.numbers is None else result * len(self.numbers[chosen])

    def jacobians(self, weights: Weights) -> Iterator[Tensor]:
        for chosen in chunks(self.count, min(self.chunk_size, TERMS_FOR_A_JACOBIAN)):
            if not (residuals := self._call(chosen)).ndim:
                raise TypeError(
                    "Levenberg-Marquardt needs the closure to return its residuals, not one loss."
                )
            yield recorded_jacobian(residuals, weights)

    def _call(self, chosen: slice | Tensor) -> Tensor:
        result = self.function() if self.numbers is None else self.function(self.numbers[chosen])
        parts = result if isinstance(result, tuple | list) else [result]
        if not (
            parts and all(isinstance(part, Tensor) and not part.is_complex() for part in parts)
        ):
            raise TypeError(f"The closure must return one or more real tensors, not {result!r}.")
        return result if isinstance(result, Tensor) and not result.ndim else flatten(parts)


def recorded_jacobian(residuals: Tensor, weights: Weights) -> Tensor:
    """By rows or by columns, whichever are fewer.

    torch.func cannot transform a function that calls autograd itself, but it can batch passes
    through the graph that such a function has left.
    """
    if len(residuals) <= weights.size:
        return _apply_to_identity(
            lambda row: weights.gradient(residuals, row, keep=True), residuals, len(residuals)
        )
    # Jᵀu is linear in u, and its derivative by u along a weight is that weight's column.
    u = torch.zeros_like(residuals, requires_grad=True)
    pulled = weights.gradient(residuals, u, nested=True)
    return _apply_to_identity(
        lambda column: torch.autograd.grad(pulled, u, column, retain_graph=True)[0], pulled, len(u)
    ).T


def _apply_to_identity(product: Callable[[Tensor], Tensor], like: Tensor, cost: int) -> Tensor:
    positions, results = torch.arange(len(like), device=like.device), []
    for some in positions.split(max(1, RESIDUALS_AT_ONCE * (1 if like.is_cpu else 32) // cost)):
        directions = (some[:, None] == positions).to(like.dtype)
        try:
            results.append(torch.func.vmap(product)(directions))
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            # Some backward passes cannot be batched, such as sparse ones.
            results.append(torch.stack([product(direction) for direction in directions]))
    return torch.cat(results)
