import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from denoise.analysis import LPP, RSLPP_AGE
from scripts import recognition


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def splits(folder, name, per_class, seeds):
    samples, classes = recognition.load(folder / "faces" / f"{name}.mat")
    return [recognition.prepare(samples, classes, per_class, seed) for seed in seeds]


@pytest.mark.parametrize(
    ("name", "per_class", "dense", "deviation", "lpp"),
    [
        ("COIL20", 10, 91.6, 0.9, 84.0),
        ("warpPIE10P", 10, 98.1, 1.8, 95.9),
        ("warpAR10P", 6, 76.4, 4.0, 58.7),
        ("ORL", 5, 88.7, 2.1, 73.8),
    ],
)
def test_accuracy_holds_on_the_usual_splits_and_on_others(
    reference_data, name, per_class, dense, deviation, lpp
):
    data = splits(reference_data, name, per_class, range(40))
    models = [RSLPP_AGE() for _ in data]
    scores = [recognition.accuracy(model, *split) for model, split in zip(models, data, strict=True)]
    assert all(model.converged_ for model in models)
    assert np.mean(scores[:20]) >= dense - 1
    assert np.mean(scores[20:]) >= dense - deviation
    assert np.mean([recognition.accuracy(LPP(), *split) for split in data[:20]]) == pytest.approx(lpp, abs=1)


def test_larger_sparsity_penalty_drops_more_features(reference_data):
    train = splits(reference_data, "COIL20", 10, [0])[0][0]
    models = [RSLPP_AGE(preset="general", sparsity_penalty=b).fit(train) for b in (0.01, 0.3, 3)]
    dropped = [np.sum(np.linalg.norm(model.components_, axis=0) < 1e-3) for model in models]
    assert dropped == pytest.approx([0, 59, 86], abs=1)
    with pytest.raises(ValueError, match="all zero"):
        RSLPP_AGE(preset="general", sparsity_penalty=10).fit(train)


def test_beats_pca_on_corrupted_pixels(reference_data):
    samples, classes = recognition.load(reference_data / "faces" / "ORL.mat")
    split = recognition.prepare(recognition.corrupt(samples, 0.2, 0), classes, 5, 0, reduce=False)
    assert (
        recognition.accuracy(RSLPP_AGE(), *split) > recognition.accuracy(PCA(20, random_state=0), *split) + 10
    )


@pytest.fixture
def data_file(tmp_path):
    rng = np.random.default_rng(0)
    classes = np.arange(3).repeat(8)
    samples = rng.normal(size=(3, 16))[classes] + rng.normal(0, 0.3, (24, 16))
    savemat(tmp_path / "$blobs^$.mat", {"X": samples, "Y": classes[:, None]})
    return tmp_path / "$blobs^$.mat"


def test_script_prints_the_table_and_draws_both_plots(data_file, tmp_path, capsys):
    recognition.main(
        [f"{data_file}:5", "--dimension=3", "--splits=1", "--workers=1", "-o", str(tmp_path / "out")]
    )
    header, row = capsys.readouterr().out.splitlines()[:2]
    assert all(name in header for name in recognition.METHODS)
    assert row.startswith("$blobs^$ (5)")
    assert row.split()[2] == "100.0"
    for plot in ("dimension", "corruption"):
        with Image.open(tmp_path / "out" / f"$blobs^$-5-{plot}.png") as picture:
            assert np.std(picture) > 10


def test_script_names_what_is_wrong_with_its_input(data_file):
    with pytest.raises(SystemExit, match="train on 1 to 7 per class"):
        recognition.main([f"{data_file}:8", "--workers=1"])
    data_file.write_text("not a matrix")
    with pytest.raises(SystemExit, match="not a MATLAB file"):
        recognition.main([str(data_file)])
