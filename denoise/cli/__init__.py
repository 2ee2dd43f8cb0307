"""The `denoise` command. Modules here import numerical libraries inside functions, so that help is quick."""

import sys
from collections.abc import Sequence

from denoise.cli.interrupt import run_interruptibly


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""

    def work() -> int:
        from denoise.cli.app import run  # in here, so that Ctrl-C is handled from the start

        return run(list(sys.argv[1:] if argv is None else argv) or ["--help"])

    return run_interruptibly(work)
