"""Single-file NIfTI-1 and NIfTI-2. Arrays have the slowest axis first, the reverse of nibabel's order."""

import io
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Extension, Nifti1Header
from nibabel.nifti2 import Nifti2Header

from denoise.files import streams
from denoise.files.axes import check_axes_fit, frame_axes, from_stored, to_stored
from denoise.files.errors import UnsupportedError
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture
from denoise.files.quiet import ignoring_warnings
from denoise.files.scaling import Scaling
from denoise.files.sidecars import has_b_values
from denoise.image.region import Region

_MOST_HEADER_BYTES = 2**26
_THICKER = 1.2  # An axis with this many times the third axis's spacing is taken to cross the slices.
_LONGEST_SIDE = 2**15 - 1  # A longer side needs NIfTI-2.


@dataclass(frozen=True)
class _Volume:
    header: Any
    axes: str
    scaling: Scaling


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with streams.reading(path) as file:
        header = _read_header(file)
        shape, dtype = header.get_data_shape()[::-1], header.get_data_dtype()
        if dtype.kind == "c":
            raise UnsupportedError("holds complex values; save their magnitude, or each part, as floats")
        if dtype.kind not in "uif" and not dtype.names:
            raise UnsupportedError("holds values of an unusual type; save the image as integers or floats")
        if min(shape, default=0) < 1 or sum(side > 1 for side in shape[-3:]) < 2:
            problem = f"has the shape {shape[::-1]}, which is not an image; it needs rows and columns"
            raise UnsupportedError(problem)
        options.check_size(math.prod(shape))
        data = streams.read_exactly(file, math.prod(shape) * dtype.itemsize)
        lost = streams.trailer(file)
    axes = options.axes or _named_axes(header)
    if dtype.names:  # The values are RGB or RGBA, which are never scaled.
        shape, axes, scaling = (*shape, dtype.itemsize), axes.rstrip("S") + "S", Scaling(np.dtype(np.uint8))
    else:
        slope, intercept = header.get_slope_inter()
        scaling = Scaling(dtype, slope or 1, intercept or 0)
    check_axes_fit(axes, shape)
    values = scaling.to_values(np.frombuffer(data, scaling.stored).reshape(shape))
    metadata = Metadata(
        native=_Volume(header, axes, scaling), native_names=("NIfTI header and affine",), lost=tuple(lost)
    )
    picture = Picture.from_samples(from_stored(values, axes), frame_axes=frame_axes(axes), metadata=metadata)
    return [replace(picture, scaling=scaling.if_rounded, is_diffusion=len(shape) > 3 and has_b_values(path))]


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    volume = picture.metadata.native
    header, samples = _as_before(picture, volume) if volume else _as_new(picture)
    for line in picture.metadata.record:
        header.extensions.append(Nifti1Extension("comment", line.encode()))
    header.set_data_offset(0)  # nibabel then puts the data right after the extensions.
    head = io.BytesIO()
    header.write_to(head)
    with streams.writing(path) as file:
        file.write(head.getvalue())
        file.write(samples.reshape(-1).view(np.uint8).data)


def history(path: Path) -> list[bytes]:
    with streams.reading(path) as file:
        return [each.content for each in _read_header(file).extensions]


def moved(volume: _Volume, region: Region) -> tuple[_Volume, list[str]]:
    """Shift the affine, so that a crop's voxels keep their world coordinates."""
    header, starts = _copy(volume.header), {"X": region.left, "Y": region.top}
    corner = [starts.get(letter, 0) for letter in volume.axes.rstrip("S")[::-1].ljust(3)[:3]]
    # Readers mend the spacings and their sign as nibabel does, while the output keeps them as they are.
    mended = _copy(header)
    mended["pixdim"][:4] = [
        -1 if header["pixdim"][0] == -1 else 1,
        *(abs(at) or 1 for at in header["pixdim"][1:4]),
    ]
    if header["qform_code"]:
        header["qoffset_x"], header["qoffset_y"], header["qoffset_z"], _ = mended.get_qform() @ [*corner, 1]
    elif not header["sform_code"]:  # Readers would centre the crop, so it needs an affine of its own.
        header.set_sform(mended.get_base_affine(), "aligned")
    if header["sform_code"]:
        for row in "srow_x", "srow_y", "srow_z":
            header[row][3] += header[row][:3] @ corner
    return replace(volume, header=header), []


def _read_header(file: Any) -> Any:
    """Read the header and its extensions unchanged. nibabel's images would mend it and drop the scaling."""
    head = streams.read_exactly(file, Nifti1Header.sizeof_hdr)
    kind = Nifti2Header if head[4:7] == b"n+2" else Nifti1Header
    head += streams.read_exactly(file, kind.single_vox_offset - len(head))
    offset = kind(head[: kind.sizeof_hdr], check=False).get_data_offset()
    if offset > _MOST_HEADER_BYTES:
        raise ValueError(f"its header claims {offset:,} bytes")
    head += streams.read_exactly(file, max(offset - len(head), 0))
    with ignoring_warnings():
        return kind.from_fileobj(io.BytesIO(head), check=False)


def _named_axes(header: Any) -> str:
    """Slices lie across the third axis, unless another has only one, or is clearly coarser."""
    shape = header.get_data_shape()
    if len(shape) == 2:
        return "YX"
    spacings = np.nan_to_num(np.abs(header["pixdim"][1:4])) * [1, 1, _THICKER]
    depth_axis = shape.index(1) if 1 in shape[:3] else 2 - int(spacings[::-1].argmax())
    return ("XY"[:depth_axis] + "Z" + "XY"[depth_axis:] + "TCQQ")[: len(shape)][::-1]


def _copy(header: Any) -> Any:
    return type(header)(
        header.binaryblock, header.endianness, check=False, extensions=list(header.extensions)
    )


def _as_before(picture: Picture, volume: _Volume) -> tuple[Any, np.ndarray]:
    """Return the header and samples for a picture that was read from a NIfTI file."""
    header, scaling, values = _copy(volume.header), volume.scaling, to_stored(picture.pixels, volume.axes)
    shape = values.shape[: len(header.get_data_shape())]
    if values.dtype != scaling.dtype:
        if shape != values.shape:  # NIfTI has no floating-point RGB, so the colours become channels.
            values = np.moveaxis(values, -1, 0)
            shape = len(values), *[1] * (4 - len(shape)), *shape
        header.set_data_dtype(values.dtype)
        header.set_slope_inter(1, 0)
        scaling = Scaling(header.get_data_dtype())
    header["dim"][: len(shape) + 1] = len(shape), *shape[::-1]
    return header, scaling.to_samples(values)


def _as_new(picture: Picture) -> tuple[Any, np.ndarray]:
    """Return the header and samples for a picture from another format.

    The Z, T and C axes go where NIfTI defines them, and any others take the places that are left.
    """
    pixels, letters = picture.pixels, picture.frame_axes
    is_rgb = picture.color == "rgb" and pixels.dtype == np.uint8 and not picture.bands
    if not is_rgb and pixels.shape[-1] > 1:
        pixels, letters = np.moveaxis(pixels, -1, 0)[..., None], "C" + letters
    letters = letters if "C" in letters else letters.replace("E", "C")  # A spectrum must not pass for depth.
    places = {letters.index(letter): at for at, letter in enumerate("ZTC") if letter in letters}
    free = (at for at in range(len(letters) + 3) if at not in places.values())
    places |= {axis: next(free) for axis in reversed(range(len(letters))) if axis not in places}
    count = max(places.values(), default=-1) + 1
    pixels = pixels.reshape(*pixels.shape[:-3], *[1] * (count - len(letters)), *pixels.shape[-3:])
    pixels = np.moveaxis(pixels, list(places), [count - 1 - at for at in places.values()])
    pixels = np.ascontiguousarray(pixels, np.float32 if pixels.dtype == np.float16 else pixels.dtype.type)
    header = Nifti1Header() if max(pixels.shape) <= _LONGEST_SIDE else Nifti2Header()
    header.set_data_shape(pixels.shape[-2::-1])
    header.set_data_dtype("RGBA"[: pixels.shape[-1]] if is_rgb else pixels.dtype)
    return header, pixels
