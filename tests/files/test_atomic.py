import os
import stat
import threading

import pytest

from denoise.files import FileError, atomic, atomic_write
from tests.files.damage import MAKERS
from tests.files.samples import convert

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def write(path, text, **options):
    with atomic_write(path, **options) as temporary:
        temporary.write_text(text)


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    def fail():
        with atomic_write(tmp_path / "a.txt") as temporary:
            temporary.write_text("half")
            raise failure

    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(failure):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(FileError, match="already exists"), atomic_write(tmp_path / "a.txt", overwrite=False):
        (tmp_path / "a.txt").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_an_abandoned_folder_is_held_back_from_its_final_name(tmp_path, monkeypatch):
    """A Zarr array that lacks chunks reads as a whole one."""

    class Gate:
        """The lock, except that it ends a writer that would wait for ever."""

        def __init__(self):
            self.lock = threading.Lock()
            self.acquire = self.lock.acquire

        def __enter__(self):
            if not self.lock.acquire(blocking=False):
                raise SystemExit

        def __exit__(self, *_):
            self.lock.release()

    def finish_while_being_abandoned():
        with atomic_write(tmp_path / "a.zarr") as temporary:
            atomic.abandon_writes()
            temporary.mkdir()  # as if the deletion were still under way

    monkeypatch.setattr(atomic, "unless_abandoned", Gate())
    with pytest.raises(SystemExit):
        finish_while_being_abandoned()
    assert list(tmp_path.iterdir()) == []


@posix_only
def test_new_files_get_ordinary_permissions_and_replaced_ones_keep_theirs(tmp_path):
    (tmp_path / "ordinary").touch()
    (tmp_path / "private").touch(0o600)
    write(tmp_path / "new", "text")
    write(tmp_path / "private", "text")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_the_longest_name_can_be_written(tmp_path):
    write(tmp_path / ("a" * 251 + ".txt"), "text")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["text"]


@pytest.mark.parametrize("name", MAKERS)
def test_a_disk_that_fills_at_any_point_leaves_no_output(tmp_path, name):
    """A limit on file size fails a write part of the way through, as a full disk does."""
    resource = pytest.importorskip("resource")
    source, output = tmp_path / name, tmp_path / f"out-{name}"
    MAKERS[name](source)
    convert(source, output)
    size, limits = output.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    output.unlink()
    for room in (0, size // 2, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(FileError, match="cannot be written"):
                convert(source, output)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert list(tmp_path.iterdir()) == [source]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("name", ["out.png", "out.zarr"])
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o644])
def test_an_output_is_no_more_readable_than_its_source(tmp_path, name, mode):
    source, ordinary = tmp_path / "source", tmp_path / "ordinary"
    source.touch()
    source.chmod(mode)
    ordinary.touch()
    with atomic_write(tmp_path / name, sources=[source]) as temporary:
        assert temporary.stat().st_mode & 0o044 == ordinary.stat().st_mode & mode & 0o044
    assert (tmp_path / name).stat().st_mode & 0o644 == ordinary.stat().st_mode & mode | 0o600
