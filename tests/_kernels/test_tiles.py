import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from denoise._kernels.tiles import Piece, assemble, mirrored
from denoise.execute.tiles import Grid
from denoise.image.region import Region

SIDE = 40
WHOLE = Region(0, 0, SIDE, SIDE)
spans = st.lists(st.integers(0, SIDE), min_size=2, max_size=2, unique=True).map(sorted)
regions = st.tuples(spans, spans).map(lambda both: Region(both[0][0], both[1][0], both[0][1], both[1][1]))
sizes = st.integers(2, 30)


@given(regions, st.tuples(sizes, sizes), st.integers(0, 50), st.integers(0, 9))
def test_the_touched_tiles_are_those_within_the_margin(region, size, seam, margin):
    grid = Grid.over(WHOLE, WHOLE, size, (seam, 2 * seam))
    every, covered = [Region(*tile) for tile in grid.touched(WHOLE)], np.zeros(WHOLE.shape)
    for tile in every:
        covered[tile.slices] += 1
    assert (covered == 1).all()
    near = [tile for tile in every if min(tile.grow(margin).clip(region).shape) > 0]
    assert grid.touched(region, margin) == near
    # A crop has the same tiles.
    cut = [tile.clip(region) for tile in every if min(tile.clip(region).shape) > 0]
    assert Grid.over(region, WHOLE, size, (seam, 2 * seam)).touched(region) == cut


@given(regions, st.tuples(sizes, sizes), st.integers(0, 9), st.sampled_from([slice(None), slice(1, None, 2)]))
def test_tiles_and_their_spill_add_up_in_reading_order(region, size, spill, wanted):
    grid, random = Grid.over(WHOLE, WHOLE, size), np.random.default_rng(0)
    sums, values = np.zeros((4, *WHOLE.grow(spill).shape), np.float32), {}
    for tile in grid.touched(WHOLE):
        covered = Region(*tile).grow(spill)
        values[tile] = random.random((4, *covered.shape), np.float32)
        sums[:, *covered.inside(WHOLE.grow(spill))] += values[tile]
    tiles = grid.touched(region, spill)
    # No row above the region is needed.
    tops = [max(tile[0] - spill, region.top) for tile in tiles]
    pieces = [
        Piece(top).hold(values[tile][:, top - tile[0] + spill :])
        for tile, top in zip(tiles, tops, strict=True)
    ]
    found = assemble(region, region, tiles, pieces, spill, wanted)
    assert np.array_equal(found, sums[wanted, *region.inside(WHOLE.grow(spill))])


@given(regions)
def test_mirroring_is_symmetric_padding(inner):
    planes = np.random.default_rng(0).random((2, *inner.shape), np.float32)
    widths = (0, 0), (inner.top, SIDE - inner.bottom), (inner.left, SIDE - inner.right)
    found = mirrored(planes, inner, inner, WHOLE)
    assert np.array_equal(found, np.pad(planes, widths, "symmetric"))
