import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from denoise._kernels.buffers import LANES
from denoise._kernels.matching import find_nearest
from denoise._kernels.patches import take_patches
from denoise._kernels.wiener import filter_groups

needs_guard_pages = pytest.mark.skipif(os.name != "posix", reason="needs mprotect")


def run_guarded(side, shortfall):
    command = [sys.executable, "-m", "tests._kernels.guarded", side, str(shortfall)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@needs_guard_pages
@pytest.mark.parametrize("side", ["start", "end"])
def test_no_kernel_reads_or_writes_past_its_padding(side):
    run = run_guarded(side, 0)
    assert run.returncode == 0, run.stderr


@needs_guard_pages
def test_the_guard_notices_when_the_slack_is_missing():
    assert -run_guarded("end", LANES).returncode in (signal.SIGSEGV, signal.SIGBUS)


def test_a_patch_far_outside_its_planes_is_refused():
    with pytest.raises(IndexError):
        take_patches(np.zeros((1, 32, 32), np.float32), np.array([31 * 32], np.int32), 8)


@pytest.mark.parametrize("corner", [-1, 25 * 32])
def test_a_group_or_a_search_outside_its_planes_is_refused(corner):
    planes, corners = np.zeros((2, 32, 32), np.float32), np.full((1, 16), corner, np.int32)
    settings = {"size": 8, "ridge": 1, "flat": 0, "target_variance": 0, "project": False}
    with pytest.raises(IndexError):
        filter_groups(planes[:1], planes[:1], corners, planes, np.ones(1), **settings)
    with pytest.raises(IndexError):
        find_nearest(planes[0], corners[:, :1], 0 * corners[:, :1], planes[0, :2], size=8, count=16, radius=8)
