"""The page for one file: its strengths, its command and its messages."""

import io
import json
import re
import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from denoise import fit
from denoise.files import read_picture
from denoise.notices import Option
from denoise.options import Options
from denoise.report import choices, photo
from denoise.report.choices import Choices
from denoise.report.photo import photo_report
from scripts.defective import with_impulses
from tests.cli.running import succeed
from tests.files.samples import camera_exif, noisy, save, scene
from tests.report.browser import open_page
from tests.report.test_photo import pixels, scenes

FAST = "--preset", "fast", "--workers", 1
HOT = with_impulses(scene(), 0.002, (255,)).astype(np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def result_of(command):
    (record,) = succeed(*shlex.split(command)[1:], "--json", "--workers", 1).records
    return read_picture(record["output"]).astype(int)


def previews_of(page):
    return [each for row in json.loads(re.search(r'id="look-table"[^>]*>(.*?)</', page)[1]) for each in row]


def test_the_chosen_strengths_show_what_their_command_gives(tmp_path):
    source = save(Path("it's <b>.jpg"), noisy(scene(90, 70)), quality=98, exif=camera_exif(6))
    succeed(source, *FAST, "--crop", "13,21,60,40", "--report", "page.html")
    with open_page(tmp_path / "page.html") as page:
        page.get_by_role("button", name="100%").click()
        page.fill("#split", "0")
        page.add_style_tag(content="#divider { display: none } #frame { position: fixed; top: 0; left: 0 }")
        commands = set()
        for group, key in ("luma", "ArrowLeft"), ("color", "ArrowRight"), ("luma", "ArrowLeft"):
            page.press(f"input[name={group}]:checked", key)
            page.evaluate("after.decode()")
            screen = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))
            commands.add(command := page.text_content("#command"))
            assert np.abs(screen - result_of(command)[21:61, 13:73]).max() <= 2
        assert "--luma-strength 0.5 --color-strength 2" in command
        assert (len(commands), page.locator("b").count()) == (3, 0)


@pytest.mark.parametrize(
    ("clean", "options", "count"),
    [
        (scene() // 12, ("--strength", 0.6, "--color-strength", 2), 24),
        (scene(channels=1), ("--format", "tif"), 5),
        (HOT, ("--repair", "--destripe", "rows", "--holes", "mask.png"), 15),
    ],
    ids=["dark colour", "grey", "mended"],
)
def test_every_preview_is_its_commands_result(clean, options, count):
    Image.fromarray(np.eye(*clean.shape[:2], dtype=bool)).save("mask.png")
    succeed(save(Path("a.png"), noisy(clean, 8)), *FAST, "--sigma", 8, *options, "--report", "page.html")
    previews = previews_of(Path("page.html").read_text(encoding="utf-8"))
    assert len(previews) == count
    for each in previews:
        assert (pixels(each["uris"][0]) == np.atleast_3d(result_of(each["command"]))).all()


def test_a_large_photo_offers_what_fits_in_10_mb_on_its_crops(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (900, 1000, 3), dtype=np.uint8)
    offer = Choices((1, 1), True, lambda luma, color, window: image[window] ^ int(luma * 8), "{} {}".format)
    page = photo_report("a", image, image[::-1], fit(scene(), sigma=0), choices=offer)
    assert len(page.encode()) < 10_000_000
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    with open_page(tmp_path / "page.html") as page:
        page.check("input[name=luma][value='0.5']")
        page.select_option("#scene", index=2)
        x, y = map(int, re.findall(r"= (\d+)", page.input_value("#scene")))
        assert (pixels(page.get_attribute("#after", "src")) == image[y : y + 320, x : x + 320] ^ 4).all()
        assert page.text_content("#right-caption") == "Luma 0.5, colour 1"


def test_strengths_that_need_their_own_run_lead_to_the_crop_that_shows_them(tmp_path):
    image = np.random.default_rng(0).integers(100, 104, (900, 1000, 3), dtype=np.uint8)
    offer = Choices((1, 1), True, lambda luma, color, window: image[window] ^ int(color * 8), "{} {}".format)
    page = photo_report("a", image, image, fit(scene(), sigma=0), choices=offer)
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    with open_page(tmp_path / "page.html") as page:
        page.select_option("#scene", index=3)
        page.check("input[name=color][value='2']")
        x, y = map(int, re.fullmatch(r"Crop 1, at x = (\d+), y = (\d+)", page.input_value("#scene")).groups())
        assert (pixels(page.get_attribute("#after", "src")) == image[y : y + 320, x : x + 320] ^ 16).all()
        assert page.locator("#scene option:disabled").count() == 2


def test_the_copied_command_redoes_this_photo_and_no_other_of_its_name(tmp_path, monkeypatch):
    save(Path("day 1/IMG_1.png"), noisy(scene()))
    save(Path("day2/IMG_1.png"), scene()[::-1])
    monkeypatch.chdir("day2")
    other = save(Path("IMG_1.denoised.png"), scene()).read_bytes()
    succeed(tmp_path / "day 1/IMG_1.png", *FAST, "--report", "page.html")
    with open_page(tmp_path / "day2/page.html", permissions=["clipboard-read", "clipboard-write"]) as page:
        page.check("input[name=luma][value='0.5']")
        page.get_by_role("button", name="Copy").click()
        page.get_by_role("button", name="Copied").wait_for()
        command = page.evaluate("navigator.clipboard.readText()")
        shown = pixels(page.get_attribute("#after", "src"))
    assert command == "denoise '../day 1/IMG_1.png' --preset fast --luma-strength 0.5 --overwrite"
    assert (shown == result_of(command)).all()
    assert Path("IMG_1.denoised.png").read_bytes() == other


def test_a_file_that_only_an_absolute_path_would_reach_is_left_for_the_user_to_complete(
    tmp_path, monkeypatch
):
    source = save(tmp_path / "a.png", noisy(scene()))
    monkeypatch.chdir(tmp_path.anchor)
    succeed(source, *FAST, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert tmp_path.name not in page
    assert shlex.split(previews_of(page)[0]["command"])[1] == "…/a.png"
    assert "folder in place of …" in page


def test_back_leaves_the_menus_and_the_command_true_to_the_picture(tmp_path):
    image = np.random.default_rng(0).integers(100, 104, (900, 1000, 3), dtype=np.uint8)
    offer = Choices((1, 1), True, lambda luma, color, window: image[window] ^ int(luma * 8), "{} {}".format)
    page = photo_report("a", image, image, fit(scene(), sigma=0), choices=offer)
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    (tmp_path / "other.html").write_text("other")
    with open_page(tmp_path / "page.html", visits=[tmp_path / "other.html"]) as page:
        page.check("input[name=luma][value='0.5']")
        page.select_option("#scene", index=2)
        page.goto((tmp_path / "other.html").as_uri())
        page.go_back()
        named = {scene["name"]: scene for scene in json.loads(page.text_content("#scenes"))}
        assert page.get_attribute("#before", "src") == named[page.input_value("#scene")]["pictures"][0]["uri"]
        assert page.text_content("#command").split()[0] == page.input_value("input[name=luma]:checked")


def test_shadows_can_be_brightened_on_both_sides(tmp_path):
    dark = np.full((64, 64), 16, np.uint8)
    (tmp_path / "page.html").write_text(photo_report("a", dark, dark, fit(dark, sigma=0)), encoding="utf-8")
    with open_page(tmp_path / "page.html") as page:
        for expected in 64, 16:
            page.get_by_role("button", name="Brighten shadows").click()
            screen = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("L"))
            assert screen[20, [20, -20]] == pytest.approx(expected, abs=1)


def test_the_page_gives_the_runs_messages():
    result = succeed(
        save(Path("a.png"), noisy(HOT, 5)), *FAST, "--repair", "--quality", 90, "--report", "p.html"
    )
    page = Path("p.html").read_text(encoding="utf-8")
    assert "--quality has no effect on PNG" in page
    assert re.search(r"\d+ pixels repaired", result.stdout)[0] in page
    assert "Only the" not in page


@pytest.mark.parametrize(
    ("shape", "axes", "words"),
    [
        ((3, 32, 40), "TYX", "the first of 3 frames"),
        ((2, 32, 40), "CYX", "the first of 2 channels"),
        ((3, 2, 32, 40), "TCYX", "the first of 3 frames, and of that the first of 2 channels"),
    ],
)
def test_the_page_says_when_it_shows_only_a_part(shape, axes, words):
    np.save("a.npy", np.random.default_rng(0).normal(100, 5, shape))
    succeed("a.npy", "--axes", axes, *FAST, "--report", "page.html")
    assert f"Only {words} is shown" in Path("page.html").read_text(encoding="utf-8")


SHAPING = {
    "preset": ["paper"], "sigma": [8], "noise": ["noise.json"], "gain": [0.5],
    "offset": [3, "--gain", 0.5], "read_noise": [2, "--gain", 0.5],
    "strength": [0], "luma_strength": [0], "color_strength": [3], "frames": ["joint"], "rician": [],
    "repair": [], "destripe": ["columns"], "fill": ["--nodata", 128], "dictionary": ["atoms.npz"],
    "seed": [1], "crop": ["21,13,40,33", "--destripe", "rows"], "axes": ["YXS"], "nodata": [128],
    "holes": ["mask.png"], "depth": [16], "quality": [70, "--format", "jpg"], "dtype": ["float32"],
    "channels": ["rgb"], "stack": [],
}  # fmt: skip


def test_every_option_that_shapes_the_output_is_tried_with_a_page():
    assert set(SHAPING) == {field.name for field in fields(Options) if field.metadata["shapes_output"]}


@pytest.mark.parametrize("in_crops", [False, True], ids=["whole", "in crops"])
@pytest.mark.parametrize("name", SHAPING)
def test_a_page_shows_what_its_command_writes_whatever_the_options(name, in_crops, monkeypatch, tmp_path):
    monkeypatch.setattr(choices, "_OFFERS", (("luma", 0.5),))
    if in_crops:
        for constant, value in ("_WHOLE_PIXELS", 1000), ("_PREVIEW_PIXELS", 1000), ("_CROP_SIDE", 20):
            monkeypatch.setattr(photo, constant, value)
    image = noisy(HOT, 8)
    Image.fromarray(np.eye(*image.shape[:2], dtype=bool)).save("mask.png")
    if name in ("noise", "dictionary"):
        model = fit(image, preset="fast")
        model.noise.save("noise.json"), model.dictionary.save("atoms.npz")
    options = [Option(name).flag, *SHAPING[name], *(FAST if name != "preset" else ())]
    succeed(save(tmp_path / "a.png", image), *options, "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in page
    corners = [map(int, re.findall(r"= (\d+)", each["name"])) for each in scenes(page)[1:]]
    assert bool(corners) == in_crops
    preview = next(each for each in previews_of(page) if "--luma-strength 0.5" in each["command"])
    (record,) = succeed(*shlex.split(preview["command"])[1:], "--json").records
    result = read_picture(record["output"]) / (257 if name == "depth" else 1)
    result = result[13:, 21:] if name == "crop" else result
    for (x, y), uri in zip(corners or [(0, 0)], preview["uris"], strict=True):
        height, width = (shown := pixels(uri)).shape[:2]
        assert np.abs(shown - result[y : y + height, x : x + width].clip(0, 255)).max() <= 0.51


@pytest.mark.parametrize("lines", ["rows", "columns"])
def test_a_crop_far_inside_a_large_picture_is_previewed_without_its_stripes(lines, monkeypatch):
    monkeypatch.setattr(choices, "_OFFERS", (("luma", 0.5),))
    image = noisy(np.tile(scene(32, 100, 1), 24)) + np.random.default_rng(0).integers(0, 9, (32, 1))
    save(Path("a.png"), image.clip(0, 255).astype(np.uint8))
    succeed("a.png", *FAST, "--destripe", lines, "--crop", "1200,3,40,20", "--report", "page.html")
    preview = previews_of(Path("page.html").read_text(encoding="utf-8"))[0]
    assert (pixels(preview["uris"][0])[..., 0] == result_of(preview["command"])[3:23, 1200:1240]).all()
