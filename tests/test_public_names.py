import subprocess
import sys
from pathlib import Path

import pytest

import talweg


def test_every_public_name_loads():
    assert {"MLPRegressor", "minimize", "SOAP"} < set(talweg.__all__) < set(dir(talweg))
    assert "torch" not in talweg.__all__
    for name in talweg.__all__:
        assert getattr(talweg, name).__name__ == name


def test_importing_loads_nothing_heavy():
    code = "import sys, talweg; print({'numpy', 'numba', 'sklearn', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_type_checker_sees_each_name_and_refuses_a_misspelt_one(tmp_path):
    pytest.importorskip("mypy")
    lines = [f"reveal_type(talweg.{name})" for name in talweg.__all__]
    (tmp_path / "use.py").write_text("\n".join(["import talweg", *lines, "talweg.minimise"]))
    source = Path(talweg.__file__).parent.parent
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {source}\nfollow_imports = silent")
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "use.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert output.count('Revealed type is "def (') + output.count('is "Overload(') == len(lines)
    assert 'Module has no attribute "minimise"' in output
