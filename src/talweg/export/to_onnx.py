"""A model as an ONNX graph.

Features are computed with a line for each, since runtimes gather and broadcast slowly within
short rows. Long rows whose columns are all read as they are stay rows.
"""

import json
import math
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from talweg.data.columns import UNSEEN, Column
from talweg.export.committee import (
    UNBOUNDED,
    Group,
    Inputs,
    Lookup,
    Network,
    is_multilabel,
    plain_labels,
    precision,
    to_committee,
)
from talweg.model.derived import Contrast
from talweg.model.model import Model
from talweg.network.features import Z_LIMIT
from talweg.optimize.objective import Indices, Vector

OPSET, ML_OPSET = 14, 2  # the oldest with all that is needed, so that most runtimes load the file
LONG_ROW = 8  # columns, from which a row's overhead is less than that of transposing it
ACTIVATIONS = {"tanh": "Tanh", "logistic": "Sigmoid", "relu": "Relu", "sine": "Sin"}


class Graph:
    """Nodes and constants. Whatever is asked for twice is added once."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype  # The networks compute in this type.
        self.nodes: dict[str, onnx.NodeProto] = {}
        self.constants: dict[bytes, onnx.TensorProto] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """The name of a node's output. An input is a name, an array, or a float of `dtype`."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        node = helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes)
        return self.nodes.setdefault(repr((operator, names, attributes)), node).output[0]

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> onnx.ValueInfoProto:
        self.nodes[name] = helper.make_node("Identity", [value], [name])
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, ["rows", *shape])

    def _constant(self, value: Any) -> str:
        tensor = numpy_helper.from_array(
            np.asarray(value, self.dtype if type(value) is float else None)
        )
        tensor = self.constants.setdefault(tensor.SerializeToString(), tensor)
        tensor.name = tensor.name or f"c{len(self.constants)}"
        return tensor.name


def to_onnx(model: Model) -> bytes:
    graph = Graph(precision(model))
    numeric = [column for column in model.schema.columns if column.kind != "text"]
    text = [column for column in model.schema.columns if column.kind == "text"]
    gap = ""  # a tensor of strings has no null
    while any(gap in column.levels for column in text):
        gap += "?"
    committee = to_committee(model)
    groups, terms = list(map(_without_fours, committee.groups)), []
    read = [inputs.column.tolist() for group in groups for inputs in group.inputs]
    is_plain = not text and not committee.n_derived
    by_row = is_plain and len(numeric) >= LONG_ROW and read == [list(range(len(numeric)))]
    table = "X" if by_row else _table(graph, bool(numeric), text, gap)
    lines = np.argsort(np.argsort([c.kind == "text" for c in model.schema.columns], kind="stable"))
    if committee.n_derived:
        more = [_contrast(graph, table, lines, contrast) for contrast in committee.contrasts]
        for lookup in committee.lookups:
            more.append(_look_up(graph, lookup, text, lines[lookup.columns] - len(numeric), gap))
        table = graph("Concat", table, *more, axis=0)
        lines = np.append(lines, len(lines) + np.arange(committee.n_derived))
    for group in groups:
        parts = [
            _features(
                graph, table if by_row else graph("Gather", table, lines[i.column]), i, by_row
            )
            for i in group.inputs
        ]
        features = graph("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]
        terms += [_term(graph, features, network, by_row) for network in group.networks]
    result = reduce(partial(graph, "Add"), terms)

    inputs = [
        helper.make_tensor_value_info(name, kind, ["rows", len(columns)])
        for name, kind, columns in [
            ("X", TensorProto.DOUBLE, numeric),
            ("text", TensorProto.STRING, text),
        ]
        if columns
    ]
    about: dict[str, Any] = {
        "X": [column.name for column in numeric],
        "text": [column.name for column in text],
        "gap": gap,
        "targets": model.schema.targets,
    }
    if model.schema.classes is None:
        result = graph("Reshape", result, np.array([-1, len(model.schema.targets)]))
        outputs = [graph.output("predictions", result, np.float64, len(model.schema.targets))]
    else:
        labels = plain_labels(model.schema.classes)
        about["classes"] = labels.tolist()
        width = model.members[0].link.width
        if is_multilabel(model):
            chosen, shape = graph.cast(graph("Greater", result, np.float64(0.5)), np.int64), [width]
        else:
            chosen, shape = graph("ArgMax", result, axis=1, keepdims=0), []
        outputs = [
            graph.output("labels", graph("Gather", labels, chosen), labels.dtype, *shape),
            graph.output("probabilities", result, np.float64, width),
        ]
    opsets = [helper.make_opsetid("", OPSET)]
    if text:
        opsets.append(helper.make_opsetid("ai.onnx.ml", ML_OPSET))
    nodes, constants = list(graph.nodes.values()), list(graph.constants.values())
    proto = helper.make_model_gen_version(
        helper.make_graph(nodes, "talweg", inputs, outputs, constants),
        opset_imports=opsets,
        producer_name="talweg",
    )
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in about.items()})
    return proto.SerializeToString()


def _without_fours(group: Group) -> Group:
    """Repeat a feature, with no weight, where there are four of one shape.

    OpenCV takes a 4 × 1 tensor of doubles for the channels of one pixel, and uses only the first.
    """
    ends = np.cumsum([len(inputs.column) for inputs in group.inputs])
    places = ends[np.diff(ends, prepend=0) == 4]
    inputs = [
        Inputs(each.shape, *(np.append(a, a[-1]) for a in each[1:]))
        if len(each.column) == 4
        else each
        for each in group.inputs
    ]
    networks = []
    for network in group.networks:
        heights, (first, *rest) = network.heights, network.matrices
        heights = np.insert(heights, places, 0) if len(heights) else heights
        first = np.insert(first, places, 0, axis=0)
        if len(heights) == 4:
            first, heights = first * heights[:, None], heights[:0]
        networks.append(network._replace(heights=heights, matrices=[first, *rest]))
    return Group(inputs, networks)


def _table(graph: Graph, has_numbers: bool, text: list[Column], gap: str) -> str:
    """A line of doubles for each numeric column, and then one of codes for each text column."""
    lines = [graph("Transpose", "X")] if has_numbers else []
    for position, column in enumerate(text):
        codes = graph(
            "LabelEncoder",
            graph("Gather", "text", np.array([position]), axis=1),
            domain="ai.onnx.ml",
            keys_strings=[*column.levels, gap],
            values_floats=[*map(float, range(len(column.levels))), math.nan],
            default_float=UNSEEN,
        )
        lines.append(graph("Transpose", graph.cast(codes, np.float64)))
    return graph("Concat", *lines, axis=0) if len(lines) > 1 else lines[0]


def _contrast(graph: Graph, table: str, lines: Indices, contrast: Contrast) -> str:
    a, b = (graph("Gather", table, lines[[column]]) for column in contrast[:2])
    if not contrast.is_relative:
        return graph("Sub", a, b)
    return graph("Div", graph("Sub", a, b), graph("Add", graph("Abs", a), graph("Abs", b)))


def _look_up(graph: Graph, lookup: Lookup, text: list[Column], positions: Indices, gap: str) -> str:
    """A line of doubles for each column of the lookup."""
    encode, digits = partial(graph, "LabelEncoder", domain="ai.onnx.ml"), []
    for position, stride in zip(positions, lookup.strides, strict=True):
        levels = text[position].levels
        digit = encode(
            graph("Gather", "text", position, axis=1),
            keys_strings=[*levels, gap],
            values_int64s=[*range(2, len(levels) + 2), 0],
            default_int64=1,
        )
        digits.append(graph("Mul", digit, stride))
    found = encode(
        reduce(partial(graph, "Add"), digits),
        keys_int64s=lookup.keys.tolist(),
        values_int64s=list(range(1, len(lookup.keys) + 1)),
        default_int64=0,
    )
    values = graph("Gather", np.insert(lookup.values, 0, 0, axis=0).T, found, axis=1)
    return graph.cast(values, np.float64)


def _operand(values: Vector, by_row: bool = True) -> Any:
    """A number for each column or each line. Runtimes are much quicker if it is one for all."""
    return values[0] if (values == values[0]).all() else values if by_row else values[:, None]


def _is_nan(graph: Graph, doubles: str) -> str:
    return graph("IsNaN", graph.cast(doubles, np.float32))  # tract cannot test doubles.


def _features(graph: Graph, x: str, inputs: Inputs, by_row: bool) -> str:
    if inputs.shape == "gap":
        return graph.cast(_is_nan(graph, x), graph.dtype)
    center, scale, fill = (_operand(v, by_row) for v in (inputs.center, inputs.scale, inputs.fill))
    z = graph("Sub", x, center)
    if (scale != 1).any():
        z = graph("Mul", z, scale)
    if inputs.shape == "wave":
        whole = graph("Floor", graph("Add", z, np.float64(0.5)))  # tract cannot round doubles.
        z, fill = graph("Sub", z, whole), fill - np.rint(fill)
    gaps, z = _is_nan(graph, z), graph.cast(z, graph.dtype)
    if inputs.shape != "level" or not fill.all():  # A NaN already fails the test for a level.
        z = graph("Where", gaps, fill.astype(graph.dtype), z)
    if inputs.shape == "level":
        return graph.cast(graph("Equal", z, 0.0), graph.dtype)
    if inputs.shape == "wave":
        return graph("Sin", graph("Mul", z, math.tau))
    limit = 1.0 if inputs.shape == "ramp" else Z_LIMIT
    z = graph("Clip", z, -limit, limit)
    if inputs.shape in ("linear", "ramp"):
        return z
    root = graph("Sqrt", graph("Add", graph("Mul", z, z), 1.0))
    if inputs.shape == "soft":
        return graph("Div", z, root)
    # ONNX Runtime has no Asinh of doubles.
    return graph("Mul", graph("Sign", z), graph("Log", graph("Add", graph("Abs", z), root)))


def _activate(graph: Graph, z: str, activation: str) -> str:
    if activation == "identity":
        return z
    if graph.dtype == np.float32 and activation == "silu":
        return graph("Mul", z, graph("Sigmoid", z))
    if graph.dtype == np.float32 or activation not in ("logistic", "silu"):
        return graph(ACTIVATIONS[activation], z)
    # For doubles, tract has no Sigmoid, and ONNX Runtime up to 1.27 fuses z × Sigmoid(z) into an
    # operator that it lacks.
    bottom = graph("Add", graph("Exp", graph("Neg", z)), 1.0)
    return graph("Div", z if activation == "silu" else 1.0, bottom)


def _softmax(graph: Graph, z: str) -> str:
    if graph.dtype == np.float32:
        return graph("Softmax", z)
    # OpenCV has no Softmax of doubles, and would make one of this if it had a subtraction. The
    # third axis keeps it from taking the sums of four rows for one pixel.
    z = graph("Unsqueeze", z, np.array([1]))
    odds = graph("Exp", graph("Add", z, graph("Neg", graph("ReduceMax", z, axes=[2]))))
    shares = graph("Mul", odds, graph("Reciprocal", graph("ReduceSum", odds, np.array([2]))))
    return graph("Squeeze", shares, np.array([1]))


def _term(graph: Graph, values: str, network: Network, by_row: bool) -> str:
    for depth, bias in enumerate(network.biases):
        matrix: Any = network.matrices[depth]
        if not depth and len(network.heights):  # Runtimes work this out once, when they load it.
            matrix = graph("Mul", matrix, network.heights[:, None])
        values = _activate(graph, values, network.activation) if depth else values
        multiply = partial(graph, "Gemm", values, matrix, transA=int(not (depth or by_row)))
        if graph.dtype == np.float32:
            values = multiply(bias)
        else:
            # For doubles, tract fails on Gemm's biases. Without the Reshape, OpenCV would fuse
            # the next steps into the product and then skip them, with no error.
            product = graph("Reshape", multiply(), np.array([-1, len(bias)]))
            values = graph("Add", product, bias)
    if (is_softmax := network.link == "softmax") or network.link == "logistic":
        values = _softmax(graph, values) if is_softmax else _activate(graph, values, "logistic")
        values = graph.cast(values, np.float64)
    else:
        if len(network.scale) == 1:
            # Without this case, ONNX Runtime would loop over rows of one number.
            values = graph("Reshape", values, np.array([-1]))
        values = graph("Mul", graph.cast(values, np.float64), _operand(network.scale))
        values = graph("Add", values, _operand(network.offset))
        if (network.low > -UNBOUNDED).any():
            values = graph("Max", values, _operand(network.low))
        if (network.high < UNBOUNDED).any():
            values = graph("Min", values, _operand(network.high))
    if network.logs.all():
        values = graph("Exp", values)
    elif network.logs.any():  # ONNX Runtime has no Where for doubles in all releases
        powers = graph("Exp", graph("Mul", values, network.logs))
        kept = graph("Mul", values, 1 - network.logs)
        values = graph("Add", graph("Mul", powers, network.logs), kept)
    return values if network.share == 1 else graph("Mul", values, np.float64(network.share))
