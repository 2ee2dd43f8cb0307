"""An image denoiser that learns a dictionary from the noisy image itself.

The names in __init__.pyi load on first use, so that importing the package costs nothing.
"""


def __getattr__(name: str) -> object:
    # Even the loader waits: until the command is running, Ctrl-C would give a traceback.
    import lazy_loader

    find, _, names = lazy_loader.attach_stub(__name__, __file__)
    globals()[name] = names if name == "__all__" else find(name)
    return globals()[name]


def __dir__() -> object:
    return __getattr__("__all__")
