import csv
import json
import math

import numpy as np
import pytest
import tifffile
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from denoise.api import denoise
from denoise.cli import main
from denoise.noise.synthetic import add_noise
from denoise.report.methods import METHODS, Method
from tests.report.scenes import AWKWARD_NAMES, COLOR, GREY, blur, scikit_scores

NOISY = add_noise(GREY, 10).round().clip(0, 255).astype(np.uint8)
QUICK = ["-o", "out", "--methods", "tv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(METHODS, "blur", Method("blur", blur, estimates_noise=True))
    Image.fromarray(GREY).save("clean.png")
    Image.fromarray(NOISY).save("noisy.png")
    return tmp_path


@pytest.fixture
def no_drawing(monkeypatch):
    """Rendering the plots takes most of a small run's time."""
    monkeypatch.setattr(Figure, "savefig", lambda *args, **options: None)


def run(*arguments):
    return main(["compare", *arguments])


def rows(folder):
    with (folder / "out" / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def scores(row):
    return pytest.approx((float(row["psnr"]), float(row["ssim"])), abs=1e-6)


def test_one_command_writes_the_scores_plots_page_and_settings(folder, capsys):
    assert run("clean.png", "-o", "out", "--methods", "fast,dct", "tv", "--seed", "4") == 0
    names = {"results.csv", "results.json", "report.html", "psnr.png", "gain.png", "time.png", "crops.png"}
    assert {path.name for path in (folder / "out").iterdir()} == names
    table = rows(folder)
    assert list(table[0]) == ["image", "method", "sigma", "psnr", "ssim", "seconds"]
    assert [(r["sigma"], r["method"]) for r in table] == [
        (level, method) for level in ("10", "25", "50") for method in ("fast", "dct", "tv")
    ]
    result = denoise(add_noise(GREY, 10, seed=4), sigma=10, preset="fast", value_range=(0, 255))
    assert scikit_scores(GREY, result.clip(0, 255), 255) == scores(table[0])

    settings = json.loads((folder / "out" / "results.json").read_text())["settings"]
    assert (settings["seed"], settings["versions"]["numpy"]) == (4, np.__version__)
    printed = capsys.readouterr()
    assert all(f"{float(row['psnr']):.2f}" in printed.out for row in table)
    assert "clean.png, σ = 50, tv" in printed.err


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "correlated"])
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
@pytest.mark.usefixtures("no_drawing")
def test_csv_equals_scikit_image_for_added_noise(folder, dtype, white, kind):
    clean = (COLOR * (white / 255)).astype(dtype)
    tifffile.imwrite("a.tif", clean, photometric="rgb")
    assert run("a.tif", "-o", "out", "--methods", "blur", "--levels", "25", "--noise", kind) == 0
    result = blur(add_noise(clean, 25 * white / 255, kind=kind), None).clip(0, white)
    assert scikit_scores(clean, result, white) == scores(rows(folder)[0])


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
@pytest.mark.usefixtures("no_drawing")
def test_csv_equals_scikit_image_for_real_shots_and_candidates(folder, dtype, white):
    clean, noisy, other = ((image * (white / 255)).astype(dtype) for image in (GREY, NOISY, blur(NOISY, 0)))
    for name, image in {"clean.tif": clean, "noisy.tif": noisy, "other.tif": other}.items():
        tifffile.imwrite(name, image)
    options = ["--reference", "clean.tif", "--candidate", "other.tif"]
    assert run("noisy.tif", "-o", "out", "--methods", "blur", *options) == 0
    ours, theirs = rows(folder)
    result = blur(noisy.astype(float), None)
    assert scikit_scores(clean, result if white == 1 else result.round(), white) == scores(ours)
    assert scikit_scores(clean, other, white) == scores(theirs)
    assert (theirs["method"], theirs["seconds"]) == ("other.tif", "")
    assert float(ours["sigma"]) == pytest.approx(10, rel=0.1)


def test_identical_images_break_neither_json_nor_plots(folder, capsys):
    options = ["--reference", "clean.png", "--candidate", "noisy.png", "--json", "--plot-format", "pdf"]
    assert run("clean.png", "-o", "out", "--methods", "blur", "--candidate", "clean.png", *options) == 0
    printed = capsys.readouterr()
    records = json.loads(printed.out, parse_constant=pytest.fail)["records"]
    assert [record["psnr"] is None for record in records] == [False, True, False]
    assert float(rows(folder)[1]["psnr"]) == math.inf
    assert (folder / "out" / "psnr.pdf").read_bytes().startswith(b"%PDF")
    assert "warning" not in printed.err


def test_reference_of_another_size_gets_one_clear_line(folder, capsys):
    Image.fromarray(GREY[:30]).save("small.png")
    assert run("noisy.png", *QUICK, "--reference", "small.png") == 1
    assert capsys.readouterr().err.splitlines() == [
        "error: noisy.png: the reference small.png is 80×30 grey but the image is 80×64 grey; "
        "give one that matches"
    ]


@pytest.mark.usefixtures("no_drawing")
def test_unreadable_image_and_failing_method_are_reported_and_the_rest_kept(folder, capsys, monkeypatch):
    monkeypatch.setitem(METHODS, "blur", Method("blur", lambda noisy, sigma: 1 / 0))
    (folder / "broken.png").write_text("not a picture")
    assert run("broken.png", "clean.png", "missing.png", *QUICK, "blur", "--levels", "25", "-q") == 1
    assert [(row["image"], row["method"]) for row in rows(folder)] == [("clean.png", "tv")]
    errors = capsys.readouterr().err.splitlines()
    assert [line.split(": ")[1] for line in errors] == ["broken.png", "clean.png", "missing.png"]
    page = (folder / "out" / "report.html").read_text(encoding="utf-8")
    assert "broken.png" in page
    assert "division by zero" in page


def test_awkward_names_stay_text_in_the_csv_plots_and_terminal(folder, capsys, monkeypatch):
    drawn, draw = set(), Text._preprocess_math
    monkeypatch.setattr(Text, "_preprocess_math", lambda *args: drawn.add(draw(*args)) or draw(*args))
    for name in AWKWARD_NAMES:
        Image.fromarray(NOISY).save(name)
    candidates = [word for name in AWKWARD_NAMES for word in ("--candidate", name)]
    assert run("$a_b$.png", *QUICK, "--reference", "clean.png", *candidates, "--plot-format", "svg") == 0

    assert [row["method"] for row in rows(folder)] == [
        "tv",
        "<b>x.png",
        "'=1+1.png",
        "$a_b$.png",
        "[red].png",
    ]
    assert {(name, False) for name in AWKWARD_NAMES} <= drawn
    assert not any(as_mathematics for _, as_mathematics in drawn)
    lines = capsys.readouterr().out.splitlines()
    assert all(any(line.startswith(f"{name} ") for line in lines) for name in AWKWARD_NAMES)


@pytest.mark.usefixtures("no_drawing")
def test_folders_are_paired_by_name(folder, capsys):
    files = {
        "set/a_real": NOISY,
        "set/a_mean": GREY,
        "set/b_1": NOISY,
        "set/b_2": GREY,
        "app/a_real.denoised": GREY,
    }
    for name, image in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(f"{name}.png")
    assert run("set/a_real.png", "set/b_1.png", *QUICK, "--reference", "set", "--candidate", "app") == 1
    assert [(row["image"], row["psnr"]) for row in rows(folder) if row["method"] == "app"] == [
        ("a_real.png", "inf")
    ]
    assert "b_1.png: no file in set matches" in capsys.readouterr().err


@pytest.mark.usefixtures("no_drawing")
def test_images_of_one_name_stay_apart(folder):
    (folder / "more").mkdir()
    Image.fromarray(COLOR).save("more/clean.png")
    assert run("clean.png", "more", *QUICK, "--levels", "10") == 0
    assert [row["image"] for row in rows(folder)] == ["clean.png", "more/clean.png"]


@pytest.mark.usefixtures("no_drawing")
def test_earlier_results_are_replaced_only_on_request(folder, capsys):
    assert run("clean.png", *QUICK, "--levels", "10") == 0
    assert run("clean.png", *QUICK, "--levels", "20") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert rows(folder)[0]["sigma"] == "10"
    assert run("clean.png", *QUICK, "--levels", "20", "--overwrite") == 0
    assert rows(folder)[0]["sigma"] == "20"


def test_an_input_is_never_replaced(folder, capsys):
    content = (folder / "clean.png").read_bytes()
    (folder / "crops.png").write_bytes(content)
    for inputs in (["crops.png"], ["noisy.png", "--reference", "crops.png"]):
        assert run(*inputs, "-o", ".", "--overwrite") == 1
        assert "is an input" in capsys.readouterr().err
    assert (folder / "crops.png").read_bytes() == content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--candidate", "noisy.png"], "needs --reference"),
        (["--reference", "noisy.png", "--levels", "5"], "leave out"),
        (["--reference", "nowhere"], "nowhere: no such"),
        (["noisy.png", "--reference", "clean.png", "--candidate", "noisy.png"], "give a folder"),
        (["--levels", "ten"], "takes numbers"),
        (["--levels", "300"], "0..255"),
        (["--methods", "median"], "choose from"),
    ],
)
def test_bad_request_gets_one_line_and_leaves_nothing(folder, options, message, capsys):
    assert run("clean.png", *options, "-o", "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (folder / "out").exists()
