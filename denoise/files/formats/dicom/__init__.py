"""DICOM images. A file is one picture; `series.py` says how files form volumes.

No message may quote a file's attributes, since any of them could name the patient.
"""

from denoise.files.formats.dicom.reader import history, read
from denoise.files.formats.dicom.series import arrange, slice_of
from denoise.files.formats.dicom.writer import moved, write

__all__ = ["arrange", "history", "moved", "read", "slice_of", "write"]
