"""Messages and progress bars. Results go to stdout and all else to stderr, as plain text and never markup."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from denoise.notices import Progress, for_command


def printable(text: object) -> str:
    """Escape line breaks and control codes, which a file's name could use to command the terminal."""
    return "".join(
        c if c.isprintable() or c in "\u00a0\u200c\u200d\u202f\u3000" else ascii(c)[1:-1] for c in str(text)
    )


def result(message: object) -> None:
    _line(message, sys.stdout)


def notice(message: object) -> None:
    _line(message, sys.stderr)


def warning(message: object) -> None:
    notice(f"warning: {for_command(message)}")


def error(message: object) -> None:
    notice(f"error: {for_command(message)}")


class Refusals(list[str]):
    """The files that a command leaves out."""

    def add(self, refusal: Exception) -> None:
        error(refusal)
        self.append(str(refusal.args[0]))


def _line(message: object, stream: TextIO) -> None:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    stream.write(printable(message).encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()


@contextmanager
def progress_bar(
    label: str = "", *, quiet: bool = False, position: tuple[int, int] | None = None
) -> Iterator[Progress]:
    """Give a `progress(stage, fraction)` callback: a bar on a terminal, and a line for each stage elsewhere.

    `position` is (files finished, files in all) in a batch. While the callback is in use, a line
    explains the wait if kernels have to be compiled.
    """
    with ExitStack() as stack:
        show: Progress | None = None

        def progress(stage: str, fraction: float) -> None:
            nonlocal show
            if quiet:
                return
            if show is None:  # only now, so that refusing a bad file loads neither numba nor rich
                from denoise._kernels.compiling import on_compiling

                stack.enter_context(on_compiling(_announce_compiling))
                show = (
                    stack.enter_context(_bar(label, position))
                    if sys.stderr.isatty()
                    else _lines(label, position)
                )
            show(stage, fraction)

        yield progress


def _lines(label: str, position: tuple[int, int] | None) -> Progress:
    seen: set[str] = set()

    def show(stage: str, fraction: float) -> None:
        if position and not seen:
            notice(f"[{position[0] + 1}/{position[1]}] {label}")
        elif not position and stage not in seen:
            notice(f"{label}: {stage}" if label else stage)
        seen.add(stage)

    return show


@contextmanager
def _bar(label: str, position: tuple[int, int] | None) -> Iterator[Progress]:
    import rich.progress
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with rich.progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        if position:
            bar.add_task(f"file {position[0] + 1} of {position[1]}", completed=position[0], total=position[1])
        task = bar.add_task("", total=1)

        def show(stage: str, fraction: float) -> None:
            bar.update(
                task, description=printable(f"{label}: {stage}" if label else stage), completed=fraction
            )

        yield show


_compile_announced = threading.Lock()


def _announce_compiling() -> None:
    if _compile_announced.acquire(blocking=False):
        notice("First run: compiling for this computer. Later runs start at once.")
