"""Rows that stay on the workers of a Dask cluster.

Every part is the result of a task, so the scheduler rebuilds it if its worker dies.
"""

import pickle
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import cloudpickle
from dask.sizeof import sizeof

from talweg.compiled.threads import raise_if_cancelled, single_threaded_blas
from talweg.network.rows import Rows, Shard, add

FAN_IN = 8  # the most results that one process adds up

Call = bytes  # a pickled function and its arguments after the part; opaque to the scheduler


class _Resident:
    """A part on its worker, with the subsets that were made of it.

    As tasks of their own, subsets would be counted, spilled and moved with a copy of the table.
    """

    def __init__(self, part: Any) -> None:
        self.views: dict[tuple[Call, ...], Any] = {(): part}

    def view(self, maps: tuple[Call, ...]) -> Any:
        if maps not in self.views:
            self.views[maps] = _apply(self, maps[:-1], maps[-1])
        return self.views[maps]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Resident, (self.view(()),)

    def __sizeof__(self) -> int:
        """What the scheduler weighs before it moves a task away from its data."""
        part = self.view(())
        if isinstance(part, Shard):
            return sizeof([*part.arrays, part.index])
        return 8 * part.table.shape[0] * part.table.shape[1] + sizeof(part.y)


@dataclass(frozen=True)
class ClusterRows:
    """Futures of parts, seen through `maps`. The workers free them when the last view is gone."""

    client: Any
    parts: list[Any]
    maps: tuple[Call, ...] = ()

    def map(self, function: Callable[..., Any], *args: Any) -> "ClusterRows":
        return replace(self, maps=(*self.maps, cloudpickle.dumps((function, args))))

    def add_up(self, function: Callable[..., Any], *args: Any) -> Any:
        raise_if_cancelled()
        sums = self._submit(_apply, function, args)
        try:
            while len(sums) > FAN_IN:
                groups = [sums[k : k + FAN_IN] for k in range(0, len(sums), FAN_IN)]
                sums = self.client.map(_total, groups, pure=False)
            return _total(self.client.gather(sums))
        finally:
            del sums[:]  # Otherwise a traceback would keep the tasks running after Ctrl-C.

    def _submit(self, task: Any, function: Callable[..., Any], args: Any) -> list[Any]:
        task = partial(task, maps=self.maps, call=cloudpickle.dumps((function, args)))
        name = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        return self.client.map(task, self.parts, key=[(name, k) for k in range(len(self.parts))])


class _UnconvertedRows(ClusterRows):
    """The user's rows. Their conversion takes their place, so that they can be freed."""

    def map(self, function: Callable[..., Any], *args: Any) -> ClusterRows:
        return ClusterRows(self.client, self._submit(_convert, function, args))


def place(
    client: Any, read: Callable[..., Any], arguments: Sequence[Any], homes: Sequence[str]
) -> Rows:
    """A part `read(*args)` for each of `arguments`, on its home worker while that one lives."""
    parts = [
        client.submit(_read, read, *args, workers=[home], allow_other_workers=True, pure=False)
        for args, home in zip(arguments, homes, strict=True)
    ]
    return _UnconvertedRows(client, parts)


def _read(read: Callable[..., Any], *args: Any) -> _Resident:
    return _Resident(read(*args))


def _convert(resident: _Resident, maps: tuple[Call, ...], call: Call) -> _Resident:
    return _Resident(_apply(resident, maps, call))


def _apply(resident: _Resident, maps: tuple[Call, ...], call: Call) -> Any:
    function, args = pickle.loads(call)
    with single_threaded_blas():
        return function(resident.view(maps), *args)


def _total(results: list[Any]) -> Any:
    return reduce(add, results)
