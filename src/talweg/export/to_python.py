"""A model as a Python module: the source of `standalone`, followed by the model's data."""

import base64
import re
from importlib import resources
from typing import Any

import numpy as np

from talweg.export.committee import is_multilabel, plain_labels, to_committee
from talweg.model.model import Model
from talweg.network.features import Z_LIMIT


def to_python(model: Model) -> str:
    columns = [
        {"name": c.name, "kind": c.kind, "levels": c.levels, "used": bool(c.used)}
        | ({"zoned": c.zoned, "day_first": c.day_first} if c.kind == "date" else {})
        for c in model.schema.columns
    ]
    labels = None if model.schema.classes is None else plain_labels(model.schema.classes)
    named, committee = model.schema.named, to_committee(model)
    matrices = {id(matrix): f"MATRICES[{k}]" for k, matrix in enumerate(committee.matrices)}
    lines = [
        _program(),
        "",
        f"COLUMNS = {_source(columns)}",
        f"TARGETS = {_source(model.schema.targets)}",
        "CLASSES = None"
        if labels is None
        else f"CLASSES = np.array({_source(labels.tolist())}, {labels.dtype.name!r})",
        f"MATRICES = {_source(committee.matrices)}",
        f"COMMITTEE = {_source(committee, matrices)}",
        f"MODEL = Predictor(COLUMNS, {named}, CLASSES, COMMITTEE, {Z_LIMIT:g})",
        "predict = MODEL.predict" + "_labels" * is_multilabel(model),
    ]
    if labels is not None:
        lines.append("predict_proba = MODEL.outputs")
    return "\n".join(lines) + "\n"


def _program() -> str:
    """The source of `standalone`, with the modules that read columns in place of its imports."""
    own_imports = re.compile(r"(?:^from talweg\S+ import (?:\([^)]*\)|.*)\n)+", re.MULTILINE)
    *parts, main = (
        resources.files("talweg").joinpath(f"{name}.py").read_text("utf-8")
        for name in ("data/dates", "data/cells", "data/columns", "export/standalone")
    )
    return own_imports.sub(lambda _: own_imports.sub("", "\n\n".join(parts)) + "\n", main, count=1)


def _source(value: Any, names: dict[int, str] | None = None, indent: str = "\n") -> str:
    """An expression in ASCII, with a line for each item of a list or a dict.

    `names` has the expressions for objects that are already written, by their ids.
    """
    if names and id(value) in names:
        return names[id(value)]
    if isinstance(value, np.ndarray):
        encoded = base64.b64encode(value.tobytes()).decode()
        return f"array({value.dtype.str!r}, {value.shape}, {encoded!r})"
    if hasattr(value, "_asdict"):
        value = value._asdict()
    inner = indent + "    "
    if isinstance(value, dict):
        items = (f"{inner}{key!r}: {_source(item, names, inner)}," for key, item in value.items())
        return "{" + "".join(items) + indent + "}"
    if isinstance(value, list | tuple):
        return (
            "[" + "".join(f"{inner}{_source(item, names, inner)}," for item in value) + indent + "]"
        )
    return ascii(value.item() if isinstance(value, np.generic) else value)
