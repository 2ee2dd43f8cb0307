"""A sheet of enlarged crops, with the noise that each method removed under its result."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from denoise.report.display import REMOVED_SPAN, brightening, detailed_windows, removed_picture, to_8_bit
from denoise.report.records import Excerpt
from denoise.report.style import decibels, label

_CROP_SIDE = 64
_MOST_COLUMNS = 7
_PANEL_INCHES = 1.7


def plot_crops(sample: Excerpt, *, axes: np.ndarray | None = None) -> np.ndarray:
    """Draw one sample's most detailed crop: clean, noisy, then each method's result.

    `axes`, which is returned, has two rows and ``len(sample.results) + 2`` columns. The lower row shows
    where the crop lies, the true noise, and what each method removed.
    """
    if axes is None:
        columns = len(sample.results) + 2
        figure = Figure(figsize=(_PANEL_INCHES * columns, 2 * _PANEL_INCHES + 0.7), layout="constrained")
        axes = np.asarray(figure.subplots(2, columns))
    (window,) = detailed_windows(sample.clean, _CROP_SIDE)
    clean, noisy = sample.clean[window], sample.noisy[window]
    factor = brightening(clean)
    draw = partial(to_8_bit, value_range=(0, 255 / factor), profile=sample.profile)

    _show(axes[0, 0], draw(clean), above="Clean" + (f"\nrow {factor}× brighter" if factor > 1 else ""))
    _show(axes[1, 0], draw(sample.clean), below="where the crop lies")
    corner = (window[1].start - 0.5, window[0].start - 0.5)
    axes[1, 0].add_patch(Rectangle(corner, clean.shape[1], clean.shape[0], fill=False, color="#EE7733", lw=2))
    scores = "".join(f"\n{decibels(record.noisy_psnr)} dB" for record in list(sample.records.values())[:1])
    _show(axes[0, 1], draw(noisy), above=f"Noisy{scores}")
    _show(axes[1, 1], removed_picture(noisy, clean, sample.sigma), below="true noise")
    for (upper, lower), (method, result) in zip(axes.T[2:], sample.results.items(), strict=True):
        title = f"{label(method, 18)}\n{decibels(sample.records[method].psnr)} dB"
        _show(upper, draw(result[window]), above=title)
        _show(lower, removed_picture(noisy, result[window], sample.sigma), below="removed")
    return axes


def crop_sheet(samples: Sequence[Excerpt]) -> Figure:
    """Stack the crops of several samples on one figure, wrapping long rows of methods into bands."""
    panels = max(len(sample.results) for sample in samples) + 2
    bands = math.ceil(panels / _MOST_COLUMNS)
    columns = math.ceil(panels / bands)
    height = len(samples) * bands * (2 * _PANEL_INCHES + 0.9) + 0.3
    figure = Figure(figsize=(_PANEL_INCHES * columns, height), layout="constrained")
    parts = figure.subfigures(len(samples) * bands, squeeze=False).reshape(len(samples), bands)
    for sample, own in zip(samples, parts, strict=True):
        axes = np.hstack([band.subplots(2, columns, gridspec_kw={"hspace": 0}) for band in own])
        for unused in axes[:, len(sample.results) + 2 :].flat:
            unused.set_axis_off()
        plot_crops(sample, axes=axes[:, : len(sample.results) + 2])
        for index, band in enumerate(own):
            title = f"{label(sample.image, 36)}, σ = {sample.sigma:.3g}"
            band.suptitle(f"{title}, continued" if index else title, fontweight="normal" if index else "bold")
    figure.supxlabel(
        f"PSNR is of the whole image. Lower rows span ±{REMOVED_SPAN}σ, black to white.",
        fontsize="small",
    )
    return figure


def _show(ax: Axes, pixels: np.ndarray, *, above: str = "", below: str = "") -> None:
    enlarged = max(pixels.shape[:2]) <= _CROP_SIDE
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255, interpolation="nearest" if enlarged else "auto")
    ax.set_title(above, fontsize="medium")
    ax.set_xlabel(below, fontsize="small", color="0.3")
    ax.set(xticks=[], yticks=[], frame_on=False)
