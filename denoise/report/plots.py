"""Plots of a comparison's records. Each draws on the axes given, or on new ones, and returns them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from denoise.report.records import REAL, Record, mean_seconds, summarize
from denoise.report.style import decibels, label, method_styles, prepare_axes

_MOST_IMAGE_LABELS = 60


def plot_psnr(records: Iterable[Record], *, ax: Axes | None = None) -> Axes:
    """Plot each method's mean PSNR against the noise level; for real shots, one point per shot."""
    records, ax = list(records), prepare_axes(ax)
    styles, entries = method_styles(_ranked(records)), {}
    means = [mean for mean in summarize(records) if mean.complete]
    for method, style in styles.items():
        if _real(records):
            points = [(record.sigma, record.psnr) for record in records if record.method == method]
            style = style | {"linestyle": "none"}
        else:
            points = sorted((mean.level or 0, mean.psnr) for mean in means if mean.method == method)
        if points:
            entries[method] = _draw(ax, points, style)
    levels = sorted({record.sigma for record in records})
    if not _real(records) and levels and min(np.diff(levels), default=1) > (levels[-1] - levels[0]) / 20:
        ax.set_xticks(levels, [f"{level:g}" for level in levels])
    ax.set_xlabel("Noise level σ (RMS, 0–255 scale)")
    ax.set_ylabel("PSNR (dB)" if _real(records) else "Mean PSNR (dB)")
    return _finish(ax, entries, _subject(records))


def plot_gain(records: Iterable[Record], *, ax: Axes | None = None) -> Axes:
    """Plot the PSNR that each method gains on each image, averaged over the noise levels."""
    records = list(records)
    images = list(dict.fromkeys(record.image for record in records))
    longest = max((len(label(image)) for image in images), default=0)
    ax = prepare_axes(ax, size=(6.4 + 0.07 * longest, min(max(4.4, 1.2 + 0.4 * len(images)), 16)))
    gains, levels = defaultdict(list), defaultdict(set)
    for record in records:
        gains[record.method, record.image].append(record.gain)
        levels[record.image].add(record.level)

    styles, entries = method_styles(_ranked(records)), {}
    for rank, (method, style) in enumerate(styles.items()):
        shift = 0.7 * ((rank + 0.5) / len(styles) - 0.5)  # close scores must not hide each other
        points = [
            (sum(gains[method, image]) / len(levels[image]), row + shift)
            for row, image in enumerate(images)
            if len(gains[method, image]) >= len(levels[image])
        ]
        if points:
            entries[method] = _draw(ax, points, style | {"linestyle": "none"})
    for row in range(1, len(images), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0)
    step = max(1, math.ceil(len(images) / _MOST_IMAGE_LABELS))
    ax.set_yticks(range(0, len(images), step), [label(image) for image in images[::step]])
    ax.set_ylim(max(len(images), 1) - 0.5, -0.5)
    ax.grid(False, axis="y")
    ax.set_xlabel("PSNR gained over the noisy image (dB)")
    return _finish(ax, entries, _subject(records) + _over_levels(records))


def plot_time(records: Iterable[Record], *, ax: Axes | None = None) -> Axes:
    """Plot each method's mean PSNR against its mean time. An untimed candidate is a level line."""
    records, ax = list(records), prepare_axes(ax)
    trials = {(record.image, record.level) for record in records}
    ax.set_xscale("log")
    entries = {}
    for method, style in method_styles(_ranked(records)).items():
        own = [record for record in records if record.method == method]
        if len(own) < len(trials):
            continue
        quality, seconds = fmean(record.psnr for record in own), mean_seconds(own)
        if seconds is not None:
            style = style | {"linestyle": "none", "markersize": style["markersize"] + 2}
            entries[method] = _draw(ax, [(seconds, quality)], style)
        elif math.isfinite(quality):
            entries[method] = ax.axhline(quality, color=style["color"], linestyle=style["linestyle"])
    low, high = ax.get_xlim()
    ax.set_xlim(low / 1.5, high * 1.5)
    ax.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 100 else (1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel("Time per image (s, log scale)")
    ax.set_ylabel("Mean PSNR (dB)")
    return _finish(ax, entries, _subject(records) + _over_levels(records))


def _draw(ax: Axes, points: Sequence[tuple[float, float]], style: dict[str, Any]) -> Line2D:
    """Draw a method's points. An infinite one sits on the frame, marked as such."""
    (line,) = ax.plot(*zip(*points, strict=True), **style)
    for x, y in points:
        if math.isinf(y):
            ax.update_datalim([(x, 0)], updatey=False)
            place, frame, infinity = (x, float(y > 0)), ax.get_xaxis_transform(), y
        elif math.isinf(x):
            place, frame, infinity = (float(x > 0), y), ax.get_yaxis_transform(), x
        else:
            continue
        ax.plot(*place, transform=frame, clip_on=False, **style)
        inward = (-20 if place[0] == 1 and math.isinf(x) else 8, -4)  # clear of the legend
        ax.annotate(decibels(infinity), place, xycoords=frame, xytext=inward, textcoords="offset points")
    return line


def _finish(ax: Axes, entries: dict[str, Line2D], title: str) -> Axes:
    ax.set_title(title, loc="left", fontsize="medium", pad=10)
    if entries:
        names = [label(name, 24) for name in entries]
        ax.legend(entries.values(), names, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    return ax


def _ranked(records: list[Record]) -> list[str]:
    """The methods from best to worst, so that a legend reads in the order of the lines."""
    scores = defaultdict(list)
    for record in records:
        scores[record.method].append(record.psnr)
    return sorted(scores, key=lambda method: (-len(scores[method]), -fmean(scores[method])))


def _real(records: list[Record]) -> bool:
    return any(record.noise == REAL for record in records)


def _subject(records: list[Record]) -> str:
    images = list(dict.fromkeys(record.image for record in records))
    kinds = " and ".join(dict.fromkeys(record.noise.capitalize() for record in records))
    return f"{kinds} noise, {label(images[0], 20) if len(images) == 1 else f'{len(images)} images'}"


def _over_levels(records: list[Record]) -> str:
    levels = sorted({record.level for record in records if record.level is not None})
    if len(levels) > 1:
        return f", σ = {levels[0]:g} to {levels[-1]:g}"
    return f", σ = {levels[0]:g}" if levels else ""
