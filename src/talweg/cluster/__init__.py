"""Training and predicting on Dask clusters."""

from typing import Any


def is_distributed(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")
