"""What Talweg refuses to attempt."""

LIMITS = {
    "rows": 2**31 - 1,
    "columns": 100_000,
    "classes": 10_000,
    "weights": 100_000_000,
    "bytes in a model file": 2**31 - 1,
}


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise ValueError(f"{count:,} {what} are more than Talweg's limit of {LIMITS[what]:,}.")


def check_memory(n_bytes: float, purpose: str) -> None:
    """Raise MemoryError now, rather than have the system end the process later."""
    if n_bytes > 1e8:  # asking takes longer than a small fit
        import psutil

        if n_bytes > (free := psutil.virtual_memory().available):
            raise MemoryError(
                f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory; {free / 1e9:,.1f} are free."
            )
