"""Write a patch analysis into a folder: its figures, its pictures and the page."""

import json
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from denoise.analysis.result import Analysis
from denoise.execute.pool import Pool
from denoise.files import atomic_write
from denoise.report import analysis_pictures as pictures
from denoise.report.analysis_plots import convergence_figure, percent, plot_cluster_gain
from denoise.report.page import figure_uri, pixels_uri, render_page, save
from denoise.report.style import decibels, figure_of

OUTPUT_NAMES = (
    "analysis.json",
    "hot_pixels.csv",
    "defects.png",
    "clusters.png",
    "patches.png",
    "outliers.png",
    "convergence.png",
    "cluster_gain.png",
    "report.html",
)
_CLOSE_UPS = 24


def write_analysis(
    analysis: Analysis,
    folder: Path | str,
    *,
    name: str = "image",
    workers: int | None = None,
    profile: bytes | None = None,
    sources: Sequence[Path] = (),
) -> None:
    """Write the files of `OUTPUT_NAMES`, replacing any that exist. `name` heads the page.

    ``cluster_gain.png`` needs a reference. Without one, an earlier analysis's copy is removed.
    `profile` is the image's ICC profile. Only those who may read the files `sources` may read the results.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write = partial(save, sources=sources)
    summary = {"image": name, **analysis.summary()}
    write(folder / "analysis.json", json.dumps(summary, indent=2, allow_nan=False) + "\n")
    lines = ["x,y,channel,excess", *(",".join(map(str, hot.values())) for hot in summary["hot_pixels"]), ""]
    write(folder / "hot_pixels.csv", "\n".join(lines))
    _save_picture(Image.fromarray(analysis.defects), folder / "defects.png", sources)

    brightest = pictures.outlier_range(analysis)
    patches = pictures.patch_rows(analysis, profile)

    def draw_plots() -> dict[str, str]:
        _save_picture(pictures.patch_sheet(patches), folder / "patches.png", sources)
        uris = {
            "convergence": figure_uri(
                convergence_figure(analysis), dpi=130, keep=partial(write, folder / "convergence.png")
            )
        }
        if analysis.score:
            gain = figure_of(plot_cluster_gain(analysis))
            uris["gain"] = figure_uri(gain, dpi=130, keep=partial(write, folder / "cluster_gain.png"))
        else:
            (folder / "cluster_gain.png").unlink(missing_ok=True)
        return uris

    def draw_clusters() -> dict[str, str]:
        picture = pictures.cluster_map(analysis, profile)
        _save_picture(picture, folder / "clusters.png", sources)
        return {"clusters": pixels_uri(np.asarray(pictures.cluster_preview(picture)), lossy=True)}

    def draw_outliers() -> dict[str, str]:
        picture = pictures.outlier_map(analysis, brightest)
        _save_picture(picture, folder / "outliers.png", sources)
        preview = pictures.outlier_preview(picture, analysis.hot_pixels)
        return {"outliers": pixels_uri(np.asarray(preview), lossy=True)}

    tasks: list[Callable[[], dict[str, str]]] = [draw_plots, draw_outliers, draw_clusters]
    with Pool(workers) as pool:
        uris = {key: uri for drawn in pool.map(lambda task: task(), tasks) for key, uri in drawn.items()}

    page = render_page(
        "analysis.html",
        title=f"Patch analysis of {name}",
        analysis=analysis,
        summary=summary,
        uris=uris,
        colors=pictures.CLUSTER_COLORS,
        patches=[[pixels_uri(patch) for patch in row] for row in patches],
        color_bar=pixels_uri(pictures.OUTLIER_COLORS[None]),
        brightest=brightest,
        close_ups=[
            (hot, pixels_uri(pictures.close_up(analysis.image, hot["x"], hot["y"], profile)))
            for hot in summary["hot_pixels"][:_CLOSE_UPS]
        ],
        decibels=decibels,
        percent=percent,
        amount=amount,
    )
    write(folder / "report.html", page)


def amount(value: float) -> str:
    """Write a value in the image's units to three digits, but a 16-bit one in full."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _save_picture(picture: Image.Image, path: Path, sources: Sequence[Path]) -> None:
    with atomic_write(path, sources=sources) as temporary:
        picture.save(temporary, compress_type=zlib.Z_RLE)  # Noise has no repeats worth a search.
