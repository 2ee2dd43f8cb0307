"""How hot loops are compiled: serial, without the GIL, and cached on disk."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from numba.core import config, event, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from denoise._kernels.cache import KernelCache
from denoise._kernels.garbage import collector_paused

# Kernels allocate nothing, so they go without reference counting (`_nrt`), whose atomic operations
# would make threads contend for the arrays that they share.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The whole module is optimised later, so numba's first round on each function only costs time."""
        module.data_layout = self._codegen._data_layout


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _AlwaysCompiled(CPUDispatcher):
    """Vectors have no Python form, so NUMBA_DISABLE_JIT, which users set for their own code, cannot apply."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """A subroutine is compiled once, and not again for each constant that it is given."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, collector_paused():
            settings = vars(config)
            disabled, settings["DISABLE_JIT"] = settings["DISABLE_JIT"], False
            try:
                return super().compile(sig)
            finally:
                settings["DISABLE_JIT"] = disabled


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It must fill arrays that it is given."""
    compiled: Any = _AlwaysCompiled(function, targetoptions=dict(_OPTIONS), pipeline_class=_Compiler)
    with suppress(RuntimeError):  # No folder is writable: every process compiles for itself.
        compiled._cache = KernelCache(function)
    return compiled


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return _AlwaysCompiled(
        function, targetoptions=_OPTIONS | {"no_cpython_wrapper": True}, pipeline_class=_Compiler
    )


def on_compiling(callback: Callable[[], None], *, or_loading: bool = False) -> AbstractContextManager[Any]:
    """Within the block, call back whenever numba starts to compile, or also to load from its cache."""

    class Listener(event.Listener):
        def on_start(self, event: Any) -> None:
            callback()

        def on_end(self, event: Any) -> None:
            pass

    return event.install_listener("numba:compiler_lock" if or_loading else "numba:compile", Listener())
