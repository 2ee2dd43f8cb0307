import itertools
import math
import warnings

import numba
import numpy as np
import pytest

from denoise.noise.synthetic import add_noise
from denoise.report import comparison
from denoise.report.comparison import compare
from denoise.report.crops import plot_crops
from denoise.report.methods import METHODS, Method
from denoise.report.table import score_table
from denoise.report.trials import Shot
from tests.report.scenes import COLOR, GREY, blur, scikit_scores, unchanged

NOISY = add_noise(GREY, 10).round().clip(0, 255).astype(np.uint8)


def spy(name, seen, **options):
    def run(noisy, sigma):
        seen[name] = (noisy.copy(), sigma)
        noisy[:] = 0
        return noisy

    return Method(name, run, **options)


def test_every_method_gets_the_same_unclipped_noise():
    seen = {}
    compare({"a": GREY}, methods=[spy("first", seen), spy("second", seen)], levels=[50], seed=3)
    expected = GREY + 50 * np.random.default_rng(3).standard_normal(GREY.shape)
    for noisy, sigma in seen.values():
        assert np.array_equal(noisy, expected)
        assert sigma == 50
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("options", "ours"), [({}, 25), ({"blind": True}, None), ({"noise": "correlated"}, None)]
)
def test_sigma_is_withheld_only_from_methods_that_estimate_it(options, ours):
    seen = {}
    methods = [spy("ours", seen, estimates_noise=True), spy("peer", seen)]
    result = compare({"a": GREY}, methods=methods, levels=[25], **options)
    assert (seen["ours"][1], seen["peer"][1]) == (ours, 25)
    assert result.settings["blind"] == (ours is None)


def test_our_methods_learn_nothing_from_the_reference():
    seen = {}
    compare({"a": Shot(NOISY, GREY)}, methods=[spy("ours", seen, estimates_noise=True), "tv"])
    assert np.array_equal(seen["ours"][0], NOISY)
    assert seen["ours"][1] is None


@pytest.mark.parametrize("kind", ["poisson", "real"])
def test_a_peer_gets_stabilised_noise_and_its_best_sigma(kind):
    clean = np.kron(np.random.default_rng(0).choice([2.0, 6, 20, 200], (5, 5)), np.ones((32, 32)))
    noisy, plain = add_noise(clean, 12, kind="poisson"), METHODS["tv"].run
    images = {"a": Shot(noisy, clean) if kind == "real" else clean}
    timid = Method("timid", lambda noisy, sigma: plain(noisy, sigma / 4))
    result = compare(images, methods=["tv", timid], levels=[12], noise="poisson", value_range=(0, 255))
    unaided = max(scikit_scores(clean, plain(noisy, sigma), 255)[0] for sigma in (12, 17, 24, 34, 48))
    assert result.records[0].psnr > unaided + 0.3
    assert result.records[1].psnr == pytest.approx(result.records[0].psnr, abs=0.1)
    assert "stabilised" in result.records[0].aid


def test_dim_crops_are_drawn_bright_enough_to_see():
    (sample,) = compare({"a": GREY // 16}, methods=[blur], levels=[1]).samples
    clean = plot_crops(sample)[0, 0]
    assert clean.images[0].get_array().max() > 200
    assert "× brighter" in clean.get_title()


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("clean", [GREY[:40, :40], COLOR[:40, :40]], ids=["grey", "colour"])
def test_each_listed_method_removes_noise(name, clean):
    if not METHODS[name].installed:
        pytest.skip(f"{name} is not installed")
    noisy = add_noise(clean, 25)
    gain = scikit_scores(clean, METHODS[name].run(noisy, 25), 255)[0] - scikit_scores(clean, noisy, 255)[0]
    assert gain > 3


def test_scores_of_data_far_from_zero_are_those_of_its_own_units():
    clean = GREY / 10 + 300
    (record,) = compare({"a": clean}, methods=[unchanged], levels=[25]).records
    noisy = add_noise(clean, 25 * np.ptp(clean) / 255).clip(clean.min(), clean.max())
    assert (record.psnr, record.ssim) == pytest.approx(scikit_scores(clean, noisy, np.ptp(clean)))


@pytest.mark.parametrize("deep", [lambda x: x.astype(np.uint16) * 257, lambda x: x / 255, lambda x: x * 1.0])
def test_depth_of_a_reference_or_candidate_does_not_change_the_score(deep):
    shot = Shot(NOISY, deep(GREY), {"other": deep(NOISY)})
    records = compare({"a": shot}, methods=[Method("same", unchanged, estimates_noise=True)]).records
    assert [(r.psnr, r.ssim) for r in records] == [pytest.approx(scikit_scores(GREY, NOISY, 255))] * 2


def explode(noisy, sigma):
    raise RuntimeError("out of\nideas")


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (explode, "out of ideas"),
        (lambda noisy, sigma: noisy[1:], "shape"),
        (lambda noisy, sigma: noisy * np.nan, "NaN"),
    ],
)
def test_failing_method_is_reported_and_the_rest_are_kept(method, reason):
    result = compare({"a": GREY}, methods=[method, blur], levels=[10, 25])
    assert [record.method for record in result.records] == ["blur", "blur"]
    assert [failure.sigma for failure in result.failures] == [10, 25]
    assert reason in str(result.failures[0])


@pytest.mark.parametrize(
    ("image", "reason"),
    [(GREY[:5], "too small"), (GREY > 9, "bool"), (GREY * np.nan, "NaN"), (np.zeros((20, 20, 5)), "shape")],
)
def test_unusable_image_is_reported_once_and_the_rest_are_kept(image, reason):
    result = compare({"bad": image, "good": GREY}, methods=[blur])
    (failure,) = result.failures
    assert failure.image == "bad"
    assert reason in failure.reason
    assert [record.image for record in result.records] == ["good"] * 3


def test_mean_that_lacks_an_image_is_marked_and_not_ranked():
    def grey_only(noisy, sigma):
        return GREY

    table = score_table(compare({"a": GREY, "b": COLOR}, methods=[grey_only, blur], levels=[25]).records)
    cells = {row.method: row.cells[0] for row in table.rows}
    assert (cells["grey_only"].text, cells["grey_only"].best, cells["blur"].best) == ("*∞", False, True)


def test_compiling_and_first_use_are_not_timed(monkeypatch):
    kernel = numba.njit(lambda x: x + 1)
    clock, calls = [0.0], itertools.count()
    monkeypatch.setattr(comparison, "perf_counter", lambda: clock[0])

    def slow_to_start(noisy, sigma):
        clock[0] += 100 if next(calls) == 0 else 1
        return noisy

    def compiles_late(noisy, sigma):
        if noisy.shape == GREY.shape:  # a path that the warm-up's crop misses
            clock[0] += 1 if kernel.signatures else 100
            kernel(1.0)
        return noisy

    result = compare({"a": GREY}, methods=[slow_to_start, compiles_late], levels=[10])
    assert [record.seconds for record in result.records] == [1, 1]


def test_warning_names_its_run_and_none_comes_from_the_warm_up():
    def fussy(noisy, sigma):
        warnings.warn(f"{len(noisy)} rows", stacklevel=1)
        return noisy

    with pytest.warns(UserWarning, match="rows") as caught:
        compare({"a": GREY}, methods=[fussy], levels=[10])
    assert [str(warning.message) for warning in caught] == ["a: fussy: 64 rows"]


def test_pictures_kept_do_not_grow_with_the_number_of_images():
    result = compare({str(i): GREY for i in range(9)}, methods=[blur], levels=[0])
    assert (len(result.records), len(result.samples)) == (9, 4)
    assert result.records[0].gain == -math.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["median"]}, "choose from"),
        ({"methods": ["tv", "tv"]}, "two methods"),
        ({"levels": [-1]}, "level"),
        ({"levels": [6425]}, "0..255"),
        ({"levels": []}, "nothing to compare"),
        ({"value_range": (1, 1)}, "range"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_request_is_refused_before_any_work(options, message):
    with pytest.raises(ValueError, match=message):
        compare({"a": GREY}, **options)


def test_missing_peer_is_skipped_by_default_and_explained_on_request(monkeypatch):
    monkeypatch.setitem(METHODS, "bm3d", Method("bm3d", blur, module="not_installed", package="bm3d"))
    assert "bm3d" not in [method.name for method in comparison.choose_methods(None)]
    with pytest.raises(ValueError, match="pip install bm3d"):
        compare({"a": GREY}, methods=["bm3d"])


def test_peer_is_strengthened_for_correlated_noise():
    for kind, expected in {"correlated": 20, "gaussian": 10}.items():
        seen = {}
        compare({"a": GREY}, methods=[spy("peer", seen, grain_factor=2)], levels=[10], noise=kind)
        assert seen["peer"][1] == expected
