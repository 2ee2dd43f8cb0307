"""FITS and NIfTI, as astropy and nibabel write and read them."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile

from denoise import denoise
from denoise.files import extras, read_image
from denoise.files.scaling import Scaling
from tests.cli.running import names, run, succeed
from tests.files.samples import convert, error, noisy, save, scene

fits = pytest.importorskip("astropy.io.fits")
wcs = pytest.importorskip("astropy.wcs")
nibabel = pytest.importorskip("nibabel")

CLEAN = scene(channels=1).astype(np.float32)
NOISY = noisy(CLEAN, 10)
VOLUME = noisy(np.stack([CLEAN] * 5), 10)
AFFINE = np.array([[0, -2, 0, 30], [2, 0, 0, -12], [0, 0, 2, 7], [0, 0, 0, 1.0]])
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRPIX1": 20.5, "CRPIX2": 9.0, "CRVAL1": 250.4}
SKY |= {"CRVAL2": 36.5, "CDELT1": -0.001, "CDELT2": 0.001}
FAST = "--preset", "fast"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_fits(path, *hdus, **options):
    first = [] if isinstance(hdus[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
    fits.HDUList([*first, *hdus]).writeto(path, **options)
    return path


def image(values, name=None, kind=fits.ImageHDU, **cards):
    hdu = kind(values)
    hdu.header.update(cards | ({"EXTNAME": name} if name else {}))
    return hdu


def save_nifti(path, values, kind=nibabel.Nifti1Image, affine=AFFINE, **options):
    volume = kind(values.T, affine, **options)
    volume.set_qform(affine, "scanner")
    volume.header["descrip"] = b"a scan"
    volume.header.extensions.append(nibabel.nifti1.Nifti1Extension("afni", b"<notes/>"))
    volume.to_filename(path)
    return path


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj).T


def cards(header, but=("HISTORY", "CHECKSUM", "DATASUM")):
    return [(card.keyword, card.value) for card in header.cards if card.keyword not in but]


def assert_same_fits(first, second):
    for raw in True, False:
        with (
            fits.open(first, do_not_scale_image_data=raw) as before,
            fits.open(second, do_not_scale_image_data=raw) as after,
        ):
            for old, new in zip(before, after, strict=True):
                assert type(old) is type(new)
                assert cards(old.header) == cards(new.header)
                np.testing.assert_array_equal(old.data, new.data, strict=True)


@pytest.mark.parametrize("suffix", [".fits", ".fits.gz", ".fits.fz"])
def test_fits_comes_back_the_same_at_strength_0(suffix):
    kind, holes = fits.CompImageHDU if suffix.endswith("fz") else fits.ImageHDU, NOISY.copy()
    holes[3, 4] = np.nan
    counts = np.nan_to_num(holes, nan=-99).astype(np.int16)
    hdus = [
        image(holes, "SCI", kind, **SKY),
        image(counts, "SCI", kind, BSCALE=0.37, BZERO=1e4, BLANK=-99, OBJECT="M 13"),
        image(counts, "SCI", kind, BLANK=-99),
        *(image((NOISY / 2).astype(dtype), "SCI", kind) for dtype in ("u1", "u2", "i4", "u4", "f8")),
        *(image((NOISY / 2).astype(dtype), "SCI") for dtype in ("i1", "i8", "u8")),
        image(VOLUME, "SCI", kind),
        fits.BinTableHDU.from_columns([fits.Column("flux", "PE()", array=[[1, 2], [3]])]),
        fits.TableHDU.from_columns([fits.Column("name", "A5", array=["Vega"])]),
    ]
    source = save_fits("a" + suffix, *hdus, checksum=True)
    options = "--strength", 0, "--sigma", 1.23456789, "--seed", 123456789, "--frames", "separate"
    assert succeed(source, *options, "--quiet").stderr == ""
    assert_same_fits(source, "a.denoised" + suffix)
    with fits.open("a.denoised" + suffix, disable_image_compression=True) as result:
        assert [(hdu.verify_checksum(), hdu.verify_datasum()) for hdu in result] == [(1, 1)] * len(result)
        assert result[0].header["HISTORY"][0].startswith("ksvd-denoise")
    save_fits("b.fit", image(NOISY))
    # The settings, which fill more than a card, are recognised again.
    assert succeed(".", *options, "--json").records[0]["settings"] == "same"


def test_a_header_that_breaks_the_standard_is_copied():
    path = Path(save_fits("a.fts", image(NOISY, kind=fits.PrimaryHDU, AAAA=1, BBBB=2, LONG="text " * 40)))
    data, odd = path.read_bytes(), [b"CTYPE3  = 12:30 north", b"observer= 'Ren\xe9'"]
    for keyword, card in zip([b"AAAA", b"BBBB"], odd, strict=True):
        at = data.index(keyword)
        data = data[:at] + card.ljust(80) + data[at + 80 :]
    path.write_bytes(data[: 2880 + NOISY.nbytes])
    assert succeed(path, *FAST, "--quiet").stderr == ""
    assert Path("a.denoised.fts").read_bytes().startswith(data[: data.index(b"END ")])


@pytest.mark.parametrize("dtype", [(), ("--dtype", "float32")])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_fits_is_denoised_in_its_true_units_and_blanks_stay(scale, dtype):
    stored = np.rint(NOISY / scale).astype(np.int16)
    stored[20:24, 30:40] = 9999
    save_fits("a.fits", image(stored, kind=fits.PrimaryHDU, BSCALE=scale, BLANK=9999))
    succeed("a.fits", "--sigma", 10, *FAST, *dtype)
    result, valid = fits.getdata("a.denoised.fits"), stored != 9999
    assert fits.getheader("a.denoised.fits")["BITPIX"] == (-32 if dtype else 16)
    np.testing.assert_array_equal(np.isfinite(result), valid)
    assert error(result[valid], CLEAN[valid]) < 3


def test_scaled_values_are_clipped_and_never_become_blanks():
    values = np.array([-5, 13.9, 14.1, 1e9, np.nan])
    assert Scaling(np.dtype("u1"), 2, 0, 7).to_samples(values).tolist() == [0, 6, 8, 255, 7]
    assert Scaling(np.dtype("u1"), 2, 0, 0).to_samples(values).tolist() == [1, 7, 7, 255, 0]
    assert Scaling(np.dtype("u1"), 2, 0, 255).to_samples(values).tolist() == [0, 7, 7, 254, 255]


@pytest.mark.parametrize(
    ("name", "power", "marks"),
    [("VAR", 2, {}), ("ERR", 1, {}), ("IVAR", -2, {}), ("UNCERT", 2, {"UTYPE": "VarianceUncertainty"})],
)
def test_a_variance_plane_gives_the_noise_and_only_the_science_changes(name, power, marks):
    deviations = np.where(np.arange(64) < 32, 2, 16) * np.ones_like(CLEAN, np.float64)
    values = noisy(CLEAN, deviations)
    others = image(deviations**power, name, **marks), image(NOISY.astype("i2"), "DQ"), image(NOISY, "SKY")
    save_fits("a.fits", image(values, "SCI"), *others)
    assert "SKY" in succeed("a.fits", *FAST).stderr
    expected = denoise(values, sigma=deviations, preset="fast")
    np.testing.assert_allclose(fits.getdata("a.denoised.fits", "SCI"), expected, atol=1e-3)
    assert Path("a.denoised.fits").read_bytes().endswith(Path("a.fits").read_bytes()[2880 * 7 :])
    succeed("a.fits", *FAST, "--sigma", 5, "-o", "b.fits")
    np.testing.assert_array_equal(fits.getdata("b.fits", "SCI"), denoise(values, sigma=5, preset="fast"))


def test_each_image_gets_its_own_variance():
    def plane(name, variance, **marks):
        return image(np.full_like(CLEAN, variance), name, **marks)

    def found(*hdus):
        pictures = read_image(save_fits("a.fits", *hdus, overwrite=True)).pictures
        return [None if each.deviations is None else np.nanmax(each.deviations) for each in pictures]

    science = [image(NOISY, "SCI", EXTVER=number) for number in (1, 2, 3)]
    assert found(*science, plane("VAR", 4, EXTVER=2), plane("VAR", 9, EXTVER=1)) == [3, 2, None]
    assert found(image(NOISY, "CCD1"), image(NOISY, "CCD2"), plane("CCD2.VAR", 4)) == [None, 2]
    assert found(image(NOISY, "SCI"), plane("VAR", 4), image(NOISY, "SCI"), plane("VAR", 9)) == [2, 3]
    assert found(science[0], plane("VAR_POISSON", 4), plane("WHT", 4), plane("ERR", 0)) == [None]
    flagged = plane("VAR", 4)
    flagged.data[0, :4] = 1e30, np.inf, -1, np.nan
    assert found(science[0], flagged) == [2]


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_fits_crop_keeps_its_place_in_the_sky_and_its_variance(kind):
    variance = np.rint(CLEAN).astype(np.int16)
    save_fits("a.fits", image(NOISY, "SCI", kind, **SKY, DATASEC="[1:64,1:48]"), image(variance, "VAR", kind))
    succeed("a.fits", *FAST)
    assert "DATASEC" in succeed("a.fits", *FAST, "--crop", "5,9,30,20").stderr
    with fits.open("a.denoised.fits") as whole, fits.open("a.crop.denoised.fits") as part:
        for name in "SCI", "VAR":
            np.testing.assert_array_equal(part[name].data, whole[name].data[9:29, 5:35])
        corner = wcs.WCS(part["SCI"].header).pixel_to_world_values(0, 0)
        np.testing.assert_allclose(corner, wcs.WCS(whole["SCI"].header).pixel_to_world_values(5, 9))


def test_the_suffix_packs_and_unpacks_fits():
    save_fits("a.fits", image(NOISY.astype("u2"), kind=fits.PrimaryHDU, **SKY))
    convert(Path("a.fits"), Path("b.fz"))
    convert(Path("b.fz"), Path("c.fits"))
    for path, kind in ("b.fz", fits.CompImageHDU), ("c.fits", fits.ImageHDU):
        with fits.open(path) as result:
            result.verify("exception")
            assert type(result[1]) is kind
            assert result[1].header["CRPIX1"] == 20.5
            np.testing.assert_array_equal(result[1].data, NOISY.astype("u2"), strict=False)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("name", "stored"), [("a.nii", ">i2"), ("a.nii.gz", "u1"), ("a.NII.GZ", "f4")])
def test_nifti_comes_back_the_same_at_strength_0(kind, name, stored):
    header = kind.header_class(endianness=">" if ">" in stored else "<")
    save_nifti(name, np.stack([VOLUME, VOLUME + 0.1]), kind, header=header, dtype=np.dtype(stored))
    assert succeed(name, "--strength", 0, "--sigma", 1, "--quiet").stderr == ""
    before, after = nibabel.load(name), nibabel.load(name.replace("a.", "a.denoised."))
    assert (before.dataobj.slope != 1) == (stored != "f4")
    assert before.header.binaryblock == after.header.binaryblock
    np.testing.assert_array_equal(before.get_fdata(), after.get_fdata())
    own, added, source = after.header.extensions
    assert own == before.header.extensions[0]
    assert added.content.startswith(b"ksvd-denoise")
    assert source.content.startswith(b"denoised from")


def test_the_file_names_the_depth_axis():
    joint = denoise(VOLUME, depth_axis=0, sigma=10, preset="fast")
    save_nifti("axial.nii", VOLUME)
    save_nifti("sagittal.nii", VOLUME.transpose(1, 2, 0), affine=np.diag([4, 1, 1, 1]))
    save_fits("depth.fits", image(VOLUME, CTYPE3="Z"))
    save_fits("times.fits", image(VOLUME, CTYPE3="TIME"))
    succeed(".", "--sigma", 10, *FAST, "-o", "out/")
    np.testing.assert_array_equal(voxels("out/axial.nii"), joint)
    np.testing.assert_array_equal(voxels("out/sagittal.nii").transpose(2, 0, 1), joint)
    np.testing.assert_array_equal(fits.getdata("out/depth.fits"), joint)
    apart = denoise(VOLUME, channel_axis=None, sigma=10, preset="fast")
    np.testing.assert_array_equal(fits.getdata("out/times.fits"), apart)
    succeed("times.fits", "--sigma", 10, *FAST, "--axes", "ZYX")
    np.testing.assert_array_equal(fits.getdata("times.denoised.fits"), joint)


def test_a_nifti_crop_keeps_its_place_and_floats_lose_the_scaling():
    save_nifti("a.nii", VOLUME, dtype=np.int16)
    succeed("a.nii", "--strength", 0, "--crop", "5,9,30,20", "--dtype", "float32")
    part, expected = nibabel.load("a.crop.denoised.nii"), nibabel.load("a.nii").slicer[5:35, 9:29]
    assert part.get_data_dtype() == np.float32
    np.testing.assert_allclose(part.get_fdata(), expected.get_fdata(), rtol=1e-6)
    np.testing.assert_allclose([part.get_qform(), part.get_sform()], [expected.affine] * 2, atol=1e-5)


@pytest.mark.parametrize("suffix", [".fits", ".fz", ".nii.gz"])
@pytest.mark.parametrize(("axes", "dtype"), [("YXS", "u1"), ("TZYX", "u2"), ("ZCYX", "f4"), ("TYX", "u2")])
def test_other_formats_convert_both_ways(suffix, axes, dtype):
    shape = [{"Y": 6, "X": 7, "S": 3, "Z": 5}.get(letter, 2) for letter in axes]
    values = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    convert(save(Path("a.tif"), values, imagej=True, metadata={"axes": axes}), Path("b" + suffix))
    (picture,) = read_image("b" + suffix).pictures
    stored = picture.frame_axes + "YXS"
    order = [stored.index(letter) for letter in dict.fromkeys(axes + stored)]
    np.testing.assert_array_equal(picture.pixels.transpose(order).reshape(shape), values, strict=True)
    assert "header" in convert(Path("b" + suffix), Path("c.tif"))[0]
    np.testing.assert_array_equal(tifffile.imread("c.tif").squeeze(), picture.pixels.squeeze())


def test_batches_know_double_suffixes():
    save_nifti("a.nii.gz", VOLUME)
    save_fits("b.fits.fz", image(NOISY, kind=fits.CompImageHDU))
    Path("notes.txt.gz").write_bytes(gzip.compress(b"notes"))
    before = names(Path())
    succeed(".", "--strength", 0)
    assert [each["settings"] for each in succeed(".", "--strength", 0, "--json").records] == ["same"] * 2
    succeed(".", "--strength", 0, "--format", "nii.gz", "-o", "out/")
    made = {"a.denoised.nii.gz", "b.denoised.fits.fz", "out/a.nii.gz", "out/b.nii.gz"}
    assert set(names(Path())) == {*before, *made}


def makers():
    yield "a.nii", lambda path: save_nifti(path, VOLUME)
    yield "a.nii.gz", lambda path: save_nifti(path, VOLUME)
    for name, kind in ("a.fits", fits.ImageHDU), ("a.fits.gz", fits.ImageHDU), ("a.fz", fits.CompImageHDU):
        yield name, lambda path, kind=kind: save_fits(path, image(VOLUME, "SCI", kind), image(VOLUME, "VAR"))


@pytest.mark.parametrize(("name", "make"), list(makers()))
def test_a_cut_file_is_refused(name, make):
    sound = Path(make(name)).read_bytes()
    for length in 360, 2883, len(sound) // 3, len(sound) - (4 if name.endswith("gz") else 2881):
        Path(name).write_bytes(sound[:length])
        assert "cut short" in run(name).refusal()
    assert names(Path()) == [name]


def test_oversize_files_are_refused_from_their_headers():
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    Path("a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(2**25)))
    vast = image(NOISY, kind=fits.PrimaryHDU, NAXIS1=10**6, NAXIS2=10**6).header.tostring().encode()
    Path("b.fits").write_bytes(vast)
    Path("c.fits.gz").write_bytes(gzip.compress(vast + bytes(2**25)))
    with fits.open(
        save_fits("tiles.fz", image(NOISY, kind=fits.CompImageHDU)), disable_image_compression=True
    ) as hdus:
        hdus[1].header.update(ZNAXIS1=10**6, ZNAXIS2=10**6)
        hdus.writeto("d.fz")
    tracemalloc.start()
    try:
        for name in "a.nii.gz", "b.fits", "c.fits.gz", "d.fz":
            assert "--max-megapixels" in run(name).refusal()
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_what_cannot_be_denoised_is_refused_with_advice(monkeypatch):
    assert "magnitude" in run(save_nifti("complex.nii", VOLUME.astype(np.complex64))).refusal()
    assert "no image" in run(save_fits("spectrum.fits", image(NOISY[0]))).refusal()
    assert "variance" in run(save_fits("weights.fits", image(NOISY, "WHT"))).refusal()
    Path("a.png.gz").write_bytes(gzip.compress(save(Path("a.png"), scene()).read_bytes()))
    assert "unpack" in run("a.png.gz").refusal()
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert ".[science]" in run("spectrum.fits").refusal()
