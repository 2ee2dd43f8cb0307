"""Files whose gaps, colours or metadata are easily lost: through the command, read by other programs."""

import base64
import io
import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

from tests.cli.running import run, succeed
from tests.files.samples import error, exiftool, in_srgb

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
COPY = "--strength", 0, "--sigma", 1


@pytest.fixture
def faults(reference_data):
    return reference_data / "faults"


@pytest.fixture
def denoised(faults, tmp_path):
    """Run the command on a file, and give the output and the warnings."""

    def denoise(name, *options, output=None):
        output = tmp_path / (output or name)
        return output, succeed(faults / name, "-o", output, "--preset", "fast", "--quiet", *options).stderr

    return denoise


def with_gdal(path):
    with pytest.importorskip("rasterio").open(path) as file:
        return file.read(masked=True), file.tags(1)


@pytest.mark.parametrize("options", [(), ("--dtype", "float32"), ("--nodata", 7)])
@pytest.mark.parametrize("version", [2, 3])
def test_xarrays_gaps_stay_and_disturb_no_neighbour(faults, denoised, tmp_path, version, options):
    xarray, name = pytest.importorskip("xarray"), f"gaps_v{version}.zarr"
    pytest.importorskip("zarr").create_group(tmp_path / "group", zarr_format=version)
    denoised(f"{name}/t", *options, output="group/t.zarr")
    before = xarray.open_zarr(faults / name, consolidated=False)["t"].to_numpy()
    after = xarray.open_zarr(tmp_path / "group", consolidated=False)["t.zarr"].to_numpy()
    assert np.isnan(after).sum() == 400
    np.testing.assert_array_equal(np.isnan(after), np.isnan(before))
    change = np.abs(after - before)
    assert 0 < np.nanmax(change) < 10 * np.nanmean(change)


def test_every_chunk_is_written_without_a_fill_value(denoised):
    output, _ = denoised("null_fill.zarr", *COPY)
    assert sorted(path.name for path in output.glob("[0-9]*")) == ["0.0", "1.0"]


@pytest.mark.parametrize(
    ("name", "suffix", "cause"),
    [
        ("lerc_with_nan.tif", ".tif", "LERC"),
        ("internal_mask.tif", ".tif", "internal mask"),
        ("twelve_bit.jpg", ".jpg", "12-bit"),
        ("slide_ycbcr_jpeg2000.tif", ".tif", "YCbCr"),
        ("hdr_pq.heic", ".jpg", "HDR"),
    ],
)
def test_what_would_come_out_wrong_is_refused_by_name(faults, tmp_path, name, suffix, cause):
    line = run(faults / name, "-o", tmp_path / f"out{suffix}").refusal()
    assert cause in line
    assert "damaged" not in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [(), ("--sigma", 5)])
def test_a_palettes_gaps_are_the_same_pixels(faults, denoised, options):
    before, _ = with_gdal(faults / "palette_with_nodata.tif")
    after, _ = with_gdal(denoised("palette_with_nodata.tif", *options)[0])
    assert before.mask.any()
    np.testing.assert_array_equal(after.mask[0], before.mask[0])


def test_a_class_map_is_unchanged_with_a_notice(faults, denoised):
    output, warnings = denoised("palette_labels.png")
    assert "unchanged" in warnings
    with Image.open(faults / output.name) as before, Image.open(output) as after:
        np.testing.assert_array_equal(after, before)
        assert after.getpalette() == before.getpalette()


@pytest.mark.parametrize("spelling", [b"-1.#INF", b"1.#QNAN", bytes(7)])
def test_windows_spellings_of_no_data(faults, denoised, tmp_path, spelling):
    source = tmp_path / "source.tif"
    source.write_bytes((faults / "nodata_windows_spelling.tif").read_bytes().replace(b"-1.#INF", spelling))
    (before, _), (after, _) = (
        with_gdal(source),
        with_gdal(denoised(source, "--sigma", 9, output="out.tif")[0]),
    )
    np.testing.assert_array_equal(after.mask, before.mask)
    np.testing.assert_array_equal(np.isfinite(after.data), np.isfinite(before.data))
    assert (after.data != before.data).mean() > 0.5


def test_statistics_are_dropped(faults, denoised):
    output, warnings = denoised("with_statistics.tif", *COPY)
    assert "STATISTICS_MINIMUM" in with_gdal(faults / output.name)[1]
    assert (with_gdal(output)[1], "statistics" in warnings) == ({}, True)


def test_a_slides_scale_is_kept(denoised):
    assert "MPP = 0.5" in str(exiftool(denoised("slide_with_description.tif", *COPY)[0]))


def test_each_pages_time_stamp_is_kept(faults, denoised):
    output, warnings = denoised("page_descriptions.tif", *COPY)
    with tifffile.TiffFile(faults / output.name) as before, tifffile.TiffFile(output) as after:
        stamps = [[page.aspage().description for page in file.pages] for file in (before, after)]
        np.testing.assert_array_equal(after.asarray(), before.asarray())
    assert (stamps[1], warnings) == (stamps[0], "")
    assert exiftool(output)["IFD2:ImageDescription"].endswith("= 0.2\n")


def test_each_pages_resolution_is_kept(denoised):
    tags = exiftool(denoised("two_resolutions.tif", *COPY)[0])
    assert (tags["IFD0:XResolution"], tags["IFD1:XResolution"]) == (100, 300)


@pytest.mark.parametrize(
    ("name", "colors"),
    [
        ("blend_over.png", [(0, 0, 255, 255), (128, 0, 127, 255)]),
        ("dispose_previous.png", [(0, 0, 255, 255), (255, 0, 0, 255), (0, 0, 255, 255), (0, 0, 255, 255)]),
    ],
)
def test_frames_are_composed_as_the_file_says(denoised, name, colors):
    with Image.open(denoised(name)[0]) as image:
        assert [frame.convert("RGBA").getpixel((2, 2)) for frame in ImageSequence.Iterator(image)] == colors


def test_both_the_av1_stream_and_its_container_say_p3(denoised):
    if shutil.which("ffprobe") is None:
        pytest.skip("ffprobe is not installed")
    output, _ = denoised("display_p3.avif", *COPY)
    command = ["ffprobe", "-v", "error", "-show_entries", "frame=color_primaries", "-of", "csv=p=0", output]
    assert subprocess.check_output(command, text=True).split() == ["smpte432"]
    assert exiftool(output)["QuickTime:ColorPrimaries"] == 12


@pytest.mark.parametrize("output", ["out.avif", "out.png"])
def test_what_an_avifs_owner_cut_away_stays_away(faults, denoised, output):
    with Image.open(faults / "cropped_by_clap.avif") as before:
        centre = np.asarray(before)[96:160, 96:160]
    with Image.open(denoised("cropped_by_clap.avif", *COPY, output=output)[0]) as after:
        assert after.size == (64, 64)
        assert error(after, centre) < 3


def test_a_thumbnail_shows_the_output(faults, denoised):
    output, _ = denoised("stale_thumbnail.jpg", *COPY)
    errors = []
    for path in (faults / output.name, output):
        coded = base64.b64decode(exiftool(path)["IFD1:ThumbnailImage"].removeprefix("base64:"))
        with Image.open(io.BytesIO(coded)) as thumbnail, Image.open(output) as image:
            errors.append(error(thumbnail, image.resize(thumbnail.size)))
    assert errors[1] < 10 < 20 < errors[0]


@pytest.mark.parametrize(
    ("name", "loss"),
    [("video_trailer.jpg", "bytes after"), ("depth_trailer.jpg", "depth map"), ("video_box.heic", "video")],
)
def test_what_is_appended_is_named_and_nothing_points_to_it(denoised, name, loss):
    output, warnings = denoised(name, *COPY)
    assert loss in warnings.partition(f"not kept in {name}")[2]
    assert not [
        tag for tag in exiftool(output) if any(word in tag for word in ("Motion", "Video", "DirectoryItem"))
    ]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_extended_xmp_is_kept_or_named(faults, denoised, suffix):
    output, warnings = denoised("extended_xmp.jpg", *COPY, output=f"out{suffix}")
    before, after = exiftool(faults / "extended_xmp.jpg"), exiftool(output)
    assert after["XMP-dc:Creator"] == "Me"
    if suffix == ".jpg":
        assert after["XMP-dc:Description"] == before["XMP-dc:Description"]
    else:
        assert "extended XMP" in warnings
        assert "XMP-xmpNote:HasExtendedXMP" not in after


@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
def test_a_pngs_primaries_become_a_profile(faults, denoised, suffix):
    output, _ = denoised("wide_gamut_chrm.png", *COPY, output=f"out{suffix}")
    before, after = exiftool(faults / "wide_gamut_chrm.png"), exiftool(output)
    points = [float(value) for value in after["ICC-chrm:ChromaticityChannel2"].split()]
    assert points == pytest.approx([before["PNG:GreenX"], before["PNG:GreenY"]], abs=1e-3)
    with Image.open(output) as image:
        assert error(in_srgb(np.asarray(image), image.info["icc_profile"]), image) > 3
