"""Large files are read and written by windows. Here every file counts as large."""

import io
import pickle
from unittest import mock

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from denoise.files import FileError, read_image, windows
from denoise.files.formats.tiff import segments, streaming
from denoise.files.options import ReadOptions
from denoise.image.lazy import is_lazy, load
from tests.files.samples import SRGB, XMP, convert, save

LAZY = ReadOptions(lazy=True)
GREY = {"photometric": "minisblack"}
COLORS = np.random.default_rng(0).integers(0, 65536, (3, 256)).astype(np.uint16)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(windows, "LARGE", 0)
    monkeypatch.setattr(segments, "_CHUNK_SIDE", 24)
    monkeypatch.setattr(streaming, "_STRIP_BYTES", 900)
    monkeypatch.setattr(streaming, "_PIECE_BYTES", 2000)


def values(shape, dtype):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def description(path):
    """Every page's tags, but for those that say where the strips are."""
    with tifffile.TiffFile(path) as file:
        pages = [page.aspage() for page in file.pages]
        return [
            {tag.code: str(tag.value) for tag in page.tags if tag.code not in (273, 278, 279, 324)}
            for page in pages
        ]


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((50, 70), "u2", {}),
        ((50, 70), ">i2", {"byteorder": ">", "rowsperstrip": 7}),
        ((50, 70), ">u2", {"byteorder": ">", "rowsperstrip": 7, "compression": "lzw", "predictor": True}),
        ((50, 70), ">u2", {"byteorder": ">", "tile": (16, 32), "compression": "zlib"}),
        ((50, 70), "f4", {"compression": "zstd", "predictor": True, "rowsperstrip": 16, "bigtiff": True}),
        ((50, 70), "u2", {"bitspersample": 12, "rowsperstrip": 9}),
        ((50, 70), "u1", {"colormap": COLORS, "tile": (16, 16)}),
        ((50, 70), "u1", {"photometric": "miniswhite", "resolution": (300, 300), "description": "a scan"}),
        ((50, 70, 3), "u1", {"tile": (32, 16), "compression": "jpeg"}),
        ((50, 70, 3), "u2", {"tile": (16, 16), "iccprofile": SRGB, "extratags": [(700, 1, len(XMP), XMP)]}),
        ((64, 16), "u2", {"tile": (16, 16)}),
        ((50, 70, 4), "u1", {"compression": "zlib", "rowsperstrip": 4, "extrasamples": ["assocalpha"]}),
        ((3, 50, 70), "u2", {"photometric": "rgb", "planarconfig": "separate"}),
        (
            (3, 50, 70),
            "u2",
            {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 8, "compression": "lzw"},
        ),
        ((2, 3, 50, 70), "u1", {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16)}),
        ((50, 70, 5), "u2", GREY | {"planarconfig": "contig"}),
        ((50, 70, 2), "u2", GREY | {"planarconfig": "contig", "metadata": {"axes": "YXC"}}),
        ((3, 50, 70), "u2", GREY | {"metadata": None, "compression": "zlib"}),
        ((3, 2, 50, 70), "u2", {"imagej": True, "metadata": {"axes": "ZCYX", "spacing": 0.3}}),
        ((5, 50, 70), "u2", {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}),
        (
            (2, 2, 50, 70),
            "f4",
            {"ome": True, "tile": (16, 16), "compression": "zlib", "metadata": {"axes": "CZYX"}},
        ),
    ],
)
def test_a_tiff_by_windows_is_read_and_written_as_a_whole_one(tmp_path, shape, dtype, options):
    source = save(tmp_path / "a.tif", values(shape, dtype), **options)
    (lazy,), (whole,) = read_image(source, LAZY).pictures, read_image(source).pictures
    assert is_lazy(lazy.pixels)
    part = pickle.loads(pickle.dumps(lazy.pixels[..., 13:41, 5:59, :]))
    np.testing.assert_array_equal(load(part), whole.pixels[..., 13:41, 5:59, :], strict=True)

    streamed, ordinary = tmp_path / "b.tif", tmp_path / "c.tif"
    assert convert(source, streamed, LAZY) == convert(source, ordinary)
    np.testing.assert_array_equal(tifffile.imread(streamed), tifffile.imread(ordinary), strict=True)
    assert description(streamed) == description(ordinary)


def test_a_window_travels_without_a_list_of_all_the_others(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shape=(4800, 4800), dtype="u1")
    pixels = read_image(tmp_path / "a.tif", LAZY).pictures[0].pixels
    assert len(pickle.dumps(pixels[:30, :30])) < (4800 // 24) ** 2 // 10


def test_tiles_left_out_of_a_file_read_as_empty(tmp_path):
    tiles = iter([np.ones((16, 16), "u1"), None, None, np.ones((16, 16), "u1")])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(32, 32), dtype="u1", tile=(16, 16), compression="zlib")
    pixels = read_image(tmp_path / "a.tif", LAZY).pictures[0].pixels
    np.testing.assert_array_equal(pixels[..., 0], np.kron(np.eye(2), np.ones((16, 16))))


def test_the_size_limit_holds_only_for_what_is_decoded_whole(tmp_path, monkeypatch):
    options = ReadOptions(max_megapixels=0.001, lazy=True)
    source = save(tmp_path / "a.tif", values((50, 70), "u2"), compression="zlib")
    assert read_image(source, options).pictures[0].size == (70, 50)
    monkeypatch.setattr(segments, "_LARGEST_SEGMENT", 1000)
    with pytest.raises(FileError, match=r"max_megapixels.*save it in tiles"):
        read_image(source, options)


def test_a_file_that_changes_between_windows_is_not_mixed_with_its_successor(tmp_path):
    source = save(tmp_path / "a.tif", values((50, 70), "u2"))
    pixels = read_image(source, LAZY).pictures[0].pixels
    save(source, values((60, 70), "u2"))
    with pytest.raises(FileError, match="changed while"):
        load(pixels)


class InMemory(windows.DiskArray):
    def __init__(self, array, is_compressed):
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, (1, 2, 3, 4)
        self.is_compressed, self._bytes = is_compressed, b"head" + array.tobytes()

    def read(self, window):
        return windows.read_window(io.BytesIO(self._bytes), 4, self.shape, self.dtype, window)


@settings(max_examples=150)
@given(data=st.data(), gap=st.sampled_from([0, 8, 1000]), threads=st.sampled_from([1, 2]))
def test_a_view_gives_what_numpy_does(data, gap, threads):
    array = np.arange(3 * 5 * 7 * 6, dtype=np.int16).reshape(3, 5, 7, 6)
    view = InMemory(array, threads > 1).lazy()
    for _ in range(2):
        order = data.draw(st.permutations(range(array.ndim)))
        array, view = array.transpose(order), view.transpose(order)
        index = data.draw(basic_indices(array.shape, min_dims=1, allow_newaxis=True))
        if not (array[index].size and isinstance(view, windows.LazyView)):
            break
        array, view = array[index], view[index]
    with mock.patch.multiple(windows, _WIDEST_GAP=gap, _SPAN_BYTES=40):
        np.testing.assert_array_equal(load(view, threads), array, strict=True)
