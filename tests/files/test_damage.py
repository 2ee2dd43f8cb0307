import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from denoise.files import FileError, read_image
from tests.files.damage import MAKERS


@pytest.mark.parametrize("name", MAKERS)
def test_a_file_that_is_cut_short_never_passes_for_a_whole_one(tmp_path, name):
    path = tmp_path / name
    MAKERS[name](path)
    sound, expected = path.read_bytes(), read_image(path).pictures

    @given(st.integers(0, len(sound) - 1))
    def check(length):
        path.write_bytes(sound[:length])
        try:
            pictures = read_image(path).pictures
        except FileError:
            return
        if not pictures[0].metadata.lost:
            np.testing.assert_equal([each.pixels for each in pictures], [each.pixels for each in expected])

    check()
