"""RSLPP_AGE, LPP and the analysis of an image's patches.

Names load on first use: the estimators need scikit-learn, and `analyze` needs the denoiser.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from denoise.analysis.estimators import LPP as LPP
    from denoise.analysis.estimators import RSLPP_AGE as RSLPP_AGE
    from denoise.analysis.image import analyze as analyze
    from denoise.analysis.result import Analysis as Analysis

_HOMES = {"LPP": "estimators", "RSLPP_AGE": "estimators", "Analysis": "result", "analyze": "image"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
