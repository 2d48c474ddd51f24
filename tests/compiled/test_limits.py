import subprocess
import sys
import threading
from types import SimpleNamespace

import joblib
import psutil
import pytest
import threadpoolctl

from talweg import limits
from talweg.compiled import blas, threads
from talweg.compiled.threads import count_threads, single_threaded_blas

VERSION_2 = {
    "self": "0::/jobs/7\n",
    "jobs/cpu.max": "250000 100000\n",
    "jobs/7/cpu.max": "max 100000\n",
    "jobs/memory.max": "max\n",
    "jobs/memory.current": "900\n",
    "jobs/memory.stat": "anon 1\n",
    "jobs/7/memory.max": "1000\n",
    "jobs/7/memory.current": "900\n",
    "jobs/7/memory.stat": "anon 600\nactive_file 100\ninactive_file 200\n",
}
VERSION_1_IN_A_CONTAINER = {
    "self": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/\n",
    "cpu/cpu.cfs_quota_us": "250000\n",
    "cpu/cpu.cfs_period_us": "100000\n",
    "memory/memory.limit_in_bytes": "1000\n",
    "memory/memory.usage_in_bytes": "900\n",
    "memory/memory.stat": "inactive_file 5\ntotal_inactive_file 300\n",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1_IN_A_CONTAINER])
def test_control_groups_limit_cores_and_memory(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(limits, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "allowed_cores", lambda: 128)
    assert (limits.usable_cores(), limits.free_memory()) == (3, 400)


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux enforces this limit.")
def test_ulimit_limits_memory():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2 * 10**8, before[1]))
    try:
        with pytest.raises(MemoryError, match=r"needs 0\.3 GB of memory; 0\.2 are free"):
            limits.check_memory(3e8, "This")
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 8)
    monkeypatch.setattr(threads, "allowed_cores", lambda: 8)
    for name in (*threads._VARIABLES, "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with threadpoolctl.threadpool_limits(8):
        yield


def test_the_limits_of_other_libraries_are_followed(eight_cores, monkeypatch):
    assert [count_threads(n) for n in (None, -1, -3, 20)] == [8, 8, 6, 20]
    with joblib.parallel_config(n_jobs=3):
        assert [count_threads(n) for n in (None, 5)] == [3, 5]
    with threadpoolctl.threadpool_limits(2, "blas"):
        assert count_threads(None) == 2
        with single_threaded_blas():
            assert count_threads(None) == 2
    monkeypatch.setenv("NUMBA_NUM_THREADS", "4")
    assert count_threads(None) == 4


class LimitedByThread(threading.local):
    """As MKL is."""

    user_api, internal_api, count = "blas", "mkl", 6

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


def test_blas_is_limited_on_each_thread_that_works(monkeypatch):
    library, seen = LimitedByThread(), SimpleNamespace()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    monkeypatch.setattr(blas, "_HAS_LIMITS_BY_THREAD", True)
    monkeypatch.setattr(threads, "_pool", None)
    threads._start_pool()
    both = threading.Barrier(2, timeout=30)

    def another_fit():
        with single_threaded_blas():
            seen.during = threads.parallel_map(lambda _: (both.wait(), library.count)[1], "ab", 2)
        seen.after = library.count

    with single_threaded_blas():
        (thread := threading.Thread(target=another_fit)).start()
        thread.join()
        assert (seen.during, seen.after, library.count) == ([1, 1], 6, 1)
    assert library.count == 6


def test_a_thread_that_outlives_the_main_thread_can_still_work():
    code = """
import threading
from talweg.compiled.threads import parallel_map
def late():
    threading.main_thread().join()
    print(parallel_map(abs, [-1, -2, -3], 2))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[1, 2, 3]\n"
