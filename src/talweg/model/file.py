"""The model file: arrays and one JSON document in a safetensors container."""

import hashlib
import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from talweg.atomic import replacing
from talweg.data.columns import Column
from talweg.data.coverage import Coverage
from talweg.data.forms import Form
from talweg.data.schema import Schema
from talweg.limits import check_limit
from talweg.losses.link import Kind, Link
from talweg.losses.registry import LOSSES
from talweg.model.consistency import check_consistency
from talweg.model.derived import Contrast, Derived, Lookup
from talweg.model.doubt import Doubt
from talweg.model.labels import build_classes, describe_classes
from talweg.model.member import Member
from talweg.model.migration import from_version_1
from talweg.model.model import Model
from talweg.model.spread import Ignorance, Spread
from talweg.model.territory import Territory
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Shape

FORMAT_VERSION = 2
MOST_MARKED_RUNS = 500
Arrays = dict[str, NDArray[Any]]


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model. If that fails, a file already at `path` stays as it was."""
    store = _Store()
    document = {
        "format_version": FORMAT_VERSION,
        "columns": [column._asdict() for column in model.schema.columns],
        "named": model.schema.named,
        "targets": model.schema.targets,
        "classes": None if model.schema.classes is None else describe_classes(model.schema.classes),
        "loss": {"name": model.loss.name, "settings": asdict(model.loss)},
        "members": [_describe(member, store) for member in model.members],
        "spread": model.spread and _describe_spread(model.spread, store),
        "coverage": [list(map(store, each)) for each in _kept_coverage(model)],
        "form": model.form,
        "derived": _describe_derived(model.members, store),
        "smooth": model.smooth,
        "territory": model.territory and list(map(store, model.territory)),
        "summary": model.summary,
    }
    arrays = store.arrays
    try:
        _build(json.loads(json.dumps(document)), arrays)
    except ValueError as error:
        raise ValueError(
            f"This model would not open again, so it is not saved: {error}."
        ) from error
    document["checksum"] = _checksum(document, arrays)
    data = safetensors.numpy.save(arrays, {"talweg": json.dumps(document)})
    check_limit("bytes in a model file", len(data))
    with replacing(path) as stream:
        stream.write(data)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model. A damaged, foreign or newer file raises ValueError."""
    with open(path, "rb"):  # Opening it first gives the system's own error, with the path in it.
        check_limit("bytes in a model file", Path(path).stat().st_size)
    try:
        with safetensors.safe_open(path, "numpy") as container:
            document = json.loads(container.metadata()["talweg"])
            version = document["format_version"]
            if type(version) is not int or version < 1:
                raise ValueError(f"its format version is {version!r}")
            if version <= FORMAT_VERSION:
                arrays = {name: container.get_tensor(name) for name in container.keys()}  # noqa: SIM118
                if document.pop("checksum") != _checksum(document, arrays):
                    raise ValueError("its checksum does not match")
                return _build(
                    *(from_version_1(document, arrays) if version == 1 else (document, arrays))
                )
    except Exception as error:  # a file can be wrong in any way
        reason = f" ({error})" if type(error) is ValueError else ""
        raise ValueError(
            f"{path} is not a Talweg model, or it is cut off or damaged{reason}."
        ) from error
    raise ValueError(
        f"{path} has format version {version}, and this Talweg reads up to {FORMAT_VERSION}. "
        "Upgrade Talweg to open it."
    )


def _checksum(document: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(document).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _kept_coverage(model: Model) -> list[Coverage]:
    """Marks tell whether a row was in the data, so only a surrogate of few runs keeps them."""
    is_surrogate = model.schema.classes is None and model.summary.get("rows", 0) <= MOST_MARKED_RUNS
    return [
        each if is_surrogate else each._replace(marks=each.marks[:0]) for each in model.coverage
    ]


class _Store:
    """Names arrays. Equal ones are kept once, since the members of a model share much."""

    def __init__(self) -> None:
        self.arrays: Arrays = {}
        self._names: dict[Any, str] = {}

    def __call__(self, array: Any) -> str:
        array = np.ascontiguousarray(array)
        key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        name = self._names.setdefault(key, str(len(self._names)))
        self.arrays[name] = array
        return name


def _describe(member: Member, store: _Store) -> dict[str, Any]:
    net, link = member.architecture, member.link
    layers = net.layers(member.weights)
    return {
        "hidden": net.hidden,
        "activation": net.activation,
        "features": [store(net.features[:, :-1]), store(net.features[:, -1:])],
        "weights": [store(part) for layer in layers for part in (layer[:-1], layer[-1])],
        "link": link.kind,
        "scaling": store([*link.for_kernel[1], link.logs]),
        "share": member.share,
        "is_derived": member.derived is not None,
    }


def _describe_derived(members: list[Member], store: _Store) -> dict[str, Any] | None:
    """The members that read derived columns all read the same ones."""
    for derived in {member.derived for member in members if member.derived}:
        lookups = [
            (columns, store(keys), store(values)) for columns, keys, values in derived.lookups
        ]
        return {"contrasts": derived.contrasts, "lookups": lookups}
    return None


def _describe_spread(spread: Spread, store: _Store) -> dict[str, Any]:
    return {
        "noise": _describe(spread.noise, store),
        "arrays": [store(array) for array in (spread.levels, spread.scores, spread.floor)],
        "ignorance": spread.ignorance and list(map(store, spread.ignorance)),
        "doubt": spread.doubt
        and [_describe(spread.doubt.network, store), *map(store, spread.doubt[1:])],
    }


def _build(document: dict[str, Any], arrays: Arrays) -> Model:
    columns = [Column(**c | {"levels": tuple(c["levels"])}) for c in document["columns"]]
    labels = document["classes"]
    classes = None if labels is None else build_classes(labels)
    schema = Schema(columns, document["named"], document["targets"], classes)
    width = schema.n_outputs
    derived = document["derived"] and Derived(
        tuple(Contrast(*contrast) for contrast in document["derived"]["contrasts"]),
        tuple(Lookup(tuple(c), arrays[k], arrays[v]) for c, k, v in document["derived"]["lookups"]),
    )
    members = [
        _build_member(entry, arrays, len(columns), width, derived) for entry in document["members"]
    ]
    spread = None
    if entry := document["spread"]:
        noise = _build_member(entry["noise"], arrays, len(columns) + width, width)
        levels, scores, floor = (arrays[name] for name in entry["arrays"])
        ignorance = entry["ignorance"] and Ignorance(*(arrays[n] for n in entry["ignorance"]))
        if doubt := entry.get("doubt"):
            count = arrays[doubt[0]["scaling"]].shape[1]
            draws = _build_member(doubt[0], arrays, len(columns), count)
            doubt = Doubt(draws, *(arrays[name] for name in doubt[1:]))
        spread = Spread(noise, levels, scores, floor, ignorance, doubt)
    coverage = tuple(Coverage(*(arrays[n] for n in each)) for each in document.get("coverage", ()))
    form = Form(*entry) if (entry := document.get("form")) else None
    loss = LOSSES[document["loss"]["name"]](**document["loss"]["settings"])
    model = Model(schema, loss, members, spread, document["summary"], bool(document["smooth"]))
    if names := document.get("territory"):
        model = replace(model, territory=Territory(*(arrays[name] for name in names)))
    model = replace(model, coverage=coverage, form=form)
    check_consistency(model)
    return model


def _build_member(
    entry: dict[str, Any], arrays: Arrays, n_columns: int, width: int, derived: Any = None
) -> Member:
    derived = derived if entry["is_derived"] else None
    n_columns += derived.width if derived else 0
    features = np.hstack([arrays[name] for name in entry["features"]])
    parts = [arrays[name] for name in entry["weights"]]
    weights = np.concatenate([part.ravel() for part in parts])
    scaling = arrays[entry["scaling"]]
    offset, factor, low, high, logs = scaling
    link = Link(entry["link"], offset, factor, low, high, logs.astype(bool))
    net = Architecture(features, entry["hidden"], link.n_outputs, entry["activation"])
    layout = [shape for rows, units in net.shapes for shape in ((rows - 1, units), (units,))]
    # Kernels do not check bounds, so every size that they rely on is checked here.
    if not (
        all(type(size) is int and size > 0 for size in net.sizes[1:])
        and weights.shape == (net.n_weights,)
        and weights.dtype in (np.float32, np.float64)
        and all(part.dtype == weights.dtype for part in parts)
        and [part.shape for part in parts] in ([weights.shape], layout)
        and features.dtype == scaling.dtype == np.float64
        and features.shape[1:] == (FIELDS,)
        and np.isin(features[:, 0], np.arange(n_columns)).all()
        and np.isin(features[:, 1], list(Shape)).all()
        and scaling.ndim == 2
        and np.isin(logs, (0, 1)).all()
        and link.kind in get_args(Kind)
        and link.width == width
        and (link.kind != "two_classes" or link.n_outputs == 1)
    ):
        raise ValueError("its arrays do not fit its networks")
    return Member(net, weights, link, float(entry["share"]), derived)
