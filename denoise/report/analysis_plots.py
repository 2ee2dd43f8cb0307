"""The plots of a patch analysis."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from denoise.analysis.result import Analysis
from denoise.analysis.solver import CHANGE_TOLERANCE, RESIDUAL_TOLERANCE
from denoise.report.analysis_pictures import CLUSTER_COLORS
from denoise.report.style import decibels, prepare_axes


def plot_objective(analysis: Analysis, *, ax: Axes | None = None) -> Axes:
    """Plot the solver's objective by iteration."""
    ax, objective = prepare_axes(ax), analysis.convergence.objective
    ax.plot(np.arange(len(objective)) + 1, objective, color="black")
    ax.set(xlabel="Iteration", ylabel="Objective (scaled data)")
    return ax


def plot_residuals(analysis: Analysis, *, ax: Axes | None = None) -> Axes:
    """Plot the two quantities that stop the solver, each with its tolerance."""
    ax, progress = prepare_axes(ax), analysis.convergence
    for values, tolerance, color, dashes, name in [
        (progress.residual, RESIDUAL_TOLERANCE, "#0072B2", "-", "Residual of the constraint"),
        (progress.change, CHANGE_TOLERANCE, "#D55E00", "--", "Change of the projection"),
    ]:
        # Plain exponents, because a logarithmic axis loads a slow parser to typeset its labels.
        exponents = np.log10(np.maximum(values, 1e-12))
        ax.plot(np.arange(len(values)) + 1, exponents, dashes, color=color, label=name)
        ax.axhline(math.log10(tolerance), color=color, linestyle=":", linewidth=1)
    ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    ax.yaxis.set_major_formatter(lambda exponent, _: f"{10**exponent:g}")
    ax.set(xlabel="Iteration", ylabel="Relative size (dotted: tolerance)")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0)
    return ax


def plot_cluster_gain(analysis: Analysis, *, ax: Axes | None = None) -> Axes:
    """Plot the PSNR that denoising gains in each cluster. The analysis must have had a reference."""
    if analysis.score is None:
        raise ValueError("the analysis has no scores; give `analyze` a reference")
    ax = prepare_axes(ax, size=(7.5, 3.6))
    gains = [cluster.score.gain for cluster in analysis.clusters if cluster.score]
    names = [f"{label} ({percent(cluster.share)})" for label, cluster in enumerate(analysis.clusters)]
    bars = ax.barh(names, np.nan_to_num(gains, posinf=0, neginf=0), color=CLUSTER_COLORS[: len(gains)])
    ax.bar_label(bars, [decibels(gain) for gain in gains], padding=4)
    ax.invert_yaxis()
    ax.margins(x=0.12)
    ax.grid(False, axis="y")
    ax.set(xlabel="PSNR gained by denoising (dB)", ylabel="Cluster (share of the image)")
    ax.set_title(f"Whole image: {decibels(analysis.score.gain)} dB", loc="left", fontsize="medium")
    return ax


def convergence_figure(analysis: Analysis) -> Figure:
    figure = Figure(figsize=(9, 3.6))
    left, right = figure.subplots(1, 2)
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.14, top=0.85, wspace=0.3)
    plot_objective(analysis, ax=left)
    plot_residuals(analysis, ax=right)
    return figure


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 else "<0.1%"
