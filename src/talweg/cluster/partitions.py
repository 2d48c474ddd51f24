"""Dask collections as rows to train on, and as rows to predict for."""

import copy
import operator
import uuid
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from talweg.cluster import is_distributed
from talweg.data.columns import Column
from talweg.data.part import Part, read_part
from talweg.extras import require
from talweg.network.rows import LocalRows, Rows

LARGEST_PART = 2**25  # cells: a worker spills, moves and recomputes a part as a whole
_SHUFFLES = "diskshuffle-", "p2pshuffle-", "hashjoinp2p-"  # Their rows come in no fixed order.


def distribute(X: Any, y: Any, sample_weight: Any, classify: bool) -> Rows:
    """The rows in equal parts, one or more for each of the workers' threads.

    A step's cost then depends on the cluster, and not on how the user partitioned the table.
    """
    require("distributed", "dask")
    import dask.base
    from distributed import Client

    n_columns = _count_columns(X)
    client = getattr(dask.base.get_scheduler(collections=[X]), "__self__", None)
    given = {"X": X, "y": y, "sample_weight": sample_weight}
    if not isinstance(client, Client):  # a local scheduler would keep the rows in this process too
        X, y, sample_weight = load_together(*given.values())
        return LocalRows(read_part(X, y, sample_weight, classify))
    from talweg.cluster.workers import place

    futures = _compute_together(partial(client.get, sync=False), list(given.values()))
    table, *others = map(partial(_Blocks, client), given.values(), futures)
    n_rows = table.starts[-1]
    for name, other in zip(list(given)[1:], others, strict=True):
        if other.blocks and other.starts[-1] != n_rows:
            raise ValueError(f"X has {n_rows} rows, but {name} has {other.starts[-1]}.")
    threads = [worker for worker, count in sorted(client.nthreads().items()) for _ in range(count)]
    rounds = 1 + n_rows * n_columns // (LARGEST_PART * len(threads))
    homes = (threads * rounds)[: max(n_rows, 1)]
    bounds = pairwise(n_rows * k // len(homes) for k in range(len(homes) + 1))
    pieces = [
        (*(blocks.cut(first, end) for blocks in (table, *others)), classify, first)
        for first, end in bounds
    ]
    return place(client, _read_pieces, pieces, homes)


def load_together(*given: Any, apply: Any = None) -> list[Any]:
    """Bring the Dask collections among these into this process, with their rows still paired.

    The first comes as the results of `apply` for its blocks, if that is given.
    """
    import dask.base

    get = dask.base.get_scheduler(collections=list(filter(is_distributed, given))[:1])
    blocks = _compute_together(get, given, apply)
    return [_join(own) if own else values for values, own in zip(given, blocks, strict=True)]


def _compute_together(get: Any, given: Sequence[Any], apply: Any = None) -> list[list[Any]]:
    """The blocks of each Dask collection, from one graph in which a task that they share runs once.

    Dask's optimizer would give X and y a copy each of a sort or a random sample that they both
    come from, and the copies could put the rows in different orders.
    """
    graph: dict[Any, Any] = {}
    keys, shuffles = [], set()
    for values in given:
        tasks, own = _tasks(values) if is_distributed(values) else ({}, [])
        graph |= tasks
        keys.append(own)
        if hasattr(values, "rechunk"):
            names = (str(key[0]) for key in tasks if isinstance(key, tuple))
            shuffles.add(frozenset(name for name in names if name.startswith(_SHUFFLES)))
    if len(shuffles - {frozenset()}) > 1:
        raise ValueError(
            "These arrays were made one by one from a sorted, shuffled or merged Dask data frame, "
            "so Dask may order the rows of each differently. Give the frame's columns themselves, "
            "without .values or .to_dask_array(), or persist() the frame first."
        )
    if apply is not None:
        name = f"apply-{uuid.uuid4().hex}"
        graph |= {(name, k): (apply, key) for k, key in enumerate(keys[0])}
        keys[0] = [(name, k) for k in range(len(keys[0]))]
    return list(map(list, get(graph, keys)))


class _Blocks:
    """Rows in consecutive blocks: futures of a collection's partitions, or one local array."""

    def __init__(self, client: Any, values: Any, futures: list[Any]) -> None:
        self.client, self.values = client, values
        if is_distributed(values):
            self.blocks = futures
            lengths = client.gather(client.map(len, self.blocks))
        else:
            self.blocks = [values] if np.ndim(values) else []
            lengths = list(map(len, self.blocks))
        self.starts = [0, *accumulate(lengths)]

    def cut(self, first: int, end: int) -> Any:
        """A list of pieces that hold these rows. None or a number stands for all rows."""
        if not self.blocks:
            return self.values
        if not is_distributed(self.values):
            return [_slice(self.values, first, end)]
        pieces = []
        for k in range(bisect_right(self.starts, first) - 1, len(self.blocks)):
            block, start, stop = self.blocks[k], self.starts[k], self.starts[k + 1]
            if start >= end:
                break
            if start < first or stop > end:  # cut where it lies, so that only the piece travels
                block = self.client.submit(_slice, block, max(first - start, 0), end - start)
            pieces += [block] if stop > start else []
        return pieces or self.blocks[:1]


def _slice(block: Any, first: int, end: int) -> Any:
    return getattr(block, "iloc", block)[first:end]


def _read_pieces(X: Any, y: Any, sample_weight: Any, classify: bool, first_row: int) -> Part:
    return read_part(_join(X), _join(y), _join(sample_weight), classify, first_row)


def _join(pieces: Any) -> Any:
    if not isinstance(pieces, list):
        return pieces
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        from dask.dataframe.dispatch import concat  # it unites the levels of categorical columns
    else:
        from dask.array.core import concatenate_lookup

        concat = concatenate_lookup.dispatch(type(pieces[0]))  # keeps masks and sparse formats
    return concat(pieces)


def map_lazily(
    function: Callable[..., Any], estimator: Any, X: Any, columns: Sequence[Column], *args: Any
) -> Any:
    """`function(estimator, partition, *args)` as a Dask array, or as a tuple of them."""
    require("dask", "dask")
    import dask.array

    # A row of gaps gives the results' shapes, and refuses bad arguments now.
    sample = function(estimator, np.full((1, len(columns)), np.nan), *args)
    is_array = isinstance(X, dask.array.Array)
    estimator._matrix(np.empty((0, _count_columns(X))) if is_array or X.ndim < 2 else X._meta)
    graph, keys = _tasks(dask.optimize(X)[0] if is_array else X.optimize())
    name = f"predict-{uuid.uuid4().hex}"
    lengths = X.chunks[0] if is_array else (np.nan,) * len(keys)
    # The copy keeps a later fit from changing results that are not computed yet.
    graph[name] = (partial(partial, function, copy.copy(estimator)),)
    graph |= {(name, k): (operator.call, name, key, *args) for k, key in enumerate(keys)}

    def as_array(like: Any, item: int | slice) -> Any:
        label, corner = f"result-{uuid.uuid4().hex}", (0,) * (like.ndim - 1)
        picks = {(label, k, *corner): (operator.getitem, (name, k), item) for k in range(len(keys))}
        chunks = (lengths, *((size,) for size in like.shape[1:]))
        return dask.array.Array(graph | picks, label, chunks, meta=like[:0])

    if isinstance(sample, tuple):
        return tuple(as_array(like, item) for item, like in enumerate(sample))
    return as_array(sample, slice(None))


def _tasks(collection: Any) -> tuple[dict[Any, Any], list[Any]]:
    """A collection's graph, and the keys of its blocks of whole rows, in order."""
    from dask.core import flatten

    if not hasattr(collection, "rechunk"):
        collection = collection.expr.lower_completely()
    elif collection.npartitions > collection.numblocks[0]:
        collection = collection.rechunk({1: -1})
    return dict(collection.__dask_graph__()), list(flatten(collection.__dask_keys__()))


def _count_columns(X: Any) -> int:
    if getattr(X, "ndim", None) != 2:
        raise ValueError("X must be a Dask data frame, or a Dask array with rows and columns.")
    return len(X.columns) if hasattr(X, "columns") else X.shape[1]
