"""Converting between a DICOM file's stored values and true ones, such as Hounsfield units."""

from typing import Any

import numpy as np

from denoise.files.formats.dicom.datasets import frame_count, of_frame, rescaling
from denoise.files.formats.dicom.samples import padding_in, stored_range, stored_type

_MOST_STEPS = 2**20  # float32 tells this many steps apart, with room for their fractions.


def value_type(dataset: Any) -> np.dtype:
    """A file that can be rescaled or padded gets floats even if it is not, as other slices of it may be."""
    holder = of_frame(dataset, 0, "PixelValueTransformationSequence")
    is_plain = not (
        "RescaleSlope" in holder or "RescaleIntercept" in holder or "PixelPaddingValue" in dataset
    )
    if is_plain or dataset.SamplesPerPixel > 1:
        return stored_type(dataset)
    slope, intercept = rescaling(dataset, 0)
    return np.dtype(
        np.float32 if 2**dataset.BitsStored + abs(intercept / slope) < _MOST_STEPS else np.float64
    )


def to_values(samples: np.ndarray, dataset: Any) -> np.ndarray:
    """Padding becomes NaN."""
    if (dtype := value_type(dataset)).kind != "f":
        return samples
    values = np.empty(samples.shape, dtype)
    for frame in range(frame_count(dataset)):
        slope, intercept = rescaling(dataset, frame)
        values[frame] = samples[frame] * slope + intercept
    if (padding := padding_in(samples, dataset)) is not None:
        values[padding] = np.nan
    return values


def to_samples(values: np.ndarray, original: np.ndarray, dataset: Any) -> np.ndarray:
    """Undo `to_values`. Padding keeps its `original` value, and so does a pixel that would become padding."""
    samples = np.empty_like(original)
    for frame, (new, old) in enumerate(zip(values, original, strict=True)):
        if values.dtype.kind == "f":
            slope, intercept = rescaling(dataset, frame)
            new = np.where(np.isnan(new), old, np.rint((new.astype(float) - intercept) / slope))
        samples[frame] = new.clip(*stored_range(dataset))
    if (padding := padding_in(samples, dataset)) is not None:
        np.copyto(samples, original, where=padding)
    return samples
