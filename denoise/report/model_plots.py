"""Plots of what a fitted model holds. Each draws on the axes given, or on new ones, and returns them."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from denoise.noise.model import NoiseModel
from denoise.report.style import prepare_axes
from denoise.sparse.ksvd import Iteration

_SIZE = (6, 3.8)
_CHANNEL_LOOKS = (
    ("#000000", "o", "-"),
    ("#D55E00", "s", "--"),
    ("#0072B2", "^", ":"),
    ("#009E73", "D", "-."),
)
_DEVIATION = "Noise deviation (image units)"
_FREQUENCY_TICKS = (0.02, 0.05, 0.1, 0.2, 0.5)
_MOST_ATOMS = 1024


def plot_noise_by_frequency(noise: NoiseModel, *, ax: Axes | None = None) -> Axes:
    """Plot the noise's deviation against spatial frequency, one line per channel."""
    ax = prepare_axes(ax, size=_SIZE)
    frequencies, deviations = noise.by_frequency()
    for index, (name, channel) in enumerate(zip(noise.channel_names, deviations, strict=True)):
        color, marker, dashes = _CHANNEL_LOOKS[index % len(_CHANNEL_LOOKS)]
        ax.plot(frequencies, channel, color=color, marker=marker, markersize=4, linestyle=dashes, label=name)
    if len(deviations) > 1:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    ax.set_xscale("log")
    ax.minorticks_off()
    ax.set_xticks(_FREQUENCY_TICKS, [f"{tick:g}" for tick in _FREQUENCY_TICKS])
    ax.set(xlabel="Spatial frequency (cycles per pixel)", ylabel=_DEVIATION)
    return _from_zero(ax, deviations)


def plot_noise_by_brightness(noise: NoiseModel, *, ax: Axes | None = None) -> Axes:
    """Plot the noise's deviation against the brightness of the image."""
    ax = prepare_axes(ax, size=_SIZE)
    levels, deviations = noise.by_brightness()
    if np.ptp(deviations):
        ax.plot(levels, deviations, color="black", marker="o", markersize=4)
    else:
        ax.axhline(deviations[0], color="black")
        ax.set_xticks([0, 1], ["darkest", "brightest"])
    ax.set(xlabel="Brightness (image units)", ylabel=_DEVIATION)
    return _from_zero(ax, deviations)


def plot_noise_map(deviations: np.ndarray, *, ax: Axes | None = None) -> Axes:
    """Draw what `Model.noise_map` gives for one frame, as the root mean square of any channels."""
    if ax is None:
        ax = Figure(figsize=_SIZE, layout="compressed").add_subplot()
    levels = np.sqrt(np.mean(np.atleast_3d(deviations).astype(np.float64) ** 2, axis=-1))
    top = float(np.percentile(np.nan_to_num(levels, posinf=0), 99.8))
    drawn = ax.imshow(levels, cmap="viridis", vmin=0, vmax=top or 1)
    ax.figure.colorbar(drawn, ax=ax, label=_DEVIATION)
    ax.set_axis_off()
    return ax


def plot_atoms(pictures: np.ndarray, *, ax: Axes | None = None) -> Axes:
    """Tile atoms of shape (n, h, w) or (n, h, w, 3), smoothest first, each at full contrast about grey."""
    if ax is None:
        ax = Figure(figsize=(6, 6), layout="constrained").add_subplot()
    atoms = np.asarray(pictures, dtype=np.float64)[:_MOST_ATOMS]
    atoms = atoms.reshape(*atoms.shape[:3], -1)
    roughness = sum(np.square(np.diff(atoms, axis=axis)).sum(axis=(1, 2, 3)) for axis in (1, 2))
    height, width = atoms.shape[1:3]
    columns = math.ceil(math.sqrt(len(atoms)))
    sheet = np.ones((math.ceil(len(atoms) / columns) * (height + 1) - 1, columns * (width + 1) - 1, 3))
    for index, atom in enumerate(atoms[np.argsort(roughness)]):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        sheet[top : top + height, left : left + width] = 0.5 + 0.5 * atom / (np.abs(atom).max() or 1)
    ax.imshow(sheet, interpolation="nearest")
    shown = f"{len(atoms)} of " if len(atoms) < len(pictures) else ""
    ax.set_title(f"{shown}{len(pictures)} atoms of {width}×{height} pixels", fontsize="medium")
    ax.set_axis_off()
    return ax


def plot_learning(history: Sequence[Iteration], *, axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """Plot K-SVD's error, and the atoms it uses per patch, by iteration on two axes."""
    if axes is None:
        axes = list(Figure(figsize=(6, 6), layout="constrained").subplots(2, sharex=True))
    curves = {
        "RMS error (noise deviations)": [iteration.error for iteration in history],
        "Atoms per patch": [iteration.atoms_per_signal for iteration in history],
    }
    for ax, (name, values) in zip(axes, curves.items(), strict=True):
        prepare_axes(ax).plot(range(1, len(values) + 1), values, color="#0072B2", marker="o", markersize=4)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_ylabel(name)
        _from_zero(ax, np.array(values))
    axes[-1].set_xlabel("Iteration")
    return axes


def _from_zero(ax: Axes, values: np.ndarray) -> Axes:
    """Start the scale at zero, so that a level curve looks level."""
    ax.set_ylim(0, 1.1 * float(np.max(values, initial=0)) or 1)
    return ax
