import json
import math
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from denoise import NoiseModel, denoise, estimate_noise
from denoise.noise.curves import BrightnessCurve
from denoise.noise.model import Noise
from denoise.noise.pooling import pooled
from tests.files.samples import error, noisy, scene

VERSION_1 = Path(__file__).with_name("version1.json")
TEXT = VERSION_1.read_text(encoding="utf-8")


def test_a_version_1_profile_opens_and_is_saved_as_it_was(tmp_path):
    model = NoiseModel.load(VERSION_1)
    (part,) = model.parts
    assert (model.white_level, model.kind, part.clipped, part.developed) == (
        255,
        "correlated",
        (0, math.inf),
        True,
    )
    assert (part.spectrum[1, 0], part.curve.gains[0], model.sigma) == (32.1, 1.2, pytest.approx(11, abs=0.1))
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text(encoding="utf-8") == TEXT
    assert json.loads(TEXT)["parts"][0].keys() == {"scale", *(field.name for field in fields(Noise))}


@pytest.mark.parametrize("is_sensor", [False, True])
def test_a_saved_model_gives_the_same_pixels(tmp_path, is_sensor):
    image = noisy(scene())
    model = NoiseModel.from_sensor(gain=2, read_noise=3) if is_sensor else estimate_noise(image)
    model.save(tmp_path / "a.json")
    first, second = (
        denoise(image, noise=each, preset="fast") for each in (model, NoiseModel.load(tmp_path / "a.json"))
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("dtype", "factor"), [("u2", 257), ("u2", 1), ("f4", 1 / 255), ("f4", 1)])
def test_measured_noise_serves_another_depth(dtype, factor):
    image = noisy(scene())
    result = denoise((image * float(factor)).astype(dtype), noise=estimate_noise(image), preset="fast")
    assert error(result / factor, denoise(image, noise=estimate_noise(image), preset="fast")) < 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_edits_take_effect(tmp_path, encoding):
    edited = TEXT.replace('"scale": 1', '"comment": "für ISO 6400", "scale": 1.5').replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(edited.encode(encoding))
    assert NoiseModel.load(tmp_path / "a.json").sigma == pytest.approx(1.5 * NoiseModel.load(VERSION_1).sigma)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 3', "version 3.*upgrade"),
        ('"version": 1,', "", 'lacks "version"'),
        ('"scale": 1', '"scael": 2', 'unknown key "scael"'),
        ('"scale": 1', '"scale": 2, "scale": 1', "given twice"),
        ('"scale": 1', '"scale": "1,5"', 'has "1,5" where it needs'),
        ('"scale": 1', '"scale": 1,5', "line 6"),
        ("24.3, ", "24,3, ", '"luma" of part 1 must be a list of 10'),
        ("24.3", "NaN", "finite"),
        ("24.3", "-1", "0 or more"),
        ("110.0", "10", "rising"),
        ("0.97", "0", "above 0"),
        ("[0.0, null]", "[9, 1]", "low to high"),
        ("true", '"yes"', "true or false"),
        (TEXT, "[]", "must be an object"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_edit_is_refused_with_its_place(tmp_path, old, new, cause):
    (tmp_path / "a.json").write_text(TEXT.replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=f"a.json: .*{cause}"):
        NoiseModel.load(tmp_path / "a.json")


def test_pooling_takes_each_brightness_from_the_frames_that_have_it():
    def frame(*levels):
        levels = np.array(levels, float)
        sigma = np.sqrt(levels.mean())
        return Noise(Noise.from_sigma(sigma, 1).spectrum, BrightnessCurve(levels, np.sqrt(levels) / sigma))

    both = pooled([frame(4, 10, 20), frame(100, 150, 200)])
    values = np.array([4.0, 15, 120, 200])
    assert both.sigma**2 * both.curve.variances(values) == pytest.approx(values, rel=0.03)
