import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from denoise.api import fit
from denoise.noise.synthetic import add_noise
from denoise.report.photo import photo_report
from tests.report.browser import open_page
from tests.report.scenes import COLOR, GREY

NOISY = add_noise(COLOR, 15).round().clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    return fit(NOISY, sigma=15, preset="fast")


def scenes(page):
    return json.loads(re.search(r'id="scenes"[^>]*>(.*?)</script>', page)[1])


def pixels(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))


def shown(scene):
    return [pixels(picture["uri"]) for picture in scene["pictures"]]


def test_small_photo_is_shown_exactly_with_every_plot(model):
    denoised = model.apply(NOISY)
    page = photo_report("photo.png", NOISY, denoised, model)
    (scene,) = scenes(page)
    assert np.array_equal(shown(scene), [NOISY, denoised])
    removed = pixels(re.search(r'src="([^"]*)" alt="Removed', page)[1])
    assert np.corrcoef(removed.ravel(), (NOISY - denoised.astype(float)).ravel())[0, 1] > 0.99
    for subject in (
        "spatial frequency",
        "against brightness",
        "dictionary's atoms",
        "per patch by iteration",
    ):
        assert re.search(f'<img src="data:[^"]*" alt="[^"]*{subject}', page)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photo_is_shown_upright(orientation):
    stored = Image.fromarray(NOISY)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    page = photo_report("a", NOISY, NOISY, fit(NOISY, sigma=0), orientation=orientation)
    assert np.array_equal(shown(scenes(page)[0])[0], ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("image", [GREY.astype(np.uint16) + 20000, np.where(GREY > 250, np.nan, GREY * 1e-9)])
def test_faint_scientific_data_is_visible(image):
    before, _ = shown(scenes(photo_report("a", image, image, fit(image, sigma=0)))[0])
    assert np.corrcoef(before.ravel(), GREY.ravel())[0, 1] > 0.9
    assert np.ptp(before) > 200


@pytest.mark.parametrize("shape", [(700, 1000), (1400, 2000)], ids=["largest whole", "largest preview"])
def test_page_of_incompressible_noise_stays_under_10_mb(shape, model):
    noisy, denoised = np.random.default_rng(0).integers(0, 256, (2, *shape, 3), dtype=np.uint8)
    assert len(photo_report("a", noisy, denoised, model).encode()) < 10_000_000


def test_large_photo_zooms_from_its_preview_to_real_pixels(model, tmp_path):
    noisy, denoised = np.tile(NOISY, (18, 20, 1)), np.tile(COLOR, (18, 20, 1))
    html = photo_report("<b>x.png", noisy, denoised, model)
    preview, *crops = scenes(html)
    assert (preview["width"], len(crops)) == (800, 3)
    for crop in crops:
        x, y = map(int, re.findall(r"= (\d+)", crop["name"]))
        window = np.s_[y : y + crop["height"], x : x + crop["width"]]
        assert np.array_equal(shown(crop), [noisy[window], denoised[window]])

    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    with open_page(tmp_path / "page.html", viewport={"width": 340, "height": 640}) as page:
        assert page.text_content("h1") == "<b>x.png"
        page.get_by_role("button", name="Open crop 2").press("Enter")
        assert page.input_value("#scene") == crops[1]["name"]
        page.select_option("#scene", index=0)
        page.get_by_role("button", name="100%").click()
        assert page.get_attribute("#before", "src") == crops[0]["pictures"][0]["uri"]
        assert page.locator("#before").bounding_box()["width"] == crops[0]["width"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
