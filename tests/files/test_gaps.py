"""Each format's marks of missing data, as GDAL and xarray read them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from denoise.files import FileError, read_image
from denoise.files.options import ReadOptions
from tests.files.samples import convert, noisy, save, scene

rasterio = pytest.importorskip("rasterio")
zarr = pytest.importorskip("zarr")
pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
CLASS_MAPS = ReadOptions(class_maps=True)


def gaps_of(path):
    (picture,) = read_image(path).pictures
    gaps = picture.metadata.gaps
    return picture.pixels[gaps.find(picture.pixels)].tolist() if gaps else []


@pytest.mark.parametrize(
    ("version", "fill", "attributes", "missing"),
    [
        (2, 0, {}, []),
        (3, 0, {}, []),
        (2, None, {"_ARRAY_DIMENSIONS": ["y", "x"]}, []),
        (2, 0, {"_ARRAY_DIMENSIONS": ["y", "x"]}, [0]),
        (3, 5, {}, [5]),
        (3, 0, {"_FillValue": "AAAAAAAACEA="}, [3]),
        (3, 0, {"_FillValue": 1, "missing_value": [2, 4]}, [1, 2, 4]),
        (2, 0, {"valid_range": [1, 4]}, [0, 5]),
    ],
)
def test_zarr_marks_of_missing_data(tmp_path, version, fill, attributes, missing):
    pixels = np.arange(6, dtype=np.float32).reshape(2, 3)
    zarr.create_array(
        tmp_path / "a.zarr", data=pixels, fill_value=fill, attributes=attributes, zarr_format=version
    )
    assert gaps_of(tmp_path / "a.zarr") == missing
    convert(tmp_path / "a.zarr", tmp_path / "b.zarr")
    assert gaps_of(tmp_path / "b.zarr") == missing
    losses = convert(tmp_path / "a.zarr", tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif") as file:
        marked = pixels[file.read_masks(1) == 0].tolist()
    assert marked == missing if len(missing) < 2 else "further marks of missing data" in losses


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_a_geotiffs_gaps_are_gaps_to_xarray(tmp_path, dtype):
    source = save(tmp_path / "a.tif", np.array([[0, -9999, 7]], dtype), extratags=[(42113, 2, 0, "-9999")])
    zarr.create_group(tmp_path / "group")
    assert convert(source, tmp_path / "group/b.zarr") == []
    data = pytest.importorskip("xarray").open_zarr(tmp_path / "group", consolidated=False)
    np.testing.assert_array_equal(data["b.zarr"], [[0, np.nan, 7]])


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("-1.#INF", -np.inf),
        ("1.#QNAN", np.nan),
        ("-1.#IND", np.nan),
        ("-3.40282e+38", np.finfo("f4").min),
        ("", 0),
    ],
)
def test_a_tile_that_is_left_out_holds_the_no_data_value(tmp_path, text, gap):
    tiles = iter([np.ones((16, 16), "f4"), None])
    tags = [(42113, 2, 0, text)]
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(16, 32), dtype="f4", tile=(16, 16), extratags=tags)
    convert(tmp_path / "a.tif", tmp_path / "b.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif")[0, 15:17], [1, gap])


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_the_gaps_of_a_palette_photo_become_transparent(tmp_path, suffix):
    indexes = noisy(scene(channels=1))
    indexes[:5], indexes[-5:] = 255, 0
    table = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
    source = save(tmp_path / "a.tif", indexes, colormap=table, extratags=[(42113, 2, 0, "255")])
    assert convert(source, tmp_path / f"b{suffix}", CLASS_MAPS) == []
    with rasterio.open(tmp_path / f"b{suffix}") as file:
        assert (file.count, file.nodata) == (4, None)
        np.testing.assert_array_equal(file.dataset_mask() == 0, indexes == 255)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".gif", ".bmp"])
def test_a_map_of_many_classes_is_told_from_a_photo(tmp_path, suffix):
    random = np.random.default_rng(0)
    image = Image.fromarray(random.integers(0, 150, (16, 16), np.uint8).repeat(4, 0).repeat(4, 1))
    image.putpalette(random.bytes(3 * 150))
    image.save(source := tmp_path / f"a{suffix}")
    losses = convert(source, tmp_path / f"b{suffix}", CLASS_MAPS)
    with Image.open(tmp_path / f"b{suffix}") as output:
        np.testing.assert_array_equal(output.convert("RGB"), image.convert("RGB"))
        if suffix in (".png", ".tif"):
            np.testing.assert_array_equal(output, image)
        else:
            assert losses == ["class numbers (now colours)"]
    Image.fromarray(noisy(scene())).quantize(256).save(source)
    assert read_image(source, CLASS_MAPS).pictures[0].palette is None


def test_a_mask_below_a_page_is_refused_and_lerc_without_one_is_read(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(scene(), subifds=1)
        file.write(scene(channels=1) > 99, subfiletype=4, photometric="mask")
    with pytest.raises(FileError, match="internal mask"):
        read_image(tmp_path / "a.tif")
    assert convert(save(tmp_path / "b.tif", scene(), compression="lerc"), tmp_path / "c.tif") == []


def test_a_cloud_optimised_geotiff_loses_only_its_overviews(tmp_path):
    profile = {"width": 600, "height": 600, "count": 1, "dtype": "uint8", "nodata": 0, "blocksize": 256}
    with rasterio.open(tmp_path / "a.tif", "w", driver="COG", **profile) as file:
        file.write(noisy(scene(600, 600, 1)), 1)
    assert convert(tmp_path / "a.tif", tmp_path / "b.tif") == ["reduced-size copies or other further pages"]
