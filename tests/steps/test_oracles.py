"""Each kernel of the pipeline against a slow, obvious version."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import zoom
from scipy.signal import correlate2d
from sklearn.linear_model import Ridge

from denoise import PRESETS, average_patches, extract_patches, fit, sparse_encode
from denoise._kernels.filters import blend, cell_means, correlate, look_up, mix_planes, weighted_means
from denoise._kernels.patches import PatchTransform, add_patches, take_patches
from denoise._kernels.wiener import filter_groups
from denoise.execute.cells import from_cells
from denoise.execute.stages import Stage
from denoise.frames import flux
from denoise.image.region import Region
from denoise.sparse.omp import Codes, Decoder
from denoise.steps.frames import Tile
from denoise.steps.matching import match
from denoise.steps.patches import grid_corners
from tests.scenes import GREY, decibels, with_noise

SIDE = 64
sizes, channel_counts = st.integers(2, 16), st.integers(1, 3)


def random_planes(channels, seed=0):
    return np.random.default_rng(seed).normal(size=(channels, SIDE, SIDE)).astype(np.float32)


def random_corners(shape, size):
    return (np.random.default_rng(size).integers(0, SIDE - size + 1, (*shape, 2)) @ [SIDE, 1]).astype(
        np.int32
    )


def patch(planes, corner, size):
    row, column = divmod(corner, SIDE)
    return planes[:, row : row + size, column : column + size]


@given(sizes, channel_counts)
def test_patches_are_taken_and_added_back(size, channels):
    planes, corners, length = random_planes(channels), random_corners((9,), size), channels * size**2
    corners[-1] = (SIDE - size) * (SIDE + 1)  # the very last patch
    patches = take_patches(planes, corners, size)
    assert np.array_equal(patches[:, :length], [patch(planes, corner, size).ravel() for corner in corners])
    assert not patches[:, length:].any()

    sums = np.zeros((channels + 1, SIDE, SIDE), np.float32)
    add_patches(sums, corners, size, patches)
    covered = np.zeros((1, SIDE, SIDE))
    for corner in corners:
        patch(covered, corner, size)[:] += 1
    np.testing.assert_allclose(sums, np.vstack([planes * covered, covered]), atol=1e-4)


@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 2), st.integers(8, SIDE))
def test_correlate(rows, columns, step, width):
    planes, taps = random_planes(2)[..., :width], np.random.default_rng(1).normal(size=(rows, columns))
    expected = [correlate2d(plane, taps, "valid")[::step] for plane in planes]
    np.testing.assert_allclose(correlate(planes, taps, step), expected, atol=1e-4)


def test_passes_over_every_pixel():
    first, second = planes = random_planes(2)
    matrix, planes = first[:2, :2], planes[:, 1:]
    np.testing.assert_allclose(mix_planes(matrix, planes), np.tensordot(matrix, planes, 1), atol=1e-5)
    np.testing.assert_allclose(
        blend(first[None], second[None], 0.25)[0], 0.75 * first + 0.25 * second, atol=1e-6
    )
    sums = random_planes(5)
    assert np.array_equal(weighted_means(sums, np.array([1, 4]), 3), sums[[0, 2, 3]] / sums[[1, 4, 4]])
    values = (np.abs(second) * 50).astype(np.uint8)[::2, 3:]
    assert np.array_equal(look_up(first.ravel(), values), first.ravel()[values])


@given(sizes, channel_counts, st.integers(1, 70))
def test_patches_are_transformed(size, channels, count):
    planes, corners, random = (
        random_planes(channels),
        random_corners((count,), size),
        np.random.default_rng(0),
    )
    matrices, divisors = random.normal(size=(channels, size**2, 21)), random.uniform(1, 2, (count, channels))
    rows, means = PatchTransform(matrices)(planes, corners, divisors)
    patches = np.array([patch(planes, corner, size).reshape(channels, -1) for corner in corners])
    expected = np.einsum("icp,cpk->ick", patches, matrices) / divisors[..., None]
    np.testing.assert_allclose(
        rows.reshape(count, channels, -1), np.pad(expected, [(0, 0), (0, 0), (0, 11)]), atol=1e-4
    )
    np.testing.assert_allclose(means, patches.mean(axis=2), atol=1e-6)


@given(st.integers(0, 40), st.integers(1, 30), st.integers(1, 45), st.integers(2, 9), st.integers(1, 9))
def test_a_tile_has_its_part_of_the_images_grid_and_noise(top, length, side, size, step):
    bounds, last = Region(0, 0, 70, side), (70 - size, max(side - size, 0))
    region = Region(top, top % side, top + length, top % side + length).clip(bounds)
    covered = region.grow(size)
    rows, columns = (
        [at for at in [*range(0, end, step), end] if at in range(region[axis], region[axis + 2])]
        for axis, end in enumerate(last)
    )
    corners = grid_corners(region, bounds, size, step, covered)
    width = covered.shape[1]
    assert corners.tolist() == [(y - covered.top) * width + x - covered.left for y in rows for x in columns]

    # Two frames, with each cell's row and column as its values.
    cells = np.float32(np.mgrid[covered.coarser(4).slices])[:, None] + np.float32([0, 100])[:, None, None]
    tile = Tile(region, covered, 4, cells.reshape(4, *cells.shape[2:]), ())
    found = tile.variance_scale_of(corners + covered.shape[0] * width, size)
    assert found.T.tolist() == [[100 + (at + size // 2) // 4 for at in (y, x)] for y in rows for x in columns]


@given(st.integers(1, 50), channel_counts)
def test_codes_are_decoded(run, runs):
    random = np.random.default_rng(run)
    atoms, (gains, offsets) = random.normal(size=(9, runs * run)), random.normal(size=(2, 5, runs))
    indices, values = random.integers(0, 9, (5, 4), np.int32), random.normal(size=(5, 4)).astype(np.float32)
    signals = Decoder(atoms, runs).decode(
        Codes(np.arange(5, dtype=np.int32), indices, values), gains, offsets
    )
    sums = np.array([values[i, :i] @ atoms[indices[i, :i]] for i in range(5)])
    expected = sums * gains.repeat(run, axis=1) + offsets.repeat(run, axis=1)
    np.testing.assert_allclose(signals[:, : runs * run], expected, atol=1e-5)
    assert not signals[:, runs * run :].any()


@pytest.mark.usefixtures("either_processor")
@given(st.integers(2, 12), st.sampled_from([16, 32, 48]), st.sampled_from([8, 16]), st.booleans())
def test_match_finds_the_nearest_patches_inside_the_image(size, count, radius, many_ties):
    planes = random_planes(1).round() if many_ties else random_planes(1)
    # The planes reach 20 pixels beyond the image's top and left.
    covered, reference = Region(-20, -20, SIDE - 20, SIDE - 20), 24 * SIDE + 22
    (group,) = match(
        planes[0],
        covered,
        Region(0, 0, 99, 99),
        np.array([[reference]], np.int32),
        np.zeros((1, 1), np.int32),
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


@given(
    sizes, st.integers(1, 2), st.sampled_from([16, 32]), st.booleans(), st.sampled_from([0.5, 5, 100]),
    st.sampled_from([0, 1]), st.floats(0, 2),
)  # fmt: skip
def test_group_filter_is_ridge_regression(size, channels, count, project, ridge, flat, variance):
    pilot, target = random_planes(channels), random_planes(channels, seed=1)
    members, ridge, scales = random_corners((3, count), size + 1), ridge * size**2, np.array([1, 0.5, 3])
    sums, expected = np.zeros((2, channels + 1, SIDE, SIDE), np.float32)
    settings = {"size": size, "ridge": ridge, "flat": flat, "target_variance": variance, "project": project}
    filter_groups(pilot, target, members, sums, scales, **settings)

    for corners, own_ridge in zip(members, ridge * scales, strict=True):

        def regress(rows, on, ridge=own_ridge):
            return Ridge(ridge, fit_intercept=False).fit(on.T, rows.T).coef_

        x, z = (
            np.array([patch(planes, at, size).ravel() for at in corners], float) for planes in (pilot, target)
        )
        x, z, mean = x - x.mean(axis=0), z - z.mean(axis=0), z.mean(axis=0)
        x *= (x**2).sum() >= flat * own_ridge
        # The mixture that best rebuilds each pilot patch from its group, and the noise that passes it.
        mixing = regress(x, on=x)
        weights = 1 / (1 + count * np.diag(mixing @ (variance * np.eye(count)) @ mixing.T))
        filtered = mean + (regress(z, on=x) @ x if project else mixing @ z)
        for at, row, weight in zip(corners, filtered, weights, strict=True):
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
    found = flux._least_curvature(down * y**2 / 2 + across * x**2 / 2 + twist * x * y + x)
    np.testing.assert_allclose(found, max(low, -high, 0), atol=1e-9)


@pytest.mark.parametrize("side", [2, 8])
def test_cells_are_averaged_and_interpolated_back(side):
    planes = random_planes(2)
    means = cell_means(planes, side)
    np.testing.assert_allclose(
        means, planes.reshape(2, SIDE // side, side, -1, side).mean(axis=(2, 4)), atol=1e-6
    )
    planes[:, -1:] = planes[..., -1:] = 0
    assert np.array_equal(cell_means(planes[:, :-1, :-1], side), cell_means(planes, side))
    bounds, region = Region(0, 0, SIDE, SIDE), Region(11, 9, 50, 41)
    stage = from_cells(Stage(bounds.coarser(side), np.zeros), bounds, side)
    expected = zoom(means, (1, side, side), order=1, mode="nearest", grid_mode=True)[:, *region.slices]
    np.testing.assert_allclose(
        stage.compute(region, means[:, *stage.needs(region).slices]), expected, atol=1e-5
    )
