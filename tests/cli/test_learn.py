from pathlib import Path

import numpy as np
import pytest

from denoise.api import denoise
from denoise.files import read_picture
from denoise.sparse.dictionary import Dictionary
from tests.cli.running import run, succeed
from tests.files.samples import error, noisy, save, scene, with_alpha


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("examples/a.png"), noisy(scene(), 5))
    save(Path("examples/b.png"), with_alpha(noisy(scene(40, 40), 5)))


def test_a_learned_dictionary_serves_images_with_other_noise():
    (record,) = succeed("learn", "examples", "-o", "atoms.npz", "--preset", "fast", "--json").records
    dictionary = Dictionary.load("atoms.npz")
    assert (record["images"], record["atoms"]) == (2, len(dictionary.atoms))

    pixels = noisy(scene(), 25, seed=1)
    succeed(save(Path("new.png"), pixels), "--dictionary", "atoms.npz", "--preset", "fast")
    result = read_picture("new.denoised.png")
    np.testing.assert_array_equal(result, denoise(pixels, dictionary=dictionary, preset="fast"))
    assert error(result, scene()) < error(pixels, scene()) / 2


def test_a_bad_file_is_reported_and_the_rest_are_learned_from():
    Path("examples/c.png").touch()
    result = run("learn", "examples", "-o", "atoms.npz", "--preset", "fast")
    assert result.status == 1
    assert "c.png: is empty" in result.stderr
    assert "from 2 of 3 files" in result.stdout


def test_a_dictionary_that_does_not_fit_is_refused_with_the_reason():
    succeed("learn", "examples", "-o", "atoms.npz", "--preset", "fast")
    source = save(Path("grey.png"), noisy(scene(channels=1)))
    line = run(source, "--dictionary", "atoms.npz", "--quiet").refusal()
    assert "grey.png" in line
    assert "dictionary" in line
