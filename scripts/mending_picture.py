"""Make the before-and-after picture of docs/mending.md, from scikit-image's photographs."""

import numpy as np
from common import ROOT
from defective import with_impulses
from PIL import Image, ImageDraw
from skimage import data

from denoise import denoise
from denoise.noise.synthetic import add_noise

CROP, ZOOM = np.s_[70:198, 180:308], 2


def main() -> None:
    noisy = add_noise(data.camera(), 8)
    drawing = Image.new("1", noisy.shape)
    pen = ImageDraw.Draw(drawing)
    pen.multiline_text((184, 72), "A dead\ncolumn,\nand text\nto paint", 1, font_size=24, spacing=9)
    pen.line([(262, 0), (262, 511)], 1, 2)
    cases = [
        (np.where(drawing, np.nan, noisy), {"fill": True}),
        (with_impulses(noisy, 0.05, (0, 255)), {"repair": True}),
        (noisy + np.random.default_rng(1).normal(0, 8, (len(noisy), 1)), {"destripe": "rows"}),
    ]
    pairs = [(np.nan_to_num(before, nan=255), denoise(before, **options)) for before, options in cases]
    panels = [[np.pad(pair[row][CROP], 1, constant_values=255) for pair in pairs] for row in range(2)]
    pixels = np.block(panels).round().clip(0, 255).astype(np.uint8).repeat(ZOOM, axis=0).repeat(ZOOM, axis=1)
    Image.fromarray(pixels).save(ROOT / "docs" / "mending.png", optimize=True)


if __name__ == "__main__":
    main()
