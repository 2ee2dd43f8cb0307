"""Restore the detail that the filters wiped, and take out the noise that they left.

The estimate and what was removed from the noisy image are cut into overlapping DCT blocks of three sizes. A
small network, fitted beforehand, gives each coefficient two gains between 0 and 1: how much of the removed
coefficient to give back, and how much of the estimate's to take away. It sees only energies and products, so
it can weigh what is in the image but has nothing to draw with.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from denoise._kernels.filters import cell_means, correlate
from denoise._kernels.gains import Trust
from denoise.execute.cells import CELL_TILE, from_cells, to_cells
from denoise.execute.stages import Stage
from denoise.image.color import PlaneKind
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.noise.map import MAP_SCALES
from denoise.steps.detail_network import network_for
from denoise.steps.frames import DenoisedFrame
from denoise.steps.tuning import Tuning

_TILE = 256, 256
"""Squarer than other stages' tiles, since this one's margin is wide."""
_NARROWEST = 16
"""A narrower image is mirrored within one block, and its repeated noise would look like detail."""
_LEAST_GAIN = 0.18
"""Noise from a camera, an amplifier or few photons has heavy tails, which small gains would give back."""
_FEW_PHOTONS = 90
"""The noise level of about four photons at white."""
_TAKING = 0.7
"""With other noise than even white, the full gains would take faint texture from the estimate too."""
_BUSY, _MOST_KEPT = (0.15, 0.75), 0.6
"""Where the gains give back this range of shares, from none to this share of the noisy image is kept."""
_FAINT = 6, 12
"""That fades out between these noise levels. Texture is only mistaken for noise that is faint."""
_LEAST_CHROMA = 0.05
"""Chroma's noise counts as at least this share of luma's. A grey picture in RGB has none at all."""
_LEVELS = 0.1, 100
"""The network has not met noise fainter or stronger than this, where the picture spans 255."""


def restore_detail(frame: DenoisedFrame, tuning: Tuning) -> Stage:
    if not tuning.preset.detail or min(frame.noisy.bounds.shape) < _NARROWEST:
        return frame.estimate
    network, trust = network_for(tuning.kind), _trust(frame, tuning)
    frame = frame._replace(estimate=replace(frame.estimate, kept=True))

    def correct(region: Region, noisy: np.ndarray, estimate: np.ndarray, cells: np.ndarray) -> np.ndarray:
        noisy -= estimate
        return network(noisy, estimate, cells, trust)[:, *region.inside(region.aligned(CELL))]

    inputs = frame.noisy, frame.estimate, replace(noise_conditions(frame, tuning), cell=CELL)
    aligned = partial(Region.aligned, side=CELL)
    restored = Stage(frame.noisy.bounds, correct, inputs, network.margin, rescale=aligned, tile=_TILE)
    is_photo = tuning.kind is PlaneKind.RGB and not tuning.noise.is_white
    most = is_photo * float(np.interp(tuning.level, _FAINT, (_MOST_KEPT, 0)))
    return _spare_busy_areas(frame, restored, most * trust.shares) if most else restored


def _spare_busy_areas(frame: DenoisedFrame, restored: Stage, most_kept: np.ndarray) -> Stage:
    """Move towards the noisy image where most of what was removed proved to be detail.

    There the estimator took texture for noise, and the gains cannot undo all that the filters then did.
    """

    def moments(noisy: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        removed = noisy - before
        return cell_means(np.concatenate([after - before, removed]) * removed, CELL)

    def share_kept(region: Region, cells: np.ndarray) -> np.ndarray:
        given, removed = correlate(cells, np.full((3, 3), 1 / 9))
        return np.interp(given / (removed + 1e-6), _BUSY, (0, 1))[None].astype(np.float32)

    def mix(region: Region, planes: np.ndarray, noisy: np.ndarray, kept: np.ndarray) -> np.ndarray:
        noisy -= planes
        noisy *= kept * shares
        planes += noisy
        return planes

    shares = most_kept.astype(np.float32)[:, None, None]
    lumas = tuple(each.part(slice(1)) for each in (frame.noisy, frame.estimate, restored))
    cells = to_cells(moments, lumas, CELL)
    kept = from_cells(Stage(cells.bounds, share_kept, (cells,), margin=1, kept=False), restored.bounds, CELL)
    return Stage(restored.bounds, mix, (restored, frame.noisy, kept), kept=False)


def _trust(frame: DenoisedFrame, tuning: Tuning) -> Trust:
    """The network is trusted fully with even white noise, which the simulator gets exactly right."""
    noise, strengths = tuning.noise, tuning.strengths.clip(min=1)
    # It is told the lowest strength. A channel with a higher one gets less of its correction.
    shares = tuning.preset.detail * (strengths.min() / strengths) ** 2
    has_few_photons = noise.curve is not None and tuning.level > _FEW_PHOTONS
    has_tails = noise.developed or has_few_photons or (tuning.kind is PlaneKind.GREY and not noise.is_white)
    taking = 1 if noise.is_white and not noise.curve else _TAKING
    # Joint frames have been given back their spots, which taking would dim again.
    return Trust(shares, _LEAST_GAIN * has_tails, _TAKING / 2 if frame.frames_averaged else taking)


def noise_conditions(frame: DenoisedFrame, tuning: Tuning) -> Stage:
    """For each cell: σ in luma and chroma for each size of block, then what else the network is told."""
    noise, strengths = tuning.noise, tuning.strengths.clip(min=1)
    sigmas = np.array(
        [
            np.sqrt((noise.dct_sigmas(8, scale) ** 2).mean(axis=(1, 2))) * 2**scale
            for scale in range(MAP_SCALES)
        ]
    )
    sigmas = sigmas / noise.sigma * strengths.min()
    chroma = np.sqrt((sigmas[:, 1:] ** 2).mean(axis=1)) if tuning.kind is not PlaneKind.GREY else sigmas[:, 0]
    typical = np.column_stack([sigmas[:, 0], chroma]).astype(np.float32).reshape(-1, 1, 1)
    constants = np.array([noise.is_white, noise.developed, _thoroughness(tuning)], np.float32)[:, None, None]

    def compute(region: Region, variance_scale: np.ndarray, averaged: np.ndarray | None = None) -> np.ndarray:
        # Painted holes weaken only the finest scale of white noise, which the network would find odd.
        local = typical * np.sqrt(variance_scale[[0, 1] * MAP_SCALES] if noise.is_white else variance_scale)
        np.maximum(local[1::2], _LEAST_CHROMA * local[::2], out=local[1::2])
        level = np.log((np.float32(tuning.level / strengths[0]) * local[:1]).clip(*_LEVELS) / 10) / 2
        shape = np.log(local[1:] / local[0]).clip(-3, 3)
        frames = np.zeros_like(level) if averaged is None else np.log(averaged)
        return np.concatenate([local, level, shape, frames, np.broadcast_to(constants, (3, *region.shape))])

    inputs = frame.noise_cells, *([frame.frames_averaged] if frame.frames_averaged else [])
    return Stage(frame.noise_cells.bounds, compute, inputs, tile=CELL_TILE)


def _thoroughness(tuning: Tuning) -> float:
    """From about -1 to 1, by how many filtered patches cover a pixel.

    A thorough estimate needs less correction.
    """
    coverage = sum(each.group * (each.patch / each.step) ** 2 for each in tuning.recipe.rounds)
    return float(np.log(np.clip(coverage, 10, 1000) / 100) / 2)
