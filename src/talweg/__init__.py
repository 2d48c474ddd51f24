"""Feedforward neural networks with no learning rate to pick."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, since scikit-learn and Numba take over a second.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "torch"]  # `import *` must work without PyTorch.
