"""Small images and methods that the report's tests share."""

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

AWKWARD_NAMES = ["<b>x.png", "=1+1.png", "$a_b$.png", "[red].png"]
GREY = data.camera()[100:164, 200:280]
COLOR = data.astronaut()[80:144, 180:260]


def blur(noisy, sigma):
    return gaussian_filter(noisy, 1, axes=(0, 1))


def unchanged(noisy, sigma):
    return noisy


def scikit_scores(clean, image, data_range):
    clean, image = clean.astype(np.float64), image.astype(np.float64)
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    axis = -1 if clean.ndim == 3 else None
    return (
        peak_signal_noise_ratio(clean, image, data_range=data_range),
        structural_similarity(clean, image, data_range=data_range, channel_axis=axis, **wang),
    )
