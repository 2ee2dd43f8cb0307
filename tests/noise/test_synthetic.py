import numpy as np
import pytest

from denoise.noise.synthetic import add_noise

KINDS = ["gaussian", "poisson", "correlated"]
RAMP = np.tile(np.linspace(0, 255, 256)[:, None, None], (1, 256, 3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("level", [0, 10, 50])
def test_level_is_the_rms_deviation(kind, level):
    noise = add_noise(RAMP, level, kind=kind) - RAMP
    assert np.sqrt(np.mean(noise**2)) == pytest.approx(level, rel=0.02)
    assert abs(noise.mean()) <= 0.03 * level


@pytest.mark.parametrize("kind", KINDS)
def test_seed_fixes_the_noise(kind):
    first, again, other = (add_noise(RAMP[::4, ::4], 10, kind=kind, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_gaussian_noise_is_not_clipped():
    noisy = add_noise(RAMP.astype(np.uint8), 25)
    assert noisy.min() < 0
    assert noisy.max() > 255


def test_poisson_variance_is_proportional_to_brightness():
    noise = add_noise(RAMP, 10, kind="poisson") - RAMP
    assert noise[128:].var() / noise[:128].var() == pytest.approx(3, rel=0.05)


def test_correlated_noise_links_neighbours_but_not_channels():
    noise = add_noise(RAMP, 10, kind="correlated") - RAMP
    assert np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1] == pytest.approx(np.exp(-0.25), abs=0.02)
    assert abs(np.corrcoef(noise[..., 0].ravel(), noise[..., 1].ravel())[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("image", "sigma", "kind", "message"),
    [
        (RAMP, -1, "gaussian", "level"),
        (RAMP, np.nan, "gaussian", "level"),
        (RAMP, 5, "pink", "choose from"),
        (0 * RAMP, 5, "poisson", "light"),
    ],
)
def test_impossible_noise_is_refused(image, sigma, kind, message):
    with pytest.raises(ValueError, match=message):
        add_noise(image, sigma, kind=kind)
