"""With no settings, the denoiser neither gives up nor does harm, whatever the picture."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from scipy.special import digamma
from skimage import data

from denoise import denoise, fit
from tests.scenes import as_bytes, decibels

pytestmark = pytest.mark.filterwarnings("ignore:the values are so small")
CAMERA, ASTRONAUT = data.camera()[::2, ::2].astype(float), data.astronaut()[:256, 100:356].astype(float)
COINS = data.coins()[:256, :256].astype(float)
either_scene = pytest.mark.parametrize("scene", [CAMERA, COINS], ids=["camera", "coins"])


@pytest.fixture
def random():
    return np.random.default_rng(0)


def compressed(image, quality):
    stream = io.BytesIO()
    Image.fromarray(as_bytes(image)).save(stream, "JPEG", quality=quality)
    return np.array(Image.open(stream))


def best_blur(clean, noisy):
    return max(decibels(clean, gaussian_filter(noisy, width)) for width in (0.7, 1, 1.4, 2, 3, 4, 6))


def small_print(random):
    sheet = Image.new("RGB", (400, 296), "white")
    for top in range(0, 288, 12):
        ImageDraw.Draw(sheet).text(
            (3, top), "".join(random.choice(list("etaoin shrdlu cmfw 0123"), 80)), "black"
        )
    return np.array(sheet), compressed(np.array(sheet), 90)


def barcode(random):
    code = np.pad(255.0 * (random.random((56, 56)) > 0.5).repeat(2, 0).repeat(2, 1), 8, constant_values=255)
    return code, compressed(code, 85)


def terrain(random):
    heights = gaussian_filter(random.normal(size=(256, 256)), 4)
    heights *= 25 / heights.std()
    return heights, random.normal(heights, 0.01)


@pytest.mark.parametrize("make", [small_print, barcode, terrain])
def test_detail_is_not_taken_for_noise(make, random):
    clean, image = make(random)
    assert decibels(clean, denoise(image)) > decibels(clean, image) - 0.3


@either_scene
@pytest.mark.parametrize(
    "numbers", [np.arange(5, dtype=np.uint8), np.array([0, 907, 12, 4000, 33], np.int32)]
)
def test_labels_come_back_unchanged_with_a_notice(scene, numbers):
    labels = numbers[np.digitize(scene, [50, 100, 150, 200])]
    with pytest.warns(UserWarning, match="labels or a drawing"):
        assert np.array_equal(denoise(labels), labels)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_value_beyond_the_sample_is_not_clamped(seed, random):
    image = as_bytes(random.normal(np.linspace(0, 260, 1400), 10, (1400, 1400))).astype(np.uint16)
    image[300:310, 300:310] = 30_000
    block = fit(image, preset="fast", seed=seed).apply(image, crop=(302, 302, 6, 6))
    np.testing.assert_allclose(block, 30_000, rtol=0.001)


@either_scene
def test_a_quiet_border_does_not_hide_the_noise(scene, random):
    photo = as_bytes(random.normal(scene, 20))
    scan = as_bytes(random.normal(240, 1.5, (352, 352)))
    scan[48:-48, 48:-48] = photo
    assert decibels(scene, denoise(scan)[48:-48, 48:-48]) > decibels(scene, denoise(photo, sigma=20)) - 0.5


def test_noisy_corners_beat_any_one_sigma(random):
    rows, columns = np.ogrid[-1:1:256j, -1:1:256j]
    noisy = random.normal(CAMERA, 5 + 10 * (rows**2 + columns**2))
    single = max(decibels(CAMERA, denoise(noisy, sigma=sigma)) for sigma in (10, 13, 16, 19))
    assert decibels(CAMERA, denoise(noisy)) > single + 0.5


def test_a_noisy_soft_shadow_comes_out_smooth(random):
    rows, columns = np.mgrid[:384, :384]
    shade = ((columns - 100) / 284).clip(0, 1) * np.exp(-(((rows - 192) / 120) ** 4))
    clean = 200 - 100 * shade
    noisy = as_bytes(random.normal(clean, 40 * np.sqrt(shade * (1 - shade))))
    assert decibels(clean, denoise(noisy)) > decibels(clean, noisy) + 14


@either_scene
def test_each_frame_gets_its_own_level(scene, random):
    stack = random.normal(scene, np.reshape([5, 25, 25, 25], (4, 1, 1)))
    for frame, result in zip(stack[:2], denoise(stack, channel_axis=None), strict=False):
        assert decibels(scene, result) > decibels(scene, denoise(frame)) - 0.3


@pytest.mark.parametrize(
    ("light", "looks", "gamma"),
    [
        ((CAMERA / 255) ** 2 + 0.003, 4, 2),
        ((COINS / 255) ** 2 + 0.003, 4, 2),
        ((ASTRONAUT / 255) ** 2.2 + 0.002, 25, 2.2),
    ],
    ids=["radar", "other radar", "render"],
)
def test_speckle_is_nearly_as_clean_as_through_its_logarithm(light, looks, gamma, random):
    def score(image):
        return decibels(*(255 * each.clip(0, 1) ** (1 / gamma) for each in (light, image)))

    noisy = light * random.gamma(looks, 1 / looks, light.shape)
    logs = denoise(np.log(noisy), sigma=(looks - 0.48) ** -0.5) - digamma(looks) + np.log(looks)
    result = denoise(noisy)
    assert score(result) > score(np.exp(logs)) - 1
    assert result.mean() == pytest.approx(light.mean(), rel=0.01)


@either_scene
def test_one_photon_a_pixel(scene, random):
    noisy = 128.0 * random.poisson(scene / 128)
    assert decibels(scene, denoise(noisy)) > best_blur(scene, noisy)


@either_scene
def test_an_electron_multiplying_camera(scene, random):
    shot = random.gamma(random.poisson(scene / 215), 60) + random.normal(500, 10, scene.shape)
    noisy, result = ((each - 500) * 215 / 60 for each in (shot, denoise(shot)))
    assert decibels(scene, result) > best_blur(scene, noisy) - 0.3
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.01)


@pytest.mark.parametrize(
    "light",
    [CAMERA / 400, np.full((256, 256), 0.3), np.full((256, 256), 0.03)],
    ids=["camera", "0.3", "0.03"],
)
def test_counts_below_one_keep_their_sum(light, random):
    counts = random.poisson(light).astype(np.uint16)
    with pytest.warns(UserWarning, match="dither keeps it; dtype='float32'"):
        result = denoise(counts)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.02)
    # A dither is finer than noise, so it shows in squares of 8 pixels.
    before, after = (
        (each - light).reshape(32, 8, 32, 8).mean(axis=(1, 3)).std() for each in (counts, result)
    )
    assert after < 0.7 * before


def test_doubled_pixels(random):
    clean, noisy = (
        each.repeat(2, 0).repeat(2, 1) for each in (ASTRONAUT, as_bytes(random.normal(ASTRONAUT, 15)))
    )
    assert decibels(clean, denoise(noisy)) > decibels(clean, noisy) + 4


@either_scene
@pytest.mark.parametrize("pattern", ["scattered", "columns"])
def test_missing_pixels_do_not_hide_the_noise(scene, pattern, random):
    valid = random.random(scene.shape) > 0.2 if pattern == "scattered" else np.indices(scene.shape)[1] % 7 > 0
    noisy = np.where(valid, random.normal(scene, 10), np.nan)
    assert decibels(scene, denoise(noisy)) > decibels(scene, denoise(noisy, sigma=10)) - 0.5
