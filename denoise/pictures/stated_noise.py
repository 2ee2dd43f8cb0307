"""Checking the noise that a file states for each pixel, as in a FITS plane of errors, against the pixels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from denoise.execute.pool import Pool
from denoise.files.picture import Picture
from denoise.noise.fit import fit_noise
from denoise.noise.model import plain_digits
from denoise.noise.sample import Sample
from denoise.noise.sampling import take_sample
from denoise.notices import Notice
from denoise.options import Options
from denoise.pictures.planes import channel_groups

_MOST_MISFIT = 1.5  # If the stated σ is off by more than this factor, an estimate does better.
_FEWEST_DETAILS = 64
_MEDIAN_SIZE = 0.6745  # This is the median size of a Gaussian whose σ is 1.


def with_checked_noise(picture: Picture, options: Options, notify: Callable[[Notice], None]) -> Picture:
    """Set the stated noise aside if both the finest details and the noise estimator contradict it.

    Either alone could mislead: sharp texture inflates the details, and the estimator gives a single level.
    """
    if picture.deviations is None or options.declares_noise:
        return picture
    sample = take_sample(*next(channel_groups(picture, options)), options.seed)
    if sample.sigma_map is None or _is_near(by_details := _excess_over_details(sample)):
        return picture
    with Pool(options.workers) as pool:
        found = fit_noise(replace(sample, sigma_map=None), pool)
    if found is None or found.is_drawing or not found.noise.sigma:
        return picture
    excess = float(np.nanmedian(sample.sigma_map[:, sample.valid])) / found.noise.sigma
    if _is_near(excess) or (excess > 1) != (by_details > 1):
        return picture
    gap = f"{plain_digits(max(excess, 1 / excess), 2)} times {'more' if excess > 1 else 'less'}"
    notify(Notice(f"its plane of errors states {gap} noise than the image has, so the noise was estimated"))
    return replace(picture, deviations=None)


def _is_near(factor: float) -> bool:
    return 1 / _MOST_MISFIT <= factor <= _MOST_MISFIT


def _excess_over_details(sample: Sample) -> float:
    """Return the stated σ over that of the diagonal Haar details, or 1 if too few are known."""
    assert sample.sigma_map is not None
    planes = np.where(sample.noisy, sample.planes, np.nan).astype(float)
    details = np.diff(np.diff(planes, axis=-1), axis=-2) / 2 / sample.sigma_map[..., 1:, 1:]
    sizes = np.abs(details[np.isfinite(details)])
    return _MEDIAN_SIZE / max(float(np.median(sizes)), 1e-30) if len(sizes) >= _FEWEST_DETAILS else 1
