"""Marking a DICOM image as derived from its source (PS3.3 C.7.6.1.1.2 and C.12.4)."""

import hashlib
import uuid
from typing import Any

from pydicom import Dataset

from denoise.files.formats.dicom.datasets import class_name
from denoise.files.provenance import PRODUCT
from denoise.version import __version__

# This random number keeps our identifiers apart from those that other programs make from the same words.
_NAMESPACE = uuid.UUID("5b0c2f4e-7d1a-4a63-9e58-c41f6b8d20a7")
_STALE = (
    "SmallestImagePixelValue", "SmallestPixelValueInSeries", "SmallestImagePixelValueInPlane",
    "LargestImagePixelValue", "LargestPixelValueInSeries", "LargestImagePixelValueInPlane",
    "HistogramSequence", "MACParametersSequence", "DigitalSignaturesSequence",
    "ExtendedOffsetTable", "ExtendedOffsetTableLengths", "EncapsulatedPixelDataValueTotalLength",
)  # fmt: skip
# These codes are from PS3.16's context groups 7202, 7203 and 7005.
_SOURCE = "121322", "Source image for image processing operation"
_SMOOTHING = "113087", "Smoothing"
_PROCESSING = "109102", "Processing Equipment"
_GROUPS = "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"


def derived_uid(*words: str) -> str:
    """The same words always give the same identifier. PS3.5 B.2 lets any UUID serve as one."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, repr(words)).int}"


def previews_in(dataset: Dataset) -> list[Any]:
    """Return the tags of the sequences that hold pixels of their own, as icons do, also private ones."""
    tags = []
    for tag in list(dataset.keys()):
        # Elements that are left unparsed are copied exactly, however they break the standard.
        if dataset.get_item(tag).VR in ("SQ", "UN", None) and _is_sequence(dataset, tag):
            items = dataset[tag].value
            tags += [tag] * any("PixelData" in item or previews_in(item) for item in items)
    return tags


def _is_sequence(dataset: Dataset, tag: Any) -> bool:
    element: Any = dataset.get_item(tag)
    starts_with_item = isinstance(element.value, bytes) and element.value.startswith(b"\xfe\xff\0\xe0")
    return (element.VR == "SQ" or starts_with_item) and dataset[tag].VR == "SQ"


def mark_as_derived(dataset: Any, record: tuple[str, ...]) -> None:
    """Change a source's attributes, which have the new pixels already."""
    for key in (*previews_in(dataset), *(keyword for keyword in _STALE if keyword in dataset)):
        del dataset[key]
    source = {
        "ReferencedSOPClassUID": dataset.SOPClassUID,
        "ReferencedSOPInstanceUID": dataset.SOPInstanceUID,
    }
    if _GROUPS[0] in dataset or _GROUPS[1] in dataset:
        _refer_by_frame(dataset, source)
    else:
        _append(
            dataset, "SourceImageSequence", _item(**source, PurposeOfReferenceCodeSequence=_code(_SOURCE))
        )
    _mark_type(dataset, "ImageType")
    equipment = _item(
        Manufacturer=PRODUCT, SoftwareVersions=__version__, PurposeOfReferenceCodeSequence=_code(_PROCESSING),
        ContributionDescription="\r\n".join(record),
    )  # fmt: skip
    _append(dataset, "ContributingEquipmentSequence", equipment)
    # The version is left out, so that a series stays whole if its run is resumed after an upgrade.
    settings = "".join(record[:1]).partition(": ")[2]
    dataset.SeriesInstanceUID = derived_uid(
        str(dataset.get("SeriesInstanceUID") or dataset.SOPInstanceUID), settings
    )
    pixels = hashlib.sha256(dataset.PixelData).hexdigest()
    dataset.SOPInstanceUID = derived_uid(str(dataset.SOPInstanceUID), settings, pixels)


def _refer_by_frame(dataset: Any, source: dict[str, Any]) -> None:
    """An enhanced image states its type and its sources in functional groups (PS3.3 C.7.6.16.2.6)."""
    shared, frames = (dataset.get(keyword) or [] for keyword in _GROUPS)
    for groups in (*shared, *frames):
        for element in groups:
            for item in element.value if element.VR == "SQ" else ():
                if "FrameType" in item:
                    _mark_type(item, "FrameType")
    is_shared = not frames or any("DerivationImageSequence" in each for each in shared)
    for number, groups in enumerate(shared if is_shared else frames, 1):
        reference = _item(**source, PurposeOfReferenceCodeSequence=_code(_SOURCE))
        if not is_shared and len(frames) > 1:
            reference.ReferencedFrameNumber = number
        step = _item(DerivationCodeSequence=_code(_SMOOTHING), SourceImageSequence=[reference])
        _append(groups, "DerivationImageSequence", step)
    series = _item(SeriesInstanceUID=dataset.get("SeriesInstanceUID"))
    if any(words in class_name(dataset) for words in ("Enhanced", "X-Ray 3D", "Tomosynthesis")):
        series.ReferencedSOPSequence = [_item(**source)]
        study = _item(StudyInstanceUID=dataset.get("StudyInstanceUID"), ReferencedSeriesSequence=[series])
        _append(dataset, "SourceImageEvidenceSequence", study)
    else:
        series.ReferencedInstanceSequence = [_item(**source)]
        _append(dataset, "ReferencedSeriesSequence", series)


def _mark_type(dataset: Dataset, keyword: str) -> None:
    """The second value stays, since several kinds of image must always be PRIMARY."""
    old = dataset.get(keyword) or []
    others = [] if isinstance(old, str) else old[1:]
    setattr(dataset, keyword, ["DERIVED", *(others or ["SECONDARY"])])


def _append(dataset: Dataset, keyword: str, item: Dataset) -> None:
    setattr(dataset, keyword, [*(dataset.get(keyword) or []), item])


def _item(**attributes: Any) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _code(concept: tuple[str, str]) -> list[Dataset]:
    return [_item(CodeValue=concept[0], CodingSchemeDesignator="DCM", CodeMeaning=concept[1])]
