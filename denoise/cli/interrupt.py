"""Stopping at once on Ctrl-C."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NoReturn

from denoise.cli import STOPPED


def run_interruptibly(work: Callable[[], int]) -> int:
    """Run `work` on another thread, and end the process cleanly on Ctrl-C or a request to terminate.

    Python handles signals on the main thread only, between calls into compiled code. An image encoder
    or the compiler can stay in one call for many seconds, so the main thread does nothing but wait.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[int] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    numbers = [
        n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) not in (signal.SIG_IGN, None)
    ]
    previous = {number: signal.signal(number, _stop) for number in numbers}
    try:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(0.05)  # on Windows, a wait without a timeout cannot be interrupted
        return outcome.result()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _stop(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the tidying short
    # If the module has not finished loading, nothing is being written.
    if abandon_writes := getattr(sys.modules.get("denoise.files.atomic"), "abandon_writes", None):
        abandon_writes()
    with suppress(OSError, ValueError):
        stderr = sys.stderr.fileno()  # not 2, which is muted while LibRaw runs
        restore = b"\r\x1b[K\x1b[?25h" if os.isatty(stderr) else b""  # the progress bar hides the cursor
        os.write(stderr, restore + STOPPED.encode())
    os._exit(128 + number)
