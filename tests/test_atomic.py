import os
import signal

import pytest

from talweg.atomic import replacing
from talweg.cli.signals import ending_as_ctrl_c


@pytest.fixture
def old(tmp_path):
    """A file that must stay whole, with no draft beside it."""
    (path := tmp_path / "out.csv").write_text("old")
    yield path
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_failed_write_names_its_file(old):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=r"too large.*out\.csv"), replacing(old) as stream:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
        try:
            stream.write(bytes(10**5))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="This system has no full device.")
def test_a_full_device_is_named():
    with pytest.raises(OSError, match="/dev/full"), replacing("/dev/full") as stream:
        stream.write(b"new")


def test_sigterm_leaves_no_draft(old):
    with pytest.raises(KeyboardInterrupt), ending_as_ctrl_c(), replacing(old):
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
