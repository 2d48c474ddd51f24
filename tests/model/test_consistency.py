"""Files that are wrong under a right checksum."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import talweg
from talweg.model import file


def contents(estimator, y, folder):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": rng.normal(size=90), "b": rng.normal(size=90), "c": ["u", "v", "w"] * 30}
    )
    estimator((3, 4), solver="lbfgs", max_iter=3, random_state=0).fit(X, y).save(folder / "m")
    with safetensors.safe_open(folder / "m", "numpy") as container:
        document = json.loads(container.metadata()["talweg"])
    return document, safetensors.numpy.load_file(folder / "m")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        "regressor": contents(talweg.MLPRegressor, np.sin(np.arange(180.0)).reshape(90, 2), folder),
        "classifier": contents(talweg.MLPClassifier, [10, 20, 300] * 30, folder),
    }


def write(document, arrays, place, change, path):
    """Change what lies at a dotted place in the document, or the array that is named there."""
    document, arrays = copy.deepcopy(document), dict(arrays)
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
    holder = document
    for step in steps:
        holder = holder[step]
    if callable(change) and isinstance(holder[last], str):
        arrays["changed"] = np.ascontiguousarray(change(arrays[holder[last]].copy()))
        holder[last] = "changed"
    else:
        holder[last] = change(holder[last]) if callable(change) else change
    del document["checksum"]
    document["checksum"] = file._checksum(document, arrays)
    safetensors.numpy.save_file(arrays, path, {"talweg": json.dumps(document)})


def put(position, value):
    def change(array):
        array[position] = value
        return array

    return change


REGRESSOR = [
    *(("format_version", version) for version in (0, "2", 1.5)),
    ("columns", lambda columns: columns[:2]),
    ("columns.0.name", "b"),
    ("columns.0.name", 7),
    ("columns.0.kind", "colour"),
    ("columns.0.used", False),
    ("columns.0.used", "no"),
    ("columns.0.low", 99.0),
    ("columns.0.high", None),
    ("columns.2.kind", "number"),
    *(("columns.2.levels", levels) for levels in (["u", "u", "w"], ["u", "v"], [1, 2, 3])),
    ("named", "no"),
    *(("targets", targets) for targets in (["y"], "ab", [1, 2])),
    ("classes", {"values": [1, 2], "dtype": "int64"}),
    ("loss.name", "log_loss"),
    ("members", []),
    ("members", lambda members: members * 2),
    *(("members.0.share", share) for share in (0.5, -1.0, float("nan"))),
    *(("members.0.hidden", sizes) for sizes in ([4, 3], [3], [3.0, 4.0])),
    ("members.0.activation", "step"),
    *(("members.0.link", kind) for kind in ("classes", "labels", "cube")),
    ("members.0.weights", lambda names: names[::-1]),
    ("members.0.weights.0", np.transpose),
    ("members.0.weights.0", lambda weights: weights.astype(np.int32)),
    *(("members.0.weights.1", put(0, value)) for value in (np.nan, np.inf)),
    *(("members.0.features.0", put((0, 0), column)) for column in (-1, 0.5, 3)),
    *(("members.0.features.0", put((0, field), np.nan)) for field in range(1, 5)),
    ("members.0.features.1", put(0, np.inf)),
    *(("members.0.scaling", put(row, np.nan)) for row in range(5)),
    *(("members.0.scaling", put(row, value)) for row, value in ((2, np.inf), (3, -np.inf), (4, 1))),
    ("spread.noise.scaling", put(4, 0)),
    ("spread.noise.link", "labels"),
    *(("spread.arrays.0", change) for change in (np.flip, put(-1, 1), put(0, 0), np.diff)),
    *(("spread.arrays.1", change) for change in (np.negative, put(0, np.nan), np.diff)),
    *(("spread.arrays.2", change) for change in (put(0, np.nan), put(0, np.inf), np.any)),
    *(("spread.ignorance.0", change) for change in (put(0, -1), put(0, np.nan), np.diff)),
    ("summary", {}),
    ("summary", []),
    ("summary.flat_target", True),
    ("summary.history", {"colour": 1}),
    ("summary.parameters", 3),
]
CLASSIFIER = [
    *(("classes.values", labels) for labels in ([10, 10, 20], [10, 20], [10, 20.5, 30], [[1]] * 3)),
    *(("classes.dtype", dtype) for dtype in ("bool", "int8", "U1")),
    ("classes", None),
    ("loss.name", "squared_error"),
    *(("members.0.link", kind) for kind in ("numbers", "two_classes")),
]


@pytest.mark.parametrize(("kind", "faults"), [("regressor", REGRESSOR), ("classifier", CLASSIFIER)])
def test_an_inconsistent_file_is_refused(files, tmp_path, kind, faults):
    write(*files[kind], "members.0.weights.0", np.negative, tmp_path / "m")
    talweg.load(tmp_path / "m")
    opened = []
    for position, (place, change) in enumerate(faults):
        write(*files[kind], place, change, tmp_path / "m")
        try:
            talweg.load(tmp_path / "m")
            opened.append((position, place))
        except ValueError as error:
            assert "damaged" in str(error)
    assert not opened
