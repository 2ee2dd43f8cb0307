"""Small made-up images and files for the tests of formats and of the command."""

import io
import json
import shutil
import struct
import subprocess
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from denoise.files import read_image
from denoise.files.conversion import plan_conversion
from denoise.files.profiles import make_profile
from denoise.files.table import format_for_output

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PROPHOTO = make_profile("rgb", (0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), 1.8)
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>'
)


def scene(height=48, width=64, channels=3):
    """A clean uint8 picture with no symmetry: ramps and a bright block."""
    rows, columns = np.mgrid[:height, :width]
    ramps = [60 + 80 * columns / width, 70 + 60 * rows / height, 150 - 70 * columns / width]
    image = np.stack(ramps, axis=-1)
    image[height // 6 : height // 2, width // 8 : width // 3] += 60
    return np.rint(image if channels == 3 else image[..., 0]).astype(np.uint8)


def noisy(clean, sigma=15, seed=0):
    values = clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)
    if clean.dtype.kind != "f":
        values = np.rint(values).clip(np.iinfo(clean.dtype).min, np.iinfo(clean.dtype).max)
    return values.astype(clean.dtype)


def with_alpha(image, top=255):
    """Add alpha that is zero on the left and rises to the right."""
    ramp = np.linspace(-top / 2, top, image.shape[1]).clip(0).astype(image.dtype)
    return np.dstack([image, np.broadcast_to(ramp, image.shape[:2])])


def error(first, second):
    return float(np.sqrt(np.mean((np.asarray(first, float) - np.asarray(second, float)) ** 2)))


def in_srgb(pixels, profile):
    """What Pillow shows for 8-bit RGB pixels under a profile."""
    profiles = io.BytesIO(profile), io.BytesIO(SRGB)
    return np.asarray(ImageCms.profileToProfile(Image.fromarray(pixels), *profiles))


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({271: "Maker", 272: "Model 1", 274: orientation})
    exif.get_ifd(0x8769).update({0x9003: "2021:03:04 05:06:07", 0xA434: "50mm f/1.8"})
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 51.0, 30.0), 3: "E", 4: (2.0, 17.0, 40.0)})
    return exif.tobytes()


def save(path, pixels, **options):
    """Write with the usual library for the suffix, never with the code under test."""
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = path.suffix.lower()
    if suffix in (".tif", ".tiff"):
        tifffile.imwrite(path, pixels, **options)
    elif suffix == ".npy":
        np.save(path, pixels)
    elif suffix == ".png" and pixels.dtype == np.uint16:
        path.write_bytes(imagecodecs.png_encode(pixels))
    else:
        if suffix == ".heic":
            pytest.importorskip("pillow_heif").register_heif_opener()
        Image.fromarray(pixels).save(path, **options)
    return path


def save_animation(path, frames, **options):
    first, *others = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others, **options)
    return path


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def box(kind, content):
    return struct.pack(">I", len(content) + 8) + kind + content


def insert(path, position, extra):
    data = path.read_bytes()
    path.write_bytes(data[:position] + extra + data[position:])
    return path


def convert(source, target, options=None, quality=None):
    """Read a file and write it again; return the names of what was lost."""
    image = read_image(source, options)
    conversion = plan_conversion(image, target, format_for_output(target))
    conversion.write(list(image.pictures), quality=quality)
    return conversion.losses


def exiftool(path):
    if shutil.which("exiftool") is None:
        pytest.skip("exiftool is not installed")
    command = [
        "exiftool",
        "-json",
        "-a",
        "-u",
        "-n",
        "-b",
        "-G1",
        "-x",
        "System:all",
        "-x",
        "ExifToolVersion",
    ]
    (tags,) = json.loads(subprocess.run([*command, path], capture_output=True, check=True).stdout)
    del tags["SourceFile"]
    return tags
