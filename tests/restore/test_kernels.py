"""Each kernel of the pipeline against a slow, obvious version."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import correlate2d

from denoise import PRESETS, average_patches, extract_patches, fit, sparse_encode
from denoise.parallel.simd import aligned_copy, padded, zeros
from denoise.parallel.tiles import Box
from denoise.restore import groups, removed
from denoise.restore.filters import correlate
from denoise.restore.matching import match
from denoise.restore.patch_kernels import gather, scatter
from denoise.restore.presets import Round
from tests.scenes import GREY, decibels, with_noise

SIDE = 64
sizes, channel_counts = st.integers(2, 16), st.integers(1, 3)


def random_planes(channels, seed=0):
    return aligned_copy(np.random.default_rng(seed).normal(size=(channels, SIDE, SIDE)))


def random_corners(shape, size):
    return (np.random.default_rng(size).integers(0, SIDE - size + 1, (*shape, 2)) @ [SIDE, 1]).astype(
        np.int32
    )


def patch(planes, corner, size):
    row, column = divmod(corner, SIDE)
    return planes[:, row : row + size, column : column + size]


@given(sizes, channel_counts)
def test_gather_and_scatter(size, channels):
    planes, corners, length = random_planes(channels), random_corners((9,), size), channels * size**2
    patches = zeros((10, padded(length)))
    gather(planes, corners, size, patches)
    assert np.array_equal(patches[:9, :length], [patch(planes, corner, size).ravel() for corner in corners])
    assert not patches[:9, length:].any()

    sums, weights = zeros((channels + 1, SIDE, SIDE)), np.arange(1, 10, dtype=np.float32)
    scatter(sums, corners, size, patches, weights)
    covered = np.zeros((1, SIDE, SIDE))
    for corner, weight in zip(corners, weights, strict=True):
        patch(covered, corner, size)[:] += weight
    np.testing.assert_allclose(sums, np.vstack([planes * covered, covered]), atol=1e-4)


@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 2))
def test_correlate(rows, columns, step):
    planes, taps = random_planes(2), np.random.default_rng(1).normal(size=(rows, columns))
    expected = [correlate2d(plane, taps, "valid")[::step] for plane in planes]
    np.testing.assert_allclose(correlate(planes, taps, step), expected, atol=1e-4)


@pytest.mark.usefixtures("either_processor")
@given(st.integers(2, 12), st.sampled_from([16, 32, 48]), st.sampled_from([8, 16]), st.booleans())
def test_match_finds_the_nearest_patches_inside_the_image(size, count, radius, many_ties):
    planes = aligned_copy(random_planes(1).round() if many_ties else random_planes(1))
    # The planes reach 20 pixels beyond the image's top and left.
    covered, reference = Box(-20, -20, SIDE - 20, SIDE - 20), 24 * SIDE + 22
    (group,) = match(
        planes[0],
        covered,
        Box(0, 0, 99, 99),
        np.array([reference], np.int32),
        size=size,
        count=count,
        radius=radius,
    )
    windows = sliding_window_view(planes[0], (size, size))
    distances = np.full((SIDE, SIDE), np.inf)
    allowed = np.s_[20 : 24 + radius, 20 : 22 + radius]
    distances[allowed] = ((windows[allowed] - windows[24, 22]) ** 2).sum(axis=(2, 3))
    assert reference in group
    assert len(set(group)) == count
    np.testing.assert_allclose(
        np.sort(distances.ravel()[group]), np.sort(distances, axis=None)[:count], rtol=1e-5
    )


@given(sizes, st.integers(1, 2), st.sampled_from([16, 32]), st.booleans(), st.sampled_from([0.5, 5, 1000]))
def test_group_filter_is_the_wiener_filter(size, channels, count, project, ridge):
    pilot, target = random_planes(channels), random_planes(channels, seed=1)
    members, ridge = random_corners((3, count), size), ridge * size**2
    sums, expected = zeros((channels + 1, SIDE, SIDE)), np.zeros((channels + 1, SIDE, SIDE))
    groups.filter_part(pilot, target, members, Round(size, count, 8, 1, 0, 0.8, 1, project), ridge, sums)
    for corners in members:
        x, z = (
            np.array([patch(planes, at, size).ravel() for at in corners], float) for planes in (pilot, target)
        )
        x, z, mean = x - x.mean(axis=0), z - z.mean(axis=0), z.mean(axis=0)
        if (x**2).sum() < groups._FLAT * ridge:
            x[:] = 0
        inverse = np.linalg.inv(x @ x.T + ridge * np.eye(count))
        mixing = np.eye(count) - ridge * inverse
        filtered = mean + (z @ x.T @ inverse @ x if project else mixing @ z)
        for at, row, left in zip(corners, filtered, (mixing**2).sum(axis=1), strict=True):
            weight = 1 / (1 + 0.8**2 * count * left)
            patch(expected[:-1], at, size)[:] += weight * row.reshape(-1, size, size)
            patch(expected[-1:], at, size)[:] += weight
    np.testing.assert_allclose(sums, expected, atol=2e-4)


@pytest.mark.parametrize("iterations", [0, 2])
def test_the_paper_preset_is_the_papers_formula(iterations):
    noisy, sigma = with_noise(GREY[:140, :40], 25), 25
    preset = replace(PRESETS["paper"], iterations=iterations)
    model = fit(noisy, sigma=sigma, preset=preset, value_range=(0, 255))
    patches, atoms = extract_patches(noisy), model.dictionary.atoms.astype(float)
    means = patches.mean(axis=1, keepdims=True)
    codes = sparse_encode(patches - means, atoms, tolerance=64 * (1.15 * sigma) ** 2, n_nonzero=32)
    counts = np.outer(*(np.convolve(np.ones(length - 7), np.ones(8)) for length in noisy.shape))
    sums = counts * average_patches(codes @ atoms + means, noisy.shape)
    assert decibels((30 / sigma * noisy + sums) / (30 / sigma + counts), model.apply(noisy)) > 70


@given(*[st.floats(-2, 2)] * 3)
def test_least_curvature_is_the_hessians_weaker_eigenvalue(down, across, twist):
    y, x = np.indices((7, 7))
    low, high = np.linalg.eigvalsh([[down, twist], [twist, across]])
    found = removed._least_curvature(down * y**2 / 2 + across * x**2 / 2 + twist * x * y + x)
    np.testing.assert_allclose(found, max(low, -high, 0), atol=1e-9)
