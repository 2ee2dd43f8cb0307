"""What goes wrong around the compiler, each in a process with a cache of its own."""

import os
import subprocess
import sys

import pytest

PRODUCT = """
import numpy as np
from denoise._kernels.compiling import on_compiling
from denoise._kernels.matrices import product
with on_compiling(lambda: print("compiling")):
    assert product(np.ones((2, 3)), np.ones((3, 2))).tolist() == [[3, 3], [3, 3]]
"""


def compiles(cache, code=PRODUCT, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), **variables}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return "compiling" in run.stdout


def test_a_damaged_cache_costs_one_recompile(tmp_path):
    assert compiles(tmp_path)
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    whole = entry.read_bytes()
    middle = len(whole) // 4
    for damaged in b"", whole[:middle], whole[:middle] + bytes(200) + whole[middle + 200 :]:
        entry.write_bytes(damaged)
        assert compiles(tmp_path)
    assert not compiles(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_costs_a_recompile(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert compiles(tmp_path, full + PRODUCT, PYTHONDONTWRITEBYTECODE="1")
    assert compiles(tmp_path)


def test_disabling_the_jit_affects_only_the_users_own_functions(tmp_path):
    code = """
import numba
from denoise import denoise
assert denoise(np.random.default_rng(0).normal(0, 10, (40, 40)), sigma=10, preset="fast").std() < 2
assert numba.njit(own := lambda: 1) is own
"""
    assert compiles(tmp_path, PRODUCT + code, NUMBA_DISABLE_JIT="1")
