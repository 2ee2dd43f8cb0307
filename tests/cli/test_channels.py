"""Spectra, diffusion scans and long series through the command, and what it says about them."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from scipy.ndimage import gaussian_filter

from denoise import NoiseModel, denoise, denoise_file
from denoise.execute import blocks
from denoise.files import read_image, windows
from denoise.files.options import ReadOptions
from tests.cli.running import names, run, succeed
from tests.files.samples import error, noisy, save, scene

fits = pytest.importorskip("astropy.io.fits")
nibabel = pytest.importorskip("nibabel")

FAST = "--preset", "fast"
GREY = {"photometric": "minisblack"}


def spectra(bands, height=40, width=56):
    """Mixtures of three smooth spectra, as (bands, rows, columns)."""
    random = np.random.default_rng(1)
    shares = gaussian_filter(random.normal(size=(3, height, width)), (0, 2, 2))
    curves = np.cos(np.outer(np.linspace(0, 3, bands), [1, 2, 3]))
    return (500 + np.tensordot(curves, 40 * shares / shares.std(), 1)).astype(np.float32)


CLEAN = spectra(36)
CUBE = noisy(CLEAN, 15)
FEW = CUBE[::3]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fits_cube(cube, **cards):
    fits.writeto("a.fits", cube, fits.Header(cards))
    return ["a.fits"]


def zarr_cube(cube, axis):
    zarr.create_array("a.zarr", data=cube, dimension_names=[axis, "y", "x"], chunks=(5, 16, 16))
    return ["a.zarr"]


def nifti_cube(cube):
    nibabel.Nifti1Image(cube.T[:, :, None, None], np.eye(4)).to_filename("a.nii")
    return ["a.nii"]


def tiff(cube, **options):
    return [save(Path("a.tif"), cube, **options)]


STORES = {
    "interleaved": lambda cube: tiff(np.moveaxis(cube, 0, -1), planarconfig="contig", **GREY),
    "planar": lambda cube: tiff(cube, planarconfig="separate", compression="zlib", **GREY),
    "imagej": lambda cube: tiff(cube, imagej=True, metadata={"axes": "CYX"}),
    "rows as pages": lambda cube: [*tiff(np.moveaxis(cube, 0, -1), **GREY), "--axes", "YXC"],
    "npy": lambda cube: [save(Path("a.npy"), np.moveaxis(cube, 0, -1)), "--axes", "YXC"],
    "zarr": lambda cube: zarr_cube(cube, "band"),
    "fits": lambda cube: fits_cube(cube, CTYPE3="CHANNEL"),
    "nifti": nifti_cube,
}


def denoised(arguments, *options):
    """The record of a run, and its result as (bands, rows, columns)."""
    (record,) = succeed(*arguments, *FAST, *options, "--json", "--overwrite").records
    axes = arguments[2] if len(arguments) > 1 else None
    pixels = np.moveaxis(read_image(record["output"], ReadOptions(axes=axes)).pictures[0].pixels, -1, 0)
    return record, pixels.reshape(-1, *pixels.shape[-2:])


@pytest.mark.parametrize("store", STORES)
def test_many_bands_are_joint_however_they_are_stored(store, monkeypatch):
    arguments = STORES[store](CUBE)
    record, result = denoised(arguments)
    assert (record["channels"], record["frames"], record["joint"]) == ("joint", None, False)
    assert 3 <= record["components"] <= 4
    assert len(record["noise"]) == len(CUBE)
    assert error(result, CLEAN) < 3.5
    np.testing.assert_allclose(result, denoise(CUBE, axes="CYX", preset="fast"), atol=1e-2)

    np.testing.assert_allclose(
        denoised(arguments, "--crop", "7,5,30,20")[1], result[:, 5:25, 7:37], atol=1e-2
    )
    monkeypatch.setattr(windows, "LARGE", 0)
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 32)
    np.testing.assert_allclose(denoised(arguments)[1], result, atol=1e-2)


@pytest.mark.parametrize("store", ["interleaved", "imagej"])
def test_few_channels_stay_independent_and_the_summary_names_the_option(store):
    arguments = STORES[store](FEW)
    summary = succeed(*arguments, *FAST).stdout
    assert "; channels independent" in summary
    assert "--channels joint would" in summary
    apart = denoised(arguments, "--channels", "independent")
    joint = denoised(arguments, "--channels", "joint")
    assert [each[0]["channels"] for each in (apart, joint)] == ["independent", "joint"]
    assert apart[0]["remarks"] == joint[0]["remarks"] == []
    assert error(joint[1], CLEAN[::3]) < 0.85 * error(apart[1], CLEAN[::3])


def test_the_pages_of_a_plain_stack_are_bands_only_on_request():
    arguments = tiff(CUBE, metadata=None)
    assert denoised(arguments)[0]["channels"] is None
    summary = succeed(*arguments, *FAST, "--channels", "joint", "--overwrite").stdout
    assert "; channels joint, with " in summary
    assert "frames" not in summary
    assert error(tifffile.imread("a.denoised.tif"), CLEAN) < 3.5


@pytest.mark.parametrize(
    "store",
    [
        lambda: tiff(FEW, metadata={"axes": "EYX"}),
        lambda: tiff(FEW, ome=True, metadata={"axes": "EYX"}),
        lambda: zarr_cube(FEW, "wavelength"),
        lambda: fits_cube(FEW, CTYPE3="AWAV"),
        lambda: fits_cube(FEW, CTYPE3="VELO-LSR"),
        lambda: fits_cube(np.moveaxis(FEW, 0, -1), CTYPE1="FREQ", CTYPE2="RA---SIN", CTYPE3="DEC--SIN"),
    ],
)
def test_an_axis_that_the_file_calls_spectral_is_joint_and_stays_spectral(store):
    (source,) = store()
    record, result = denoised([source])
    assert record["channels"] == "joint"
    assert error(result, CLEAN[::3]) < 5.5
    assert denoised([source], "--channels", "independent")[0]["channels"] == "independent"
    for output in record["output"], "b.tif", "b.zarr", "b.fits":
        succeed(source, "--strength", 0, "-o", output, "--overwrite")
        assert read_image(output).pictures[0].frame_axes == "E"


@pytest.mark.parametrize("store", ["interleaved", "imagej", "rows as pages", "fits"])
def test_three_channels_are_colour_on_request(store, monkeypatch):
    photo = noisy(scene().astype(np.float32))
    arguments, expected = (
        STORES[store](np.moveaxis(photo, -1, 0)),
        denoise(photo, channels="rgb", preset="fast"),
    )
    assert denoised(arguments)[0]["channels"] == "independent"
    record, result = denoised(arguments, "--channels", "rgb", "--report", "page.html")
    assert (record["channels"], record["frames"], record["warnings"]) == ("colour", None, [])
    np.testing.assert_array_equal(np.moveaxis(result, 0, -1), expected)
    monkeypatch.setattr(windows, "LARGE", 0)
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 32)
    np.testing.assert_array_equal(denoised(arguments, "--channels", "rgb")[1], result)


def test_colour_along_channels_beside_frames():
    movie = noisy(np.stack([scene()] * 2).astype(np.float32))
    save(Path("a.npy"), np.moveaxis(movie, -1, 0))
    succeed("a.npy", "--axes", "CTYX", "--channels", "rgb", *FAST)
    expected = denoise(movie, axes="TYXS", channels="rgb", preset="fast")
    np.testing.assert_array_equal(np.load("a.denoised.npy"), np.moveaxis(expected, -1, 0))


@pytest.mark.parametrize("choice", ["rgb", "joint"])
def test_a_choice_that_cannot_apply_says_so(choice):
    assert f"--channels {choice} had no effect" in succeed(*tiff(CUBE[0]), "--channels", choice, *FAST).stderr


def test_stains_are_named():
    random = np.random.default_rng(0)
    spots = gaussian_filter(2000.0 * (random.random((128, 128, 3)) < 0.01), (1.5, 1.5, 0))
    save(Path("a.png"), noisy((30 + spots).clip(0, 255).astype(np.uint8), 5))
    assert denoise_file("a.png", preset="fast").channels == "stains"
    assert denoise_file("a.png", preset="fast", channels="rgb", overwrite=True).channels == "colour"


@pytest.mark.parametrize("store", ["interleaved", "imagej"])
def test_joint_bands_are_mended_and_reported(store):
    damaged = CUBE.copy()
    damaged[:, 10:13, 20:23], damaged[7, 30, 40] = np.nan, 5000
    options = "--fill", "--repair", "--report", "page.html"
    record, result = denoised(STORES[store](damaged), *options)
    assert (record["channels"], record["filled"]) == ("joint", 9 * len(CUBE))
    assert record["repaired"] >= 1
    assert np.abs(result - CLEAN).max() < 80
    page = Path("page.html").read_text(encoding="utf-8")
    assert "first of 36 channels" in page
    assert "hannels joint" in page
    succeed(".", *FAST, *options[:2], "--report", "index.html")
    assert "hannels joint" in Path("index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("store", ["interleaved", "imagej"])
def test_saved_profiles_and_dictionaries_serve_bands(store):
    arguments = STORES[store](CUBE)
    succeed("measure", *arguments, "-o", "noise.json")
    succeed("learn", *arguments, *FAST, "-o", "atoms.npz")
    for stored in ("--noise", "noise.json"), ("--dictionary", "atoms.npz"):
        assert denoised(arguments, *stored)[0]["channels"] == "independent"
        record, result = denoised(arguments, *stored, "--channels", "joint")
        assert record["channels"] == "joint"
        assert error(result, CLEAN) < 3.5


def test_an_ambiguous_cube_names_the_options():
    line = run(save(Path("a.npy"), np.moveaxis(CUBE, 0, -1))).refusal()
    assert all(option in line for option in ("--axes YXC", "--axes ZYX", "--channels"))


def test_b_values_make_a_scan_low_rank_and_go_with_it():
    clean = np.stack([spectra(24, 24, 28)] * 5, axis=1)
    nibabel.Nifti1Image(noisy(clean).T, np.eye(4)).to_filename("a.nii.gz")
    fmri = succeed("a.nii.gz", *FAST, "-o", "fmri.nii").stdout
    assert "; frames joint along depth only" in fmri
    tables = {".bval": b" 0 1000\r\n", ".bvec": b"0 1\n0 0\n0 0\n"}
    for suffix, content in tables.items():
        Path("a" + suffix).write_bytes(content)

    assert "; frames joint by low rank, with " in succeed("a.nii.gz", *FAST).stdout
    assert error(nibabel.load("a.denoised.nii.gz").get_fdata().T, clean) < 6
    assert {suffix: Path("a.denoised" + suffix).read_bytes() for suffix in tables} == tables
    assert denoise_file("a.nii.gz", "b.nii", preset="fast", frames="separate").frames == "separate"

    Path("a.bval").write_bytes(b"0 2000")
    succeed(".", "--strength", 0, "-o", "out/")
    Path("c.bval").write_bytes(b"mine")
    assert "c.bval has other content" in succeed("a.nii.gz", "--strength", 0, "-o", "c.nii").stderr
    succeed("a.nii.gz", "--strength", 0, "--overwrite")
    assert [Path(each).read_bytes() for each in ("a.denoised.bval", "out/a.bval")] == [b"0 2000"] * 2


def test_the_summary_says_what_was_done_with_frames():
    arguments = tiff(noisy(np.stack([CLEAN[0]] * 5)), metadata=None, **GREY)
    for options, done, words in (
        ((), "separate", "; frames separate"),
        (("--frames", "joint"), "tubes", "; frames joint in tubes"),
        (("--axes", "ZYX"), "depth", "; frames joint along depth"),
        (("--frames", "joint", "--strength", 0), "separate", "; frames separate"),
    ):
        record = denoised(arguments, *options)[0]
        assert (record["frames"], record["joint"], record["components"]) == (done, done != "separate", None)
        assert words in succeed(*arguments, *FAST, *options, "--overwrite").stdout
    assert {"input", "status", "output", "seconds", "noise", "warnings", "repaired", "filled", "hints"} < {
        *record
    }


def test_almost_no_noise_names_sigma_unless_it_was_declared():
    arguments = tiff(noisy(257 * scene(96, 96, 1).astype(np.uint16), 60))
    summary = succeed(*arguments, *FAST).stdout
    assert "almost no noise" in summary
    assert "--sigma overrules" in summary
    assert "overrules" not in succeed(*arguments, *FAST, "--sigma", 60, "--overwrite").stdout


def test_a_dark_frame_gives_a_profile_with_its_whole_spectrum():
    def streaks(seed):
        noise = gaussian_filter(np.random.default_rng(seed).normal(size=(192, 192)), (0, 3), mode="wrap")
        return (12 * noise / noise.std()).astype(np.float32)

    clean = scene(192, 192, 1).astype(np.float32)
    darks = [save(Path(f"dark{seed}.tif"), 100 + streaks(seed)) for seed in (1, 2)]
    (record,) = succeed("measure", *darks, "--noise-only", "-o", "noise.json", "--json").records
    assert record["sigma"] == pytest.approx(12, rel=0.1)
    profile = json.loads(Path("noise.json").read_text())
    assert profile["version"] == 2
    assert np.ndim(profile["parts"][0]["spectrum_2d"]["grey"]) == 2
    assert "with a direction" in str(NoiseModel.load("noise.json"))
    arguments = tiff(clean + streaks(3))
    as_white = error(denoised(arguments, "--sigma", 12)[1], clean)
    assert error(denoised(arguments, "--noise", "noise.json")[1], clean) < 0.7 * as_white
    assert run("measure", save(Path("flat.tif"), 0 * clean), "--noise-only", "-o", "flat.json").status == 1
    assert "flat.json" not in names(Path())
