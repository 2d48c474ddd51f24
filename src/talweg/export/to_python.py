"""A model as a Python module: the source of `standalone`, followed by the model's data."""

import base64
import re
from dataclasses import replace
from importlib import resources
from typing import Any

import numpy as np

from talweg.export.committee import Committee, is_multilabel, plain_labels, to_committee
from talweg.losses.link import LARGEST_LOG
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.model.spread import Spread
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
        _program("export/standalone", "data/dates", "data/cells", "data/columns"),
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
    if model.spread is not None:
        lines += _error_bars(model, model.spread)
    return "\n".join(lines) + "\n"


def _error_bars(model: Model, spread: Spread) -> list[str]:
    def alone(member: Member) -> Committee:
        return to_committee(replace(model, members=[member]))

    doubt = spread.doubt and [alone(spread.doubt.network), *spread.doubt[1:]]
    curve, ignorance = [spread.levels, spread.scores, spread.floor], spread.ignorance
    parts = alone(spread.noise), curve, ignorance and list(ignorance), doubt
    # A dataclass cannot be made in a module that is run without being imported.
    program = _program("export/standalone_bars", "model/doubt", "model/spread").replace(
        "@dataclass(frozen=True)\nclass Spread:", "class Spread(NamedTuple):"
    )
    return [
        "",
        program,
        "",
        f"LARGEST_LOG = {LARGEST_LOG}",
        f"ERROR_BARS = ErrorBars(MODEL, *{_source(parts)})",
        "predict_std, predict_interval = ERROR_BARS.predict_std, ERROR_BARS.predict_interval",
    ]


def _program(*names: str) -> str:
    """The source of the first of these modules, with the others in place of its own imports."""
    own_imports = re.compile(r"(?:^from talweg\S+ import (?:\([^)]*\)|.*)\n)+", re.MULTILINE)
    main, *parts = (
        resources.files("talweg").joinpath(f"{name}.py").read_text("utf-8") for name in names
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
