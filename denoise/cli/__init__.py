"""The `denoise` command. Modules here import numerical libraries inside functions, so that help is quick."""

import atexit
import gc
import sys

STOPPED = "Stopped. No unfinished file was kept.\n"


def main(argv: list[str] | tuple[str, ...] | None = None) -> int:
    """Run the command and return its exit status."""
    if argv is None:
        atexit.register(gc.freeze)  # Python's last searches for garbage take a fifth of a short run.

    def work() -> int:
        from denoise.cli.app import run  # in here, so that Ctrl-C is handled from the start

        return run(list(sys.argv[1:] if argv is None else argv) or ["--help"])

    try:
        from denoise.cli.interrupt import run_interruptibly

        return run_interruptibly(work)
    except KeyboardInterrupt:  # before its handler stood
        print(STOPPED, end="", file=sys.stderr)
        return 130
