"""Colours mean the same after a conversion, or it is refused."""

import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from denoise.files import FileError, read_image
from tests.files.samples import PROPHOTO, SRGB, chunk, convert, error, in_srgb, insert, save, scene


def shown(path):
    with Image.open(path) as image:
        pixels, profile = np.asarray(image.convert("RGB")), image.info.get("icc_profile")
    return in_srgb(pixels, profile) if profile else pixels


def encoded(light):
    """sRGB's 8-bit levels for linear values."""
    light = light.clip(0, 1)
    return 255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def tagged(path, *codes):
    return insert(save(path, scene()), 33, chunk(b"cICP", bytes(codes)))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".bmp", ".ppm", ".gif"])
@pytest.mark.parametrize("scale", [1, 257])
def test_a_profile_is_kept_or_applied(tmp_path, suffix, scale):
    pixels = scene() if scale == 1 else scene().astype(np.uint16) * scale
    source = save(tmp_path / "a.tif", pixels, iccprofile=PROPHOTO)
    convert(source, tmp_path / f"b{suffix}")
    expected = in_srgb(scene(), PROPHOTO)
    assert error(scene(), expected) > 15
    assert error(shown(tmp_path / f"b{suffix}"), expected) < 4


def test_an_srgb_profile_changes_no_value(tmp_path):
    assert convert(save(tmp_path / "a.png", scene(), icc_profile=SRGB), tmp_path / "b.bmp") == [
        "colour profile"
    ]
    np.testing.assert_array_equal(shown(tmp_path / "b.bmp"), scene())


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".webp", ".bmp"])
def test_display_p3_tags_become_a_profile_or_srgb(tmp_path, suffix):
    convert(tagged(tmp_path / "a.png", 12, 13, 0, 1), tmp_path / f"b{suffix}")
    light = ((scene() / 255 + 0.055) / 1.055) ** 2.4
    to_srgb = np.array([[1.2249, -0.2247, 0], [-0.0420, 1.0419, 0], [-0.0197, -0.0786, 1.0979]])
    assert error(scene(), encoded(light @ to_srgb.T)) > 3
    assert error(shown(tmp_path / f"b{suffix}"), encoded(light @ to_srgb.T)) < 1.5


@pytest.mark.parametrize(("channels", "suffix"), [(3, ".tif"), (3, ".bmp"), (1, ".webp"), (1, ".pgm")])
def test_png_gamma_becomes_a_profile_or_srgb(tmp_path, channels, suffix):
    source = insert(
        save(tmp_path / "a.png", scene(channels=channels)), 33, chunk(b"gAMA", struct.pack(">I", 100_000))
    )
    convert(source, tmp_path / f"b{suffix}")
    assert error(shown(tmp_path / f"b{suffix}"), np.atleast_3d(encoded(scene(channels=channels) / 255))) < 1


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".webp", ".gif"])
@pytest.mark.parametrize("codes", [(9, 16, 0, 1), (9, 18, 0, 1), (10, 17, 0, 1), (1, 13, 0, 0)])
def test_colours_that_no_profile_describes_are_refused(tmp_path, codes, suffix):
    source = tagged(tmp_path / "a.png", *codes)
    with pytest.raises(FileError, match="cannot express"):
        convert(source, tmp_path / f"b{suffix}")
    assert convert(source, tmp_path / "b.png") == []


def test_the_profiles_of_gif_and_bmp_are_read(tmp_path):
    blocks = b"".join(
        bytes([len(PROPHOTO[at : at + 255])]) + PROPHOTO[at : at + 255] for at in range(0, len(PROPHOTO), 255)
    )
    gif = insert(save(tmp_path / "a.gif", scene()), -1, b"!\xff\x0bICCRGBG1012" + blocks + b"\0")
    rows = scene()[::-1, :, ::-1].tobytes()
    header = struct.pack("<IiiHH40x4s52xII4x", 124, 64, 48, 1, 24, b"DEBM", 124 + len(rows), len(PROPHOTO))
    (tmp_path / "a.bmp").write_bytes(struct.pack("<2s8xI", b"BM", 138) + header + rows + PROPHOTO)
    for source in (gif, tmp_path / "a.bmp"):
        assert convert(source, output := source.with_name(f"{source.name}.png")) == []
        assert error(shown(output), in_srgb(scene(), PROPHOTO)) < 6
        assert convert(source, source.with_stem("b")) == ["colour profile (now sRGB)"]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_frames_are_blended_over_half_transparent_and_cleared_ones(tmp_path, dtype):
    top = np.iinfo(dtype).max
    colors = [(0, 0, top, top // 5), (top, 0, 0, top // 5), (0, top, 0, top // 5)]
    stills = [bytes(imagecodecs.png_encode(np.full((2, 2, 4), color, dtype))) for color in colors]
    parts = [stills[0][:33], chunk(b"acTL", struct.pack(">II", 3, 0))]
    for index, still in enumerate(stills):
        control = struct.pack(">IIIIIHHBB", max(0, 2 * index - 1), 2, 2, 0, 0, 1, 10, index == 1, 1)
        coded = still[still.index(b"IDAT") + 4 : -16]
        parts += [
            chunk(b"fcTL", control),
            chunk(b"fdAT", struct.pack(">I", 2 * index) + coded) if index else chunk(b"IDAT", coded),
        ]
    (tmp_path / "a.png").write_bytes(b"".join(parts) + chunk(b"IEND", b""))
    mixed = np.array([0.2 / 0.36, 0, 0.16 / 0.36, 0.36]) * top
    pixels = read_image(tmp_path / "a.png").pictures[0].pixels[:, 0, 0]
    np.testing.assert_allclose(pixels, [colors[0], mixed, colors[2]], atol=0.51)
