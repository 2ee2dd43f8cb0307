"""An image denoiser that learns a dictionary from the noisy image itself.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from denoise.metrics import psnr as psnr
    from denoise.noise.model import NoiseModel as NoiseModel
    from denoise.patches import average_patches as average_patches
    from denoise.patches import extract_patches as extract_patches
    from denoise.restore.api import denoise as denoise
    from denoise.restore.api import estimate_noise as estimate_noise
    from denoise.restore.api import fit as fit
    from denoise.restore.api import learn_dictionary as learn_dictionary
    from denoise.restore.model import Model as Model
    from denoise.restore.presets import PRESETS as PRESETS
    from denoise.restore.presets import Preset as Preset
    from denoise.sparse.dictionary import Dictionary as Dictionary
    from denoise.sparse.encode import sparse_encode as sparse_encode
    from denoise.sparse.estimator import KSVD as KSVD

_HOMES = {
    "KSVD": "sparse.estimator",
    "PRESETS": "restore.presets",
    "Dictionary": "sparse.dictionary",
    "Model": "restore.model",
    "NoiseModel": "noise.model",
    "Preset": "restore.presets",
    "average_patches": "patches",
    "denoise": "restore.api",
    "estimate_noise": "restore.api",
    "extract_patches": "patches",
    "fit": "restore.api",
    "learn_dictionary": "restore.api",
    "psnr": "metrics",
    "sparse_encode": "sparse.encode",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'denoise' has no attribute {name!r}")
    return getattr(import_module(f"denoise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
