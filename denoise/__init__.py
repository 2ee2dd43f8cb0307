"""An image denoiser that learns a dictionary from the noisy image itself.

The names in __init__.pyi load on first use, so that importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
