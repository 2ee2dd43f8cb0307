"""FITS and NIfTI files that need more than their pixels to come out right."""

import gzip
import shutil
import struct
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import zarr

from denoise import denoise
from denoise.files import read_image, read_picture
from tests.cli.running import names, run, succeed
from tests.files.samples import error, noisy, save, scene
from tests.files.test_science import CLEAN, FAST, NOISY, SKY, fits, image, nibabel, save_fits, wcs

PRIMARY = fits.PrimaryHDU
COLORS = scene(96, 128) * np.array([20.0, 40, 10])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def faults(reference_data):
    return reference_data / "faults" / "science"


@pytest.mark.parametrize("dtype", [(), ("--dtype", "same")])
@pytest.mark.parametrize(("stored_zero", "intercept"), [(0, 0), (0, 1000), (-32768, 81920)])
@pytest.mark.parametrize("suffix", [".fits", ".nii"])
def test_scaled_counts_keep_their_mean(suffix, stored_zero, intercept, dtype):
    stored = (np.random.default_rng(0).poisson(0.3, (96, 96)) + stored_zero).astype(np.int16)
    if suffix == ".fits":
        save_fits("a.fits", image(stored, kind=PRIMARY, BSCALE=2.5, BZERO=intercept))
    else:
        volume = nibabel.Nifti1Image(stored, np.eye(4))
        volume.header.set_slope_inter(2.5, intercept)
        volume.to_filename("a.nii")
    succeed("a" + suffix, *FAST, *dtype)
    before, after = (read_image(name + suffix).pictures[0] for name in ("a", "a.denoised"))
    assert after.pixels.mean(dtype=float) == pytest.approx(before.pixels.mean(), abs=0.04)
    assert (after.scaling == before.scaling) == bool(dtype)
    assert dtype or after.pixels.std() < 0.2 * before.pixels.std()


@pytest.mark.parametrize(("factor", "words"), [(30, "times more"), (0.1, "times less"), (1.2, "")])
def test_a_plane_of_errors_is_checked_against_the_image(factor, words):
    save_fits("a.fits", image(NOISY, "SCI"), image(np.full_like(NOISY, 10 * factor), "ERR"))
    stderr = succeed("a.fits", *FAST, "--quiet").stderr
    assert words in stderr
    assert bool(stderr) == bool(words)
    assert error(fits.getdata("a.denoised.fits", "SCI"), CLEAN) < 3


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_damaged_data_is_refused_and_an_edited_header_is_not(kind):
    sound = Path(save_fits("a.fits", image(NOISY, "SCI", kind, OBJECT="M 13"), checksum=True)).read_bytes()
    Path("edited.fits").write_bytes(sound.replace(b"M 13", b"M 31"))
    assert succeed("edited.fits", *FAST, "--quiet").stderr == ""
    damaged = sound[:-3000] + bytes([sound[-3000] ^ 1]) + sound[-2999:]
    Path("a.fits").write_bytes(damaged)
    assert "damaged (the data of HDU 1 fails its DATASUM)" in run("a.fits").refusal()
    Path("a.fits").write_bytes(sound.replace(b"DATASUM =", b"COMMENT  "))
    assert "fails its CHECKSUM" in succeed("a.fits", *FAST).stderr


@pytest.mark.parametrize("name", ["WGT", "WEIGHTS", "VARMAP", "CCD1.WHTMAP", "EXPMAP", "BADPIX"])
def test_weights_are_not_denoised_and_the_summary_says_what_is(name):
    save_fits("a.fits", image(NOISY, "CCD1"), image(NOISY, name), image(NOISY, "CCD2"))
    assert "; denoised CCD1, CCD2\n" in succeed("a.fits", *FAST).stdout
    np.testing.assert_array_equal(fits.getdata("a.denoised.fits", name), NOISY)


@pytest.mark.parametrize("suffix", [".fits", ".nii"])
def test_a_no_data_value_is_found_after_scaling(suffix):
    stored = np.rint(10 * NOISY).astype(np.int16)
    stored[8:12, 40:44] = -9999
    save_fits("a.fits", image(stored, kind=PRIMARY, BSCALE=0.1))
    volume = nibabel.Nifti1Image(stored.T, np.eye(4))
    volume.header.set_slope_inter(0.1, 0)
    volume.to_filename("a.nii")
    assert succeed("a" + suffix, "--nodata=-999.9", "--fill", *FAST, "--json").records[0]["filled"] == 16
    succeed("a" + suffix, "--nodata=-999.9", *FAST, "--overwrite")
    result = read_image("a.denoised" + suffix).pictures[0].pixels[..., 0]
    np.testing.assert_array_equal(np.rint(10 * result) == -9999, stored == -9999)


@pytest.mark.parametrize("members", [1, 256])
def test_a_tile_that_inflates_is_refused_in_little_memory(members):
    packed = fits.CompImageHDU(NOISY, compression_type="GZIP_1", quantize_level=0, tile_shape=NOISY.shape)
    with fits.open(save_fits("sound.fz", packed), disable_image_compression=True) as hdus:
        bomb = gzip.compress(bytes(2**24 // members)) * members
        hdus[1].header["PCOUNT"] = len(bomb)
        head = "".join(hdu.header.tostring() for hdu in hdus).encode()
    Path("a.fz").write_bytes(head + struct.pack(">ii", len(bomb), 0) + bomb + bytes(-(len(bomb) + 8) % 2880))
    tracemalloc.start()
    try:
        assert "a tile holds more than its header says" in run("a.fz").refusal()
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def mosaic(pattern, colors=COLORS):
    rows, columns = np.indices(colors.shape[:2])
    planes = np.array(["RGB".index(letter) for letter in pattern])[rows % 2 * 2 + columns % 2]
    return np.rint(colors[rows, columns, planes]).astype(np.uint16)


@pytest.mark.parametrize(
    ("true", "cards"),
    [
        ("RGGB", {"BAYERPAT": "RGGB"}),
        ("GRBG", {"BAYERPAT": "RGGB", "XBAYROFF": 1}),
        ("GBRG", {"BAYERPAT": "RGGB", "ROWORDER": "BOTTOM-UP"}),
        ("GBRG", {"BAYERPAT": "RGGB"}),
    ],
)
def test_a_bayer_image_is_denoised_as_a_mosaic(true, cards):
    clean = mosaic(true, COLORS[:, :127])
    save_fits("a.fits", image(noisy(clean, 150), kind=PRIMARY, **cards))
    (record,) = succeed("a.fits", *FAST, "--json", "--report", "page.html").records
    assert (record["channels"], record["warnings"]) == ("mosaic", [])
    assert record["noise"][0]["sigma"] == pytest.approx(150, rel=0.1)
    assert error(fits.getdata("a.denoised.fits"), clean) < 45
    assert "".join(true[2 * y + x] for y, x in read_image("a.fits").pictures[0].bayer_sites) == "RGBG"
    assert succeed("a.fits", *FAST, "--axes", "YX", "--json", "--overwrite").records[0]["channels"] is None


@pytest.mark.parametrize(
    ("crop", "order", "pattern"),
    [
        ((11, 11, 64, 48), "TOP-DOWN", "BGGR"),
        ((10, 11, 63, 47), "TOP-DOWN", "GBRG"),
        ((1, 2, 20, 21), "BOTTOM-UP", "BGGR"),
    ],
)
def test_a_crop_of_a_mosaic_keeps_its_colours(crop, order, pattern):
    stored = noisy(mosaic("RGGB"), 150)[:: 1 if order == "TOP-DOWN" else -1]
    save_fits("a.fits", image(stored, kind=PRIMARY, BAYERPAT="RGGB", ROWORDER=order))
    succeed("a.fits", *FAST)
    succeed("a.fits", *FAST, "--crop", ",".join(map(str, crop)), "-o", "b.fits")
    left, top, width, height = crop
    whole = fits.getdata("a.denoised.fits")
    np.testing.assert_array_equal(fits.getdata("b.fits"), whole[top : top + height, left : left + width])
    assert fits.getheader("b.fits")["BAYERPAT"] == pattern


def test_mosaics_can_be_stacked_and_painted():
    clean, mask = mosaic("RGGB", COLORS[:63]), np.zeros((63, 128), np.uint8)
    mask[30:35, 61:66] = 255
    for seed in range(3):
        save_fits(f"{seed}.fits", image(noisy(clean, 150, seed) + 99 * mask.astype("u2"), BAYERPAT="RGGB"))
    succeed("0.fits", "1.fits", "2.fits", "--stack", *FAST, "--holes", save(Path("mask.png"), mask))
    assert error(fits.getdata("1.denoised.fits"), clean) < 40


def test_a_grey_profile_still_serves_a_mosaic():
    save_fits("a.fits", image(noisy(mosaic("RGGB"), 150), BAYERPAT="RGGB"))
    succeed("measure", "a.fits", "--axes", "YX", "-o", "noise.json")
    assert succeed("a.fits", *FAST, "--noise", "noise.json", "--json").records[0]["channels"] is None


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("cards", "step"),
    [({"ROWORDER": "BOTTOM-UP"}, -1), ({"PROGRAM": "Siril 0.9"}, -1), ({"ROWORDER": "TOP-DOWN"}, 1)],
)
def test_three_unnamed_planes_are_one_upright_colour_picture(cards, step, suffix):
    photo = noisy(scene()).astype(np.uint16)
    save_fits("a.fits", image(np.moveaxis(photo[::step], -1, 0), kind=PRIMARY, **cards))
    succeed("a.fits", *FAST, "--strength", 0, "-o", "b" + suffix)
    np.testing.assert_array_equal(read_image("b" + suffix).pictures[0].pixels, photo)
    succeed("a.fits", *FAST)
    expected = denoise(photo[::step], preset="fast")
    np.testing.assert_array_equal(fits.getdata("a.denoised.fits"), np.moveaxis(expected, -1, 0))


def test_three_frames_stay_frames_through_fits():
    succeed(save(Path("a.npy"), np.stack([NOISY] * 3)), "--axes", "QYX", "--strength", 0, "-o", "a.fits")
    assert read_image("a.fits").pictures[0].frame_axes == "Q"
    save_fits("b.fits", image(noisy(np.stack([CLEAN] * 3))))
    assert succeed("b.fits", "--frames", "joint", *FAST, "--json").records[0]["frames"] == "tubes"


def sky_at(path, column, row):
    with fits.open(path) as hdus:
        return wcs.WCS(hdus["SCI"].header, hdus, naxis=2).all_pix2world(column, row, 0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["no reference pixel", "distortion tables"])
def test_a_crop_keeps_its_place_in_the_sky(case):
    if case == "no reference pixel":
        hdus = [image(NOISY, "SCI", **{key: value for key, value in SKY.items() if "CRPIX" not in key})]
    else:
        world, table = wcs.WCS(fits.Header(SKY)), np.random.default_rng(0).normal(0, 3, (9, 9)).astype("f4")
        world.cpdis1, world.cpdis2 = (wcs.DistortionLookupTable(table, (1, 1), (1, 1), (8, 8)) for _ in "xy")
        header, *tables = world.to_fits()
        hdus = [fits.ImageHDU(NOISY, header.header, "SCI"), *tables]
    succeed(save_fits("a.fits", *hdus), "--strength", 0, "--crop", "21,13,30,20", "-o", "b.fits")
    np.testing.assert_allclose(sky_at("b.fits", 2, 3), sky_at("a.fits", 23, 16), rtol=0, atol=1e-9)


def test_a_crop_cuts_planes_with_other_axes():
    flags = np.arange(2 * NOISY.size, dtype=np.int32).reshape(2, *NOISY.shape)
    save_fits("a.fits", image(NOISY, "SCI"), image(flags, "DQ"), image(flags[:, :5], "CTX"))
    succeed("a.fits", "--strength", 0, "--crop", "5,9,30,20", "-o", "b.fits")
    np.testing.assert_array_equal(fits.getdata("b.fits", "DQ"), flags[:, 9:29, 5:35])
    np.testing.assert_array_equal(fits.getdata("b.fits", "CTX"), flags[:, :5])


@pytest.mark.parametrize("codes", [(1, 2), (1, 0), (0, 2), (0, 0)])
@pytest.mark.parametrize("spacings", [(0, 2, 2, 3), (-1, 2, -2, 3), (1, 2, 2, 0)])
def test_a_nifti_crop_keeps_its_place_whatever_its_header(codes, spacings):
    header = nibabel.Nifti1Image(np.zeros((40, 36, 6), np.int16), np.diag([2, 2, 3, 1])).header
    header["qform_code"], header["sform_code"] = codes
    header["pixdim"][:4], header["vox_offset"] = spacings, 352
    Path("a.nii").write_bytes(header.binaryblock + bytes(4 + 2 * 40 * 36 * 6))
    succeed("a.nii", "--axes", "ZYX", "--strength", 0, "--crop", "4,5,32,30", "-o", "b.nii")
    np.testing.assert_allclose(
        nibabel.load("b.nii").affine @ [0, 0, 1, 1], nibabel.load("a.nii").affine @ [4, 5, 1, 1]
    )


@pytest.mark.parametrize("scale", [1e40, 1e-50])
def test_values_beyond_float32_are_refused(scale):
    source = save(Path("a.npy"), NOISY.astype(float) * scale)
    assert "--dtype float32 cannot hold" in run(source, "--dtype", "float32").refusal()


@pytest.mark.parametrize("shape", [(5, 40), (40, 7), (1, 1), (3, 3, 3)])
def test_a_declared_sensor_serves_a_tiny_image(shape):
    values = np.random.default_rng(0).poisson(200, shape).astype(np.uint16)
    succeed(save(Path("a.npy"), values), "--gain", 1, *FAST)
    assert error(np.load("a.denoised.npy"), 200) <= error(values, 200) + 1


def test_holes_that_are_filled_do_not_bar_a_picture_format():
    values = (NOISY / 255).clip(0, 1)
    values[5:9, 5:9] = np.nan
    assert "NaN" in run(save(Path("a.npy"), values), "--format", "png").refusal()
    succeed("a.npy", "--fill", "--format", "png", *FAST)
    assert error(read_picture("a.denoised.png")[5:9, 5:9] / 257, CLEAN[5:9, 5:9]) < 10
    values[10:40, 20:50] = np.nan
    assert "were not filled" in run(save(Path("b.npy"), values), "--fill", "--format", "png", "-q").refusal()
    assert "b.denoised.png" not in names(Path())


@pytest.mark.parametrize(
    "storage",
    [
        {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"zarr_format": 2, "order": "F"},
        {"chunk_key_encoding": {"name": "default", "separator": "."}},
    ],
)
def test_zarr_keeps_the_names_of_its_chunks(storage):
    zarr.create_array("a.zarr", data=NOISY, chunks=(32, 32), **storage)
    assert succeed("a.zarr", "--strength", 0, "--quiet").stderr == ""
    assert names(Path("a.denoised.zarr")) == names(Path("a.zarr"))
    np.testing.assert_array_equal(zarr.open_array("a.denoised.zarr")[:], NOISY)


@pytest.mark.skipif(not shutil.which("funpack"), reason="needs funpack")
@pytest.mark.parametrize("dtype", ["i8", "u8", "f8", "u2"])
@pytest.mark.parametrize("source", ["a.npy", "a.fits", "a.fz"])
def test_funpack_opens_our_compressed_files(source, dtype):
    values = NOISY.astype(dtype)
    save(Path("a.npy"), values)
    save_fits("a.fits", PRIMARY(values))
    save_fits("a.fz", fits.CompImageHDU(values, compression_type="GZIP_2", quantize_level=0))
    succeed(source, "--strength", 0, "-o", "b.fits.fz")
    subprocess.run(["funpack", "b.fits.fz"], check=True)
    np.testing.assert_array_equal(fits.getdata("b.fits"), values)


@pytest.mark.parametrize(
    ("name", "head", "words"),
    [
        ("a", b"\0\0\0\x18ftypmp42", ("video", "ffmpeg", "--stack")),
        ("a.avi", b"RIFF\0\0\0\0AVI ", ("video", "ffmpeg")),
        ("a.map", bytes(208) + b"MAP ", ("MRC", "mrc2tif")),
        ("a.mrc", b"\x01", ("MRC",)),
        ("a.dat", b"\x89HDF\r\n\x1a\n", ("HDF5", ".npy")),
        ("a.czi", b"ZISRAWFILE", ("CZI", "bfconvert")),
        ("a.nd2", b"\xda\xce\xbe\n", ("ND2", "bfconvert")),
        ("a.xisf", b"XISF0100", ("XISF", "FITS")),
    ],
)
def test_other_scientific_formats_are_refused_by_name(name, head, words):
    Path(name).write_bytes(head + bytes(500))
    line = run(name).refusal()
    assert all(word in line for word in words)


def test_a_folder_of_such_files_says_how_to_convert_them():
    Path("a.czi").write_bytes(b"ZISRAWFILE")
    assert "bfconvert" in run(".").stderr


@pytest.mark.filterwarnings("ignore")
def test_the_reference_files_come_out_right(faults):
    def result(name, *options):
        (record,) = succeed(faults / name, *FAST, *options, "-o", "out/", "--json").records
        return record, read_image(record["output"]).pictures[0].pixels

    assert result("scaled_counts.fits")[1].mean() == pytest.approx(0.74, abs=0.03)
    assert "times more noise" in result("wrong_err.fits")[0]["warnings"][0]
    assert result("weights.fits")[0]["extensions"] == ["CCD1"]
    assert result("scaled_nodata.fits", "--nodata=-999.9", "--fill")[0]["filled"] == 16
    assert result("osc.fits")[0]["channels"] == "mosaic"
    assert result("siril_rgb.fits", "--format", "png")[1].shape == (96, 128, 3)
    for name in "bad_checksum.fits", "inflating.fits.fz":
        assert "damaged" in run(faults / name, "-o", "out/").refusal()
    for name in "dss_plate.fits", "no_crpix.fits":
        part = fits.getheader(result(name, "--crop", "40,30,64,48")[0]["output"])
        expected = wcs.WCS(fits.getheader(faults / name)).all_pix2world(45, 37, 0)
        np.testing.assert_allclose(wcs.WCS(part).all_pix2world(5, 7, 0), expected, rtol=0, atol=1e-7)
    part = nibabel.load(result("qfac0.nii", "--crop", "4,4,32,32")[0]["output"])
    np.testing.assert_allclose(part.affine, nibabel.load(faults / "qfac0.nii").slicer[4:36, 4:36].affine)
