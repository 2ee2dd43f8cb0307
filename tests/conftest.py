import os
from pathlib import Path

import numba
import pytest
from hypothesis import settings

from denoise._kernels import convolution, matching, matrices

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=[4, 8], ids=["few registers", "many registers"])
def either_processor(request, monkeypatch):
    """Compile the kernels whose loops depend on the processor in each of their forms, past the cache."""
    kernels = (
        (matrices, "multiply"),
        (matrices, "_apply_dense"),
        (matching, "_measure"),
        (matching, "_match"),
        (convolution, "_convolve"),
    )
    for module, name in kernels:
        monkeypatch.setattr(module, "SUMS", request.param)
        monkeypatch.setattr(module, name, numba.njit(getattr(module, name).py_func))


@pytest.fixture(scope="session")
def reference_data():
    """The public test sets, in DENOISE_DATA or beside the checkout. Outside CI, tests skip without them."""
    folder = Path(os.environ.get("DENOISE_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no reference data in {folder}")
    return folder
