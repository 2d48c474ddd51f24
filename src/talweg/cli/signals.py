"""Treating a request to end, or a closed terminal, as Ctrl-C."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Shells and `timeout` send their signal twice, and the second must not cut the saving short.
GRACE_SECONDS = 10


@contextmanager
def ending_as_ctrl_c() -> Iterator[list[int]]:
    """Raise KeyboardInterrupt on SIGTERM and SIGHUP, and give a list of the signals that came."""
    received: list[int] = []
    terminals, deaf_until = [stream for stream in (1, 2) if os.isatty(stream)], 0.0

    def interrupt(number: int, _: Any) -> None:
        nonlocal deaf_until
        if time.monotonic() < deaf_until:
            return
        deaf_until = time.monotonic() + GRACE_SECONDS
        received.append(number)
        for stream in terminals:
            if not os.isatty(stream):  # It has hung up, so the next write would fail.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        raise KeyboardInterrupt

    # A signal that is ignored, as under nohup, or that a calling program handles, stays so.
    numbers = [
        number
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", None))
        if number and signal.getsignal(number) == signal.SIG_DFL
        if threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield received
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
