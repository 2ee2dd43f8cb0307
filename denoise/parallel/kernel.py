"""How hot loops are compiled: serial, without the GIL, and cached on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.dispatcher import Dispatcher

# Kernels allocate nothing, so they go without reference counting (`_nrt`), whose atomic operations
# would make threads contend for the arrays that they share.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It must fill arrays that it is given."""
    compiled = numba.njit(**_OPTIONS)(function)
    function.__qualname__ += f"_{_checksum_of_callees(function):08x}"
    with suppress(RuntimeError):  # No folder is writable: every process compiles for itself.
        compiled.enable_caching()
    return compiled


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def _checksum_of_callees(function: Callable[..., Any]) -> int:
    """Numba's cache watches only a kernel's own file. This goes into its key, to cover the others."""
    callees = (value.py_func for value in function.__globals__.values() if isinstance(value, Dispatcher))
    files = {Path(callee.__code__.co_filename) for callee in callees}
    files |= {Path(__file__), Path(__file__).with_name("simd.py")}
    return zlib.crc32(b"".join(file.read_bytes() for file in sorted(files)))
