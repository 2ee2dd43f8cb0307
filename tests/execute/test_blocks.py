import dask
import dask.array as da
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from denoise.api import denoise, fit
from denoise.execute import blocks
from tests.files.samples import noisy, scene, with_alpha

FAST = {"preset": "fast", "sigma": 15}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 100)


class Watched:
    """An array that counts the values read from it."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.ndim, self.read = (
            array,
            array.shape,
            array.dtype,
            array.ndim,
            0,
        )

    def __getitem__(self, index):
        self.read += self.array[index].size
        return self.array[index]


def assert_same_in_blocks(image, chunks, mask=None, **options):
    result = denoise(da.from_array(image, chunks), mask=mask, **options)
    whole = denoise(image, mask=None if mask is None else np.asarray(mask), **options)
    assert result.npartitions > 1
    assert not np.array_equal(whole, image, equal_nan=True)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    np.testing.assert_array_equal(result.compute(), whole, strict=True)
    return result


@pytest.mark.parametrize("preset", ["paper", "fast", "balanced", "best"])
def test_blocks_have_no_seams(preset):
    image = noisy(scene(24, 2200, 1).astype(np.float32))
    assert_same_in_blocks(image, (7, 131), preset=preset, sigma=15)


def test_blocks_have_no_seams_at_the_coarser_scales_of_camera_noise():
    grain = gaussian_filter(np.random.default_rng(0).normal(0, 30, (1500, 96, 3)), (1, 1, 0))
    image = (scene(1500, 96) + grain).astype(np.float32)
    model = fit(image, preset="fast")
    assert model.noise.kind == "correlated"
    result = model.apply(da.from_array(image, (333, 50, 1)))
    assert result.numblocks[0] > 1
    np.testing.assert_array_equal(result.compute(), model.apply(image))


@pytest.mark.parametrize("lazy_mask", [False, True])
def test_holes_across_the_corner_of_four_blocks_are_filled_alike(lazy_mask):
    image = noisy(scene(560, 560, 1).astype(np.float32))
    image[170:290, 275:282] = np.nan
    mask = np.ones(image.shape, bool)
    mask[200:285, 190:270] = False
    result = assert_same_in_blocks(image, 97, da.from_array(mask, 60) if lazy_mask else mask, **FAST)
    assert min(result.numblocks) > 1


def test_frames_and_channels_share_a_flat_mask():
    image = noisy(np.stack([scene(20, 500).transpose(2, 0, 1)] * 2))
    mask = np.arange(500) % 170 > np.full((20, 1), 25)
    assert_same_in_blocks(image, (2, 1, 20, 77), mask, channel_axis=1, **FAST)


def test_independent_channels_and_alpha_are_treated_as_in_memory():
    image = with_alpha(noisy(scene(20, 500)))
    assert_same_in_blocks(image, (9, 200, 3), channels="rgb", **FAST)
    assert_same_in_blocks(image[..., :2], -1, channels="independent", **FAST)


def test_a_masked_array_keeps_its_mask():
    image = np.ma.masked_greater(noisy(scene(20, 500, 1)), 150)
    result, whole = denoise(da.from_array(image, 90, asarray=False), **FAST).compute(), denoise(image, **FAST)
    np.testing.assert_array_equal(result.mask, image.mask)
    np.testing.assert_array_equal(result.data, whole.data)


def test_a_crop_has_the_pixels_of_the_full_run_and_reads_only_nearby():
    image = noisy(scene(20, 4000, 1))
    model, source = fit(image[:, :500], **FAST), Watched(image)
    array = da.from_array(source, 100, name=False, meta=image[:0, :0])
    part = model.apply(array, crop=(1901, 3, 230, 11), dtype=np.float32).compute()
    np.testing.assert_array_equal(part, model.apply(image, dtype=np.float32)[3:14, 1901:2131], strict=True)
    assert source.read < image.size / 2


def test_the_fit_reads_a_bounded_sample_and_nothing_is_denoised_until_asked():
    frame = noisy(scene(256, 256, 1))
    source = Watched(np.broadcast_to(frame, (2000, 256, 256)))
    array = da.from_array(source, (1, 128, 128), name=False, meta=np.empty((0, 0, 0), np.uint8))
    with dask.config.set(scheduler="synchronous"):
        result = denoise(array, channel_axis=None, **FAST)
    assert isinstance(result, da.Array)
    assert 0 < source.read <= 2**21


def test_two_models_on_one_array_give_their_own_results():
    image = noisy(scene(20, 300, 1))
    array, models = da.from_array(image, 100), [fit(image, preset="fast", sigma=sigma) for sigma in (5, 15)]
    for result, model in zip(dask.compute(*(model.apply(array) for model in models)), models, strict=True):
        np.testing.assert_array_equal(result, model.apply(image))


@pytest.mark.parametrize("length", [1, 99, 100, 101, 199, 201, 1000])
def test_runs_cover_the_range_and_none_is_a_sliver(length):
    starts, stops = np.transpose(blocks.split_evenly(5, 5 + length, 100))
    assert [*starts, 5 + length] == [5, *stops]
    assert min(length, 50) <= min(stops - starts) <= max(stops - starts) <= 100
