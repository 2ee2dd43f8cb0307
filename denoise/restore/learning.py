"""Learn a patch dictionary from noisy samples, in the space where their noise is white."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from denoise.noise.sample import all_within
from denoise.parallel.pool import Pool
from denoise.restore.coding import Whitener
from denoise.restore.presets import Preset
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration, learn, overcomplete_dct, unit_rows
from denoise.sparse.omp import BLOCK, Stop


def cosine_dictionary(size: int, channels: int, count: int) -> Dictionary:
    """The overcomplete DCT without its constant atom. In colour, three quarters of the atoms go to luma."""
    each_chroma = count // 8 if channels == 3 else 0
    waves = overcomplete_dct((size, size), count - 2 * each_chroma + 1)[1:]
    atoms = np.zeros((count, size * size, channels))
    atoms[: len(waves), :, 0] = waves
    for channel in range(1, channels):
        start = len(waves) + (channel - 1) * each_chroma
        atoms[start : start + each_chroma, :, channel] = waves[:each_chroma]
    return Dictionary(atoms.reshape(count, -1), (size, size), "grey" if channels == 1 else "opponent")


def patch_corners(valid: np.ndarray, size: int) -> np.ndarray:
    """The flat offsets of the patches that hold only valid pixels, in windows stacked one above the other."""
    whole = np.zeros_like(valid)
    if min(valid.shape[1:]) >= size:
        whole[:, : 1 - size, : 1 - size] = all_within(valid, size)
    return np.flatnonzero(whole).astype(np.int32)


def draw_signals(
    planes: np.ndarray,
    corners: np.ndarray,
    whitener: Whitener,
    count: int,
    random: np.random.Generator,
    pool: Pool,
) -> np.ndarray:
    """The whitened signals of `count` patches, one drawn from each of as many equal runs of `corners`."""
    if count < len(corners):
        edges = np.arange(count + 1) * len(corners) // count
        corners = corners[edges[:-1] + (random.random(count) * np.diff(edges)).astype(np.int64)]
    blocks = [corners[start : start + BLOCK] for start in range(0, len(corners), BLOCK)]
    return np.concatenate([signals for signals, _ in pool.map(partial(whitener.extract, planes), blocks)])


def train(
    batches: Iterator[np.ndarray],
    whitener: Whitener,
    preset: Preset,
    stop: Stop,
    pool: Pool,
    progress: Callable[[float], None],
) -> tuple[Dictionary, tuple[Iteration, ...]]:
    start = cosine_dictionary(whitener.size, whitener.channels, preset.atoms)
    atoms, history = learn(
        batches,
        whitener.whiten(start),
        stop,
        update=preset.update,
        pool=pool,
        on_iteration=lambda done: progress(done / preset.iterations),
    )
    # A signal's padding must not count towards the mean error.
    rescale = (atoms.shape[1] / whitener.freedom) ** 0.5
    patches = whitener.unwhiten(atoms).transpose(0, 2, 1).reshape(len(atoms), -1)
    return (
        Dictionary(unit_rows(patches), start.patch_shape, start.color_space),
        tuple(step._replace(error=step.error * rescale) for step in history),
    )
