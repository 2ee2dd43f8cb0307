"""The optional packages behind large images and clusters."""

from importlib.util import find_spec

INSTALL_DASK = 'pip install "ksvd-denoise[dask]"'


def has_dask() -> bool:
    return all(find_spec(name) for name in ("dask", "distributed", "zarr"))
