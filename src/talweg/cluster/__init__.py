"""Training and predicting on Dask clusters."""

from typing import Any


def is_distributed(X: Any) -> bool:
    """Whether it is a Dask array or frame. xarray has Dask's methods even for data in memory."""
    """xarray's arrays have Dask's methods too, but are read as any other array is."""
    return (
        type(X).__module__.startswith("dask")
        and hasattr(X, "__dask_graph__")
        and hasattr(type(X), "npartitions")
    )
