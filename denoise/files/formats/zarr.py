"""Zarr arrays, in version 2 or 3 of the format. Each is a folder."""

import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from denoise.files import windows
from denoise.files.atomic import unless_abandoned
from denoise.files.axes import check_axes_fit, frame_axes, from_stored, plain_axes, to_stored
from denoise.files.errors import FileError, UnsupportedError, undecodable
from denoise.files.formats import zarr_attributes
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture
from denoise.files.table import is_zarr
from denoise.image.axes import check_axes
from denoise.image.lazy import load

_CHUNK_SIDE = 512
_RECORD = "denoised_with", "denoised_from"
_OWN_FILES = re.compile(r"c|(c\.)?\d[\d.]*|zarr\.json|\.z(array|attrs)|\.DS_Store")
_LETTERS = {letter.lower(): letter for letter in "YXCSZTIQ"} | {"channel": "C", "band": "C", "time": "T"}
_SPECTRAL = "e energy frequency lambda spectral spectrum wavelength wavelengths wavenumber"
_LETTERS |= dict.fromkeys(_SPECTRAL.split(), "E")


@dataclass(frozen=True)
class ZarrStorage:
    axes: str
    arguments: dict[str, Any]  # These are passed to `zarr.create_array`.


def read(path: Path, options: ReadOptions) -> list[Picture]:
    array = zarr.open(path.resolve(), mode="r")
    if isinstance(array, zarr.Group):
        inside = sorted(name for name, member in array.members(None) if isinstance(member, zarr.Array))
        example = path / (inside[0] if inside else "NAME")
        raise UnsupportedError(f"is a Zarr group; give one of its arrays, as in {example}")
    shape = array.shape
    if array.dtype.kind not in "uif":
        raise UnsupportedError(f"holds values of type {array.dtype}; save the image as integers or floats")
    if len(shape) < 2 or 0 in shape:
        raise UnsupportedError(f"has the shape {shape}, which is not an image; it needs rows and columns")
    names = _axis_names(path, array)
    axes = options.axes or _named_axes(names) or plain_axes(shape)
    check_axes_fit(axes, shape)

    # A chunk can only be decoded whole.
    chunk_pixels = math.prod(side for side, axis in zip(array.chunks, axes, strict=True) if axis != "S")
    if chunk_pixels * array.dtype.itemsize > windows.LARGE:
        options.check_size(chunk_pixels, "to work a tile at a time, save it in smaller chunks")
    # Tiny chunks are read several at a time.
    sides = zip(array.chunks, axes, strict=True)
    chunks = tuple(side * max(1, _CHUNK_SIDE // side) if axis in "YX" else side for side, axis in sides)
    pixels = from_stored(_ZarrWindows(path, array, chunks).lazy(), axes)
    if not options.lazy or pixels.nbytes <= windows.LARGE:
        options.check_size(math.prod(pixels.shape[:-1]))
        pixels = load(pixels, None)
    metadata = _read_metadata(path, array, axes)
    return [Picture.from_samples(pixels, frame_axes=frame_axes(axes), metadata=metadata)]


def _read_metadata(path: Path, array: zarr.Array, axes: str) -> Metadata:
    arguments = {"chunks": array.chunks, "shards": array.shards, "fill_value": array.fill_value}
    attributes, lost = zarr_attributes.without_statistics(array.attrs.asdict())
    attributes = {name: value for name, value in attributes.items() if name not in _RECORD}
    arguments |= {"attributes": attributes, "zarr_format": array.metadata.zarr_format}
    arguments["dimension_names"] = getattr(array.metadata, "dimension_names", None)
    if array.metadata.zarr_format == 2:
        separator = array.metadata.dimension_separator
        arguments |= {"chunk_key_encoding": {"name": "v2", "separator": separator}, "order": array.order}
    else:
        arguments["chunk_key_encoding"] = array.metadata.chunk_key_encoding
    with os.scandir(path) as files:
        lost += sorted(f"the file {file.name}" for file in files if not _OWN_FILES.fullmatch(file.name))
    if zarr_attributes.neighbours(attributes) or _group_attributes(path):
        lost.append("the Zarr group around it")
    return Metadata(
        gaps=zarr_attributes.read_gaps(attributes, array.fill_value, array.metadata.zarr_format),
        native=ZarrStorage(axes, arguments),
        native_names=("Zarr attributes",) if attributes.keys() - {"_ARRAY_DIMENSIONS"} else (),
        lost=tuple(lost),
    )


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    native = picture.metadata.native or _new_storage(picture)
    pixels = to_stored(picture.pixels, native.axes)
    arguments = dict(native.arguments)
    arguments["attributes"] = zarr_attributes.for_output(
        arguments["attributes"], path, pixels.dtype, arguments["zarr_format"]
    )
    arguments["attributes"].update(zip(_RECORD, picture.metadata.record, strict=False))
    # Without a fill value, a chunk that is left out has no defined content.
    arguments["config"] = {"write_empty_chunks": arguments["fill_value"] is None}
    with unless_abandoned:  # Otherwise Zarr could recreate a folder that `abandon_writes` has deleted.
        array = zarr.create_array(path, shape=pixels.shape, dtype=pixels.dtype, **arguments)
    # A piece is a run of whole chunks or shards, so that each is coded once.
    for window in windows.pieces_of(pixels, array.shards or array.chunks):
        values = load(pixels[window])
        with unless_abandoned:
            array[window] = values


def without_places(storage: ZarrStorage) -> tuple[ZarrStorage, list[str]]:
    attributes, names = zarr_attributes.without_places(storage.arguments["attributes"])
    return replace(storage, arguments=storage.arguments | {"attributes": attributes}), names


def left_out(metadata: Metadata) -> list[str]:
    return metadata.gaps.beyond_first() if metadata.gaps else []


class _ZarrWindows(windows.DiskArray):
    is_compressed = True

    def __init__(self, path: Path, array: zarr.Array, chunks: tuple[int, ...]) -> None:
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, chunks
        self._name, self._path, self._array = str(path), path.resolve(), array

    def read(self, window: windows.Window) -> np.ndarray:
        # Zarr takes a missing chunk for an empty one, so a folder that is not there would read as blank.
        if not is_zarr(self._path):
            raise FileError(
                self._name, f"cannot be read; keep it at {self._path} on every machine that works on it"
            )
        try:
            return np.asarray(self._array[window])
        except MemoryError:
            raise
        except Exception as error:  # On damaged data, decoders raise nearly every kind of exception.
            raise undecodable(self._name, "Zarr", error) from None


def _group_attributes(path: Path) -> dict[str, Any]:
    parent = path.resolve().parent
    return zarr.open_group(parent, mode="r").attrs.asdict() if is_zarr(parent) else {}


def _axis_names(path: Path, array: Any) -> list[Any]:
    """Read the names from the array, from xarray's attribute, or from the OME-Zarr image around it."""
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    if not names:
        group = _group_attributes(path)
        images = group.get("ome", group).get("multiscales") or [{}]
        names = [axis["name"] if isinstance(axis, dict) else axis for axis in images[0].get("axes", ())]
    return list(names or ())


def _named_axes(names: list[Any]) -> str | None:
    """Return the axes' letters, or None if a name is unknown, since it could mean frames or channels."""
    axes = "".join(_LETTERS.get(str(name).lower(), "?") for name in names)
    try:
        check_axes(axes)
    except ValueError:
        return None
    return axes


def _new_storage(picture: Picture) -> ZarrStorage:
    samples = picture.pixels.shape[-1]
    last = "" if samples == 1 else "C" if picture.bands or picture.color == "cmyk" else "S"
    axes = picture.frame_axes + "YX" + ("S" if last else "")
    chunks = (
        *[1] * len(picture.frame_axes),
        *(min(side, _CHUNK_SIDE) for side in picture.size[::-1]),
        samples,
    )
    names = [*(picture.frame_axes + "YX" + last).lower()]
    gap = picture.metadata.gaps and picture.metadata.gaps.first(picture.pixels.dtype)
    arguments = {"chunks": chunks[: len(axes)], "dimension_names": names, "zarr_format": 3}
    arguments |= {"fill_value": gap or 0, "attributes": {} if gap is None else {"_FillValue": gap}}
    return ZarrStorage(axes, arguments)
