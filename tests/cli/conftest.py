import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from talweg.cli import main

BEAM = Path(__file__).parents[2] / "examples" / "beam.csv"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def beam_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "beam.talweg"
    assert main(["fit", str(BEAM), "-t", "deflection", "--effort", "quick", "-o", str(path)]) == 0
    return path


@pytest.fixture
def talweg(tmp_path, monkeypatch, capsys, beam_model):
    """Runs a command line in a folder that holds beam.csv and its model, m.talweg."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(BEAM, "beam.csv")
    shutil.copy(beam_model, "m.talweg")

    def run(line, status=0):
        capsys.readouterr()
        outcome = Outcome(main(line.split()), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run
