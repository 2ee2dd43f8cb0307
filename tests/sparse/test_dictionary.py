from pathlib import Path

import numpy as np
import pytest

from denoise import Dictionary

ATOMS = np.arange(1, 25, dtype=np.float32).reshape(2, 12)


def test_a_version_1_file_opens_whole():
    """The file is never regenerated: it stands for what users have stored."""
    dictionary = Dictionary.load(Path(__file__).with_name("version1.npz"))
    assert np.array_equal(dictionary.atoms, ATOMS)
    assert (dictionary.patch_shape, dictionary.color_space) == ((2, 2), "opponent")


def test_saving_keeps_the_name_and_needs_no_pickle(tmp_path):
    Dictionary(ATOMS, (2, 2), "opponent").save(tmp_path / "atoms")
    with np.load(tmp_path / "atoms", allow_pickle=False) as archive:
        assert {name: archive[name].tolist() for name in archive} == {
            "version": 1, "atoms": ATOMS.tolist(), "patch_shape": [2, 2], "color_space": "opponent",
        }  # fmt: skip


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"atoms": ATOMS * np.nan}, "finite"),
        ({"atoms": np.array([{}])}, "not a usable"),
        ({"patch_shape": (3, 3)}, "27 values"),
        ({"color_space": "lab"}, "color_space"),
    ],
)
def test_a_wrong_file_is_refused_with_the_reason(tmp_path, change, message):
    fields = {"version": 1, "atoms": ATOMS, "patch_shape": (2, 2), "color_space": "opponent"}
    np.savez(tmp_path / "bad.npz", **fields | change)
    with pytest.raises(ValueError, match=rf"bad\.npz.*{message}"):
        Dictionary.load(tmp_path / "bad.npz")


def test_a_missing_or_cut_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="check the path"):
        Dictionary.load(tmp_path / "cut.npz")
    whole = Path(__file__).with_name("version1.npz").read_bytes()
    for length in range(0, len(whole), 97):
        (tmp_path / "cut.npz").write_bytes(whole[:length])
        with pytest.raises(ValueError, match="not a usable"):
            Dictionary.load(tmp_path / "cut.npz")
