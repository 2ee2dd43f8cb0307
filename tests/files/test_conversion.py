import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from denoise.files import FileError, read_image, read_picture
from denoise.files.orientation import cut, from_upright, stored_region, to_upright
from denoise.image.region import Region
from tests.files.samples import SRGB, XMP, camera_exif, convert, error, noisy, save, scene, with_alpha

LOSSLESS = [".png", ".tif", ".webp", ".bmp", ".ppm", ".npy"]
LOSSY = [".jpg", ".avif", ".heic"]
WITH_METADATA = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"]


@pytest.mark.parametrize("suffix", LOSSLESS)
def test_lossless_formats_keep_every_value(tmp_path, suffix):
    pixels = noisy(scene())
    assert convert(save(tmp_path / "a.png", pixels), tmp_path / f"b{suffix}") == []
    np.testing.assert_array_equal(read_picture(tmp_path / f"b{suffix}"), pixels)


@pytest.mark.parametrize("suffix", [*LOSSY, ".webp"])
def test_default_quality_is_high_and_can_be_lowered(tmp_path, suffix):
    pixels = noisy(scene(), 2)
    source = save(tmp_path / "a.png", pixels)
    convert(source, tmp_path / f"default{suffix}")
    convert(source, tmp_path / f"low{suffix}", quality=10)
    default, low = (error(read_picture(tmp_path / f"{name}{suffix}"), pixels) for name in ("default", "low"))
    assert default < 255 / 100  # 40 dB
    assert low > default


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif", ".heic", ".bmp"])
def test_alpha_is_unchanged(tmp_path, suffix, channels):
    pixels = with_alpha(scene(channels=channels))
    pixels[..., -1] = noisy(pixels[..., -1])
    convert(save(tmp_path / "a.png", pixels), tmp_path / f"b{suffix}")
    (picture,) = read_image(tmp_path / f"b{suffix}").pictures
    np.testing.assert_array_equal(picture.pixels[..., picture.alpha], pixels[..., -1])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_deep_alpha_is_unchanged(tmp_path, suffix, channels):
    pixels = with_alpha(scene(channels=channels).astype(np.uint16) * 257, 65535)
    pixels[..., -1] = noisy(pixels[..., -1], 3000)
    assert convert(save(tmp_path / "a.png", pixels), tmp_path / f"b{suffix}") == [
        "16-bit depth (now 12 bits)"
    ]
    (picture,) = read_image(tmp_path / f"b{suffix}").pictures
    np.testing.assert_array_equal(picture.pixels[..., -1], np.rint(pixels[..., -1] * (4095 / 65535)))
    assert error(picture.pixels[..., 0] / 4095, pixels[..., 0] / 65535) < 0.01


def test_hidden_colour_stays_hidden_in_a_format_without_alpha(tmp_path):
    losses = convert(save(tmp_path / "a.png", with_alpha(scene())), tmp_path / "b.ppm")
    assert losses == ["transparency (now white)"]
    assert (read_picture(tmp_path / "b.ppm")[:, :10] == 255).all()


@pytest.mark.parametrize("second", WITH_METADATA)
@pytest.mark.parametrize("first", WITH_METADATA)
def test_metadata_survives_any_two_conversions(tmp_path, first, second):
    source = save(tmp_path / "a.jpg", scene(), exif=camera_exif(6), icc_profile=SRGB, xmp=XMP)
    convert(source, tmp_path / f"b{first}")
    convert(tmp_path / f"b{first}", tmp_path / f"c{second}")
    convert(tmp_path / f"c{second}", tmp_path / "d.png")
    with Image.open(tmp_path / "d.png") as image:
        exif = image.getexif()
        assert (image.info["icc_profile"], image.info["xmp"]) == (SRGB, XMP)
        assert (exif[272], exif[274]) == ("Model 1", 6)
        assert exif.get_ifd(0x8769)[0xA434] == "50mm f/1.8"
        assert exif.get_ifd(0x8825)[2] == (48, 51, 30)
        assert error(image, scene()) < 4


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
def test_dpi_is_kept(tmp_path, suffix):
    convert(save(tmp_path / "a.jpg", scene(), dpi=(300, 150)), tmp_path / f"b{suffix}")
    with Image.open(tmp_path / f"b{suffix}") as image:
        assert image.info["dpi"] == pytest.approx((300, 150), abs=0.1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".avif", ".heic", ".bmp"])
def test_every_orientation_looks_the_same_afterwards(tmp_path, suffix, orientation):
    with Image.open(save(tmp_path / "expected.png", scene(), exif=camera_exif(orientation))) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    source = save(tmp_path / "a.tif", scene(), extratags=[(274, 3, 1, orientation, True)])
    np.testing.assert_array_equal(read_picture(source), expected)
    pytest.importorskip("pillow_heif").register_heif_opener()
    convert(source, tmp_path / f"b{suffix}")
    convert(tmp_path / f"b{suffix}", tmp_path / f"c{suffix}")
    with Image.open(tmp_path / f"c{suffix}") as image:
        assert error(ImageOps.exif_transpose(image), expected) < 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_stored_region_holds_the_pixels_of_the_upright_one(orientation):
    stored, box = noisy(scene()), Region.from_crop(3, 5, 20, 11)
    upright = to_upright(stored, orientation)
    np.testing.assert_array_equal(from_upright(upright, orientation), stored)
    region = cut(stored, stored_region(box, (64, 48), orientation))
    np.testing.assert_array_equal(to_upright(region, orientation), cut(upright, box))


def test_what_a_format_cannot_hold_is_named(tmp_path):
    source = save(tmp_path / "a.jpg", scene(), exif=camera_exif(), icc_profile=SRGB, xmp=XMP, comment="note")
    assert convert(source, tmp_path / "b.pgm") == ["comment", "colour", "colour profile", "EXIF", "XMP"]


def test_a_block_too_large_for_jpeg_is_named_and_left_out(tmp_path):
    source = save(tmp_path / "a.webp", scene(), xmp=XMP + b" " * 70_000, exif=camera_exif())
    assert convert(source, tmp_path / "b.jpg") == ["XMP"]
    with Image.open(tmp_path / "b.jpg") as image:
        assert image.getexif()[271] == "Maker"


def test_16_bits_are_scaled_to_8_and_not_clipped(tmp_path):
    source = save(tmp_path / "a.png", scene(channels=1).astype(np.uint16) * 257)
    assert convert(source, tmp_path / "b.bmp") == ["16-bit depth (now 8 bits)"]
    np.testing.assert_array_equal(read_picture(tmp_path / "b.bmp"), scene(channels=1))


def test_floats_within_0_to_1_become_16_bit_levels(tmp_path):
    convert(save(tmp_path / "a.npy", scene() / 255), tmp_path / "b.png")
    np.testing.assert_array_equal(read_picture(tmp_path / "b.png"), scene().astype(np.uint16) * 257)


@pytest.mark.parametrize(
    "pixels",
    [
        np.float32([[0.5, 1.5]]),
        np.float32([[0.5, np.nan]]),
        np.int16([[-1, 5]]),
        np.uint32([[0, 70_000]]),
    ],
)
def test_a_conversion_that_would_clip_is_refused(tmp_path, pixels):
    with pytest.raises(FileError, match="would clip"):
        convert(save(tmp_path / "a.npy", pixels), tmp_path / "b.png")
    assert not (tmp_path / "b.png").exists()


@pytest.mark.parametrize("suffix", [".jpg", ".bmp", ".pgm"])
def test_a_conversion_that_would_lose_frames_is_refused(tmp_path, suffix):
    source = save(tmp_path / "a.tif", np.stack([scene(channels=1)] * 2))
    with pytest.raises(FileError, match="the input has 2"):
        convert(source, tmp_path / f"b{suffix}")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_min_is_white_keeps_its_look(tmp_path, dtype):
    pixels = scene(channels=1).astype(dtype)
    source = save(tmp_path / "a.tif", pixels, photometric="miniswhite")
    convert(source, tmp_path / "b.png")
    convert(source, tmp_path / "b.tif")
    with Image.open(tmp_path / "b.png") as image, tifffile.TiffFile(tmp_path / "b.tif") as file:
        np.testing.assert_array_equal(image, np.iinfo(dtype).max - pixels)
        np.testing.assert_array_equal(file.asarray(), pixels)
        assert file.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE


@pytest.mark.parametrize(("suffix", "mode"), [(".jpg", "CMYK"), (".tif", "CMYK"), (".png", "RGB")])
def test_cmyk_keeps_its_look(tmp_path, suffix, mode):
    Image.fromarray(scene()).convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    convert(tmp_path / "a.jpg", tmp_path / f"b{suffix}")
    with Image.open(tmp_path / f"b{suffix}") as image:
        assert image.mode == mode
        assert error(image.convert("RGB"), scene()) < 2


def test_premultiplied_colour_is_divided_for_png(tmp_path):
    pixels = np.full((4, 4, 4), (50, 25, 0, 51), np.uint8)
    convert(
        save(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"]), tmp_path / "b.png"
    )
    with Image.open(tmp_path / "b.png") as image:
        assert image.getpixel((0, 0)) == (250, 125, 0, 51)
