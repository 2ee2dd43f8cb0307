"""The local scores of SSIM."""

import numpy as np

from denoise._kernels.compiling import kernel

WINDOW = 11
_WEIGHTS = np.exp(-0.5 * ((np.arange(WINDOW) - WINDOW // 2) / 1.5) ** 2)
_WEIGHTS /= _WEIGHTS.sum()


def window_scores(reference: np.ndarray, image: np.ndarray, data_range: float) -> np.ndarray:
    """The SSIM of each Gaussian window inside one plane. It is NaN where that holds a NaN or an infinity."""
    first, second = (np.divide(each, data_range, dtype=np.float64, order="C") for each in (reference, image))
    scores = np.empty([side - WINDOW + 1 for side in first.shape])
    _score(first, second, scores, np.empty((4, first.shape[1])), np.empty((4, scores.shape[1])))
    return scores


@kernel
def _score(
    first: np.ndarray, second: np.ndarray, scores: np.ndarray, columns: np.ndarray, means: np.ndarray
) -> None:
    """For a row of windows, the weighted means of a, b, a² + b² and ab: down the columns, then across."""
    for y in range(len(scores)):
        columns[:] = 0
        for tap in range(WINDOW):
            for x in range(first.shape[1]):
                weight, a, b = _WEIGHTS[tap], first[y + tap, x], second[y + tap, x]
                columns[0, x] += weight * a
                columns[1, x] += weight * b
                columns[2, x] += weight * (a * a + b * b)
                columns[3, x] += weight * (a * b)
        for moment in range(4):
            for x in range(scores.shape[1]):
                mean = 0.0
                for tap in range(WINDOW):
                    mean += _WEIGHTS[tap] * columns[moment, x + tap]
                means[moment, x] = mean
        for x in range(scores.shape[1]):
            product, squares = means[0, x] * means[1, x], means[0, x] ** 2 + means[1, x] ** 2
            above = (2 * product + 0.01**2) * (2 * (means[3, x] - product) + 0.03**2)
            scores[y, x] = above / ((squares + 0.01**2) * (means[2, x] - squares + 0.03**2))
