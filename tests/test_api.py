"""Every kind of array comes back as it was given, only cleaner; other input is refused."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from denoise import KSVD, PRESETS, Dictionary, denoise, estimate_noise, extract_patches, fit, learn_dictionary
from denoise.noise.synthetic import add_noise
from tests.scenes import COLOR, GREY, as_bytes, decibels, with_noise

CLEAN = GREY[:72, :88]
NOISY = with_noise(CLEAN, 15)


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "u4", "i8", "u8", "f2", "f4", ">f8"])
def test_the_dtype_is_kept(dtype):
    result = denoise(as_bytes(NOISY).astype(dtype), sigma=15)
    assert result.dtype == dtype
    assert decibels(CLEAN, result) > decibels(CLEAN, NOISY) + 6


def test_integers_are_clipped_and_floats_are_not():
    noisy = with_noise(np.kron([[0, 300], [300, 0]], np.ones((20, 20))), 10)
    assert denoise(noisy, sigma=10, value_range=(0, 255)).max() > 295
    result = denoise(noisy.astype(np.int16), sigma=10, value_range=(0, 255))
    assert (result.min(), result.max()) == (0, 255)


def test_memory_layout_does_not_matter_and_the_input_is_untouched():
    strided = np.asfortranarray(NOISY[::-1].repeat(2, axis=1))[::-1, ::2]
    strided.flags.writeable = False
    assert np.array_equal(denoise(strided), denoise(NOISY))
    assert np.array_equal(strided, with_noise(CLEAN, 15))


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (5, 6), (3, 4, 3), (130, 9, 1)])
def test_thin_and_tiny_images_get_cleaner(shape, preset):
    result = denoise(with_noise(np.full(shape, 100), 10), sigma=10, preset=preset, value_range=(0, 255))
    assert result.shape == shape
    assert np.sqrt(np.mean((result - 100) ** 2)) < 7


def test_one_pixel_and_a_very_long_strip():
    assert denoise([[7.0]], sigma=1) == 7
    assert denoise(with_noise(np.zeros((9, 20_000)), 10), preset="fast").std() < 1.5


def test_channels_may_lie_on_any_axis():
    noisy = with_noise(COLOR[:64, :72], 15)
    assert np.array_equal(
        denoise(noisy.transpose(2, 0, 1), channel_axis=0).transpose(1, 2, 0), denoise(noisy)
    )


@pytest.mark.parametrize("kind", ["gaussian", "correlated"])
@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.5)])
def test_a_grey_picture_stored_as_rgb_is_denoised_and_keeps_its_tint(kind, tint):
    clean, noisy = GREY[..., None] * tint, add_noise(GREY, 10, kind=kind)[..., None] * tint
    result = denoise(noisy)
    assert decibels(clean, result) > decibels(clean, noisy) + 1
    assert decibels(result[..., 1:2] / tint[1] * tint, result) > 40


@pytest.mark.parametrize("faint", [0, 0.5])
def test_an_rgb_image_with_an_idle_channel_is_taken_as_stains(faint):
    image = np.dstack(
        [NOISY, with_noise(CLEAN[::-1], 8, seed=1), with_noise(np.zeros_like(NOISY), faint, seed=2)]
    )
    with warnings.catch_warnings(action="error"):
        result = denoise(image)
    assert np.array_equal(result[..., 0], denoise(NOISY))
    assert np.abs(result[..., 2]).max() <= faint
    assert decibels(result, denoise(image, noise=estimate_noise(image))) > 42


@pytest.mark.filterwarnings("ignore:sigma .* is far from")
@pytest.mark.parametrize("clean", [CLEAN, COLOR[:64, :72]], ids=["grey", "colour"])
@pytest.mark.parametrize("sigma", [0.001, 0.03, 0.5])
@pytest.mark.parametrize("preset", ["fast", "balanced", "best"])
def test_very_faint_noise_is_not_made_worse(clean, sigma, preset):
    noisy = with_noise(clean, sigma)
    assert decibels(clean, denoise(noisy, sigma=sigma, preset=preset)) > decibels(clean, noisy) - 0.5


def test_frames_share_a_model_and_are_denoised_one_by_one():
    stack = with_noise(np.stack([CLEAN, CLEAN[::-1]]), 15)
    model = fit(stack, channel_axis=None)
    assert np.array_equal(model.apply(stack)[1], model.apply(stack[1]))


def test_independent_channels_do_not_leak():
    second = with_noise(1000.0 * CLEAN[::-1], 3000, seed=1)
    result = denoise(np.dstack([NOISY, second]), channels="independent")
    assert np.array_equal(result, np.dstack([denoise(NOISY), denoise(second)]))


def test_strength_acts_smoothly_from_the_input_on():
    results = [denoise(NOISY, sigma=15, strength=strength) for strength in (0, 0.5, 0.99, 1, 1.01, 2)]
    assert np.array_equal(results[0], NOISY)
    roughness = [np.abs(np.diff(result)).mean() for result in results]
    assert roughness[0] > roughness[1] > roughness[3] > roughness[5]
    assert min(decibels(results[3], results[2]), decibels(results[3], results[4])) > 45
    assert np.array_equal(denoise(NOISY, sigma=0), NOISY)


def test_color_strength_acts_on_colour_alone():
    noisy = with_noise(COLOR[:64, :72], 15)
    full, none = (denoise(noisy, sigma=15, color_strength=amount) for amount in (1, 0))
    np.testing.assert_allclose(np.diff(none, axis=2), np.diff(noisy, axis=2), atol=1e-3)
    np.testing.assert_allclose(none.mean(axis=2), full.mean(axis=2), atol=1e-3)


def test_a_saved_dictionary_serves_other_images_and_noise(tmp_path):
    learn_dictionary([GREY[80:], as_bytes(with_noise(GREY[:, 100:], 5))]).save(tmp_path / "atoms.npz")
    model = fit(NOISY, dictionary=tmp_path / "atoms.npz")
    assert np.array_equal(model.dictionary.atoms, Dictionary.load(tmp_path / "atoms.npz").atoms)
    assert decibels(CLEAN, model.apply(NOISY)) > decibels(CLEAN, denoise(NOISY)) - 0.3
    with pytest.raises(ValueError, match="for grey images"):
        denoise(COLOR, dictionary=model.dictionary)


def test_progress_rises_to_one_and_nothing_is_printed(capsys):
    calls = []
    denoise(NOISY, progress=lambda *call: calls.append(call))
    for stage in ("learning", "denoising"):
        fractions = [fraction for name, fraction in calls if name == stage]
        assert fractions == sorted(fractions)
        assert fractions[-1] == 1
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("image", "sigma"), [(NOISY / 255, 15), (as_bytes(NOISY), 0.06), (as_bytes(NOISY) * np.uint16(257), 15)]
)
def test_a_sigma_in_other_units_gets_a_message(image, sigma):
    with pytest.warns(UserWarning, match="own units"):
        denoise(image, sigma=sigma)


@pytest.mark.filterwarnings("error")
def test_faint_noise_on_a_wide_range_gets_no_message():
    steps = np.kron([[0, 50_000]], np.ones((48, 48)))
    assert np.std(denoise(with_noise(steps, 5), sigma=5) - steps) < 2


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (NOISY, {"sigma": -1}, "sigma"),
        (NOISY, {"sigma": np.nan}, "sigma"),
        (NOISY, {"strength": np.inf}, "strength"),
        (NOISY, {"preset": "quick"}, "fast, balanced"),
        (NOISY, {"workers": 0}, "workers"),
        (NOISY, {"seed": -1}, "seed"),
        (NOISY, {"value_range": (1, 0)}, "value_range"),
        (NOISY, {"mask": np.ones((2, 2), bool)}, "mask"),
        (NOISY, {"noise": 15}, "estimate_noise"),
        (NOISY, {"channel_axis": 0}, "channel_axis"),
        (NOISY[0], {}, "shape"),
        (NOISY[:0], {}, "shape"),
        (NOISY + 1j, {}, "integers or floats"),
        (np.stack([NOISY] * 3), {}, "channel_axis"),
        (np.dstack([NOISY] * 4), {}, "ambiguous"),
    ],
)
def test_bad_arguments_are_named(image, options, message):
    with pytest.raises(ValueError, match=message):
        denoise(image, **options)


def test_a_model_refuses_what_it_was_not_fitted_for():
    with pytest.raises(ValueError, match="other channels"):
        denoise(COLOR, noise=estimate_noise(NOISY))
    with pytest.raises(ValueError, match="3 channels"):
        fit(COLOR, sigma=5).apply(NOISY)
    with pytest.raises(ValueError, match="inside the 88×72 image"):
        fit(NOISY).apply(NOISY, crop=(80, 0, 9, 9))


def test_a_preset_that_would_overrun_a_kernel_is_refused():
    recipe = PRESETS["fast"].recipes[0]
    with pytest.raises(ValueError, match="multiple of 16"):
        replace(PRESETS["fast"], recipes=(recipe._replace(rounds=(recipe.rounds[0]._replace(group=20),)),))


@pytest.mark.parametrize(("masks", "message"), [(1, "ends after 1 of the images"), (4, "more masks")])
def test_each_image_to_learn_from_needs_its_mask(masks, message):
    with pytest.raises(ValueError, match=message):
        learn_dictionary([NOISY] * 3, masks=[None] * masks, preset="fast")


def test_bare_atoms_are_refused_with_advice_that_works():
    ksvd = KSVD(32, n_nonzero=3, init="dct", max_iter=1).fit(extract_patches(GREY - GREY.mean(), stride=4))
    with pytest.raises(ValueError, match=r"^[^\[]*Dictionary\(ksvd.components_, \(8, 8\)\)$"):
        denoise(NOISY, dictionary=ksvd.components_)
    result = denoise(NOISY, dictionary=Dictionary(ksvd.components_, (8, 8)))
    assert np.abs(np.diff(result)).mean() < np.abs(np.diff(NOISY)).mean() / 2


def test_integers_too_large_for_floats_are_refused():
    with pytest.raises(ValueError, match="subtract their offset"):
        denoise(as_bytes(with_noise(GREY, 15)).astype(np.int64) + 2**60)


@pytest.mark.parametrize("sigma", [5, 40, np.linspace(5, 40, 88) * np.ones((72, 1))], ids=["5", "40", "map"])
def test_a_model_serves_another_noise_level_with_its_dictionary(sigma):
    model, noisy = fit(NOISY), CLEAN + sigma * with_noise(np.zeros(CLEAN.shape), 1, seed=1)
    result = model.apply(noisy, sigma=sigma)
    assert np.array_equal(result, denoise(noisy, sigma=sigma, dictionary=model.dictionary))
    assert decibels(CLEAN, result) > decibels(CLEAN, denoise(noisy, sigma=sigma)) - 0.3
    assert np.array_equal(model.apply(noisy, sigma=sigma, crop=(8, 4, 30, 20)), result[4:24, 8:38])


def test_another_noise_level_keeps_the_fitted_settings():
    noisy = with_noise(COLOR[:64, :72], 20)
    model = fit(noisy, strength=0.5, channels="independent", preset="fast")
    wanted = denoise(
        noisy, sigma=9, strength=0.5, channels="independent", preset="fast", dictionary=model.dictionary
    )
    assert np.array_equal(model.apply(noisy, sigma=9), wanted)
    assert np.array_equal(model.apply(noisy, sigma=0), noisy)
    with pytest.raises(ValueError, match="sigma"):
        model.apply(noisy, sigma=-1)
