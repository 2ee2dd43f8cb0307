"""RSLPP_AGE, LPP and the analysis of an image's patches.

The names in __init__.pyi load on first use: the estimators need scikit-learn, and `analyze` the denoiser.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
