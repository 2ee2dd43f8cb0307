"""Writing a picture back into the attributes of the DICOM file that it came from, without compression."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import FileMetaDataset, dcmwrite, uid
from pydicom.valuerep import format_number_as_ds

from denoise.files.atomic import CheckedFile
from denoise.files.errors import UnsupportedError
from denoise.files.formats.dicom.datasets import discreetly, numbers, of_overlays, syntax_of
from denoise.files.formats.dicom.derivation import derived_uid, mark_as_derived
from denoise.files.formats.dicom.reader import Instance
from denoise.files.formats.dicom.samples import is_lossy
from denoise.files.formats.dicom.values import to_samples
from denoise.files.picture import Picture
from denoise.files.provenance import PRODUCT
from denoise.image.region import Region
from denoise.notices import Option

# These attributes give places in pixels, or in relation to the image's edges.
_PLACED = {
    "SequenceOfUltrasoundRegions": "ultrasound regions",
    "ShutterShape": "display shutter",
    "CollimatorShape": "collimator's outline",
    "FieldOfViewOrigin": "field of view",
    "RTImagePosition": "position in the beam",
    "DetectorInformationSequence": "detectors' positions",
    "PerFrameFunctionalGroupsSequence": "frames' positions",
}
_OVERLAY_ORIGIN = 0x0050


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    instance: Instance = picture.metadata.native
    values = picture.pixels.reshape(-1, *picture.pixels.shape[-3:])[np.argsort(instance.order, axis=None)]
    with discreetly():
        dataset, syntax = copy.deepcopy(instance.dataset), syntax_of(instance.dataset)
        if is_lossy(dataset):
            dataset.LossyImageCompression = "01"
        if dataset.original_encoding[0]:
            syntax = uid.ImplicitVRLittleEndian
        elif syntax.is_compressed or syntax.is_deflated:
            syntax = uid.ExplicitVRLittleEndian
        _move(dataset, *instance.corner)
        _set_pixels(dataset, to_samples(values, instance.samples, dataset), syntax)
        mark_as_derived(dataset, picture.metadata.record)
        # A preamble may be the header of a TIFF, which would point into the old file.
        dataset.preamble, dataset.file_meta = None, FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.file_meta.ImplementationClassUID = derived_uid(PRODUCT)
        dataset.file_meta.ImplementationVersionName = PRODUCT
        with CheckedFile(path) as file:
            dcmwrite(file, dataset, enforce_file_format=True)


def moved(instance: Instance, region: Region) -> tuple[Instance, list[str]]:
    dataset = instance.dataset
    with discreetly():
        names = [name for keyword, name in _PLACED.items() if keyword in dataset]
        names += ["mosaic of slices"] * ("MOSAIC" in (dataset.get("ImageType") or ()))
    if names:
        remedy = "leave it out, or crop a copy in TIFF"
        raise UnsupportedError(Option("crop"), f" cannot keep its {names[0]} true; {remedy}")
    return replace(instance, samples=instance.samples[:, *region.slices], corner=region[:2]), []


def _move(dataset: Any, top: int, left: int) -> None:
    """Keep a crop's pixels in their place in the patient, and under their overlays (PS3.3 C.7.6.2.1.1)."""
    if not (top or left):
        return
    position, spacing = numbers(dataset, "ImagePositionPatient", 3), numbers(dataset, "PixelSpacing", 2)
    directions = numbers(dataset, "ImageOrientationPatient", 6)
    if position is not None and spacing is not None and directions is not None:
        position += left * spacing[1] * directions[:3] + top * spacing[0] * directions[3:]
        dataset.ImagePositionPatient = list(map(format_number_as_ds, position.tolist()))
    for origin in of_overlays(dataset, _OVERLAY_ORIGIN):
        origin.value = [origin.value[0] - top, origin.value[1] - left]


def _set_pixels(dataset: Any, samples: np.ndarray, syntax: uid.UID) -> None:
    _, dataset.Rows, dataset.Columns, count = samples.shape
    if count > 1:
        dataset.PhotometricInterpretation = "RGB"
        dataset.PlanarConfiguration = dataset.get("PlanarConfiguration") or 0
        samples = np.moveaxis(samples, -1, 1) if dataset.PlanarConfiguration else samples
    data = samples.astype(samples.dtype.newbyteorder("<" if syntax.is_little_endian else ">")).tobytes()
    dataset.add_new("PixelData", "OB" if samples.itemsize == 1 else "OW", data + bytes(len(data) % 2))
