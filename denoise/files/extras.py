"""The optional packages."""

from importlib.util import find_spec


def install_hint(extra: str) -> str:
    # The project is on no package index, where its name could be anyone's.
    return f'run in the checkout of denoise: pip install ".[{extra}]"'


def has_dask() -> bool:
    return all(find_spec(name) for name in ("dask", "distributed", "zarr"))


def has_rawpy() -> bool:
    return find_spec("rawpy") is not None
