import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from denoise import PRESETS

SCRIPTS = Path(__file__).resolve().parents[1] / "scripts"


@pytest.fixture
def tune(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return __import__("tune")


def test_the_search_climbs_to_a_known_optimum(tune):
    def score(recipe):
        return -abs(recipe.tolerance - 0.8) - abs(recipe.rounds[1].match - 1)

    start = PRESETS["fast"].recipes[0]
    found = tune.search(start, score, passes=4)
    assert (found.tolerance, found.rounds[1].match) == pytest.approx((0.8, 1), abs=0.03)
    assert found.rounds[0] == start.rounds[0]


def test_tuning_raises_the_score_that_it_is_tuned_on():
    options = "fast", SCRIPTS.parent / "images" / "clean", "--side", "32", "--passes", "1"
    output = subprocess.check_output([sys.executable, SCRIPTS / "tune.py", *options], text=True)
    *_, before, _, after, _ = output.splitlines()[1].split()
    assert float(after) > float(before)
    assert output.splitlines()[-1].startswith("Recipe(case='color'")


@pytest.mark.parametrize(("camera", "least", "least_gain"), [("cc15", 36.45, 0), ("polyu", 38.35, -0.5)])
def test_sharp_pictures_survive_a_cameras_real_noise(tune, reference_data, camera, least, least_gain):
    before, after = np.transpose(
        [
            [trial.score(each)[0] for each in (trial.noisy, tune.run_preset(PRESETS["balanced"], trial))]
            for trial in tune.trials(reference_data / f"kodak24+{camera}", 0)
        ]
    )
    assert after.mean() > least
    assert (after - before).min() > least_gain
