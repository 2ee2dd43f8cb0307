"""What only shows in a process of its own: imports, signals, limits and the terminal."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from tests.cli.running import finish, names, start
from tests.files.samples import noisy, save, scene

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and terminals")
LIST_MODULES = "print(*sys.modules, file=sys.stderr)"
# A writer that has written half its file, and then stays inside compiled code, where Python sees no signal.
STUCK_WRITER = """
import hashlib
from denoise.files.formats import png
def write(path, pictures, quality):
    path.write_bytes(b"half")
    print("stuck", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
png.write = write
"""


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(Path("photo.png"), noisy(scene()))


def test_help_loads_no_numerical_library():
    result = finish(start("--help", after=LIST_MODULES))
    assert "--preset" in result.stdout
    assert not {"numpy", "numba", "PIL"} & set(result.stderr.split())


def test_a_plain_run_loads_nothing_that_it_does_not_use(photo):
    modules = set(finish(start(photo, after=LIST_MODULES)).stderr.split())
    assert "numba" in modules
    assert not {"matplotlib", "sklearn", "skimage", "jinja2", "dask", "tifffile"} & modules


def test_compiling_is_announced_once_and_only_when_it_happens(photo):
    uncached = """
import numba, denoise.fitting.channels as fitting
fit = fitting.find_noise
def compile_and_fit(*arguments, **options):
    numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
    return fit(*arguments, **options)
fitting.find_noise = compile_and_fit
"""
    assert finish(start(photo, before=uncached)).stderr.count("compiling") == 1
    again = finish(start(photo, "--overwrite"))
    assert again.status == 0
    assert "compiling" not in again.stderr


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stop_during_the_write_leaves_the_old_file(photo, name):
    before, number = photo.read_bytes(), getattr(signal, name)
    listening = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(photo, "-o", photo, "--overwrite", "--strength", 0, before=listening + STUCK_WRITER)
    assert process.stdout.readline() == "stuck\n"
    process.send_signal(number)
    result = finish(process)
    assert photo.read_bytes() == before
    assert "Traceback" not in result.stderr
    if name != "SIGKILL":
        assert (result.status, names(Path())) == (128 + number, ["photo.png"])


@posix_only
def test_a_terminal_gets_a_bar_and_names_stay_text(photo):
    import pty

    ours, theirs = pty.openpty()
    source = photo.rename("[red]x.png")
    process = start(source, "--json", stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # noqa: PTH123
        while data := terminal.read(4096):
            shown += data
    assert finish(process).records[0]["status"] == "done"
    assert b"[red]x.png: " in shown
    assert "━".encode() in shown
