"""Whole networks on the processes of a joblib backend, such as loky or Dask."""

import io
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from talweg.compiled.threads import single_threaded_blas
from talweg.learners.design import Design
from talweg.network.rows import Shard
from talweg.optimize.method import Method
from talweg.training.options import Options


def has_process_backend() -> bool:
    """Whether `joblib.parallel_config` names one, and this is not already one of its jobs."""
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    if getattr(backend, "uses_threads", False) or backend.nesting_level:
        return False
    if "distributed" in sys.modules:  # Dask's backend does not count its nesting
        from distributed import get_worker

        with suppress(ValueError):
            return get_worker() is None
    return True


def train_on_backend(
    trainees: list[Any], n_jobs: int | None, progress: Callable[[float], None] | None
) -> None:
    """Train copies, and give each trainee its copy's state as soon as that is done."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, configured = get_active_backend()
    shared: list[list[Any]] = [[] for _ in trainees]
    jobs = [
        delayed(_train)(_pack(trainee, kept, collect=True), *kept)
        for trainee, kept in zip(trainees, shared, strict=True)
    ]
    order = "generator" if backend.supports_return_generator else "list"
    results = Parallel(n_jobs or configured or -1, return_as=order)(jobs)
    for position, packed in enumerate(results):
        vars(trainees[position]).update(vars(_unpack(packed, shared[position])))
        if progress is not None:
            progress((position + 1) / len(trainees))


def _train(packed: bytes, *shared: Any) -> bytes:
    kept = [np.asarray(item) if isinstance(item, np.memmap) else item for item in shared]
    with single_threaded_blas():
        return _pack(_unpack(packed, kept).train(), kept, collect=False)


def _pack(trainee: Any, shared: list[Any], collect: bool) -> bytes:
    """Pickle all but the objects in `shared`, to which `collect` adds rows and settings.

    As a job's own arguments, rows are sent once for all jobs. They never travel back.
    """
    positions = {id(item): position for position, item in enumerate(shared)}

    class Packer(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if collect and isinstance(item, Shard | Design | Method | Options):
                for constant in (*item.arrays, item.index) if isinstance(item, Shard) else [item]:
                    if positions.setdefault(id(constant), len(shared)) == len(shared):
                        shared.append(constant)
            return positions.get(id(item))

    Packer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(trainee)
    return file.getvalue()


def _unpack(packed: bytes, shared: list[Any]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return shared[position]

    return Unpacker(io.BytesIO(packed)).load()
