import os
import subprocess
import sys

PROGRAM = """
import sys, tempfile
from talweg.compiled.jit import kernel

if sys.argv[1] == "read-only":
    def refuse(**_):
        raise PermissionError
    tempfile.TemporaryFile = refuse

@kernel()
def double(x):
    return 2 * x

print(double[int](21), double[float](0.25))
"""


def test_compiles_once_says_so_and_works_with_nowhere_to_write(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for mode, compiles in ("read-only", True), ("writable", True), ("writable", False):
        command = [sys.executable, tmp_path / "program.py", mode]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.stdout == "42 0.5\n"
        assert result.stderr.count("compiling") == compiles
