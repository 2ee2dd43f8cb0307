"""The command line's parser, and the one place where errors become messages."""

import logging
import os
import sys
import warnings
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from denoise.cli import terminal
from denoise.cli.clean import clean

_COMMANDS = {
    "learn": "Learn a dictionary from images and save it.",
    "compare": "Measure this and other denoisers, with plots and a report.",
    "analyze": "Map an image's patches with RSLPP_AGE.",
}
_FAILED, _MISUSED = 1, 2


def run(tokens: list[str]) -> int:
    # What these libraries log about odd files is either harmless or raised as an error of ours.
    for name in ("imagecodecs", "tifffile", "tifftools", "PIL"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    app = _build_app()
    try:
        if _starts_with_file_named_like_command(app, tokens):
            tokens[0] = f"./{tokens[0]}"
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.filterwarnings("ignore", "Glyph .* missing from font|Sending large graph")
            return app(tokens) or 0
    except CycloptsError as error:
        command = f" {tokens[0]}" if tokens[0] in _COMMANDS else ""
        terminal.error(f"{' '.join(str(error).split())} See: denoise{command} --help")
        return _MISUSED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError) as error:
        terminal.error(error)
    except MemoryError:
        terminal.error("out of memory; free some, or use a smaller image")
    return _FAILED


def _show_warning(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
    """Of other packages' warnings, only those that are meant for users are shown."""
    if issubclass(category, UserWarning):
        terminal.warning(message)


def _build_app() -> App:
    app = App(
        name="denoise",
        version=_version,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
    )
    app.default(clean)
    for name, summary in _COMMANDS.items():
        app.command(f"denoise.cli.{name}:{name}", name=name, help=summary)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("ksvd-denoise")


def _starts_with_file_named_like_command(app: App, tokens: list[str]) -> bool:
    """A file wins where the command could not run: each needs both an image and an output."""
    if tokens[0] not in _COMMANDS or not os.path.isfile(tokens[0]):  # noqa: PTH113
        return False
    try:
        command, bound, _ = app.parse_args([f"./{tokens[0]}", *tokens[1:]])
    except CycloptsError:
        return False
    return command is clean and (len(bound.arguments["inputs"]) == 1 or "output" not in bound.arguments)
