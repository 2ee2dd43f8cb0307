"""Made-up DICOM files, written with pydicom."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

PATIENT = "Placeholder^Secret"
OBLIQUE = [0.8, 0.6, 0, 0, 0, -1]


def item(**attributes):
    dataset = pydicom.Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def place(depth):
    return [
        round(each, 4) for each in ([10, -20, 30] + 1.5 * depth * np.cross(OBLIQUE[:3], OBLIQUE[3:])).tolist()
    ]


def save_dicom(path, pixels, depth=0, series=1, syntax=uid.ExplicitVRLittleEndian, **attributes):
    """A CT slice, unless the attributes say otherwise. None leaves one out."""
    order = "<" if syntax.is_little_endian else ">"
    dataset = item(
        SOPClassUID=uid.CTImageStorage, SOPInstanceUID=uid.generate_uid(entropy_srcs=[str(path)]),
        StudyInstanceUID="1.2.3", SeriesInstanceUID=f"1.2.3.{series}", FrameOfReferenceUID="1.2.4",
        SeriesNumber=series, InstanceNumber=999 - depth, Modality="CT",
        PatientName=PATIENT, PatientID="Secret42", ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        ImagePositionPatient=place(depth), ImageOrientationPatient=OBLIQUE,
        PixelSpacing=[0.5, 0.7], SliceThickness=1.5, Rows=pixels.shape[-2], Columns=pixels.shape[-1],
        SamplesPerPixel=1, PhotometricInterpretation="MONOCHROME2", RescaleSlope=1, RescaleIntercept=-1024,
        BitsAllocated=16, BitsStored=16, HighBit=15, PixelRepresentation=int(pixels.dtype.kind == "i"),
        PixelData=pixels.astype(pixels.dtype.newbyteorder(order)).tobytes(),
    )  # fmt: skip
    dataset.update(item(**attributes))
    for keyword in (keyword for keyword, value in attributes.items() if value is None):
        del dataset[keyword]
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return Path(path)
