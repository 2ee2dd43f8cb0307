"""Writing so that a file's final name only ever holds a complete file."""

import io
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from denoise.files.errors import FileError, reason

_unfinished: set[Path] = set()
_creating = threading.Lock()


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Raise now the `FileError` that writing `path` would raise after the work."""
    try:
        _check_replaceable(path, overwrite)
        probe = _create_beside(path)
        probe.unlink()
        _unfinished.discard(probe)
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """Give a hidden file beside `path`, with the same suffix, which takes its place if the block succeeds.

    Close the file before the block ends: Windows cannot rename an open file.
    """
    path = Path(path)
    temporary = None
    try:
        temporary = _create_beside(path)
        if path.is_file():
            shutil.copymode(path, temporary)  # before any data, so that a private file stays private
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        _check_replaceable(path, overwrite)
        temporary.replace(os.path.realpath(path))
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if temporary is not None:
            temporary.unlink(missing_ok=True)
            _unfinished.discard(temporary)


class CheckedFile(io.BufferedWriter):
    """A file to write that keeps its descriptor to itself.

    Given the descriptor, NumPy's `tofile` and Pillow write past Python, and overlook it when a full disk
    cuts their last write short.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "w"))

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def abandon_writes() -> None:
    """Delete the writes in progress and block new ones, for a process that is about to exit at once."""
    _creating.acquire()
    for temporary in list(_unfinished):
        with suppress(OSError):
            temporary.unlink()


def _create_beside(path: Path) -> Path:
    # Not tempfile, whose files only their owner may read.
    temporary = Path(os.path.realpath(path)).with_name(f".denoise-{os.urandom(6).hex()}{path.suffix}")
    with _creating:
        temporary.touch(exist_ok=False)
        _unfinished.add(temporary)
    return temporary


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise FileError(path, "is a folder or a device, not a file; choose another name")
    if not overwrite:
        raise FileError(path, "already exists; pass --overwrite to replace it, or choose another name")
    if not os.access(path, os.W_OK):
        raise FileError(path, "is read-only; make it writable, or choose another name")


def _unwritable(path: Path, error: OSError) -> FileError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return FileError(path, f"cannot be written, as there is no folder {path.parent}; create it first")
    return FileError(path, f"cannot be written ({reason(error)}); choose a writable folder with free space")
