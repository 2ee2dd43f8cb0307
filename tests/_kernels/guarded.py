"""Run every kernel on buffers that end, or start, at a page which kills the process if it is touched.

python -m tests._kernels.guarded end|start SHORTFALL
"""

import ctypes
import mmap
import sys
from dataclasses import replace

import numpy as np

from denoise._kernels import buffers

SIDE, SHORTFALL = sys.argv[1], int(sys.argv[2])
protect = ctypes.CDLL(None).mprotect
protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(size, dtype, shortfall=0):
    page, length = mmap.PAGESIZE, (size - shortfall) * np.dtype(dtype).itemsize
    inner = -(-length // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for offset in (0, page + inner):
        assert protect(memory.ctypes.data + offset, page, 0) == 0
    start = page + (inner - length if SIDE == "end" else 0)
    return memory[start : start + size * np.dtype(dtype).itemsize].view(dtype)


def with_no_slack(array, end, with_room=buffers.with_room):
    """An array that passes as it is must do without any slack."""
    if (result := with_room(array, end)) is not array:
        return result
    copy = guarded(array.size, array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def with_just_its_slack(shape, dtype, create):
    size = int(np.prod(shape))
    return guarded(size + buffers.LANES, dtype, SHORTFALL)[:size].reshape(shape)


buffers._allocate = with_just_its_slack
buffers.with_room = with_no_slack

from denoise import KSVD, PRESETS, denoise, sparse_encode  # noqa: E402
from denoise._kernels.patches import add_patches, take_patches  # noqa: E402
from denoise.analysis.neighbors import NeighborSearch  # noqa: E402

random = np.random.default_rng(0)
for size in range(2, 17):
    planes, last = random.random((2, size, size + 1), np.float32), np.array([1], np.int32)
    add_patches(np.zeros((3, size, size + 1), np.float32), last, size, take_patches(planes, last, size))

recipe = PRESETS["fast"].recipes[0]
for size, shape in [
    (2, (1, 1)),
    (3, (5, 3, 3)),
    (7, (37, 41, 3)),
    (8, (40, 33)),
    (9, (9, 50)),
    (16, (35, 36, 3)),
]:
    rounds = tuple(each._replace(patch=size, step=size, project=size % 2) for each in recipe.rounds)
    recipes = tuple(
        recipe._replace(case=case, patch=size, scales=2, rounds=rounds) for case in ("grey", "color")
    )
    preset = replace(PRESETS["fast"], recipes=recipes, atoms=37, max_atoms=3, iterations=1)
    assert np.isfinite(denoise(random.normal(0, 30, shape), sigma=5, preset=preset)).all()

for shape in (40, 33), (37, 41, 3):  # The noise is estimated.
    assert np.isfinite(denoise(random.normal(0, 30, shape), preset="fast")).all()

for shape, options in ((9, 37, 35), {"depth_axis": 0}), ((3, 2, 3, 3), {}), ((9, 40, 33, 3), {}):
    burst = random.normal(0, 30, shape[1:]) + random.normal(0, 5, shape)
    options = options or {"channel_axis": -1, "frames": "joint"}
    assert np.isfinite(denoise(burst, sigma=5, **options)).all()

for dtype in (np.float32, np.float64):
    signals = random.normal(size=(45, 17)).astype(dtype)
    atoms = KSVD(19, n_nonzero=3, update="approximate", max_iter=2).fit(signals).components_
    assert sparse_encode(signals, atoms, n_nonzero=17).nnz
    masked = np.ma.masked_greater(signals, 1)
    assert KSVD(19, n_nonzero=3, max_iter=2).fit(masked).transform(masked).any()

assert NeighborSearch(3).find(random.normal(size=(1100, 17)))[1].all()

for shape in (3, 5), (21, 18, 3):
    image = random.normal(0, 30, shape)
    image[-1, -1] = np.nan
    assert np.isfinite(denoise(image, sigma=5, strength=0, fill=True, repair=True)).all()
