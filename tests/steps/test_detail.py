"""The detail step only weighs what is in the image, and keeps texture that the filters would wipe."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dctn, idctn
from scipy.ndimage import gaussian_filter
from skimage import data

from denoise import PRESETS, denoise
from denoise._kernels import convolution
from denoise._kernels.buffers import aligned_copy
from denoise._kernels.gains import Trust
from denoise.image.color import PlaneKind
from denoise.steps.detail_network import SIGMA_PLANES, STEPS, Network, network_for
from tests.scenes import COLOR, GREY, as_bytes, decibels, with_noise

WITHOUT = replace(PRESETS["balanced"], detail=0)
CONDITIONS, LEAST_GAIN, TAKING = 10, 0.1, 0.8
WHOLE = Trust(np.ones(4), 0, 1)
kinds = pytest.mark.parametrize("kind", PlaneKind)


def some_input(kind, rows=16, columns=24):
    random, margin = np.random.default_rng(0), network_for(kind).margin
    shape = kind.value, rows + 2 * margin, columns + 2 * margin
    estimate = 9 * gaussian_filter(random.normal(size=shape), (0, 1.2, 1.2))
    cells = random.uniform(0.5, 1.5, (SIGMA_PLANES + CONDITIONS, shape[1] // 8 + 1, shape[2] // 8 + 1))
    cells[SIGMA_PLANES:] -= 1
    return [np.float32(each) for each in (random.normal(size=shape), estimate, cells)]


def slow_corrections(weights, removed, estimate, cells):
    """Block by block, on whole planes with zeros around the network's states."""

    def layer(name, planes):
        taps = weights[f"{name}.weight"]
        planes = np.pad(planes, [(0, 0)] + [(taps.shape[-1] // 2,) * 2] * 2)
        sums = np.tensordot(taps, sliding_window_view(planes, taps.shape[2:], (1, 2)), ((1, 2, 3), (0, 3, 4)))
        return sums + weights[f"{name}.bias"][:, None, None]

    total, handed = np.zeros(removed.shape), 0
    for level, step in reversed(list(enumerate(STEPS))):
        channels, side, first = len(weights[f"{level}.score.bias"]) // 32, 2 * step, 4 - step // 2
        tops, lefts = (np.arange(first, length - first - side + 1, step) for length in removed.shape[1:])
        local = cells[:, (tops + step + 4) // 8][:, :, (lefts + step + 4) // 8]
        sigmas = local[[2 * level] + [2 * level + 1] * (channels - 1), None]
        blocks = sliding_window_view([removed, estimate], (side, side), (2, 3))
        spectra = dctn(blocks[:, :channels, tops][:, :, :, lefts], axes=(4, 5), norm="ortho")[..., :4, :4]
        lost, kept = np.moveaxis(spectra.reshape(*spectra.shape[:4], 16), -1, 2) / sigmas
        kept[:, 0] = 0
        both = 3 * lost * kept
        features = (
            np.log2(1 + lost**2) / 2,
            np.log2(1 + 9 * kept**2) / 4,
            np.sign(both) * np.log2(1 + abs(both)) / 2,
        )
        features = np.stack(features, axis=2).reshape(-1, len(tops), len(lefts))
        features = np.concatenate([features, local[SIGMA_PLANES:]]) if step == STEPS[-1] else features
        state = layer(f"{level}.enter", features).clip(0) + handed
        for block in range(sum(name.startswith(f"{level}.first.") for name in weights) // 2):
            state = state + layer(f"{level}.second.{block}", layer(f"{level}.first.{block}", state).clip(0))
        handed = layer(f"{level}.hand_down", state).repeat(2, 1).repeat(2, 2) if level else None
        scores = layer(f"{level}.score", state).reshape(channels, 16, 2, *state.shape[1:])
        gains = np.clip(scores / 10, 0, 1)
        given = (gains[:, :, 0] - LEAST_GAIN).clip(0) / (1 - LEAST_GAIN)
        changes = sigmas * (given * lost - TAKING * gains[:, :, 1] * kept / np.sqrt(1 + (kept / 4) ** 2))
        window = np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2
        for row, column in np.ndindex(state.shape[1:]):
            block = idctn(
                changes[..., row, column].reshape(-1, 4, 4), s=(side, side), axes=(1, 2), norm="ortho"
            )
            total[:channels, tops[row] :, lefts[column] :][:, :side, :side] += block * np.outer(
                window, window
            )
    return total


@kinds
def test_the_kernels_give_what_the_slow_network_gives(kind, monkeypatch):
    # Whatever fresh memory holds must not reach the result.
    monkeypatch.setattr(convolution, "empty", lambda shape: aligned_copy(np.full(shape, np.nan)))
    removed, estimate, cells = some_input(kind)
    # Random weights of the fitted shapes give gains of all sizes, where the fitted ones would give few.
    random, fitted = (
        np.random.default_rng(0),
        np.load(files("denoise.steps") / f"detail_{kind.name.lower()}.npz"),
    )
    weights = {
        name: random.normal(size=each.shape) / np.sqrt(2 * each[0].size) for name, each in fitted.items()
    }
    weights |= {name: 10 * each for name, each in weights.items() if ".score." in name}
    network = Network(weights)
    inner = np.s_[:, network.margin : -network.margin, network.margin : -network.margin]
    trust = Trust(np.linspace(0.4, 0.2, kind.value), LEAST_GAIN, TAKING)
    wanted = trust.shares[:, None, None] * slow_corrections(weights, removed, estimate, cells)[inner]
    assert wanted.std() > 0.05
    # The kernels' logarithms are rough.
    np.testing.assert_allclose(network(removed, estimate, cells, trust) - estimate[inner], wanted, atol=0.02)


@kinds
def test_the_network_sees_no_signs_and_has_nothing_to_draw_with(kind):
    removed, estimate, cells = some_input(kind)
    network = network_for(kind)
    np.testing.assert_allclose(
        network(-removed, -estimate, cells, WHOLE), -network(removed, estimate, cells, WHOLE), atol=1e-5
    )
    assert np.ptp(network(0 * removed, 0 * estimate + 7, cells, WHOLE)) < 1e-4


def test_the_weights_are_small():
    weights = [*(files("denoise.steps").glob("*.npz")), files("denoise.noise") / "network.npz"]
    assert len(weights) == 4
    assert sum(each.stat().st_size for each in weights) < 1e6


def test_nothing_is_invented_in_an_empty_field():
    left = denoise(with_noise(np.zeros((400, 400)), 1), value_range=(-5, 5))
    assert left.std() < 0.06
    assert np.abs(left).max() < 1


def test_fur_under_blotchy_noise_is_kept():
    clean = data.chelsea()[20:276, 100:356]
    grain = gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), (0.6, 0.6, 0))
    noisy = as_bytes(clean + 10 * grain / grain.std())
    result = denoise(noisy)
    assert decibels(clean, result) > max(
        decibels(clean, noisy) + 1, decibels(clean, denoise(noisy, preset=WITHOUT))
    )


@pytest.mark.parametrize(("clean", "option"), [(GREY, "strength"), (COLOR, "luma_strength")])
def test_strength_acts_smoothly_from_the_input_to_a_smoother_picture(clean, option):
    noisy = with_noise(clean, 15)
    lumas = [
        np.atleast_3d(denoise(noisy, **{option: each})).mean(axis=2)
        for each in (0, 0.5, 0.97, 1, 1.03, 1.5, 2)
    ]
    roughness = [np.abs(np.diff(each)).mean() for each in lumas]
    np.testing.assert_allclose(lumas[0], np.atleast_3d(noisy).mean(axis=2), atol=1e-3)
    assert np.all(np.diff(roughness) < 0)
    assert roughness[-1] < 0.9 * roughness[3]
    assert max(np.std(lumas[3] - lumas[at]) for at in (2, 4)) < 0.1 * 15


def test_colour_strength_changes_colour_alone():
    usual, more = (denoise(with_noise(COLOR, 15), color_strength=each) for each in (1, 2))
    change = more - usual
    assert change.mean(axis=2).std() < 0.2 * (change - change.mean(axis=2, keepdims=True)).std()
