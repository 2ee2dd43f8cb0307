"""The cells' energies and the network against slow, obvious versions."""

import numpy as np
import pytest
from scipy.fft import dctn
from scipy.special import expit, softmax

from denoise.noise import estimator, network
from denoise.noise.cells import ValueStatistics, describe, measure, ring_energies
from tests.scenes import COLOR, with_noise

PLANES = np.moveaxis(with_noise(COLOR[:72, :104], 10), -1, 0).astype(np.float32)
VALID = np.ones(PLANES.shape[1:], bool)


def described(planes):
    value_statistics = ValueStatistics.of(planes[:, 4:-4, 4:-4], VALID[4:-4, 4:-4], None)
    cells = describe(measure(planes, VALID, value_statistics), value_statistics)
    return np.moveaxis(cells, 0, -1)


@pytest.mark.parametrize("scale", range(3))
def test_ring_energies_are_those_of_the_halved_images_dct(scale):
    step = 2**scale
    square = (
        PLANES[1, 32 : 32 + 8 * step, 64 : 64 + 8 * step].reshape(8, step, 8, step).sum(axis=(1, 3)) / step
    )
    squares, radii = dctn(square, norm="ortho") ** 2, np.hypot(*np.indices((8, 8)))
    edges = [0.5, 1.6, 2.6, 3.7, 5.1, 7, 11][: 4 if scale else 7]
    expected = [squares[(radii >= edges[i]) & (radii < edges[i + 1])].mean() for i in range(len(edges) - 1)]
    found = ring_energies(PLANES[:, :64, :96])[1, 6 - 3 * scale :, 4, 8]
    np.testing.assert_allclose(found[: len(expected)], expected, rtol=1e-3)


def test_only_the_level_depends_on_the_units():
    before, after = described(PLANES), described(PLANES * 8 - 300)
    after[..., -2] -= np.log(64)
    np.testing.assert_allclose(after, before, atol=2e-3)


def test_the_network_is_its_formula():
    weights, cells = network._weights(), described(PLANES).astype(float)

    def layer(name, values):
        return values @ weights[f"{name}.weight"] + weights.get(f"{name}.bias", 0)

    def around(values, step):
        result = np.zeros((*values.shape[:2], 9, values.shape[2]))
        for y, x, tap in np.ndindex(result.shape[:3]):
            row, column = y + (tap // 3 - 1) * step, x + (tap % 3 - 1) * step
            if 0 <= row < values.shape[0] and 0 <= column < values.shape[1]:
                result[y, x, tap] = values[row, column]
        return result

    state, level = layer("narrow", layer("widen", cells[..., :-2]).clip(0)), cells[..., -2:-1]
    shares = (1 - abs(cells[..., -1:] * 6 - np.arange(7))).clip(0)
    for index, step in enumerate(network.DILATIONS):
        trust = np.exp(4 * np.tanh(layer(f"trust.{index}", state) / 4))
        both = np.dstack([state, level])
        by_tone = [np.average(both, (0, 1), trust[..., 0] * (shares[..., tone] + 0.01)) for tone in range(7)]
        alike, overall = (
            shares @ by_tone,
            np.broadcast_to(np.average(both, (0, 1), trust[..., 0]), both.shape),
        )
        near = around(trust * level, step).sum(axis=2) / around(trust, step).sum(axis=2)
        levels = np.dstack([near, alike[..., -1], overall[..., -1], level])
        mixed = layer(f"around.{index}", around(state, step).reshape(*state.shape[:2], -1))
        mixed += layer(f"pooled.{index}", np.dstack([alike[..., :-1], overall[..., :-1]]))
        mixed += layer(f"gaps.{index}", np.arcsinh(levels[..., :3] - level))
        state = state + layer(f"update.{index}", mixed.clip(0))
        blend = layer(f"blend.{index}", state)
        level = (softmax(blend[..., :4], axis=2) * levels).sum(axis=2, keepdims=True) + blend[..., 4:]
    answer = layer("answer", layer("hidden", state).clip(0))

    logs, traits, _ = network.run(described(PLANES)[None])
    np.testing.assert_allclose(
        np.exp(logs[0]).reshape(8, 12, -1), np.exp(level + 2 * answer[..., : -len(network.TRAITS)]), rtol=1e-3
    )
    np.testing.assert_allclose(traits[0], expit(answer[..., -len(network.TRAITS) :]), atol=1e-3)


def test_with_a_context_reading_is_local():
    cells = np.tile(described(PLANES), (3, 2, 1))[None]
    whole = estimator.read(cells)
    part = estimator.read(cells[:, 3:, :20], whole.context)
    assert np.array_equal(
        part.variances[:, estimator.REACH :, :11], whole.variances[:, 3 + estimator.REACH :, :11]
    )
