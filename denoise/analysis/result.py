"""What the analysis of an image returns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from denoise.analysis.scores import Score
from denoise.analysis.solver import Convergence


@dataclass(frozen=True, eq=False)
class Cluster:
    """One kind of patch."""

    share: float  # of the image's pixels, in 0..1
    contrast: float  # the mean deviation of the pixels within a patch, in the image's units
    mean_atoms: float  # that the denoiser uses for a patch
    typical_patches: np.ndarray  # (n, 8, 8) or (n, 8, 8, 3)
    typical_corners: np.ndarray  # their top-left (row, column)
    score: Score | None  # None without a reference


@dataclass(frozen=True, eq=False)
class Analysis:
    """What an image is made of.

    Attributes
    ----------
    image : ndarray of shape (H, W) or (H, W, 3)
    clusters : tuple of Cluster
        The flattest first.
    labels : ndarray of shape (H, W)
        Each pixel's index in `clusters`.
    outliers : ndarray of shape (H, W)
        The size of each pixel's error, in the image's units; the largest over the channels.
    hot_pixels : structured ndarray
        The pixels that ``repair`` replaces. Fields ``x``, ``y``, ``channel`` and ``excess``, the height above
        the surrounding pixels in the image's units, which is negative for a dead one. The largest come first.
    noise_sigma : float
        The RMS deviation of the noise, as the denoiser took it.
    score : Score or None
        Of the whole image; None without a reference.
    data_range : float or None
        The peak that the scores refer to.
    convergence : Convergence
        The solver's ``objective``, ``residual`` and ``change`` by iteration, and whether it ``converged``.
    """

    image: np.ndarray
    clusters: tuple[Cluster, ...]
    labels: np.ndarray
    outliers: np.ndarray
    hot_pixels: np.ndarray
    noise_sigma: float
    score: Score | None
    data_range: float | None
    convergence: Convergence
    training_patches: int
    preset: str
    seed: int

    @property
    def defects(self) -> np.ndarray:
        """True at the `hot_pixels`, in the shape (H, W)."""
        mask = np.zeros(self.image.shape[:2], bool)
        mask[self.hot_pixels["y"], self.hot_pixels["x"]] = True
        return mask

    def summary(self) -> dict[str, Any]:
        """Return all but the pixel arrays as plain values that strict JSON can hold."""
        return {
            "width": self.image.shape[1],
            "height": self.image.shape[0],
            "channels": np.atleast_3d(self.image).shape[2],
            "preset": self.preset,
            "seed": self.seed,
            "noise_sigma": self.noise_sigma,
            "data_range": self.data_range,
            **_score_fields(self.score),
            "clusters": [
                {
                    "label": label,
                    "share": cluster.share,
                    "contrast": cluster.contrast,
                    "mean_atoms": cluster.mean_atoms,
                    **_score_fields(cluster.score),
                    "typical_patches": [{"x": x, "y": y} for y, x in cluster.typical_corners.tolist()],
                }
                for label, cluster in enumerate(self.clusters)
            ],
            "solver": {
                "training_patches": self.training_patches,
                "converged": self.convergence.converged,
                "iterations": len(self.convergence.residual),
                "objective": self.convergence.objective.tolist(),
                "residual": self.convergence.residual.tolist(),
                "change": self.convergence.change.tolist(),
            },
            "hot_pixels": [
                {"x": x, "y": y, "channel": channel, "excess": float(f"{excess:.5g}")}
                for x, y, channel, excess in self.hot_pixels.tolist()
            ],
        }


def _score_fields(score: Score | None) -> dict[str, float | None]:
    if score is None:
        return {}
    fields = {"psnr_before": score.before, "psnr_after": score.after, "psnr_gain": score.gain}
    return {name: value if math.isfinite(value) else None for name, value in fields.items()}
