"""The kernels that work across frames, each against a slow, obvious version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter
from scipy.stats import rice

from denoise import PRESETS
from denoise._kernels.matching import distances_around, find_nearest
from denoise._kernels.tubes import UNLINKED, follow, mix_frames
from denoise._kernels.wiener import filter_groups, filter_tubes
from denoise.frames.motion import MARGIN, motion_between
from denoise.frames.tubes import band_transforms
from denoise.steps.rician import without_floor

SIDE = 48
NO_ECHO = np.eye(8)[0]


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@given(st.integers(0, 99), st.integers(1, 8))
def test_points_are_followed_until_they_are_lost(seed, longest):
    motion = 2.5 * random(2, 11, 8, 8, seed=seed)
    motion[:, random(11, 8, 8, seed=seed + 1) > 1.2] = UNLINKED
    starts = np.array([[frame, 30, 33] for frame in range(12)])
    lengths, steps = follow(motion, starts, np.tile([-9, -7, 8, 6], (12, 1)), cell=8, longest=longest)

    for (frame, *point), length, found in zip(starts, lengths, steps, strict=True):
        track = {0: (0, 0)}
        for way in 1, -1:
            at, moved = 0, np.zeros(2)
            while 0 <= (earlier := frame + at + min(way, 0)) < 11:
                moved = moved + way * motion[:, earlier, *(point + moved.round().astype(int)) // 8]
                if (moved.round() < [-9, -7]).any() or (moved.round() > [8, 6]).any():
                    break
                at += way
                track[at] = moved.round()
        nearest = sorted(sorted(track, key=lambda at: (abs(at), -at))[:longest])
        assert found[:length].tolist() == [[at, *track[at]] for at in nearest]


@given(st.integers(1, 8))
def test_frames_are_mixed_by_each_tubes_matrix(depth):
    matrices, patches = random(5, depth, depth), random(5 * depth, 32)
    expected = matrices @ patches.reshape(5, depth, -1)
    np.testing.assert_allclose(mix_frames(matrices, patches), expected.reshape(-1, 32), atol=1e-5)


@given(st.integers(2, 8), st.floats(0, 0.6))
def test_bands_have_equal_noise_and_only_the_first_holds_what_stays(depth, echo):
    variances = np.exp(random(3, depth))
    shared = 1 / (1 / variances).mean(axis=1, keepdims=True)
    frame_correlation = echo ** np.arange(8.0)
    analyses, syntheses = band_transforms(shared / variances, frame_correlation)
    np.testing.assert_allclose(syntheses @ analyses, np.tile(np.eye(depth), (3, 1, 1)), atol=1e-5)
    np.testing.assert_allclose(analyses[:, 1:].sum(axis=2), 0, atol=1e-5)

    plain = band_transforms(shared / variances, NO_ECHO, caution=1)[0]
    np.testing.assert_allclose(np.einsum("tbd,td->tb", plain**2, variances) / shared, 1, rtol=1e-4)
    even = band_transforms(np.ones_like(variances), frame_correlation, caution=2)[0][0]
    covariance = frame_correlation[np.abs(np.subtract.outer(range(depth), range(depth)))]
    np.testing.assert_allclose(np.diag(even @ covariance @ even.T), [1] + [0.5] * (depth - 1), rtol=1e-4)


@given(st.integers(2, 9), st.integers(1, 3))
def test_matches_are_the_nearest_tubes_of_all_windows(size, windows):
    plane = random(5 * SIDE, SIDE)
    centres = np.array(
        [[(SIDE + 20) * SIDE + 20, 22 * SIDE + 17, (2 * SIDE + 19) * SIDE + 21][:windows]], "i4"
    )
    shifts = np.array([[0, SIDE * SIDE + 2 * SIDE - 1]], np.int32)
    costs = np.zeros(len(plane), np.float32), np.zeros(SIDE, np.float32)
    (group,) = find_nearest(plane, centres, shifts, costs, size=size, count=32, radius=8)

    def tube(corner):
        return sliding_window_view(plane, (size, size))[np.divmod(corner + shifts[0], SIDE)]

    candidates = (
        centres[0, :, None] + np.add.outer(np.arange(-8, 8) * SIDE, np.arange(-8, 8)).ravel()
    ).ravel()
    assert set(group) == set(
        sorted(candidates, key=lambda at: ((tube(at) - tube(centres[0, 0])) ** 2).sum())[:32]
    )


def test_distances_lead_from_one_frame_to_the_next():
    pair = random(2, SIDE, SIDE)
    (found,) = distances_around(pair, np.array([20 * SIDE + 9], np.int32), size=16, radius=8)
    errors = sliding_window_view(pair[1], (16, 16))[12:28, 1:17] - pair[0, 20:36, 9:25]
    np.testing.assert_allclose(found, (errors**2).sum(axis=(2, 3)), rtol=1e-5)


@given(st.integers(2, 9), st.integers(2, 5), st.integers(1, 2), st.booleans(), st.sampled_from([None, 0, 3]))
def test_tubes_are_filtered_as_groups_of_their_bands(size, depth, channels, project, mean_ridge):
    pilot, target = (random(channels, depth, SIDE, SIDE, seed=seed) for seed in (1, 2))
    # Patches that do not overlap can be read back from the sums.
    rows, columns = np.divmod(np.arange(16), 4)
    group = (rows * 10 * SIDE + columns * 10).astype(np.int32)[None]
    basis = np.linalg.qr(random(depth, depth))[0]
    ridge = 0.7 * size**2
    settings = {"size": size, "flat": 0, "target_variance": 0, "project": project}

    def filtered(x, z, ridge):
        sums = np.zeros((len(x) + 1, SIDE, SIDE), np.float32)
        filter_groups(x, z, group, sums, np.ones(1), ridge=ridge, **settings)
        return sums[:-1]

    def patches(planes):
        return planes[:, :40, :40].reshape(-1, 4, 10, 4, 10)[:, :, :size, :, :size]

    x, z = (np.einsum("bd,cdyx->bcyx", basis, each) for each in (pilot, target))
    if mean_ridge is None:
        bands = filtered(x.reshape(-1, SIDE, SIDE), z.reshape(-1, SIDE, SIDE), ridge * depth).reshape(x.shape)
        bands = np.array([patches(band) for band in bands])
    else:
        bands = np.array([patches(filtered(*band, ridge)) for band in zip(x, z, strict=True)])
        for band in range(1, depth):
            energy = (patches(x[band]).mean(axis=(1, 3)) ** 2).sum()
            gain = energy / (energy + mean_ridge * ridge / 16)
            bands[band] -= (1 - gain) * patches(z[band]).mean(axis=(1, 3), keepdims=True)

    sums = np.zeros((channels + 1, depth * SIDE, SIDE), np.float32)
    filter_tubes(
        pilot.reshape(channels, -1, SIDE), target.reshape(channels, -1, SIDE), group, sums, np.ones(1),
        shifts=np.arange(depth, dtype=np.int32)[None] * SIDE**2, transforms=(basis[None], basis.T[None]),
        ridge=ridge, mean_ridge=mean_ridge, **settings,
    )  # fmt: skip
    frames = sums[:-1].reshape(channels, depth, SIDE, SIDE).swapaxes(0, 1)
    np.testing.assert_allclose([patches(each) for each in frames], np.tensordot(basis.T, bands, 1), atol=2e-3)


@pytest.mark.parametrize("step", [(0, 0), (3, -11), (-0.4, 1.3)])
def test_motion_is_found_and_a_cut_is_not_crossed(step):
    side = 32 + 2 * MARGIN
    scene, other = (12 * gaussian_filter(random(side, side, seed=seed), 1.5) for seed in (1, 2))
    waves = np.exp(-2j * np.pi * np.add.outer(*(np.fft.fftfreq(side) * each for each in step)))
    moved = np.fft.ifft2(np.fft.fft2(scene) * waves).real
    frames = np.array([scene, moved, other], np.float32) + random(3, side, side)
    motion = motion_between(frames, np.full((3, 8, 8), 0.14), PRESETS["balanced"].repeats)
    np.testing.assert_allclose(np.median(motion[:, 0], axis=(1, 2)), step, atol=0.2)
    assert (motion[:, 1] == UNLINKED).all()


def test_the_mean_magnitude_leads_back_to_the_truth():
    truths = np.array([0, 0.8, 1, 2, 5, 20])
    np.testing.assert_allclose(without_floor(7 * rice.mean(truths), 7), 7 * truths, atol=0.02)
