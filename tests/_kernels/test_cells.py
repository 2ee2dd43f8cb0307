import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import correlate2d

from denoise._kernels.cells import CellTransform, centre_cells, count_pixels, detail_sums
from denoise.noise.cells import ValueStatistics, as_cells, measure

counts = st.integers(1, 20)


def random_cells(*shape):
    return np.random.default_rng(shape).normal(size=(*shape, 64)).astype(np.float32)


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3))
def test_cells_are_cut_from_any_type(channels, rows, columns):
    planes = np.arange(channels * rows * columns * 64).reshape(channels, 8 * rows, 8 * columns)
    wanted = sliding_window_view(planes, (8, 8), (1, 2))[:, ::8, ::8].reshape(channels, -1, 64)
    for dtype in np.uint8, ">u2", np.float32:
        assert np.array_equal(as_cells(planes.astype(dtype, order="F")), wanted.astype(dtype))


def test_every_second_cell_is_measured_as_it_is_among_all():
    planes, valid = (
        random_cells(3, 72).repeat(2, axis=2)[..., :104],
        np.arange(72 * 104).reshape(72, 104) % 9 > 0,
    )
    value_statistics = ValueStatistics.of(planes, valid, None)
    assert np.array_equal(
        measure(planes, valid, value_statistics, 2), measure(planes, valid, value_statistics)[:, ::2, ::2]
    )


@given(counts)
def test_spectra_are_products_with_the_centred_cells(count):
    planes, (basis, weights) = random_cells(2, 30), random_cells(2, 64)
    tops, lefts = np.random.default_rng(count).integers(0, (23, 57), (count, 2)).T
    found = CellTransform(basis, weights[:, :16])(planes, np.int32(64 * tops + lefts))
    cells = sliding_window_view(planes, (8, 8), (1, 2))[:, tops, lefts].reshape(2, count, 64)
    centred = cells - cells.mean(axis=2, keepdims=True)
    wanted = centred, cells.mean(axis=2), centred @ basis, (centred @ basis) ** 2 @ weights[:, :16]
    for pair in zip(found, wanted, strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5 * np.abs(pair[1]).max() + 1e-6)


@given(counts)
def test_cells_are_centred(count):
    centred, means = centre_cells(cells := random_cells(2, count))
    np.testing.assert_allclose(means, cells.mean(axis=2), atol=1e-6)
    np.testing.assert_allclose(centred + means[..., None], cells, atol=1e-6)


@given(st.sampled_from([1, 3]), counts)
def test_extreme_and_equal_pixels_are_counted(channels, count):
    cells = random_cells(channels, count).round()
    middle = cells[channels // 2].reshape(-1, 8, 8)
    expected = [
        *(flags.sum(axis=2).max(axis=0) for flags in (cells <= -1, cells >= 2)),
        *((np.diff(middle, axis=axis) == 0).sum(axis=(1, 2)) for axis in (1, 2)),
    ]
    assert np.array_equal(count_pixels(cells.swapaxes(0, 1), -1, 2), expected)


@given(counts)
def test_detail_sums_are_those_of_the_filters(count):
    (cells, coefficients), is_fine = random_cells(2, count), np.arange(64) % 3 > 0
    filters = (
        [[0, -1, 0], [-1, 4, -1], [0, -1, 0]],
        [[1, -1], [-1, 1]],
        [[-1, -1], [1, 1]],
        [[-1, 1], [-1, 1]],
    )
    for cell, own, found in zip(
        cells, coefficients, detail_sums(cells, coefficients, is_fine).T, strict=True
    ):
        peaks, chequers, down, across = (correlate2d(cell.reshape(8, 8), taps, "valid") for taps in filters)
        down, across = down / 2, across / 2
        responses = peaks, chequers, np.hypot(down, across), own[is_fine]
        terms = [np.abs(each) ** power for each in responses for power in (1, 2, 4)]
        terms += [peaks**3, down**2, across**2, down * across]
        np.testing.assert_allclose(found, [each.sum() for each in terms], rtol=1e-4, atol=2e-3)
