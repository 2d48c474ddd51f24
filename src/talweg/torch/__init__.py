"""Talweg's solvers for any PyTorch module, on the device that it is on."""

from talweg.extras import require

require("torch", "torch")

from talweg.torch.fitting import fit, minimize  # noqa: E402

__all__ = ["fit", "minimize"]
