"""The optional packages that some formats need, and the extras that install them."""

from importlib.util import find_spec
from typing import NamedTuple


class Requirement(NamedTuple):
    extra: str
    packages: tuple[str, ...]

    def is_met(self) -> bool:
        return all(find_spec(name) for name in self.packages)


ASTROPY = Requirement("science", ("astropy",))
DASK = Requirement("dask", ("dask", "distributed", "zarr"))
NIBABEL = Requirement("science", ("nibabel",))
PILLOW_HEIF = Requirement("heic", ("pillow_heif",))
PYDICOM = Requirement("science", ("pydicom",))
RAWPY = Requirement("raw", ("rawpy",))


def install_hint(extra: str) -> str:
    # The project is on no package index, so installing it by name could fetch a stranger's package.
    return f'run in the checkout of denoise: pip install ".[{extra}]"'


def has_dask() -> bool:
    return DASK.is_met()
