import gc
import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter
from scipy.signal import convolve2d

from denoise.execute.pool import Pool, Task, worker_count
from denoise.execute.stages import Stage, evaluate, tasks
from denoise.execute.tiles import Load, tile_size
from denoise.image.region import Region


def blurs(image):
    """A 5×5 mean that reads a margin, then a 3×3 sum that spills."""
    bounds = Region(0, 0, *image.shape)
    source = Stage(bounds, lambda box: image[None, *box.slices].astype(np.float32))
    mean = Stage(bounds, lambda box, planes: uniform_filter(planes, (1, 5, 5))[:, 2:-2, 2:-2], (source,), 2)
    return Stage(bounds, lambda box, planes: convolve2d(planes[0], np.ones((3, 3)))[None], (mean,), spill=1)


@given(st.sampled_from([(1, 1), (3, 7000), (300, 257), (13000, 2), (1030, 1600)]), st.data())
def test_any_region_is_that_of_the_whole_image(shape, data):
    image = np.random.default_rng(0).random(shape)
    top, left = (data.draw(st.integers(0, length - 1)) for length in shape)
    bottom, right = (
        shape[axis] - data.draw(st.integers(0, shape[axis] - (top, left)[axis] - 1)) for axis in (0, 1)
    )
    region, result, fractions = Region(top, left, bottom, right), np.zeros(shape), []

    def deliver(box, planes):
        result[box.slices] += planes[0]

    with Pool(2) as pool:
        pool.run(tasks(blurs(image), region, deliver), fractions.append)
    expected = np.zeros(shape)
    expected[region.slices] = convolve2d(uniform_filter(image, 5), np.ones((3, 3)), "same")[region.slices]
    np.testing.assert_allclose(result, expected, atol=1e-5)
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)


def peak_bytes(stage, workers):
    tracemalloc.start()
    with Pool(workers) as pool:
        pool.run(tasks(stage, stage.bounds, lambda box, planes: None), lambda fraction: None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_finished_tiles_are_let_go():
    bounds = Region(0, 0, 8192, 8192)
    source = Stage(bounds, lambda box: np.ones((1, *box.shape), np.float32))
    copy = Stage(bounds, lambda box, planes: planes[:, 1:-1, 1:-1], (source,), margin=1)
    assert peak_bytes(copy, workers=2) < 8192**2 * 4 / 16


def test_only_the_foot_of_a_row_of_tiles_waits_for_the_next():
    bounds = Region(0, 0, 3072, 3072)
    stage = Stage(bounds, lambda box: np.ones((1, *box.shape), np.float32))
    for _ in range(12):
        stage = Stage(bounds, lambda box, planes: planes[:, 1:-1, 1:-1], (stage,), margin=1)
    assert peak_bytes(stage, workers=1) < 12 * tile_size(bounds, Load())[0] * 3072 * 4 * 0.7


@pytest.mark.parametrize("is_on", [False, True])
def test_the_garbage_collector_is_left_as_it_was(is_on):
    (gc.enable if is_on else gc.disable)()
    try:
        evaluate(blurs(np.ones((9, 9))))
        assert gc.isenabled() == is_on
    finally:
        gc.enable()


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_map_keeps_its_order(count):
    with Pool(2) as pool:
        assert pool.map(str, iter(range(count))) == list(map(str, range(count)))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_only_allowed_cores_are_used_by_default():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert worker_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("failing", range(6))
def test_a_failing_task_stops_the_rest_and_raises(failing):
    def work(index):
        if index == failing:
            raise ArithmeticError
        return done.append(index)

    done, chain = [], []
    for index in range(6):
        chain.append(Task(lambda index=index: work(index), chain[-1:]))
    with Pool(2) as pool, pytest.raises(ArithmeticError):
        pool.run(iter(chain), lambda share: None)
    assert done == list(range(failing))
