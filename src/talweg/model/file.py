"""The model file: arrays and one JSON document in a safetensors container."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from talweg.atomic import replacing
from talweg.data.columns import Column
from talweg.data.schema import Schema
from talweg.limits import check_limit
from talweg.losses.link import Link
from talweg.losses.log_loss import LogLoss
from talweg.losses.registry import LOSSES
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.model.spread import Spread
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Shape

FORMAT_VERSION = 1
_STORED_LOSSES = {"two_classes": "logistic", "classes": "softmax"}
Arrays = dict[str, NDArray[Any]]


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model. If that fails, a file already at `path` stays as it was."""
    arrays: Arrays = {}
    document = {
        "format_version": FORMAT_VERSION,
        "columns": [column._asdict() for column in model.schema.columns],
        "named": model.schema.named,
        "targets": model.schema.targets,
        "classes": None
        if model.schema.classes is None
        else _describe_classes(model.schema.classes),
        "members": [
            _describe(m, f"member.{i}", arrays, model.loss.name)
            for i, m in enumerate(model.members)
        ],
        "noise": model.spread and _describe(model.spread.noise, "noise", arrays, "spread"),
        "summary": model.summary,
    }
    if model.spread:
        arrays |= {"spread.levels": model.spread.levels, "spread.scores": model.spread.scores}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    document["checksum"] = _checksum(document, arrays)
    data = safetensors.numpy.save(arrays, {"talweg": json.dumps(document)})
    check_limit("bytes in a model file", len(data))
    with replacing(path) as stream:
        stream.write(data)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model. A damaged, foreign or newer file raises ValueError."""
    with open(path, "rb"):  # for the system's own error, with the path in it
        check_limit("bytes in a model file", Path(path).stat().st_size)
    try:
        with safetensors.safe_open(path, "numpy") as container:
            document = json.loads(container.metadata()["talweg"])
            version = int(document["format_version"])
            if version <= FORMAT_VERSION:
                arrays = {name: container.get_tensor(name) for name in container.keys()}  # noqa: SIM118
                if document.pop("checksum") != _checksum(document, arrays):
                    raise ValueError("its checksum does not match")
                return _build(document, arrays)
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


def _describe_classes(classes: NDArray[Any]) -> dict[str, Any]:
    plain = all(isinstance(label, str | int | float) for label in classes.tolist())
    values = classes.tolist() if plain else classes.astype(str).tolist()
    return {"values": values, "dtype": "U" if classes.dtype.kind == "U" else str(classes.dtype)}


def _describe(member: Member, name: str, arrays: Arrays, loss: str) -> dict[str, Any]:
    net = member.architecture
    arrays[f"{name}.weights"], arrays[f"{name}.features"] = member.weights, net.features
    arrays[f"{name}.scaling"] = member.link.for_kernel[1]
    layout = {key: getattr(net, key) for key in ("hidden", "n_outputs", "activation")}
    layout["loss"] = _STORED_LOSSES.get(member.link.kind, loss)
    return {"architecture": layout, "log": member.link.has_logs, "share": member.share}


def _build(document: dict[str, Any], arrays: Arrays) -> Model:
    columns = [Column(**c | {"levels": tuple(c["levels"])}) for c in document["columns"]]
    targets, labels = document["targets"], document["classes"]
    classes = labels and np.array(labels["values"], labels["dtype"])
    width = len(targets if labels is None else classes)
    members = [
        _build_member(member, f"member.{i}", arrays, len(columns), width)
        for i, member in enumerate(document["members"])
    ]
    if not members:
        raise ValueError("it holds no network")
    spread = document["noise"] and Spread(
        _build_member(document["noise"], "noise", arrays, len(columns) + width, width),
        arrays["spread.levels"],
        arrays["spread.scores"],
    )
    schema = Schema(columns, document["named"], targets, classes)
    loss = LOSSES.get(document["members"][0]["architecture"]["loss"], LogLoss)()
    return Model(schema, loss, members, spread, document["summary"])


def _build_member(
    entry: dict[str, Any], name: str, arrays: Arrays, n_columns: int, width: int
) -> Member:
    weights, features, scaling = (
        arrays[f"{name}.{part}"] for part in ("weights", "features", "scaling")
    )
    layout = entry["architecture"]
    net = Architecture(features, layout["hidden"], layout["n_outputs"], layout["activation"])
    kind: Any = {loss: kind for kind, loss in _STORED_LOSSES.items()}.get(layout["loss"], "numbers")
    # Kernels do not check bounds, so every size that they rely on is checked here.
    if not (
        all(type(size) is int and size > 0 for size in net.sizes[1:])
        and weights.shape == (net.n_weights,)
        and weights.dtype in (np.float32, np.float64)
        and features.dtype == scaling.dtype == np.float64
        and features.shape[1:] == (FIELDS,)
        and np.isin(features[:, 0], np.arange(n_columns)).all()
        and np.isin(features[:, 1], list(Shape)).all()
        and scaling.shape == (2, net.n_outputs)
        and width == net.n_outputs + (kind == "two_classes")
    ):
        raise ValueError("its arrays do not fit its networks")
    link = Link(kind, scaling[0], scaling[1], np.full(net.n_outputs, bool(entry["log"])))
    return Member(net, weights, link, float(entry["share"]))
