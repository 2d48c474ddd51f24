"""Prediction beside scikit-learn and ONNX Runtime, and the speed of the exports.

Ratios are the peer's time over ours. ONNX Runtime is given every advantage: a bare graph of the
same network with no scaling or gaps, rows that are float32 already, and its best batch size.
"""

import ctypes
import runpy
import subprocess
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
from onnx import TensorProto, helper, numpy_helper
from sklearn import neural_network

import talweg
from benchmarks.timing import best_time, geometric_mean, print_table
from talweg.compiled.threads import count_threads
from talweg.export import export
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape

# Columns, hidden layers, outputs, activation, and whether it classifies.
TINY = 4, (10,), 1, "tanh", False
MEDIUM = 20, (64, 64), 1, "relu", False
LARGE = 100, (256, 256), 1, "relu", False
MANY_OUTPUTS = 20, (64,), 50, "tanh", False
TWO_CLASSES = 20, (100,), 2, "relu", True
MANY_CLASSES = 20, (64,), 100, "relu", True
WIDE = 1000, (32,), 1, "relu", False

FORMS = {
    "float32": lambda X: X,
    "float64": lambda X: X.astype(np.float64),
    "pandas": lambda X: pd.DataFrame(X.astype(np.float64)),
    "polars": lambda X: pl.DataFrame(X.astype(np.float64)),
}
BATCHES = [
    (TINY, 10_000_000, ["float32", "float64"]),
    (MEDIUM, 1000, ["float32", "pandas"]),
    (MEDIUM, 1_000_000, list(FORMS)),
    (LARGE, 100_000, ["float32"]),
    (MANY_OUTPUTS, 300_000, ["float32"]),
    (TWO_CLASSES, 500_000, ["float32"]),
    (MANY_CLASSES, 200_000, ["float32"]),
    (WIDE, 30_000, ["float32", "float64", "polars"]),
]
C_LOOP = """
#include "model.c"
void predict_rows(const double *x, double *y, int rows) {
    for (long i = 0; i < rows; i++) talweg_predict(x + i * TALWEG_COLUMNS, y + i * TALWEG_OUTPUTS);
}
"""


def describe(case):
    columns, hidden, outputs, activation, classify = case
    sizes = "-".join(map(str, (columns, *hidden, outputs)))
    return f"{sizes} {activation}{' classifier' * classify}"


def random_rows(rows, case):
    return np.random.default_rng(0).standard_normal((rows, case[0]), np.float32)


def fit(case, library=talweg):
    _, hidden, outputs, activation, classify = case
    X = random_rows(600, case).astype(np.float64)
    y = np.arange(len(X)) % outputs if classify else np.sin(X[:, :1] + range(outputs)).squeeze()
    estimator = library.MLPClassifier if classify else library.MLPRegressor
    with warnings.catch_warnings(action="ignore"):
        return estimator(
            hidden_layer_sizes=hidden,
            activation=activation,
            solver="lbfgs",
            max_iter=3,
            random_state=0,
        ).fit(X, y)


def predictor(estimator):
    return getattr(estimator, "predict_proba", estimator.predict)


def open_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = count_threads(None)
    return onnxruntime.InferenceSession(model, options)


def bare_graph(estimator, case):
    columns, hidden, outputs, activation, classify = case
    last = ("Sigmoid" if outputs == 2 else "Softmax") if classify else "Identity"
    functions = [activation.title()] * len(hidden) + [last]
    nodes, constants = [], []
    for i, layer in enumerate(zip(estimator.coefs_, estimator.intercepts_, strict=True)):
        constants += map(numpy_helper.from_array, layer, [f"w{i}", f"b{i}"])
        nodes.append(helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"z{i}"]))
        nodes.append(helper.make_node(functions[i], [f"z{i}"], [f"x{i + 1}"]))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])]
        for name, width in [("x0", columns), (f"x{len(functions)}", len(layer[1]))]
    ]
    graph = helper.make_graph(nodes, "bare", *ends, constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 14)])
    return model.SerializeToString()


def time_onnx(model, X):
    """The best over batch sizes, since a small batch stays in cache."""
    session = open_session(model)
    name = session.get_inputs()[0].name

    def in_batches(size):
        parts = [session.run(None, {name: X[i : i + size]})[-1] for i in range(0, len(X), size)]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    sizes = {min(size, len(X)) for size in (2048, 16_384, 1_000_000)}
    return min(best_time(lambda size=size: in_batches(size), 0.1, 2) for size in sizes)


def single_rows():
    for case in TINY, MEDIUM, LARGE, TWO_CLASSES, MANY_CLASSES, WIDE:
        row = random_rows(1, case).astype(np.float64)
        ours, peer = (
            best_time(lambda predict=predict, row=row: predict(row), 0.1)
            for predict in (predictor(fit(case)), predictor(fit(case, neural_network)))
        )
        yield describe(case), 1e6 * ours, 1e6 * peer, peer / ours


def batches():
    ratios = []
    for case, rows, forms in BATCHES:
        estimator, X = fit(case), random_rows(rows, case)
        peer, predict = time_onnx(bare_graph(estimator, case), X), predictor(estimator)
        for form in forms:
            table = FORMS[form](X)
            ours = best_time(lambda predict=predict, table=table: predict(table), 0.2)
            ratios.append(peer / ours)
            yield describe(case), f"{rows:,}", form, 1e3 * ours, 1e3 * peer, ratios[-1]
    yield "geometric mean", "", "", "", "", geometric_mean(ratios)


def intervals():
    for case in TINY, MEDIUM:
        estimator = fit(case)
        for rows in 1, 1_000_000:
            X = random_rows(rows, case)
            plain, interval = (
                best_time(lambda method=method, X=X: method(X), 0.1)
                for method in (estimator.predict, estimator.predict_interval)
            )
            yield describe(case), f"{rows:,}", 1e3 * plain, 1e3 * interval, interval / plain


def committee(model, size=5):
    """Networks with random weights on nine features for each column."""
    ramps = [(Shape.RAMP, center, 4) for center in np.linspace(-2, 2, 8)]
    shapes = [(Shape.SOFT, 0, 0.3), *ramps]
    features = [Feature(i, *shape) for i in range(len(model.schema.columns)) for shape in shapes]
    net = Architecture(np.array(features, float), (128, 128), 1, "silu")
    weights = np.random.default_rng(0).normal(0, 0.1, (size, net.n_weights)).astype(np.float32)
    members = [Member(net, w, model.members[0].link, share=1 / size) for w in weights]
    return replace(model, members=members)


def exports():
    cases = [(describe(case), fit(case).model_, case) for case in (TINY, MEDIUM)]
    for name, model, case in [*cases, ("5 × 180-128-128-1 silu", committee(cases[1][1]), MEDIUM)]:
        with tempfile.TemporaryDirectory() as folder:
            for suffix in "onnx", "c", "py":
                export(model, f"{folder}/model.{suffix}")
            Path(folder, "loop.c").write_text(C_LOOP)
            command = "cc -O2 -march=native -shared -fPIC loop.c -o loop.so -lm"
            subprocess.run(command.split(), cwd=folder, check=True)
            loop = ctypes.CDLL(f"{folder}/loop.so").predict_rows
            module = runpy.run_path(f"{folder}/model.py")["predict"]
            for rows in 1, 20_000:
                X, y = random_rows(rows, case).astype(np.float64), np.empty(rows)
                calls = [(model.predict, X), (loop, X.ctypes, y.ctypes, rows), (module, X)]
                times = [best_time(lambda call=call: call[0](*call[1:]), 0.1) for call in calls]
                time.sleep(0.15)  # until BLAS's threads stop spinning
                times.append(time_onnx(f"{folder}/model.onnx", X))
                yield name, f"{rows:,}", *(1e9 * seconds / rows for seconds in times)


def run(data):
    print_table(["one row", "Talweg, µs", "scikit-learn, µs", "ratio"], single_rows())
    print_table(["network", "rows", "input", "Talweg, ms", "ONNX Runtime, ms", "ratio"], batches())
    print_table(["network", "rows", "predict, ms", "interval, ms", "times as long"], intervals())
    print_table(["ns a row", "rows", "Talweg", "C, one core", "Python", "ONNX"], exports())
