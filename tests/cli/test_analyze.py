import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data

from denoise.cli import main
from denoise.report.analysis import OUTPUT_NAMES
from tests.report.browser import open_page

NAME = "<b>[red]$a_b$.png"


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shots")
    clean = data.chelsea()[60:180, 120:280]
    noisy = (clean + np.random.default_rng(0).normal(0, 8, clean.shape)).round().clip(0, 255).astype(np.uint8)
    noisy[100, 3, 2] = 255
    Image.fromarray(noisy).save(folder / NAME)
    Image.fromarray(clean).save(folder / "clean.png")
    return folder / NAME, folder / "clean.png"


@pytest.fixture(scope="module")
def written(shots, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "new" / "analysis"
    assert analyze(shots[0], "-o", folder, "--reference", shots[1], "--sigma", 8, "--quiet") == 0
    return folder


def analyze(*arguments):
    return main(["analyze", *map(str, arguments)])


def test_writes_the_figures_and_maps_of_the_images_own_size(written):
    assert {path.name for path in written.iterdir()} == set(OUTPUT_NAMES)
    summary = json.loads((written / "analysis.json").read_text())
    assert (summary["image"], summary["width"], summary["height"]) == (NAME, 160, 120)
    assert summary["solver"]["converged"]
    assert len(summary["clusters"]) == 6
    assert all(cluster["psnr_gain"] > 0 for cluster in summary["clusters"])
    assert [(hot["x"], hot["y"], hot["channel"]) for hot in summary["hot_pixels"]] == [(3, 100, 2)]
    with (written / "hot_pixels.csv").open() as file:
        assert [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)] == summary[
            "hot_pixels"
        ]

    with Image.open(written / "clusters.png") as clusters, Image.open(written / "outliers.png") as outliers:
        assert clusters.size == outliers.size == (160, 120)
        is_grey = np.ptp(np.asarray(clusters.convert("RGB")), axis=2) == 0
        assert is_grey.mean() == pytest.approx(summary["clusters"][0]["share"])
        brightness = np.asarray(outliers.convert("L"))
        assert brightness[100, 3] == brightness.max() > 5 * np.median(brightness)


def test_page_works_offline_on_a_narrow_screen_and_keeps_the_name_as_text(written):
    with open_page(written / "report.html", viewport={"width": 360, "height": 700}) as page:
        assert page.inner_text("h1") == f"Patch analysis of {NAME}"
        assert page.locator("#clusters tbody tr").count() == 6
        assert "Gain (dB)" in page.inner_text("#clusters thead")
        assert "x 3, y 100" in page.inner_text(".close-ups")
        assert page.inner_text("#solver").startswith("RSLPP_AGE converged")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_earlier_analysis_is_replaced_only_on_request_and_then_wholly(shots, tmp_path, capsys):
    (tmp_path / "cluster_gain.png").write_text("earlier")
    assert analyze(shots[0], "-o", tmp_path) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]

    assert analyze(shots[0], "-o", tmp_path, "--overwrite", "--json", "--clusters", 3) == 0
    summary = json.loads(capsys.readouterr().out)
    assert len(summary["clusters"]) == 3
    assert "psnr_gain" not in summary
    assert not (tmp_path / "cluster_gain.png").exists()


def test_input_is_never_replaced(shots, tmp_path, capsys):
    source = tmp_path / "outliers.png"
    source.write_bytes(shots[0].read_bytes())
    assert analyze(source, "-o", tmp_path, "--overwrite") == 1
    assert "is an input" in capsys.readouterr().err
    assert source.read_bytes() == shots[0].read_bytes()


def test_positions_are_those_of_the_upright_picture(tmp_path, capsys):
    stored = np.random.default_rng(0).normal(3000, 20, (40, 60)).astype(np.uint16)
    stored[5, 50] = 9000
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    Image.fromarray(stored).save(tmp_path / "turned.png", exif=exif)
    assert analyze(tmp_path / "turned.png", "-o", tmp_path / "out") == 0
    assert "Likely hot pixels: 1" in capsys.readouterr().out
    assert (tmp_path / "out" / "hot_pixels.csv").read_text().splitlines()[1].startswith("34,50,0,")


def test_reference_of_another_bit_depth_is_scaled_to_the_image(tmp_path, capsys):
    clean = data.camera()[100:130, 200:230] // 2 + 60
    noisy = (257 * (clean + np.random.default_rng(0).normal(0, 5, clean.shape))).astype(np.uint16)
    Image.fromarray(clean).save(tmp_path / "clean.png")
    Image.fromarray(noisy).save(tmp_path / "noisy.png")
    assert (
        analyze(tmp_path / "noisy.png", "-o", tmp_path, "--reference", tmp_path / "clean.png", "--json") == 0
    )
    assert json.loads(capsys.readouterr().out)["psnr_before"] == pytest.approx(
        20 * np.log10(255 / 5), abs=0.5
    )


def test_colour_under_transparency_leaves_no_trace(tmp_path):
    pixels = np.dstack([data.chelsea()[100:124, 150:180], np.full((24, 30), 255, np.uint8)])
    for name, hidden in [("kept", pixels[:, :10, :3].copy()), ("erased", 0)]:
        pixels[:, :10, :3], pixels[:, :10, 3] = hidden, 0
        Image.fromarray(pixels).save(tmp_path / "cut.png")
        assert analyze(tmp_path / "cut.png", "-o", tmp_path / name, "--sigma", 8) == 0
    assert (tmp_path / "kept" / "report.html").read_bytes() == (
        tmp_path / "erased" / "report.html"
    ).read_bytes()


def test_says_that_only_the_first_frame_of_a_stack_is_analysed(tmp_path, capsys):
    np.save(tmp_path / "stack.npy", np.random.default_rng(0).normal(size=(5, 24, 30)))
    assert analyze(tmp_path / "stack.npy", "-o", tmp_path / "out", "--axes", "ZYX", "--json") == 0
    printed = capsys.readouterr()
    assert "only the first is analysed" in printed.err
    assert json.loads(printed.out)["width"] == 30


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.zeros((40, 40)), "is constant"),
        (np.eye(9), "too few patches"),
        (np.where(np.eye(40), np.nan, 1), "NaN"),
    ],
)
def test_unusable_image_gets_one_line_and_no_folder(tmp_path, capsys, pixels, message):
    np.save(tmp_path / "bad.npy", pixels)
    assert analyze(tmp_path / "bad.npy", "-o", tmp_path / "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad.npy" in line
    assert message in line
    assert not (tmp_path / "out").exists()


def test_denoising_loads_none_of_the_analysis(shots, tmp_path):
    script = "import sys, denoise.cli; assert denoise.cli.main() == 0; print(*sys.modules)"
    command = [sys.executable, "-c", script, shots[0], "-o", tmp_path / "out.png", "--quiet"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "denoise.pipeline" in modules
    assert not [name for name in modules if name.startswith("denoise.") and "analy" in name]
