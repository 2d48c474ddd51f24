"""A model as an ONNX graph.

Features are computed with a line for each, since runtimes gather and broadcast slowly within
short rows. Long rows whose columns are all read as they are stay rows.
"""

import json
import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from talweg.data.columns import UNSEEN, Column
from talweg.export.committee import UNBOUNDED, Inputs, Network, plain_labels, precision, to_groups
from talweg.model.model import Model
from talweg.network.features import Z_LIMIT
from talweg.optimize.objective import Vector

OPSET, ML_OPSET = 14, 2  # the oldest with all that is needed, so that most runtimes load the file
LONG_ROW = 8  # columns, from which a row's overhead is less than that of transposing it
ACTIVATIONS = {"tanh": "Tanh", "logistic": "Sigmoid", "relu": "Relu"}


class Graph:
    """Nodes and constants. Whatever is asked for twice is added once."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype  # of the networks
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
    groups, terms = to_groups(model), []
    read = [inputs.column.tolist() for group in groups for inputs in group.inputs]
    by_row = not text and len(numeric) >= LONG_ROW and read == [list(range(len(numeric)))]
    table = "X" if by_row else _table(graph, bool(numeric), text, gap)
    lines = np.argsort(np.argsort([c.kind == "text" for c in model.schema.columns], kind="stable"))
    for group in groups:
        parts = [
            _features(
                graph, table if by_row else graph("Gather", table, lines[i.column]), i, by_row
            )
            for i in group.inputs
        ]
        features = graph("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]
        terms += [_term(graph, features, network, by_row) for network in group.networks]
    result = terms[0]
    for term in terms[1:]:
        result = graph("Add", result, term)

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
        chosen = graph("Gather", labels, graph("ArgMax", result, axis=1, keepdims=0))
        outputs = [
            graph.output("labels", chosen, labels.dtype),
            graph.output("probabilities", result, np.float64, len(labels)),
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


def _operand(values: Vector, by_row: bool = True) -> Any:
    """A number for each column or each line. Runtimes are much quicker if it is one for all."""
    return values[0] if (values == values[0]).all() else values if by_row else values[:, None]


def _features(graph: Graph, x: str, inputs: Inputs, by_row: bool) -> str:
    if inputs.shape == "gap":
        return graph.cast(graph("IsNaN", graph.cast(x, np.float32)), graph.dtype)
    center, scale, fill = (_operand(v, by_row) for v in (inputs.center, inputs.scale, inputs.fill))
    z = graph("Sub", x, center)
    if (scale != 1).any():
        z = graph("Mul", z, scale)
    if inputs.shape == "wave":
        z, fill = graph("Sub", z, graph("Round", z)), fill - np.rint(fill)
    z = graph.cast(z, graph.dtype)
    if inputs.shape != "level" or not fill.all():  # NaN is not level 0 as it is
        z = graph("Where", graph("IsNaN", z), fill.astype(graph.dtype), z)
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


def _term(graph: Graph, values: str, network: Network, by_row: bool) -> str:
    for depth, layer in enumerate(network.layers):
        if depth and network.activation == "silu":
            values = graph("Mul", values, graph("Sigmoid", values))
        elif depth and network.activation != "identity":
            values = graph(ACTIVATIONS[network.activation], values)
        values = graph("Gemm", values, layer[:-1], layer[-1], transA=int(not (depth or by_row)))
    if network.link in ("logistic", "softmax"):
        values = graph("Sigmoid" if network.link == "logistic" else "Softmax", values)
        values = graph.cast(values, np.float64)
    else:
        if len(network.scale) == 1:  # or ONNX Runtime would loop over rows of one number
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
