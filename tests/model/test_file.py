import dataclasses
import datetime
import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

import talweg
from talweg.estimators.parameters import from_json
from talweg.model import file

HERE = Path(__file__).parent


@pytest.fixture
def saved(noisy, tmp_path):
    talweg.MLPRegressor((3,), solver="lm", random_state=0).fit(*noisy).save(tmp_path / "m.talweg")
    return tmp_path / "m.talweg"


def test_a_committee_opens_whole(noisy, tmp_path):
    X = pd.DataFrame(noisy[0], columns=["a", 'b"\n', "é"]).assign(kind=["x", "y", None] * 100)
    model = talweg.MLPRegressor(effort="quick", random_state=1).fit(
        X, np.c_[noisy[1], noisy[1] ** 2]
    )
    model.save(tmp_path / "m")
    for copy in talweg.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.predict_interval(X), model.predict_interval(X))
        assert copy.get_params() == model.get_params()
        assert (copy.held_out_, copy.loss_curve_) == (model.held_out_, model.loss_curve_)


@pytest.mark.parametrize(
    "labels",
    [
        *(["no", "yes"], [True, False], [7, 2**60], np.array(["a", "bc"], object), [1.0, 2.0]),
        np.array(["a", "bc"], np.dtypes.StringDType()),
        np.array([np.int8(1), np.int8(2)], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [Decimal("1.5"), Decimal(2)],
    ],
)
def test_labels_and_settings_come_back_as_they_were(noisy, tmp_path, labels):
    y = np.asarray(labels)[(noisy[1] > 0).astype(int)]
    settings = {"solver": talweg.Momentum(0.01, 0.5), "class_weight": {y[0]: 2.0}, "max_iter": 3}
    model = talweg.MLPClassifier((2,), **settings).fit(noisy[0], y)
    model.save(tmp_path / "m")
    copy = talweg.load(tmp_path / "m")
    assert copy.get_params() == model.get_params()
    assert (
        copy.classes_.dtype == y.dtype and (copy.predict(noisy[0]) == model.predict(noisy[0])).all()
    )


def test_the_same_seed_gives_the_same_bytes(noisy, saved, tmp_path):
    talweg.MLPRegressor((3,), solver="lm", random_state=0).fit(*noisy).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("version", range(1, file.FORMAT_VERSION + 1))
def test_every_format_version_predicts_as_it_did(version):
    record = json.loads((HERE / f"format_{version}.json").read_text())
    X = pd.DataFrame(record["X"]).astype({"day": "datetime64[s]"})
    regressor = talweg.load(HERE / f"format_{version}_regressor.talweg")
    assert_allclose(regressor.predict(X), record["predict"], rtol=1e-4)
    assert_allclose(regressor.predict_interval(X), record["interval"], rtol=1e-4)
    classifier = talweg.load(HERE / f"format_{version}_classifier.talweg")
    assert_allclose(classifier.predict_proba(X), record["probabilities"], atol=1e-5)


def test_newer_and_foreign_files_say_so(saved):
    safetensors.numpy.save_file({"w": np.ones(1)}, saved, {"talweg": '{"format_version": 99}'})
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        talweg.load(saved)
    for data in b"", b"a,b\n1,2\n", pickle.dumps([1]), safetensors.numpy.save({"w": np.ones(1)}):
        saved.write_bytes(data)
        with pytest.raises(ValueError, match="not a Talweg model"):
            talweg.load(saved)
    with pytest.raises(FileNotFoundError, match="absent"):
        talweg.load(saved.with_name("absent"))


def test_damage_gives_a_clean_error_or_changes_nothing(noisy, saved, rng):
    whole, expected = saved.read_bytes(), talweg.load(saved).predict(noisy[0])
    refused = 0
    for trial in range(600):
        data, at = bytearray(whole), rng.integers(len(whole))
        data[at : len(data) if trial % 4 == 0 else at + 1] = rng.bytes(trial % 3)
        saved.write_bytes(data)
        try:
            assert (talweg.load(saved).predict(noisy[0]) == expected).all()
        except ValueError as error:
            refused += str(saved) in str(error)
    assert refused > 580


class Patient(talweg.Rprop):
    name = "patient"


class Wrapper(talweg.MLPRegressor):
    def __init__(self, solver=None, colour="red"):
        super().__init__((2,), solver=solver, max_iter=2)
        self.colour = colour


def test_a_method_and_an_estimator_of_the_users_own_open(noisy, tmp_path):
    model = Wrapper(Patient()).fit(*noisy)
    model.save(tmp_path / "m")
    assert (talweg.load(tmp_path / "m").predict(noisy[0]) == model.predict(noisy[0])).all()
    assert from_json({"method": "patient", "settings": {"items": []}}) == "auto"  # as in format 1


def test_a_model_that_would_not_open_is_not_saved(saved):
    model, whole = file.load(saved), saved.read_bytes()
    with pytest.raises(ValueError, match=r"not saved.*shares"):
        file.save(dataclasses.replace(model, members=model.members * 2), saved)
    assert saved.read_bytes() == whole


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    whole = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        talweg.load(saved).set_params(verbose=True).save(saved)
    assert saved.read_bytes() == whole and list(saved.parent.iterdir()) == [saved]


def test_a_new_process_predicts_without_compiling_or_scikit_learn(noisy, saved):
    expected = talweg.load(saved).predict(noisy[0][:1])[0]
    code = (
        "import sys; from talweg.model.file import load; model = load(sys.argv[1]); "
        f"row = model.schema.matrix({noisy[0][:1].tolist()}); "
        "print(model.predict(row)[0, 0], 'sklearn' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code, saved], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == (f"{expected} False\n", "")
