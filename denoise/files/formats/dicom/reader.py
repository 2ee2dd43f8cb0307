"""Reading a DICOM image as a picture of true values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from denoise.files.errors import UnsupportedError
from denoise.files.formats.dicom import samples
from denoise.files.formats.dicom.datasets import (
    DamageError,
    class_name,
    discreetly,
    frame_count,
    is_image,
    of_frame,
    of_overlays,
    read_file,
    rescaling,
)
from denoise.files.formats.dicom.derivation import previews_in
from denoise.files.formats.dicom.series import arrange_frames
from denoise.files.formats.dicom.values import to_values
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture
from denoise.files.scaling import Scaling

# These kinds of object have pixels, but those are labels, computed maps, or tiles that would get seams.
_NOT_MEASURED = "Segmentation", "RT Dose", "Parametric Map", "Whole Slide", "Spectroscopy", "Map Storage"
_COLORS = {1: ("MONOCHROME1", "MONOCHROME2"), 3: ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")}
# Screens and photographs often have the patient's name written on them, and seldom say so.
_OFTEN_ANNOTATED = "Ultrasound", "US ", "Secondary Capture", "Endoscopic", "Photographic"
_OVERLAY_BITS = 0x0100


@dataclass(frozen=True)
class Instance:
    dataset: Any
    """All attributes but the pixels."""
    samples: np.ndarray
    """The stored values, as (frames, rows, columns, samples) in the file's order."""
    order: np.ndarray
    """The number in the file of each of the picture's frames."""
    corner: tuple[int, int] = (0, 0)
    """The row and column at which a crop begins."""


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with discreetly():
        dataset = read_file(path, with_pixels=False)
        _check_kind(dataset)
        options.check_size(frame_count(dataset) * dataset.Rows * dataset.Columns)
        dataset = read_file(path, with_pixels=True)
        stored = samples.decode(dataset)
        del dataset.PixelData
        order, axes = arrange_frames(dataset)
        values = to_values(stored, dataset)
        annotated = dataset.get("BurnedInAnnotation")
        metadata = Metadata(
            icc=dataset.get("ICCProfile") or None,
            native=Instance(dataset, stored, order),
            native_names=("DICOM attributes",),
            lost=("icon",) * bool(previews_in(dataset))
            + ("digital signatures",) * ("MACParametersSequence" in dataset),
            may_name_patient=annotated == "YES"
            or (annotated != "NO" and any(words in class_name(dataset) for words in _OFTEN_ANNOTATED)),
        )
        scalings = (
            {rescaling(dataset, frame) for frame in range(len(values))} if values.dtype.kind == "f" else ()
        )
        picture = Picture.from_samples(
            np.take(values, order, axis=0),
            frame_axes=axes,
            min_is_white=dataset.PhotometricInterpretation == "MONOCHROME1",
            scaling=Scaling(stored.dtype, *next(iter(scalings))) if len(scalings) == 1 else None,
            metadata=metadata,
        )
        return [picture]


def history(path: Path) -> list[bytes]:
    with discreetly():
        items = read_file(path, with_pixels=False).get("ContributingEquipmentSequence") or []
        return [
            line
            for each in items
            for line in (each.get("ContributionDescription") or "").encode().splitlines()
        ]


def _check_kind(dataset: Any) -> None:
    name = class_name(dataset)
    if "Directory" in name:
        raise UnsupportedError("is only the index of a DICOM disc; give its folder, and look inside with -r")
    if not is_image(dataset) or any(words in name for words in _NOT_MEASURED):
        kind = name.removesuffix(" Storage")
        raise UnsupportedError(f"is a DICOM object of the kind {kind}, which is not denoised; give a scan")
    if not all(dataset.get(keyword) for keyword in ("Rows", "Columns", "BitsAllocated", "BitsStored")):
        raise DamageError("the size of its image is missing")
    if not (dataset.get("SOPClassUID") and dataset.get("SOPInstanceUID")) or frame_count(dataset) < 1:
        raise DamageError("its identifiers or frames are missing")
    samples.check_syntax(dataset)
    bits, color = dataset.BitsAllocated, dataset.get("PhotometricInterpretation")
    overlay_bits = [each.value for each in of_overlays(dataset, _OVERLAY_BITS)]
    unusual = {
        "a colour palette": color == "PALETTE COLOR"
        or dataset.get("PixelPresentation") in ("COLOR", "MIXED"),
        "an unusual colour space": color not in _COLORS.get(dataset.get("SamplesPerPixel"), ()),
        "an unusual layout of bits": bits not in (8, 16, 32)
        or dataset.BitsStored > bits
        or dataset.get("HighBit") not in (None, dataset.BitsStored - 1),
        "a table in place of a slope for its values": any(
            "ModalityLUTSequence" in each
            for each in (dataset, of_frame(dataset, 0, "PixelValueTransformationSequence"))
        ),
        "an overlay inside its pixels": any(each and each > 1 for each in overlay_bits),
        "only a part of its image's frames (a concatenation)": "ConcatenationUID" in dataset,
    }
    if feature := next((words for words, is_there in unusual.items() if is_there), None):
        raise UnsupportedError(
            f"has {feature}, which is not supported in DICOM; convert it to TIFF or NIfTI first"
        )
