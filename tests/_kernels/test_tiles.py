import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from denoise._kernels.tiles import add_spill, copy_tile, mirror

SIDE = 40
WHOLE = 0, 0, SIDE, SIDE
spans = st.lists(st.integers(3, SIDE - 3), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.tuples(spans, spans).map(lambda both: (both[0][0], both[1][0], both[0][1], both[1][1]))


def flags(box):
    inside = np.zeros((SIDE, SIDE), bool)
    inside[box[0] : box[2], box[1] : box[3]] = True
    return inside


@given(boxes, boxes)
def test_a_tile_is_copied_and_its_spill_is_added(inner, tile):
    before, values = np.random.default_rng(0).random((2, 2, SIDE, SIDE), np.float32)
    covered = tile[0] - 3, tile[1] - 3, tile[2] + 3, tile[3] + 3
    source = values[:, covered[0] : covered[2], covered[1] : covered[3]].copy()
    copied, added = before.copy(), before.copy()
    copy_tile(copied, WHOLE, inner, source, covered, tile)
    add_spill(added, WHOLE, inner, source, covered, tile)
    assert np.array_equal(copied, np.where(flags(inner) & flags(tile), values, before))
    assert np.array_equal(added, before + values * (flags(inner) & flags(covered) & ~flags(tile)))


@given(boxes)
def test_mirroring_is_symmetric_padding(inner):
    planes, (top, left, bottom, right) = np.random.default_rng(0).random((2, SIDE, SIDE), np.float32), inner
    widths = (0, 0), (top, SIDE - bottom), (left, SIDE - right)
    wanted = np.pad(planes[:, top:bottom, left:right], widths, "symmetric")
    mirror(planes, WHOLE, inner)
    assert np.array_equal(planes, wanted)
