import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

import talweg
from talweg.compiled import cache, jit

SOURCES = {
    "probe_limits": "FACTOR = 2\n",
    "probe_callee": """
from talweg.compiled.jit import helper
from talweg.probe_limits import FACTOR

@helper
def scaled(x):
    return FACTOR * x
""",
    "probe": """
from talweg.compiled.jit import kernel
from talweg.probe_callee import scaled

@kernel()
def run(x):
    return scaled(x)
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Import a small kernel afresh from a new folder. Give its answer, and whether it compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_SECOND_CHOICE", tmp_path / "package")
    calls = iter(range(100))

    def run(**sources):
        folder = tmp_path / f"install{next(calls)}"
        folder.mkdir()
        for name, source in (SOURCES | sources).items():
            (folder / f"{name}.py").write_text(source)
            sys.modules.pop(f"talweg.{name}", None)
        monkeypatch.setattr(talweg, "__path__", [str(folder), *talweg.__path__])
        for function in cache.fingerprint, cache._source, cache._remove_unused:
            function.cache_clear()
        monkeypatch.setattr(jit._announcement, "made", False)
        caplog.clear()
        return importlib.import_module("talweg.probe").run[int](21), "compiling" in caplog.text

    yield run
    monkeypatch.undo()
    numba.config.reload_config()


def test_only_a_change_to_what_a_kernel_is_made_from_compiles_it_again(run):
    assert run() == (42, True)
    assert run() == (42, False)
    assert run(probe_limits="FACTOR = 2\nUNUSED = 1\n") == (42, False)
    assert run(probe_limits="FACTOR = 3\n") == (63, True)
    assert run(probe_callee=SOURCES["probe_callee"].replace("*", "+")) == (23, True)


@pytest.mark.parametrize("damage", [lambda b: b[:999], lambda b: b[:999] + bytes(99) + b[1098:]])
def test_a_damaged_file_heals(run, tmp_path, damage):
    run()
    (file,) = tmp_path.glob("cache/talweg/*/run")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(42, True), (42, False)]


def test_a_cache_that_cannot_be_written_is_bypassed(run, tmp_path):
    (tmp_path / "cache").write_text("A file is in the way.")
    assert [run(), run()] == [(42, True), (42, False)]
    shutil.rmtree(tmp_path / "package")
    (tmp_path / "package").write_text("Here too.")
    assert [run(), run()] == [(42, True), (42, True)]


def test_only_kernels_that_were_not_used_for_long_are_removed(run, tmp_path):
    run()
    run(probe_limits="FACTOR = 3\n")
    (tmp_path / "cache/talweg/notes").mkdir()
    for path in tmp_path.glob("cache/talweg/**/*"):
        os.utime(path, (0, time.time() - 2 * cache.KEPT_SECONDS))
    run()
    run(probe_limits="FACTOR = 4\n")
    assert len(list(tmp_path.glob("cache/talweg/*"))) == 3
    assert run() == (42, False)
    assert run(probe_limits="FACTOR = 3\n") == (63, True)


FORKING = """
import os, signal, threading, time
from talweg.compiled import jit

@jit.helper
def twice(x):
    return max(2 * x, x)

@jit.kernel()
def double(x):
    return twice(x)

threading.Thread(target=double[int], args=[1]).start()
while not jit._announcement.made:
    time.sleep(0.001)
if os.fork():
    print(os.wait()[1])
else:
    signal.alarm(60)
    print(double[float](0.25), flush=True)
    os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system has no fork.")
def test_a_fork_while_another_thread_compiles_and_numba_is_switched_off(tmp_path):
    Path(tmp_path, "program.py").write_text(FORKING)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, tmp_path / "program.py"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90)
    assert result.stdout.split() == ["0.5", "0"], result.stderr
