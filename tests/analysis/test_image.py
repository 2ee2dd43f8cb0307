import doctest
import json
import re
from pathlib import Path

import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import denoise.analysis.estimators
import denoise.analysis.image
from denoise.analysis import analyze
from denoise.api import denoise as run_denoiser


@pytest.fixture(scope="module")
def scene():
    """A flat band, a band of upright stripes and a band of level ones, each 48 columns wide."""
    rows, columns = np.mgrid[:96, :144]
    waves = np.select([columns < 48, columns < 96], [0, np.sin(columns * 1.1)], np.sin(rows * 1.1))
    clean = np.rint(128 + 60 * waves).astype(np.uint8)
    return clean, np.rint(clean + np.random.default_rng(0).normal(0, 10, clean.shape)).astype(np.uint8)


@pytest.fixture(scope="module")
def analysis(scene):
    return analyze(scene[1], reference=scene[0], n_clusters=5, sigma=10)


def test_clusters_tell_flat_areas_and_each_texture_apart(analysis):
    flat, upright, level = (set(analysis.labels[:, left + 6 : left + 42].flat) for left in (0, 48, 96))
    assert flat == {0}
    assert len(flat | upright | level) == len(flat) + len(upright) + len(level)


def test_each_cluster_is_described_by_its_own_pixels(scene, analysis):
    for label, cluster in enumerate(analysis.clusters):
        assert cluster.share == pytest.approx(np.mean(analysis.labels == label))
        for (top, left), patch in zip(cluster.typical_corners, cluster.typical_patches, strict=True):
            np.testing.assert_array_equal(patch, scene[1][top : top + 8, left : left + 8])
            assert analysis.labels[top + 3, left + 3] == label
    assert sum(cluster.share for cluster in analysis.clusters) == pytest.approx(1)
    flat, *striped = analysis.clusters
    assert flat.contrast == pytest.approx(10, rel=0.2)
    assert flat.mean_atoms < 0.5 < min(cluster.mean_atoms for cluster in striped)


def test_scores_equal_scikit_images_psnr_on_the_denoisers_result(scene, analysis):
    clean, noisy = scene
    denoised = run_denoiser(noisy, sigma=10)
    regions = [(analysis.labels == label, cluster.score) for label, cluster in enumerate(analysis.clusters)]
    for region, score in [*regions, (..., analysis.score)]:
        before, after = (peak_signal_noise_ratio(clean[region], image[region]) for image in (noisy, denoised))
        assert (score.before, score.after, score.gain) == pytest.approx((before, after, after - before))


def test_large_image_is_labelled_by_cells_in_the_right_places():
    image = np.random.default_rng(0).normal(0, 1, (803, 1001)).astype(np.float32)
    image[400:, 600:] *= 12
    textured = analyze(image, n_clusters=2, sigma=1).labels == 1
    assert textured.shape == image.shape
    assert textured[404:, 604:].mean() > 0.99
    assert not textured[:396].any()
    assert not textured[:, :596].any()


def test_edge_of_colour_alone_is_not_flat():
    image = np.random.default_rng(0).normal(0, 2, (64, 64, 3)) + 128
    image[:, :32] += 50, -50, 0
    result = analyze(image, n_clusters=2, sigma=2)
    assert result.labels[:, 31].all()
    assert not result.labels[:, :24].any()
    assert result.clusters[1].typical_patches.shape[1:] == (8, 8, 3)


def test_result_depends_on_neither_units_nor_workers():
    image = data.chelsea()[60:190, 128:148].copy()
    image[70, 12, 2] = 255
    expected = analyze(image, sigma=3, workers=1)
    np.testing.assert_equal(analyze(image, sigma=3, workers=3).summary(), expected.summary())
    for scale, other in [(257, image * np.uint16(257)), (1e-9, image * 1e-9 + 1e-3)]:
        actual = analyze(other, sigma=3 * scale)
        assert np.mean(actual.labels == expected.labels) > 0.99
        np.testing.assert_allclose(actual.outliers / scale, expected.outliers, atol=0.05)
        assert actual.hot_pixels[["x", "y", "channel"]].tolist() == [(12, 70, 2)]


def test_reference_equal_to_the_image_still_gives_strict_json(scene):
    summary = analyze(scene[1], reference=scene[1], sigma=10).summary()
    assert json.loads(json.dumps(summary, allow_nan=False))["psnr_before"] is None


def test_image_with_few_kinds_of_patch_gets_fewer_clusters():
    image = np.zeros((16, 16), np.uint8)
    image[:, 15] = 200
    assert [cluster.share for cluster in analyze(image, sigma=5).clusters] == [11 / 16, 5 / 16]


NOISE = np.random.default_rng(0).random((32, 32))


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (NOISE[:15], {}, "32×15 grey, which gives too few patches"),
        (np.full((32, 32), 7), {}, "constant"),
        (np.full((32, 32, 3), (255, 0, 0)), {}, "constant"),
        (np.mgrid[:32, :32][0], {"sigma": 1}, "all patches of the image are alike"),
        (np.where(NOISE > 0.99, np.nan, NOISE), {}, "image holds NaN"),
        (NOISE, {"reference": np.where(NOISE > 0.99, np.inf, NOISE)}, "reference holds NaN or infinite"),
        (NOISE, {"reference": NOISE[:20]}, "the reference is 32×20"),
        (np.where(NOISE > 0.99, -3.4e38, NOISE), {}, "rescale them, or fill in"),
        (np.ma.masked_greater(NOISE, 0.9), {}, "masked pixels"),
        (NOISE > 0.5, {}, "bool"),
        (np.dstack([NOISE] * 4), {}, "grey .* or RGB"),
        (NOISE, {"n_clusters": 9}, "from 2 to 8"),
    ],
)
def test_unusable_input_is_refused(image, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(image, **options)


@pytest.mark.parametrize("module", [denoise.analysis.estimators, denoise.analysis.image])
def test_examples_in_the_docstrings_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


def test_examples_in_the_manual_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "analysis.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert (tmp_path / "analysis" / "report.html").exists()
    np.testing.assert_allclose(names["cleaned"], names["X"] - names["model"].error_, atol=0.1)
