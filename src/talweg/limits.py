"""What Talweg refuses to attempt, and how much of the machine this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_MEMORY_FILES = ("memory.max", "memory.current"), ("memory.limit_in_bytes", "memory.usage_in_bytes")
_CACHED = "active_file", "inactive_file"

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
    # Asking takes longer than a small fit.
    if n_bytes > 1e8 and n_bytes > (free := free_memory()):
        raise MemoryError(
            f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory; {free / 1e9:,.1f} are free."
        )


def free_memory() -> int:
    """The bytes that the machine, the container and `ulimit` all leave for this process."""
    import psutil

    process, amounts = psutil.Process(), [psutil.virtual_memory().available]
    if psutil.LINUX:
        used = process.memory_info()
        for kind, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                amounts.append(limit - size)
    for files in _MEMORY_FILES:
        for limit, usage, *words in _read_control_groups("memory", *files, "memory.stat"):
            # The usage includes cached files, which the system drops when it needs the room.
            sizes = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            cached = sum(sizes.get(f"total_{kind}", sizes.get(kind, 0)) for kind in _CACHED)
            if limit.isdigit():
                amounts.append(int(limit) - int(usage) + cached)
    return max(0, min(amounts))


def allowed_cores() -> int:
    """The cores that this process may run on now."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The allowed cores, or as many as the container's quota of time pays for."""
    counts = [allowed_cores()]
    for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
        for quota, period in _read_control_groups("cpu", *files):
            if quota.isdigit():
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def _read_control_groups(controller: str, *files: str) -> Iterator[list[str]]:
    """The words in `files`, for each of Linux's control groups that holds this process.

    A limit may be on any group above ours, and a container sees its own group as the root.
    """
    lines = []
    with suppress(OSError):
        lines = _MEMBERSHIP.read_text(errors="replace").splitlines()
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            # Version 2 has one tree for all controllers, and names none.
            root = _CONTROL_GROUPS / controller if controllers else _CONTROL_GROUPS
            group = PurePosixPath(path.lstrip("/"))
            for folder in group, *group.parents:
                with suppress(OSError):
                    yield " ".join((root / folder / file).read_text() for file in files).split()
