"""The `denoise` command. Modules here import numerical libraries inside functions, so that help is quick."""

import atexit
import gc
import sys
from contextlib import suppress

STOPPED = "Stopped. No unfinished file was kept.\n"
_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


def main(argv: list[str] | tuple[str, ...] | None = None) -> int:
    """Run the command and return its exit status."""
    if argv is None:
        atexit.register(gc.freeze)  # Python's last searches for garbage take a fifth of a short run.

    def work() -> int:
        from denoise.cli.app import run  # in here, so that Ctrl-C is handled from the start

        return run(list(sys.argv[1:] if argv is None else argv) or ["--help"])

    try:
        from denoise.cli.interrupt import run_interruptibly

        _keep_heaps()
        return run_interruptibly(work)
    except KeyboardInterrupt:  # before its handler stood
        print(STOPPED, end="", file=sys.stderr)
        return 130


def _keep_heaps() -> None:
    """glibc would drop part of a thread's heap after one tile, and fault it in again for the next.

    Only the command may change that, as it owns its process.
    """
    import ctypes

    with suppress(AttributeError, TypeError):  # There is no such call on macOS or Windows.
        for option in (_M_TOP_PAD, 2**26), (_M_MMAP_THRESHOLD, 2**25):
            ctypes.CDLL(None).mallopt(*option)
