"""One input has one result, however the work is divided."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data
from threadpoolctl import threadpool_info

from denoise import denoise, fit
from denoise.execute import tiles
from denoise.image.region import Region
from denoise.noise.synthetic import add_noise
from tests.scenes import COLOR, GREY, as_bytes, decibels, with_noise

NOISY = with_noise(GREY, 20)
PHOTO = as_bytes(add_noise(data.coffee()[:300], 6, kind="correlated"))


@pytest.fixture(scope="module")
def photo_run():
    model = fit(PHOTO)
    assert model.noise.kind == "correlated"
    return model, model.apply(PHOTO)


@pytest.mark.parametrize("preset", ["paper", "balanced"])
def test_workers_and_overlapping_calls(preset):
    blas, image = threadpool_info(), NOISY[:60]
    expected = denoise(image, preset=preset, workers=1)
    with ThreadPoolExecutor(3) as callers:
        for result in callers.map(lambda workers: denoise(image, preset=preset, workers=workers), (1, 2, 5)):
            assert np.array_equal(result, expected)
    assert threadpool_info() == blas


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_child_processes(method):
    expected = denoise(NOISY)
    with multiprocessing.get_context(method).Pool(1) as children:
        assert np.array_equal(children.apply_async(partial(denoise, NOISY)).get(120), expected)


@settings(max_examples=8)
@given(st.integers(0, 599), st.integers(0, 299), st.integers(1, 200), st.integers(1, 200))
def test_a_crop_has_the_pixels_of_the_full_run(photo_run, x, y, width, height):
    model, whole = photo_run
    width, height = min(width, 600 - x), min(height, 300 - y)
    assert np.array_equal(
        model.apply(PHOTO, crop=(x, y, width, height)), whole[y : y + height, x : x + width]
    )


def test_strips_leave_no_seam(photo_run, monkeypatch):
    model, wide = photo_run[0], np.tile(PHOTO[:150], (1, 4, 1))
    whole = model.apply(wide)
    monkeypatch.setattr(tiles, "_STRIP", 1024)
    assert len(tiles.strips(*[Region(0, 0, *wide.shape[:2])] * 2, tiles.Load())) == 2
    assert np.array_equal(model.apply(wide), whole)


def test_a_large_frames_crops_have_its_pixels():
    """It has staggered tiles, and its noise is read in every second cell."""
    large = as_bytes(np.random.default_rng(0).normal(np.tile(GREY, (7, 6)), np.linspace(5, 20, 1200)))
    model = fit(large, preset="fast")
    whole = model.apply(large)
    assert model.noise_map(large)[:, [100, 1100]].mean(axis=0) == pytest.approx([6.3, 18.8], rel=0.2)
    for x, y in (0, 0), (1000, 501), (1110, 1030):
        assert np.array_equal(model.apply(large, crop=(x, y, 90, 90)), whole[y : y + 90, x : x + 90])


def test_a_model_is_small_and_survives_pickling(photo_run):
    stored = pickle.dumps(photo_run[0])
    assert len(stored) < 300_000
    assert np.array_equal(pickle.loads(stored).apply(PHOTO), photo_run[1])


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (0.37, -50), (1, 1e7)])
@pytest.mark.parametrize("sigma", [20, None])
@pytest.mark.parametrize("image", [NOISY[:96], with_noise(COLOR[:72, :96], 20)], ids=["grey", "colour"])
def test_units_do_not_matter(image, sigma, scale, shift):
    result = denoise(image * scale + shift, sigma=sigma and sigma * scale)
    assert decibels(denoise(image, sigma=sigma), (result - shift) / scale) > 60


def test_no_denormal_reaches_the_kernels():
    image = np.where(NOISY > 150, NOISY, NOISY * 1e-42).astype(np.float32)[:, :60]
    planes = (
        fit(image, sigma=20)
        ._denoiser.pipelines[0]
        .noise_map.units.from_pixels(image[None], np.ones(image.shape, bool))
    )
    assert np.abs(planes[planes != 0]).min() > 1e-8
