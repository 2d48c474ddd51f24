"""The ONNX file on runtimes other than ONNX Runtime, which take numbers alone."""

from dataclasses import replace

import numpy as np
import pytest
from committees import of_numbers
from numpy.testing import assert_allclose

from talweg.export import export
from talweg.losses.link import Link


def opencv(path):
    net = pytest.importorskip("cv2").dnn.readNetFromONNX(path)
    return lambda X: (net.setInput(X), net.forward(net.getUnconnectedOutLayersNames()[-1]))[1]


def tract(path):
    runnable = pytest.importorskip("tract").onnx().load(path).into_model().into_runnable()
    return lambda X: runnable.run([X])[-1].to_numpy()


def onnx_runtime(path):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    return lambda X: session.run(None, {"X": X})[-1]


@pytest.mark.parametrize("runtime", [opencv, tract, onnx_runtime])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("kind", "n_outputs", "count"),
    [("numbers", 1, 4), ("numbers", 4, 1), ("classes", 4, 3), ("two_classes", 1, 2)],
)
def test_every_shape_activation_and_link(runtime, dtype, kind, n_outputs, count, tmp_path, rng):
    """OpenCV has a rule of its own for tensors of four doubles, so fours are tried everywhere."""
    model = of_numbers(n_outputs, dtype, count)
    if kind != "numbers":
        link = Link.unscaled(kind, n_outputs)
        schema = replace(model.schema, targets=["y"], classes=np.arange(link.width))
        model = replace(
            model, schema=schema, members=[replace(m, link=link) for m in model.members]
        )
    export(model, tmp_path / "m.onnx")
    run = runtime(str(tmp_path / "m.onnx"))
    for rows in 1, 4, 7:
        X = np.where(rng.random((rows, 3)) < 0.2, np.nan, rng.normal(size=(rows, 3)))
        X[-1, :2] *= rows < 7  # A relative contrast of two zeros is a gap.
        assert_allclose(run(X), model.predict(X), atol=1e-5)
