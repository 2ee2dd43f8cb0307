"""Decoding a DICOM file's stored values. imagecodecs has every JPEG variant, which pydicom alone lacks."""

import math
import struct
from typing import Any

import imagecodecs
import numpy as np
from pydicom import encaps, uid
from pydicom.pixels import convert_color_space, get_decoder

from denoise.files import markers
from denoise.files.errors import UnsupportedError
from denoise.files.formats.dicom.datasets import DamageError, frame_count, syntax_of

_JPEG_LS_FRAME, _JFIF = 0xF7, b"\xff\xd8\xff\xe0"
_END, _MOST_FILLING = b"\xff\xd9", 2**10  # Every kind of stream ends so, though some writers add bytes.
_CODESTREAM = b"\xff\x4f\xff\x51"  # JPEG 2000 starts so, and its size follows.
_MOST_RLE_RATIO = 64
_WHOLE_STREAMS = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
_MISSING = "pixel data is missing"


def check_syntax(dataset: Any) -> None:
    syntax = syntax_of(dataset)
    if syntax not in {*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_WHOLE_STREAMS}:
        name = syntax.name if syntax.keyword else "a private or unknown transfer syntax"
        raise UnsupportedError(f"is coded in {name}, which is not read; export it uncompressed")


def stored_type(dataset: Any) -> np.dtype:
    return np.dtype(f"{'i' if dataset.PixelRepresentation else 'u'}{dataset.BitsAllocated // 8}")


def stored_range(dataset: Any) -> tuple[int, int]:
    low = -(2 ** (dataset.BitsStored - 1)) if dataset.PixelRepresentation else 0
    return low, low + 2**dataset.BitsStored - 1


def decode(dataset: Any) -> np.ndarray:
    """Return the stored values as (frames, rows, columns, samples). Colours are always RGB."""
    syntax, dtype = syntax_of(dataset), stored_type(dataset)
    shape = frame_count(dataset), dataset.Rows, dataset.Columns, dataset.SamplesPerPixel
    if not (data := dataset.get("PixelData")):
        raise DamageError(_MISSING)
    if syntax in _WHOLE_STREAMS:
        streams = list(encaps.generate_frames(data, number_of_frames=shape[0]))
        if len(streams) != shape[0]:
            raise DamageError("it does not hold as many frames as it claims")
        if any(_stated_size(stream, syntax) != shape[1:] for stream in streams):
            raise DamageError("its compressed frames have another size than it claims")
        if any(
            _END not in stream[-_MOST_FILLING:] for stream in streams
        ):  # A decoder would make up the rest.
            raise DamageError(_MISSING)
        samples = np.empty(shape, dtype)
        for frame, stream in zip(samples, streams, strict=True):
            frame[:] = _decode_stream(stream, dataset, syntax).reshape(shape[1:])
    else:
        share = 2 / 3 if dataset.PhotometricInterpretation == "YBR_FULL_422" else 1
        if (
            len(data) * (_MOST_RLE_RATIO if syntax.is_compressed else 1)
            < math.prod(shape) * dtype.itemsize * share
        ):
            raise DamageError(_MISSING)
        dataset.file_meta.TransferSyntaxUID = syntax
        decoder: Any = get_decoder(syntax)
        decoded = decoder.as_array(dataset, allow_excess_frames=False)[0]
        samples = decoded.reshape(shape).astype(dtype)
    # The bits above the stored ones may hold anything. Shifting back restores the sign.
    unused = dataset.BitsAllocated - dataset.BitsStored
    samples <<= unused
    samples >>= unused
    return samples


def _stated_size(stream: bytes, syntax: uid.UID) -> tuple[int, ...]:
    """Return a stream's own rows, columns and samples, for which a decoder would make room."""
    if syntax in uid.JPEG2000TransferSyntaxes:
        start = stream.index(_CODESTREAM) + 8
        right, bottom, left, top, samples = struct.unpack_from(">4I16xH", stream, start)
        return bottom - top, right - left, samples
    headers = {*markers.FRAME_HEADERS, _JPEG_LS_FRAME}
    return struct.unpack_from(
        ">xHHB", stream, next(at for code, at, _ in markers.walk(stream) if code in headers)
    )


def _decode_stream(stream: bytes, dataset: Any, syntax: uid.UID) -> np.ndarray:
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
    if syntax in uid.JPEG2000TransferSyntaxes:
        # This decoder undoes the colour transform that the stream itself declares.
        coding = stream.index(b"\xff\x52", stream.index(_CODESTREAM))
        decoded, is_ybr = imagecodecs.jpeg2k_decode(stream), is_ybr and not stream[coding + 8]
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decoded = imagecodecs.jpegls_decode(stream)
    elif dataset.SamplesPerPixel == 1:
        decoded = imagecodecs.jpeg8_decode(stream)
    elif syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):
        decoded = imagecodecs.jpeg8_decode(stream, colorspace="RGB", outcolorspace="RGB")
    else:
        space = "YCBCR" if is_ybr or stream.startswith(_JFIF) else "RGB"
        return imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace="RGB")
    return convert_color_space(decoded, "YBR_FULL", "RGB") if is_ybr else decoded


def is_lossy(dataset: Any) -> bool:
    """JPEG 2000 and JPEG-LS may be either, and then say so themselves."""
    return syntax_of(dataset) in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


def padding_in(samples: np.ndarray, dataset: Any) -> np.ndarray | None:
    """Flag the pixels that only fill the rectangle, if the file marks any (PS3.3 C.7.5.1.1.2)."""
    stated = (dataset.get(f"PixelPadding{name}") for name in ("Value", "RangeLimit"))
    # Writers often mistake the sign, as by storing -2000 unsigned.
    ends = [np.int64(each).astype(samples.dtype) for each in stated if isinstance(each, int)]
    return (samples >= min(ends)) & (samples <= max(ends)) if ends and samples.shape[-1] == 1 else None
