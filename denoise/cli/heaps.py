"""A setting of the C library that only the command may change, as it owns its process."""

import ctypes
from contextlib import suppress

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


def keep_heaps() -> None:
    """For a batch: glibc would drop each thread's heap after one file, and fault it in again for the next."""
    with suppress(AttributeError, TypeError):  # There is no such call on macOS or Windows.
        for option in (_M_TOP_PAD, 2**26), (_M_MMAP_THRESHOLD, 2**25):
            ctypes.CDLL(None).mallopt(*option)
