"""Choosing strengths on a photo's page, and the page of a batch."""

import html
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from denoise import fit
from denoise.files import read_picture
from denoise.report.index import make_glimpse
from denoise.report.looks import Choices
from denoise.report.photo import photo_report
from scripts.defective import with_impulses
from tests.cli.running import run, succeed
from tests.files.samples import camera_exif, error, noisy, save, scene
from tests.report.browser import open_page
from tests.report.test_photo import pixels

FAST = "--preset", "fast", "--workers", 1
HOT = with_impulses(scene(), 0.002, (255,)).astype(np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def result_of(command):
    (record,) = succeed(*shlex.split(command)[1:], "--json", "--workers", 1).records
    return read_picture(record["output"]).astype(int)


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
def test_every_look_is_its_commands_result(clean, options, count):
    Image.fromarray(np.eye(*clean.shape[:2], dtype=bool)).save("mask.png")
    succeed(save(Path("a.png"), noisy(clean, 8)), *FAST, "--sigma", 8, *options, "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    looks = [look for row in json.loads(re.search(r'id="look-table"[^>]*>(.*?)</', page)[1]) for look in row]
    assert len(looks) == count
    for look in looks:
        assert (pixels(look["uris"][0]) == np.atleast_3d(result_of(look["command"]))).all()


def test_a_large_photo_offers_what_fits_in_10_mb_on_its_crops(tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (900, 1000, 3), dtype=np.uint8)
    choices = Choices((1, 1), True, lambda luma, color, window: photo[window] ^ int(luma * 8), "{} {}".format)
    page = photo_report("a", photo, photo[::-1], fit(scene(), sigma=0), choices=choices)
    assert len(page.encode()) < 10_000_000
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    with open_page(tmp_path / "page.html") as page:
        page.check("input[name=luma][value='0.5']")
        page.select_option("#scene", index=2)
        x, y = map(int, re.findall(r"= (\d+)", page.input_value("#scene")))
        assert (pixels(page.get_attribute("#after", "src")) == photo[y : y + 320, x : x + 320] ^ 4).all()
        assert page.text_content("#right-caption") == "Luma 0.5, colour 1"


def test_a_batchs_page_shows_each_file_also_when_it_is_resumed(tmp_path):
    turned = save(Path("shoot/<b>.png"), noisy(scene()), exif=camera_exif(6))
    save(Path("shoot/flat.png"), np.full((32, 32), 90, np.uint8))
    Path("shoot/bad.png").write_text("no image")
    batch = tmp_path / "shoot", "-o", "clean", "--depth", 16, "--report", "clean/index.html", *FAST
    for options, status in ((), "Done:"), ((), "Done before:"), (("--seed", 1), "other settings"):
        assert run(*batch, *options).status == 1
        page = Path("clean/index.html").read_text(encoding="utf-8")
        first, bad, flat = (
            html.unescape(re.sub("</?span[^>]*>", "", each)) for each in page.split("<article>")[1:]
        )
        _, before, after = map(pixels, re.findall(r'src="(data:[^"]*)"', first))
        assert (before == read_picture(turned)).all()
        assert error(after, read_picture("clean/<b>.png") / 257) < 0.5
        assert status in first
        assert re.search(r"white noise, σ = 1[3-6]", first)
        assert "is not an image" in bad
        assert ("cannot be estimated" in flat) == (status == "Done:")
        assert str(tmp_path) not in page
    with open_page(tmp_path / "clean/index.html", viewport={"width": 340, "height": 640}) as page:
        assert page.locator("h2").first.text_content() == "shoot/<b>.png"


def test_a_batchs_page_replaces_no_other_page():
    save(Path("shoot/a.png"), scene())
    Path("mine.html").write_text("mine")
    assert "already exists" in run("shoot", "--report", "mine.html").refusal()


@pytest.mark.parametrize("entries", [10, 300, 1000])
def test_each_file_keeps_to_its_share_of_10_mb(entries):
    glimpse = make_glimpse(
        *np.random.default_rng(0).integers(0, 256, (3, 256, 256, 3), dtype=np.uint8), entries
    )
    assert entries * (1000 + sum(map(len, vars(glimpse).values()))) < 10_000_000
