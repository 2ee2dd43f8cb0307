"""Small images that the denoiser's tests share."""

import numpy as np
from skimage import data

from denoise import psnr

GREY = data.camera()[60:220, 160:360]
COLOR = data.astronaut()[40:200, 140:340]


def with_noise(clean, sigma, seed=0):
    return clean + np.random.default_rng(seed).normal(0, sigma, np.shape(clean))


def as_bytes(image):
    return image.round().clip(0, 255).astype(np.uint8)


def decibels(clean, image):
    return psnr(clean, image, data_range=255)
