"""The disk cache of compiled kernels. Whatever is wrong with it costs a recompile and no more.

numba's own cache runs whatever machine code it finds, and watches only the file that holds a kernel, not
those of the functions that it calls. Here each entry starts with a digest of itself and of all its sources.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_SHARED_SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))


class KernelCache(FunctionCache):
    """A file for each signature and processor. One that is half written fails its digest like any other."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = (
            numba.__version__.encode() + _SHARED_SOURCES + Path(function.__code__.co_filename).read_bytes()
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            entry = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        digest, content = entry[:32], entry[32:]
        return (
            self._impl.rebuild(target_context, pickle.loads(content))
            if digest == self._digest(content)
            else None
        )

    def save_overload(self, sig: Any, data: Any) -> None:
        content = dumps(self._impl.reduce(data))
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self._path(sig, data.codegen).write_bytes(self._digest(content) + content)

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{key}.kernel")

    def _digest(self, content: bytes) -> bytes:
        return hashlib.sha256(self._sources + content).digest()
